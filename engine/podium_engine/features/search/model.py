"""The terms and results of a search for runs, tasks or schedules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

from podium_engine.model.access.limits import NO_LIMITS, Limits
from podium_engine.model.wire.view import View

T = TypeVar("T")

MAX_PAGE_SIZE = 5000

# The parser gives "in" for an indexed field. `index_queries.planned` turns that into "look_up" or "filter".
Test: TypeAlias = Literal["in", "look_up", "filter", "like", "matches", "starts_with", "null", "<", "<=", ">", ">="]


@dataclass(frozen=True, kw_only=True)
class Field:
    """What the parser knows of a field. A time is in epoch milliseconds, with 0 for "not yet".

    An "indexed" field is a path into a run's input or output, which a definition may list in `indexedFields`.
    """

    kind: Literal["text", "id", "number", "time", "indexed"] = "text"
    # The field's possible values, if it has a fixed set.
    choices: Sequence[str] = ()
    # Whether `=` matches a substring.
    matches_part: bool = False


class Clause(NamedTuple):
    """One comparison. With "like", `*` matches any text. A negated clause also matches where the field is not set.

    "matches" takes the patterns of a caller's limit.
    """

    field: str
    test: Test
    values: tuple[str | int, ...] = ()
    is_negated: bool = False


class Group(NamedTuple):
    joint: Literal["AND", "OR"]
    terms: "Sequence[Term]"


Term: TypeAlias = Clause | Group


class Search(NamedTuple):
    # All of these must hold.
    terms: Sequence[Term]
    free_text: str | None
    # The sort fields, most significant first. True means descending.
    order: dict[str, bool]
    start: int
    size: int
    limits: Limits = NO_LIMITS


class SearchResult(View, Generic[T]):
    total_hits: int
    results: list[T]


class IndexedFieldView(View):
    workflow_type: str
    field: str
    # Whether the workflow's older runs are still being indexed. Until that is done, a search by the field is refused.
    indexing: bool
    # The start time of the newest of those runs that has been indexed.
    indexed_until: int | None = None
