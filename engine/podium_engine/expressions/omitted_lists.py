"""A list that is too large for a payload is replaced by where to read it. A path into that would find nothing."""

from collections.abc import Iterable

from podium_engine.expressions.limits import ExpressionTooLarge
from podium_engine.expressions.positions import value_at
from podium_engine.model.payload import Json

# The lists in the output of a FOR_EACH.
LISTS = frozenset({"results", "failures"})


def refuse_omitted_list(value: Json) -> None:
    if type(value) is dict and len(value) == 2 and value.get("tooLarge") is True:
        route = value.get("path")
        if isinstance(route, str) and route.startswith("/api/podium/tasks/"):
            raise ExpressionTooLarge(f"a path looks into a list of a FOR_EACH that must be read in pages from {route}")


def refuse_omitted_list_at(value: Json, position: Iterable[str | int]) -> None:
    """Raise if the position leads through such a list."""
    for key in position:
        refuse_omitted_list(value)
        value = value_at(value, (key,))
