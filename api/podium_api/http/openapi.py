"""The OpenAPI description. Bodies are msgspec types, which FastAPI does not know, so routes name them here."""

from types import NoneType
from typing import Any, get_args

import msgspec
from fastapi import Depends, FastAPI
from fastapi.openapi.utils import get_openapi
from starlette.responses import Response

from podium_api.auth.rules import rule_for
from podium_api.http.conditions import refuse_unchecked_precondition
from podium_api.http.errors import ErrorResponse
from podium_api.http.strictness import refusing_unknown

_REFERENCE = "#/components/schemas/{name}"
# Each body's type, and the object that `describe` puts its schema in. Making schemas on import would slow the start.
_BODIES: list[tuple[Any, dict[str, Any]]] = []


def _content(shape: Any) -> dict[str, Any]:
    if shape is str:
        return {"text/plain": {"schema": {"type": "string"}}}
    media_type: dict[str, Any] = {}
    _BODIES.append((shape, media_type))
    return {"application/json": media_type}


_ERROR = {"description": "An error", "content": _content(ErrorResponse)}


def spec(
    *,
    takes: Any = None,
    gives: Any = None,
    status: int = 200,
    or_nothing: bool = False,
    parameters: list[dict[str, Any]] | None = None,
) -> dict[str, Any]:
    """Return the keyword arguments for a route's decorator. `takes` and `gives` are the request and response types.

    `str` stands for plain text. Under /api/podium/, a route refuses any field that is not in `takes`, and any parameter
    that it does not declare.
    """
    responses: dict[int | str, Any] = {"4XX": _ERROR, "5XX": _ERROR}
    responses[status] = {"description": "Success"} | ({"content": _content(gives)} if gives else {})
    if or_nothing:
        responses[204] = {"description": "No content"}
    extra: dict[str, Any] = {"parameters": parameters} if parameters else {}
    if takes:
        extra["requestBody"] = {"required": NoneType not in get_args(takes), "content": _content(takes)}
    return {
        "status_code": status,
        "response_class": Response,
        "responses": responses,
        "openapi_extra": extra,
        "dependencies": [Depends(refuse_unchecked_precondition), Depends(refusing_unknown(takes))],
    }


def parameter(name: str, kind: str = "string", *, place: str = "query", **schema: Any) -> dict[str, Any]:
    """Describe a parameter of a route that bypasses FastAPI and reads its own parameters."""
    return {"name": name, "in": place, "required": place == "path", "schema": {"type": kind, **schema}}


def describe(app: FastAPI, needs_tokens: bool) -> dict[str, Any]:
    if app.openapi_schema is None:
        bodies, components = msgspec.json.schema_components([shape for shape, _ in _BODIES], ref_template=_REFERENCE)
        for (_, media_type), body in zip(_BODIES, bodies, strict=True):
            media_type["schema"] = body
        schema = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
        schema.setdefault("components", {}).setdefault("schemas", {}).update(components)
        if needs_tokens:
            _describe_access(schema)
        app.openapi_schema = schema
    return app.openapi_schema


def _describe_access(schema: dict[str, Any]) -> None:
    schema["components"]["securitySchemes"] = {"token": {"type": "apiKey", "in": "header", "name": "X-Authorization"}}
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            if roles := rule_for(method.upper(), path).roles:
                operation["security"] = [{"token": []}]
                operation["x-roles"] = sorted(roles)
