"""Checking the input of a JDBC task, as it is written and as it is run."""

from collections.abc import Iterator
from typing import NamedTuple

from podium_engine.plugin import Json, JsonObject, TaskFailed, written_parts

_TYPES = ("SELECT", "UPDATE")
_BAD_TYPE = "type must be SELECT or UPDATE."
_TYPE_FIX = "Use UPDATE for any statement that writes, a CALL included."
_HAS_EXPRESSION = "statement holds an expression, which would let data become SQL."
_EXPRESSION_FIX = "Write ? in its place, with no quotes around it, and put the expression in parameters."


class Statement(NamedTuple):
    text: str
    writes: bool
    parameters: list[Json]
    # 0 allows any count, as in Conductor.
    expected_count: int
    schema: str | None


def lint(inputs: JsonObject) -> Iterator[tuple[str, str, str]]:
    if _has_expression(inputs.get("statement")):
        yield "statement", _HAS_EXPRESSION, _EXPRESSION_FIX
    if (kind := inputs.get("type")) and not _has_expression(kind) and str(kind).upper() not in _TYPES:
        yield "type", _BAD_TYPE, _TYPE_FIX


def statement_in(task_input: JsonObject, written: JsonObject | None) -> Statement:
    """`written` is None for the child of a dynamic fork, whose author has asked for tasks that are made from data."""
    text, kind = task_input["statement"], str(task_input["type"]).upper()
    parameters, schema = task_input.get("parameters"), task_input.get("schemaName")
    expected = str(task_input.get("expectedUpdateCount") or 0).removesuffix(".0")
    for is_wrong, reason in (
        (written is not None and _has_expression(written.get("statement")), f"{_HAS_EXPRESSION} {_EXPRESSION_FIX}"),
        (not isinstance(text, str) or "\0" in text, "statement must be text."),
        (kind not in _TYPES, f"{_BAD_TYPE} {_TYPE_FIX}"),
        (not isinstance(parameters, list | None), "parameters must be a list."),
        (not isinstance(schema, str | None), "schemaName must be text."),
        (not (expected.isdecimal() and len(expected) < 19), "expectedUpdateCount must be a whole number, 0 or more."),
    ):
        if is_wrong:
            raise TaskFailed(reason, is_terminal=True)
    return Statement(text, kind == "UPDATE", parameters or [], int(expected), schema)


def _has_expression(written: Json) -> bool:
    return isinstance(written, str) and len(written_parts(written)) > 1
