"""Commands: the only way to change a run. Each command is addressed to exactly one run."""

from typing import TypeAlias

import msgspec

from podium_engine.model.access.limits import Limits
from podium_engine.model.jobs import Postponement
from podium_engine.model.messages import Origin
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.records import Permit, Receipt
from podium_engine.model.recovery import ChildCorrection, Operation, PlannedRun
from podium_engine.model.requests import (
    SkipTaskRequest,
    StartWorkflowRequest,
    TaskResult,
    UpgradeWorkflowRequest,
    WorkflowStateUpdate,
)
from podium_engine.model.scripts import ScriptResult
from podium_engine.model.statuses import ResultStatus, WorkflowStatus


class Command(msgspec.Struct, frozen=True, tag=True, kw_only=True):
    # Who asked for it: the name of an access key. The events and the mailbox messages that it leads to carry this too.
    actor: str | None = None
    # Set if the caller may reach only some workflows or task types.
    limits: Limits | msgspec.UnsetType = msgspec.UNSET

    def task_ids(self) -> tuple[str, ...]:
        """Return the ids of the task attempts that the decider is sure to read, so that they can be preloaded."""
        return ()


class TaskCommand(Command, frozen=True):
    task_id: str

    def task_ids(self) -> tuple[str, ...]:
        return (self.task_id,)


class Start(Command, frozen=True):
    """Start a run and return its id. If a run was already started with the same `once_key`, return that id."""

    request: StartWorkflowRequest
    event: str | None = None
    once_key: str | None = None
    origin: Origin | None = None


class Begin(Command, frozen=True):
    """The first mailbox message of a run that was inserted by another run's decision."""


class Wake(Command, frozen=True):
    """Check the deadlines of the run and of the tasks in `due`, then continue deciding. Safe to send at any time."""

    due: tuple[str, ...] = ()

    def task_ids(self) -> tuple[str, ...]:
        return self.due


class UpdateTask(TaskCommand, frozen=True):
    result: TaskResult
    # A mock has no caller to reject, so one that violates its schema fails its task, as a worker's result does.
    is_mock: bool = False


class Keyed(Command, frozen=True, kw_only=True):
    """A command that can carry an idempotency key. A repeat with the same key returns the first command's result."""

    key: str | None = None
    # The id and start time of the run that the caller addressed, when the command may go to one of its descendants.
    key_scope: tuple[str, int] | None = None

    def content(self) -> Json:
        """Return the content that a repeat with the same key must match."""
        raise NotImplementedError


class UpdateByRef(Keyed, frozen=True):
    """Update a task by its reference and return its id, or None if the update was buffered until the task opens."""

    ref: str
    status: ResultStatus
    output: JsonObject
    worker_id: str | None
    reason: str | None = None
    may_buffer: bool = True

    def content(self) -> Json:
        return [self.ref, self.status, self.output]


class Signal(Keyed, frozen=True):
    """Update a WAIT task, merging into its output. Returns whether the task was still open."""

    # None if no WAIT was found. The signal is then valid only as a repeat of an earlier one.
    task_id: str | None
    status: ResultStatus
    output: JsonObject
    reason: str | None = None

    def task_ids(self) -> tuple[str, ...]:
        return (self.task_id,) if self.task_id else ()

    def content(self) -> Json:
        return [self.status, self.output]


class EndTask(Keyed, frozen=True):
    """End one attempt, merging into its output. It is refused if that attempt is not open."""

    task_id: str
    status: ResultStatus
    output: JsonObject
    reason: str | None = None

    def task_ids(self) -> tuple[str, ...]:
        return (self.task_id,)

    def content(self) -> Json:
        return [self.task_id, self.status, self.output, self.reason]


class Person(msgspec.Struct, frozen=True):
    """A caller, as their credentials describe them."""

    name: str
    groups: list[str]
    # Whether they may also answer a task that has no assignees.
    may_update_tasks: bool


class AnswerTask(Keyed, frozen=True):
    """End a task with a person's answer. Returns the time of the answer."""

    task_id: str
    output: JsonObject
    comment: str | None = None
    # None while authentication is off.
    person: Person | None = None
    is_mock: bool = False
    # The answer is a rejection that fails the task.
    fails: bool = False

    def task_ids(self) -> tuple[str, ...]:
        return (self.task_id,)

    def content(self) -> Json:
        given = [self.task_id, self.output, self.comment, self.person and self.person.name]
        return [*given, "fails"] if self.fails else given


class UpdateState(Keyed, frozen=True):
    request: WorkflowStateUpdate

    def content(self) -> Json:
        # The members of a large output are `msgspec.Raw` text.
        return msgspec.to_builtins(self.request, enc_hook=lambda raw: str(raw, "utf-8"))


class Upgrade(Command, frozen=True):
    request: UpgradeWorkflowRequest


class Release(TaskCommand, frozen=True):
    """Undo a claim that never reached its worker."""

    generation: int
    poll_count: int
    # With a delay the task also loses its place in the queue.
    delay_seconds: int = 0


class JobDone(TaskCommand, frozen=True):
    job_id: str
    output: JsonObject | None = None
    error: str | None = None
    # Whether the error rules out a retry.
    is_terminal: bool = False
    postponement: Postponement | None = None


class ScriptsDone(Command, frozen=True):
    job_id: str
    answers: dict[str, ScriptResult]


class Reply(Command, frozen=True, omit_defaults=True):
    """A message that ends a waiting task, chosen by `task_id`, else by `ref`, else as the first WAIT."""

    origin: Origin
    status: ResultStatus
    output: JsonObject
    task_id: str | None = None
    ref: str | None = None
    reason: str | None = None
    idempotency_key: str | None = None
    replaces_output: bool = False
    ends_only_waits: bool = False
    # A hash of the request, for a reply that came over HTTP with an idempotency key.
    digest: str | None = None


class UpdateVariables(Command, frozen=True):
    variables: JsonObject
    append_arrays: bool


class ByMessage(Command, frozen=True):
    """Wraps a command that a message asked for, so that it is applied once even if the message is redelivered."""

    origin: Origin
    command: Command


class PushMessage(Keyed, frozen=True):
    payload: JsonObject

    def content(self) -> Json:
        return self.payload


class BulkTurn(msgspec.Struct, frozen=True):
    """One run's turn in a bulk job."""

    job_id: str
    run_id: str
    # The run's status when the job found that it still matches.
    status: WorkflowStatus
    # When the sender's lease on the job ends.
    expires_at: int


class BulkCommand(Command, frozen=True, kw_only=True):
    """A command that a bulk job can send. With a `turn`, it is applied at most once for that job and run."""

    turn: BulkTurn | None = None


class Control(BulkCommand, frozen=True, kw_only=True):
    """A change of the run's status. A repeat with the same idempotency key changes nothing, even after a restart."""

    key: str | None = None


class Pause(Control, frozen=True):
    pass


class Resume(Control, frozen=True):
    pass


class Terminate(Control, frozen=True):
    reason: str | None
    starts_failure_workflow: bool = False


class TerminateWithRoot(Command, frozen=True):
    """Terminate a run because all runs with its root are to end. Unlike `Terminate`, a repeat changes nothing."""

    reason: str | None
    root_id: str
    # The parent that the sender saw had ended. If the run has another by now, that one still needs it.
    parent_id: str | None = None


class Recover(BulkCommand, frozen=True):
    """A planned recovery, addressed to the first run of `path`.

    Each run forwards it to the next, down to the run in which a task is executed again.
    """

    operation: Operation
    addressed_id: str
    path: list[PlannedRun]
    # For the first run only: the snapshot that it was planned to move to, and the receipt of an idempotency key.
    snapshot_hash: str | None = None
    receipt: Receipt | None = None


class Skip(Command, frozen=True):
    ref: str
    request: SkipTaskRequest


class ResetCallbacks(Command, frozen=True):
    pass


class Requeue(TaskCommand, frozen=True):
    """End a task's callback or retry delay, so that it is due at once. Returns whether the task was waiting."""


class Purge(TaskCommand, frozen=True):
    """Fail a task without retries if it is still waiting for a worker. Returns whether it was waiting."""

    reason: str


class ChildEnded(TaskCommand, frozen=True):
    child_id: str
    generation: int
    status: WorkflowStatus
    output: str
    reason: str | None
    masked_fields: list[str] = []


class ChildReopened(TaskCommand, frozen=True):
    child_id: str


class ChildWasHeld(TaskCommand, frozen=True):
    """A task below this SUB_WORKFLOW task has ended, and a paused queue held the child in these periods."""

    times: list[tuple[int, int]]


class ChildCleansUp(Command, frozen=True):
    """A descendant of this run has a finally list that must run before it ends."""


class SpreadMasks(Command, frozen=True):
    """The run masks new keys, and passes them on to the children that its history names from this row on."""

    first_row: int = 0


class InheritMasks(Command, frozen=True):
    """A parent or a child of this run has come to mask these keys."""

    masked_fields: list[str]


class CancelChild(Command, frozen=True):
    reason: str
    # The parent's task that stopped waiting for this run.
    task_id: str | None = None
    # Whether finally lists are skipped.
    at_once: bool = False
    # Whether the parent has ended since it started this run. This run then sends no result, and need not begin.
    is_abandoned: bool = False


class ReviveChild(Command, frozen=True):
    """Tells an existing run that a SUB_WORKFLOW task, at this generation, is waiting for it."""

    generation: int
    # Whether to retry the run if it ended unsuccessfully. If false, the run only reports how it ended.
    retry: bool
    # The parent and its task, which must be notified if this run has been removed.
    parent_id: str | None = None
    parent_task_id: str | None = None
    # A recovery to apply instead of the retry or the report.
    recovery: Recover | None = None
    # Whether a retry also reopens a run that was terminated on request.
    revives_terminated: bool = True
    correction: ChildCorrection | None = None


class Admitted(TaskCommand, frozen=True):
    """A system task has passed its concurrency and rate limits."""


class ReviewPermit(Command, frozen=True):
    """The workflow's `rateLimitConfig` has changed. `permit` is the run's row, as read just before this was sent."""

    permit: Permit | None
    # False while other runs have yet to leave the same key's queue. They must not get the permit that this run frees.
    is_last_in_queue: bool = True


class PermitGranted(Command, frozen=True, tag="SlotGranted"):
    """The run has been granted the permit that it requested at this generation."""

    generation: int


# The commands that another run, or a claim, can put in a run's mailbox. They are stored, so their tags and field names
# must not change.
MailboxMessage: TypeAlias = (
    Begin
    | Wake
    | ChildEnded
    | ChildReopened
    | ChildWasHeld
    | ChildCleansUp
    | CancelChild
    | ReviveChild
    | Admitted
    | PermitGranted
    | SpreadMasks
    | InheritMasks
)
