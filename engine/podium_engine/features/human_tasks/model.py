"""The requests and responses about HUMAN tasks."""

from typing import Annotated, Final, Literal, NamedTuple, TypeAlias

from msgspec import UNSET, Meta, UnsetType

from podium_engine.model.access.limits import NO_LIMITS, Limits
from podium_engine.model.commands import Person
from podium_engine.model.errors import Conflict, NotFound
from podium_engine.model.payload import JsonObject
from podium_engine.model.statuses import TaskStatus, WorkflowStatus
from podium_engine.model.wire import Wire
from podium_engine.model.wire.view import RawObject, View

MAX_PAGE_SIZE = 100
MAX_COMMENT_LENGTH = 10_000
# The member of an output that says yes or no.
APPROVED: Final = "approved"

AnswerStatus: TypeAlias = Literal["COMPLETED", "FAILED_WITH_TERMINAL_ERROR"]
FailureEffect: TypeAlias = Literal["RUN_FAILS", "RUN_CONTINUES", "TRY_CATCH_HANDLES", "ITEM_FAILS"]


class Filter(NamedTuple):
    """A task must match every field that is set."""

    # The workflow of the task's run, or of any run above it.
    workflow_name: str | None = None
    user: str | None = None
    group: str | None = None
    # Matches the tasks that are assigned to this person or their groups, and that do not exclude them.
    person: Person | None = None
    is_overdue: bool | None = None
    # Matches decided tasks instead of open ones. `person` is then who answered.
    is_decided: bool = False
    limits: Limits = NO_LIMITS


class AnswerRequest(Wire, kw_only=True):
    output: JsonObject
    comment: Annotated[str, Meta(max_length=MAX_COMMENT_LENGTH)] | None = None
    status: AnswerStatus = "COMPLETED"


class Answered(View, kw_only=True):
    task_id: str
    workflow_id: str
    status: TaskStatus
    answer_time: int
    # Omitted while authentication is off.
    answered_by: str | None = None


class AssigneesView(View):
    users: list[str]
    groups: list[str]


class ParentRun(View):
    workflow_id: str
    workflow_type: str
    correlation_id: str | None = None


class Outcome(View, kw_only=True):
    """How a task ended, in brief."""

    task_id: str
    status: TaskStatus
    end_time: int
    # The output's member of this name, if that is a boolean.
    approved: bool | None = None
    is_answer: bool = False
    answered_by: str | None = None
    comment: str | None = None
    reason: str | None = None


class HumanTask(View, kw_only=True):
    task_id: str
    task_reference_name: str
    task_def_name: str
    workflow_id: str
    workflow_type: str
    workflow_version: int
    workflow_status: WorkflowStatus
    scheduled_time: int
    description: str | None = None
    correlation_id: str | None = None
    timeout_time: int | None = None
    # Omitted from a list if the input is large.
    input_data: RawObject | UnsetType = UNSET
    title: str | None = None
    # Includes those whom the escalation has added.
    assignees: AssigneesView | None = None
    exclude_starter: bool = False
    due_time: int | None = None
    overdue: bool = False
    escalated: bool = False
    has_form: bool = False
    # Its form or output schema has no boolean `approved`.
    asks_for_data: bool = False
    # Why the caller may not answer, if the task is open.
    refusal: str | None = None
    # Nearest first.
    parents: list[ParentRun] = []
    outcome: Outcome | None = None
    # The decided attempts that retries or recoveries have replaced with this one, newest first.
    earlier: list[Outcome] = []


class Decision(View, kw_only=True):
    """How a task ended. Only an answer has a time, and only one with authentication on has an answerer."""

    status: TaskStatus
    output: JsonObject
    answered_by: str | None = None
    answer_time: int | None = None
    comment: str | None = None
    reason: str | None = None


class Consequences(View, kw_only=True):
    # The keys of the output that the run's definition reads.
    keys_read: list[str]
    # How a rejection should end the task. Omitted if the definitions do not tell.
    rejection_status: AnswerStatus | None = None
    # Nothing reads the output, so completing the task with a refusal has the effect of an approval.
    is_ignored: bool = False
    # Omitted if an answer cannot fail the task.
    if_failed: FailureEffect | None = None
    # A workflow above that would retry its sub-workflow if this run failed, and so ask again.
    retried_by: str | None = None


class HumanTaskDetails(HumanTask, kw_only=True):
    status: TaskStatus
    # Whether the caller may answer now.
    can_answer: bool
    form: JsonObject | None = None
    output_schema: JsonObject | None = None
    # Omitted once the task has ended.
    consequences: Consequences | None = None
    escalate_to: AssigneesView | None = None
    # Omitted if they are not known.
    starters: list[str] | None = None
    decision: Decision | None = None


class AlreadyDecided(Conflict):
    def __init__(self, message: str, decision: Decision) -> None:
        super().__init__(message)
        self.decision = decision


class Discarded(View, kw_only=True):
    """What is known of a task that is no longer in its run."""

    workflow_id: str
    outcome: Outcome | None = None
    # The run's newest attempt at the same task.
    replaced_by: str | None = None


class TaskDiscarded(NotFound):
    def __init__(self, task_id: str, discarded: Discarded) -> None:
        super().__init__(f"The task {task_id} has been discarded from its run, by a recovery or a loop's keepLastN.")
        self.discarded = discarded
