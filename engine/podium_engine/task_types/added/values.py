"""The engine's own rules for schemas and expressions, in the form that added types get them."""

from podium_engine.definitions.json_schema import Meter, Unusable, violations
from podium_engine.expressions.braces import split_expressions, unescape
from podium_engine.model.payload import Json, JsonObject
from podium_engine.task_types.added.errors import TaskFailed


def schema_violations(schema: JsonObject, value: Json) -> list[str]:
    """Return the first few places where a value breaks a JSON Schema. The check is bounded, and fetches nothing."""
    try:
        return [str(each) for each in violations(schema, value, Meter())]
    except Unusable as error:
        raise TaskFailed(f"The check against a schema failed: {error}.", is_terminal=True) from None


def written_parts(written: str) -> list[str]:
    """Split a string of a definition into its texts, as the task gets them, and between them its expressions."""
    parts = split_expressions(written)
    parts[::2] = map(unescape, parts[::2])
    return parts
