"""What is stored about a run. Each class here has a table with the same fields, in the same order.

Times are epoch milliseconds, with 0 for "not yet".
"""

import hashlib
import re
from typing import Final, Literal, NamedTuple, TypeAlias

import msgspec

from podium_engine.model.payload import EMPTY, NOT_LOADED, Payload
from podium_engine.model.statuses import OPEN_TASK, OPEN_WORKFLOW, TaskStatus, WorkflowStatus

# Queues that hold system tasks under a limit. No name may contain this character.
ADMISSION_PREFIX: Final = "\x01"
# Marks the name under which polls wait that may take only some of a queue's tasks. It is never stored.
CHOSEN_PREFIX: Final = "\x02"
# The `due_at` of a system task that a pause has put in such a queue.
HELD_BY_PAUSE: Final = -1

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def queue_name(task_type: str, domain: str | None) -> str:
    return f"{domain}:{task_type}" if domain else task_type


class Execution(msgspec.Struct):
    id: str
    name: str
    version: int
    snapshot_hash: str
    status: WorkflowStatus = "RUNNING"
    priority: int = 0
    correlation_id: str | None = None
    parent_id: str | None = None
    parent_task_id: str | None = None
    # The generation of the parent's task that this run answers to.
    parent_generation: int = 0
    generation: int = 0
    created_at: int = 0
    updated_at: int = 0
    retried_at: int = 0
    ended_at: int = 0
    wake_at: int | None = None
    reason: str | None = None
    failed_task_id: str | None = None
    created_by: str | None = None
    event: str | None = None
    task_to_domain: str = "{}"
    # [[reference, task name], ...] of the attempts that failed, gathered when the run ends.
    failures: str = "[]"
    progress: str = "{}"
    variables: Payload = EMPTY
    input: Payload = EMPTY
    output: Payload = EMPTY
    idempotency_key: str | None = None
    # The key of the definition's `rateLimitConfig`, and whether the run is waiting for a slot under it.
    rate_limit_key: str | None = None
    is_held: bool = False
    # How many parents are above it.
    depth: int = 0
    # The run that a caller started and that led to this one, through sub-workflows, START_WORKFLOW tasks and failure
    # workflows. For that run it is its own id. It is None in a row of an older release, so read `root` instead.
    root_id: str | None = None
    # The run whose limit on open runs this one counts against. None if a caller started this one.
    tree_id: str | None = None
    # A JSON list of the workflows that were started without a parent between the root and this run, itself included.
    started_names: str | None = None
    # How many failure workflows in a row led to this run, itself included.
    failure_depth: int = 0
    # A JSON list of the people who started it or its root, or gave either a new input. It is empty for a run from a
    # schedule or a message, and None if they are not known.
    starters: str | None = None
    # False in a row that has not changed since before there was a history.
    is_in_history: bool = True

    @property
    def root(self) -> str:
        """The id by which runs take turns. An older release's sub-workflow that had ended goes by its parent's."""
        return self.root_id or self.parent_id or self.id

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_WORKFLOW


class RunHeader(NamedTuple):
    """The columns of an execution that a claim reads, without its lock."""

    name: str
    priority: int
    correlation_id: str | None
    snapshot_hash: str


class KeyedRun(NamedTuple):
    """A run that has used an idempotency key."""

    id: str
    is_open: bool
    parent_id: str | None = None
    parent_task_id: str | None = None


class Task(msgspec.Struct):
    """One attempt at one task."""

    id: str
    execution_id: str
    ref: str
    # The type in the definition. `task_type` is what clients see: for a worker's task, its queue.
    kind: str
    task_type: str
    def_name: str
    status: TaskStatus = "SCHEDULED"
    seq: int = 0
    # The loop that this record is a pass of, that pass, and "__<pass>" for each enclosing loop.
    loop_id: str | None = None
    iteration: int = 0
    suffix: str = ""
    # For a DO_WHILE or a FOR_EACH, the number of iterations or items begun.
    passes: int = 0
    # For a task in the body of a FOR_EACH, the path of its item. See `model.loops`.
    item_path: str | None = None
    # The record that led to this one. A rerun discards along these links.
    after_id: str | None = None
    # The JOIN that waits for this child of a dynamic fork.
    join_ref: str | None = None
    retry_count: int = 0
    retried_id: str | None = None
    retried: bool = False
    # Whether the decider has acted on this record's outcome.
    executed: bool = False
    # Whether its successor has been mapped, by this attempt or by one before a reopening.
    continued: bool = False
    # Remembered apart from the status, which becomes COMPLETED_WITH_ERRORS in an optional task.
    timed_out: bool = False
    generation: int = 0
    first_scheduled_at: int = 0
    scheduled_at: int = 0
    # When a scheduled task may begin, or a timed WAIT ends. A system task's is cleared once acted on.
    due_at: int = 0
    started_at: int = 0
    updated_at: int = 0
    ended_at: int = 0
    delay_seconds: int = 0
    callback_seconds: int = 0
    poll_count: int = 0
    worker_id: str | None = None
    domain: str | None = None
    reason: str | None = None
    child_id: str | None = None
    # The job, or for an EVENT the message in the outbox, whose outcome it waits for.
    job_id: str | None = None
    # A Snapshot for a task that a dynamic fork made, and a TaskDef for a name chosen at run time.
    fragment: str | None = None
    definition: str | None = None
    # Where `input` has references to secrets that its text does not mark. Only older records have any.
    secret_uses: str | None = None
    # JSON that the task's operator stores for itself, and that no update or correction can change.
    own_state: str | None = None
    # False in a row that has not changed since before there was a history.
    is_in_history: bool = True
    input: Payload = EMPTY
    output: Payload = EMPTY

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_TASK

    @property
    def name(self) -> str:
        """The reference as clients see it."""
        return self.ref + self.suffix

    def without_payloads(self) -> "Task":
        return msgspec.structs.replace(self, input=NOT_LOADED, output=NOT_LOADED)


# Besides the output, the fields that a claim, a result or an ordinary step changes. They are written without the rest.
EXECUTION_STEP_FIELDS: Final = ("status", "updated_at", "ended_at", "wake_at", "progress")
TASK_STEP_FIELDS: Final = (
    "status",
    "executed",
    "continued",
    "started_at",
    "updated_at",
    "ended_at",
    "callback_seconds",
    "poll_count",
    "worker_id",
)


class OpenTask(NamedTuple):
    """A task's row in the queue. It stays until the task ends, and only the holder of the task writes it."""

    task_id: str
    execution_id: str
    queue: str | None
    # Negated priority, so that one ascending index gives the order of hand-out.
    rank: int
    # Set only while the task can be claimed.
    ready_at: int | None
    wake_at: int | None
    # The name whose concurrency limit this task counts against right now.
    holds_slot_of: str | None


class Permit(NamedTuple):
    """An open run's place under a limit on running workflows. Only the holder of its key's lock writes it."""

    execution_id: str
    key: str
    is_granted: bool
    asked_at: int
    # The limit and the generation that the run had when it asked.
    allowed: int
    generation: int


# "scripts", or the kind of a task type's `JobHandler`.
JobKind: TypeAlias = str


class Job(NamedTuple):
    """Work that happens outside any transaction."""

    id: str
    execution_id: str
    task_id: str | None
    kind: JobKind
    # When it may next be taken: the end of a lease, or of a back-off.
    due_at: int
    attempts: int
    payload: str
    # Jobs take turns by the root of their run's tree, and by the host and port that they call, or "" for none.
    root_id: str
    peer: str
    # The length of the payload.
    size: int


BufferedKind: TypeAlias = Literal["reply", "message", "part"]


class BufferedMessage(NamedTuple):
    """A reply that came before its task, a message that no task has pulled yet, or a fork's or JOIN's part."""

    id: str
    execution_id: str
    kind: BufferedKind
    body: str
    # Its place in line. Ids from different servers do not give the order of arrival.
    position: int


class LogLine(NamedTuple):
    task_id: str
    execution_id: str
    created_at: int
    text: str


def receipt_key(kind: str, *parts: str | int) -> str:
    """A key of fixed length, whatever a sender puts in its parts."""
    return f"{kind}:{hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:40]}"


def discard_key(task_id: str) -> str:
    """The key of the receipt for an attempt that a recovery has discarded. Its answer is the id that took its place."""
    return receipt_key("discarded", task_id)


class Receipt(NamedTuple):
    """Proof that something which must happen only once has happened. It commits together with the effect."""

    key: str
    execution_id: str | None
    received_at: int
    # For a request over HTTP: a hash of it, and the id that it was answered with.
    digest: str | None = None
    answer: str | None = None


class Outgoing(NamedTuple):
    """A message in the outbox. That of an EVENT task names the task, which ends when the message is taken."""

    id: str
    execution_id: str | None
    task_id: str | None
    sink: str
    # Messages with the same sink and group leave one at a time, in order.
    group_id: str | None
    due_at: int
    attempts: int
    payload: str


class DeadLetter(NamedTuple):
    id: str
    execution_id: str | None
    created_at: int
    reason: str
    # An Origin: the message, and the way that a replay sends it.
    origin: str


# What came of a message. One that is KEPT gets a second entry when it is applied or given up on.
Outcome: TypeAlias = Literal["APPLIED", "KEPT", "DUPLICATE", "SKIPPED", "DEAD_LETTER"]


class MessageEntry(NamedTuple):
    """One line of the history of what messages did."""

    id: str
    execution_id: str | None
    created_at: int
    source: str
    message_id: str
    handler: str | None
    action: str | None
    outcome: Outcome
    detail: str
