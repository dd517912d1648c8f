"""The terms of a search, for runs, tasks and schedules alike, and what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

from podium_engine.model.payload import JsonObject
from podium_engine.model.statuses import TaskStatus, WorkflowStatus
from podium_engine.model.views import View

T = TypeVar("T")

MAX_PAGE_SIZE = 5000
# Text under these keys may quote a masked value: the engine copies reasons there, into a failure workflow's input and
# into the output of a script or an HTTP task that has failed, and a catch list passes one on to its TERMINATE.
REASON_KEYS = ("reason", "reasonForIncompletion", "terminationReason", "error", "response")

Test: TypeAlias = Literal["in", "like", "starts_with", "null", "<", "<=", ">", ">="]


@dataclass(frozen=True, kw_only=True)
class Field:
    """What the parser knows of a field. A time is in epoch milliseconds, with 0 for "not yet"."""

    kind: Literal["text", "id", "number", "time"] = "text"
    # Every value that it can have, if there are few.
    choices: Sequence[str] = ()
    # Whether `=` finds any part of it.
    matches_part: bool = False


class Clause(NamedTuple):
    """With "like", `*` in the value stands for any text. A negated clause holds where the field is not set."""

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
    # Whether each field descends, the most significant first.
    order: dict[str, bool]
    start: int
    size: int


class SearchResult(View, Generic[T]):
    total_hits: int
    results: list[T]


class Summary(View, kw_only=True):
    """Times are ISO 8601 text. A payload is JSON text, and is left out when it is long."""

    workflow_id: str
    workflow_type: str
    execution_time: int
    correlation_id: str | None = None
    reason_for_incompletion: str | None = None
    start_time: str | None = None
    update_time: str | None = None
    end_time: str | None = None
    input: str | None = None
    output: str | None = None
    input_size: int | None = None
    output_size: int | None = None


class WorkflowSummary(Summary, kw_only=True):
    version: int
    status: WorkflowStatus
    priority: int
    classifier: str
    parent_workflow_id: str
    failed_reference_task_names: str
    failed_task_names: list[str]
    task_to_domain: JsonObject
    event: str | None = None
    created_by: str | None = None
    idempotency_key: str | None = None


class TaskSummary(Summary, kw_only=True):
    task_id: str
    task_type: str
    task_def_name: str
    reference_task_name: str
    status: TaskStatus
    retry_count: int
    workflow_priority: int
    scheduled_time: str
    queue_wait_time: int
    domain: str | None = None
