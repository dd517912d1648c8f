"""Refusing unknown query parameters, unknown body fields and ambiguous values on Podium's own routes.

Conductor's routes accept them, as its clients expect. `openapi.spec` adds this check to every route, so a route accepts
exactly what its description lists.
"""

from collections.abc import Awaitable, Callable, Collection, Iterator
from itertools import chain, islice
from typing import Any

from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query
from msgspec import inspect
from starlette.datastructures import QueryParams
from starlette.requests import Request

from podium_api.http.messages import BODY_TYPE, body_bytes, json_text
from podium_engine.definitions.findings import joined
from podium_engine.model.definitions import TaskDef, WorkflowDef
from podium_engine.model.errors import Invalid, Violation
from podium_engine.model.handlers import EventHandler
from podium_engine.model.payload import Json, to_text
from podium_engine.model.wire import parse
from podium_engine.model.wire.coercion import coerce
from podium_engine.model.wire.large_bodies import check_typed_items
from podium_engine.model.wire.spelling import closest, did_you_mean

_PREFIX = "/api/podium/"
_MAX_VIOLATIONS = 20
# Definitions may have unknown fields, which are stored, and which lint reports.
_OPEN_SHAPES = (WorkflowDef, TaskDef, EventHandler)


def refusing_unknown(takes: Any) -> Callable[[Request], Awaitable[None]]:
    """Return the FastAPI dependency that makes the check. `takes` is the body's type, or None if there is no body."""

    async def refuse_unknown(request: Request) -> None:
        request.scope[BODY_TYPE] = takes
        if not request.scope["path"].startswith(_PREFIX):
            return
        violations = [*islice(_unknown_parameters(request), _MAX_VIOLATIONS), *await _unknown_in_body(request, takes)]
        if violations:
            raise Invalid(violations)

    return refuse_unknown


def _unknown_parameters(request: Request) -> Iterator[Violation]:
    # Use the raw query. The dispatcher drops parameters with no value, but a bare `?dryRun` must be checked too.
    if not (given := QueryParams(request.scope["query_as_sent"])):
        return
    parameters = get_flat_params(request.scope["route"].dependant)
    known = [each.alias for each in parameters if isinstance(each.field_info, Query)]
    yield from (_unknown("", name, "query parameter", known) for name in given if name not in known)


async def _unknown_in_body(request: Request, takes: Any) -> list[Violation]:
    if takes is None:
        if (await body_bytes(request)).strip() in (b"", b"null"):
            return []
        value = parse(await json_text(request))
        if not isinstance(value, dict):
            return [Violation("", "This route takes no body.")]
        return [
            Violation(name, "is in the body, and this route takes none.") for name in islice(value, _MAX_VIOLATIONS)
        ]
    shape = inspect.type_info(takes)
    if not _has_fields(shape) or not (text := await json_text(request)).strip():
        return []
    check_typed_items(value := parse(text), takes)
    return list(islice(chain(_unknown_fields(shape, value, ""), _ambiguous_values(value, takes)), _MAX_VIOLATIONS))


def _ambiguous_values(value: Json, takes: Any) -> Iterator[Violation]:
    """Report ambiguous values. Conductor's coercion reads `"dryRun": ""` as false, so the operation would go ahead."""
    for each in coerce(value, takes).conversions:
        if each.is_guess:
            yield Violation(
                each.path, f"is {to_text(each.given)[:100]}. Write {to_text(each.taken)}, if that is meant."
            )


def _has_fields(shape: inspect.Type) -> bool:
    """Return whether the type has a fixed set of fields. Other bodies, such as a webhook's, are not parsed here."""
    match shape:
        case inspect.StructType():
            return shape.cls not in _OPEN_SHAPES
        case inspect.Metadata():
            return _has_fields(shape.type)
        case inspect.UnionType():
            return any(map(_has_fields, shape.types))
        case inspect.CollectionType():
            return _has_fields(shape.item_type)
        case inspect.DictType():
            return _has_fields(shape.value_type)
    return False


def _unknown_fields(shape: inspect.Type, value: Json, path: str) -> Iterator[Violation]:
    match shape:
        case inspect.StructType() if isinstance(value, dict) and _has_fields(shape):
            fields = {field.encode_name: field.type for field in shape.fields}
            for name, member in value.items():
                if name in fields:
                    yield from _unknown_fields(fields[name], member, joined(path, name))
                else:
                    yield _unknown(path, name, "field", fields)
        case inspect.Metadata():
            yield from _unknown_fields(shape.type, value, path)
        case inspect.UnionType():
            for each in shape.types:
                yield from _unknown_fields(each, value, path)
        case inspect.CollectionType() if isinstance(value, list):
            for index, item in enumerate(value):
                yield from _unknown_fields(shape.item_type, item, f"{path}[{index}]")
        case inspect.DictType() if isinstance(value, dict):
            for name, member in value.items():
                yield from _unknown_fields(shape.value_type, member, joined(path, name))


def _unknown(path: str, name: str, noun: str, known: Collection[str]) -> Violation:
    meant = closest(name, known)
    advice = did_you_mean(meant) if meant else f"It takes {', '.join(known) or 'none'}."
    return Violation(joined(path, name), f"is not a {noun} of this route. {advice}")
