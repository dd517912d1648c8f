"""Events: one for each status transition of a run or a task, in the order in which the transitions happened.

Events are stored as the run's history. They hold no payload, but `reason` may quote a masked value, so it must not go
into a log, a metric or a trace. `cause` is the class name of the command that was being applied, or of its recovery
operation, or one of the constants below. `actor` is that command's actor.
"""

from collections.abc import Iterable
from typing import Final, Literal, NamedTuple, TypeAlias

import msgspec

from podium_engine.model.records import Execution, Task
from podium_engine.model.statuses import TaskStatus, WorkflowStatus

# The causes that are not commands.
POLL: Final = "Poll"
FAULT: Final = "Fault"
SCHEDULE: Final = "Schedule"
CACHE: Final = "Cache"
KEEP_LAST_N: Final = "KeepLastN"
# A decision that had used up its budget went on.
CONTINUATION: Final = "Continuation"

TaskEventKind: TypeAlias = Literal[
    "scheduled",  # A new attempt is open. One that has ended by the time it joins the run has only "ended".
    "claimed",  # A worker has polled it, or a system task has been admitted under its limit.
    "started",  # A system task is in progress.
    "released",  # A claim was undone, because the poll had disconnected.
    "requeued",  # Its worker reported IN_PROGRESS, which puts it back in the queue.
    "escalated",  # It has passed its due time without an answer. Its status is unchanged.
    "ended",
    "reported",  # Its worker sent a result after it had been stopped. Its status is unchanged.
    "amended",  # One final status replaced another, as COMPLETED_WITH_ERRORS does in an optional task.
    "reopened",  # A recovery made the same attempt open again.
    "discarded",  # A recovery or a loop's keepLastN deleted it. Its status is unchanged.
]

Reopening: TypeAlias = Literal["retried", "restarted", "reran"]
RunEventKind: TypeAlias = Literal[
    "started",
    "paused",
    "quarantined",  # Podium paused it after an internal error.
    "resumed",
    "ending",  # Its outcome is fixed, and it runs only its finally lists.
    "ended",
    "amended",  # It had ended as FAILED or TIMED_OUT, and was then terminated.
    "changed",  # An upgrade or a recovery replaced the version, the input or the variables of an open run.
    Reopening,
]


class TaskEvent(msgspec.Struct, frozen=True, gc=False):
    kind: TaskEventKind
    at: int
    cause: str
    run_id: str
    task_id: str
    # How many times the attempt has been reopened.
    generation: int
    # The reference as clients see it, with its loop suffix.
    name: str
    task_type: str
    # None in an attempt's first event.
    previous: TaskStatus | None
    status: TaskStatus
    worker_id: str | None
    actor: str | None = None
    reason: str | None = None
    child_id: str | None = None
    # The id of the `FormerPayloads` that this transition took from the run.
    payloads_id: str | None = None
    reported_status: str | None = None


class RunEvent(msgspec.Struct, frozen=True, gc=False):
    kind: RunEventKind
    at: int
    cause: str
    run_id: str
    generation: int
    # The workflow's name.
    name: str
    # None when the run starts.
    previous: WorkflowStatus | None
    status: WorkflowStatus
    failed_task_id: str | None = None
    actor: str | None = None
    reason: str | None = None
    version: int | None = None
    payloads_id: str | None = None


Event: TypeAlias = TaskEvent | RunEvent


class FormerPayloads(NamedTuple):
    """What an attempt or a run held before it was discarded or reopened, as stored text. "" stands for none."""

    execution_id: str
    id: str
    # Set if the attempt itself is gone. Its log lines stay, and only this leads to them.
    deleted_task_id: str | None
    input: str
    output: str
    variables: str


class RecordBeforeHistory(NamedTuple):
    """A run or an attempt that is older than the history, as it was before its first recorded change.

    Its earlier events are derived from this, or from its own row until that changes.
    """

    execution_id: str
    id: str
    name: str
    status: str
    # For a run, when it was created.
    scheduled_at: int
    updated_at: int
    ended_at: int
    reason: str | None
    task_type: str | None = None
    seq: int = 0
    started_at: int = 0
    poll_count: int = 0
    worker_id: str | None = None
    child_id: str | None = None

    @classmethod
    def of_run(cls, run: Execution) -> "RecordBeforeHistory":
        return cls(run.id, run.id, run.name, run.status, run.created_at, run.updated_at, run.ended_at, run.reason)

    @classmethod
    def of_task(cls, task: Task) -> "RecordBeforeHistory":
        return cls(*(getattr(task, name) for name in cls._fields))


def task_endings(events: Iterable[Event]) -> Iterable[TaskEvent]:
    """Return one event for each attempt that ends. An amendment among `events` replaces the ending that it amends."""
    endings: dict[tuple[str, int], TaskEvent] = {}
    for event in events:
        if type(event) is TaskEvent and (
            event.kind == "ended" or (event.kind == "amended" and (event.task_id, event.generation) in endings)
        ):
            endings[event.task_id, event.generation] = event
    return endings.values()
