"""The decider's bookkeeping for one run, stored with it so that no step has to read the run's history.

When a run ends, only `Progress.lasting` is stored. The rest is rebuilt from its task attempts if it is reopened.
"""

from typing import Literal, TypeAlias

import msgspec

from podium_engine.model.access.limits import Limits
from podium_engine.model.definitions import Phase
from podium_engine.model.payload import JsonObject
from podium_engine.model.scripts import ScriptResult
from podium_engine.model.statuses import WorkflowStatus

# The kinds of agenda item, which are stored under these names:
#   begin    schedule the run's first task
#   start    run a system task
#   settle   process the outcome of a finished task attempt
#   check    decide whether a loop continues
#   enter    schedule the first task of a loop iteration
#   proceed  let an open system task take its next step
#   discard  delete some items of a FOR_EACH task that has been deleted
Action: TypeAlias = Literal["begin", "start", "settle", "check", "enter", "proceed", "discard"]


class Parts(msgspec.Struct, array_like=True):
    """A list of texts that are stored in rows of their own, whose ids are derived from `key` and their index."""

    key: str
    start: int = 0
    end: int = 0


class ForkPosition(msgspec.Struct, array_like=True, frozen=True):
    """How far a fork has got: its branches, the length of their inputs, and the index of its next part of names."""

    branches: int = 0
    input_length: int = 0
    names: int = 0


class OpenFork(msgspec.Struct, omit_defaults=True):
    """A fork that drafts its branches, and then opens them, over several transactions."""

    task_id: str
    # The fork's own input, the data for each group of branches, the references used, and the drafted attempts.
    input: Parts
    groups: Parts
    names: Parts
    drafts: Parts
    # Whether its children's references leave out its own, as those of a run's first dynamic fork do.
    is_first: bool = False
    # The number of branches, once it is known, and how many have been drafted.
    width: int | None = None
    drafted: int = 0
    input_length: int = 0
    is_drafted: bool = False
    # The reference of the first attempt that it has opened.
    first_ref: str | None = None
    opened: ForkPosition = ForkPosition()


class JoinScan(msgspec.Struct, array_like=True):
    """A wide join's pass over its references."""

    # What has been gathered from the references before the index `gathered`, all of whose tasks have ended.
    parts: Parts
    gathered: int = 0
    output_length: int = 0
    # The index at which the pass continues, or None between passes, and the outcomes that it has found lacking.
    position: int | None = None
    lacking: int = 0
    # The length of `Progress.skipped` when the pass began.
    skipped: int = 0


class Closing(msgspec.Struct):
    """How to cancel the tasks that are still open in a run that has ended."""

    # None leaves each task's reason as it is.
    task_reason: str | None
    child_reason: str
    at_once: bool
    # The run's `Progress.largest_payload`, which is not kept once it has ended.
    largest_payload: int = 0
    # Those of the command that ended the run.
    cause: str = "Wake"
    actor: str | None = None


class OpenJoin(msgspec.Struct, array_like=True):
    ref: str
    # Counts down the outcomes until the joined tasks are next checked. It may reach zero early, but never late.
    waiting: int = 0
    # Whether the join waits only for tasks that may never run, and so is checked again after every outcome.
    is_watching: bool = False
    item_path: str | None = None
    scan: JoinScan | None = None


class OpenLoop(msgspec.Struct, array_like=True):
    # The number of task attempts in the current iteration whose outcome has not been processed.
    pending: int = 0
    failure: str | None = None
    # The stored copy of a list that cannot change while the loop runs.
    list_id: str | None = None
    list_length: int = 0


class TryScope(msgspec.Struct, array_like=True):
    """An open TRY_CATCH, and the state of its current task list (try, catch or finally).

    An open FOR_EACH has one for itself, and one for each open item, whose body is like a try list.
    """

    task_id: str
    phase: Phase = "try"
    is_entered: bool = False
    # The number of task attempts whose outcome has not been processed. Those in a nested TRY_CATCH count only there.
    pending: int = 0
    # The first permissive task to fail.
    failed_id: str | None = None
    # Whether the list has failed, and is only waiting for nested TRY_CATCH tasks to run their finally lists.
    is_interrupted: bool = False
    # Whether the list was interrupted because the run is ending. The catch list is then skipped.
    is_cancelled: bool = False
    # For an item: its path, the task whose outcome was processed last, and the error that interrupted it.
    item_path: str | None = None
    last_id: str | None = None
    error: JsonObject | None = None


class ItemRetry(msgspec.Struct, array_like=True):
    """How far a reopened FOR_EACH has got with resuming the items that had not completed."""

    # Rows of this generation of the FOR_EACH task, or a later one, are not resumed.
    generation: int
    # How many failed items are still to be resumed. They do not count against the tolerance.
    failed: int
    next_index: int = 0
    # Whether sub-workflows are resumed, and whether that includes those terminated on request.
    resumes_children: bool | None = None
    revives_terminated: bool = False


class ToleratedFailures(msgspec.Struct, array_like=True):
    """The items that had failed when a FOR_EACH completed. A retry does not resume them."""

    # The generation in which the FOR_EACH task completed. The rows of these items have it, or an earlier one.
    generation: int
    count: int


class Redefinition(msgspec.Struct, array_like=True):
    """What the ended items of a FOR_EACH need to move to the run's corrected definition, when each one resumes."""

    # An item with no later attempt has yet to move.
    last_seq: int
    # The references whose own fields were corrected.
    changed: list[str]


class DiscardedItems(msgspec.Struct, array_like=True):
    """The items of a deleted FOR_EACH task that are still stored: the first `count`."""

    outer_path: str | None
    loop_id: str
    count: int


class ParentTask(msgspec.Struct, frozen=True, array_like=True):
    """A SUB_WORKFLOW task that waits for this run."""

    run_id: str
    task_id: str
    generation: int


class Ending(msgspec.Struct):
    """How a run will end once its finally lists have finished."""

    status: WorkflowStatus
    reason: str | None
    failed_task_id: str | None
    # The TERMINATE task that gives the run its output.
    terminate_task_id: str | None
    starts_failure_workflow: bool
    # The time at which the run ends even if its finally lists have not finished.
    deadline: int


class Progress(msgspec.Struct, omit_defaults=True):
    last_seq: int = 0
    last_task_id: str | None = None
    # The number of task attempts whose outcome has not been processed. The run completes when this reaches zero.
    pending: int = msgspec.field(default=0, name="unsettled")
    # The actions left to decide, in order. It is empty between commands, unless the run is paused or its decision is
    # suspended.
    agenda: list[tuple[Action, str]] = []
    # Both are keyed by the id of the JOIN's or the loop's task attempt.
    joins: dict[str, OpenJoin] = {}
    loops: dict[str, OpenLoop] = {}
    # The open TRY_CATCH tasks, keyed by `try_scope_key`.
    try_scopes: dict[str, TryScope] = msgspec.field(default_factory=dict, name="guards")
    # By the id of the FOR_EACH task.
    item_retries: dict[str, ItemRetry] = {}
    tolerated: dict[str, ToleratedFailures] = {}
    redefinition: Redefinition | None = None
    discarded_items: list[DiscardedItems] = []
    # Small values that a loop's body has read from a large payload that cannot change, as JSON, by their path.
    cached_reads: dict[str, str] = {}
    # By the fork's name. An entry outlasts its cancelled fork, so that a retry opens the remaining branches.
    forks: dict[str, OpenFork] = {}
    closing: Closing | None = None
    # The length of the longest input or output of a task, if any is large. It limits how many tasks a slice loads.
    largest_payload: int = 0
    skipped: list[str] = []
    # The start and end of each period in which a paused queue is known to have held a task in or below the run.
    paused_times: list[tuple[int, int]] = []
    # The id of a pause that has held a task since the given time, and may still do so.
    held_by: tuple[int, int] | None = None
    has_for_each: bool = False
    has_failures: bool = False
    has_dynamic_fork: bool = False
    # The reference of the first dynamic fork. Only later forks include their reference in their children's.
    first_dynamic_fork: str | None = None
    # The job whose scripts the decision is waiting for, and the script results that it has not used yet.
    script_job_id: str | None = None
    answers: dict[str, ScriptResult] = {}
    # The job that runs a script task's script or a loop's condition, by the id of that task attempt.
    script_jobs: dict[str, str] = {}
    # Until when the agenda waits for such jobs, and the actions that have since left it to wait alone, by task id.
    script_wait_ends_at: int | None = None
    awaiting_scripts: dict[str, Action] = {}
    # When the oldest buffered reply expires, if there is one.
    reply_expires_at: int | None = None
    unpulled_messages: int = 0
    last_buffered_position: int = msgspec.field(default=0, name="last_kept_position")
    ending: Ending | None = None
    # Cancelled task attempts whose finally lists are still running. Each maps to the id of the attempt whose outcome is
    # deferred until they finish, or to "".
    cleaning: dict[str, str] = {}
    # Whether a TRY_CATCH with a finally list has started: in this run or a descendant, and in a descendant only.
    cleans_up: bool = False
    children_clean_up: bool = False
    # The tasks, other than its parent's, that wait for this run because they used its idempotency key.
    other_parents: list[ParentTask] = []
    # The names of the tasks whose input was replaced by a rerun.
    corrected: list[str] = []
    # The keys of the definition's `inputTemplate` whose values in the input were given, and are not its defaults. None
    # if it has no such keys, or if the run was started by a release that did not record them.
    overridden_defaults: list[str] | None = None
    is_terminated_by_request: bool = False
    # Whether it is a sub-workflow that was restarted after its parent had replaced it.
    was_restarted_alone: bool = False
    # Whether an upgrade or another run has made it mask keys, under which it may have held data before.
    was_masked_late: bool = False
    # Whether it is a sub-workflow of a run that does not read the cache of outputs.
    skips_cache: bool = False
    # The limits of the callers who gave it, or a run above it, its input. They apply to the names in its data.
    limits: list[Limits] = []

    @property
    def is_deciding(self) -> bool:
        """Whether the decider has work left that may open more tasks."""
        return bool(self.agenda or self.awaiting_scripts) or self.has_join_to_review

    @property
    def has_join_to_review(self) -> bool:
        return bool(self.joins) and any(join.waiting <= 0 for join in self.joins.values())

    def lasting(self) -> "Progress":
        """Return the fields to store after the run ends, which cannot be rebuilt from its task attempts."""
        return Progress(
            # A recovery does not load the tasks of items that have ended, so it could not find the highest number.
            last_seq=self.last_seq if self.has_for_each else 0,
            has_for_each=self.has_for_each,
            tolerated=self.tolerated,
            redefinition=self.redefinition,
            discarded_items=self.discarded_items,
            forks=self.forks,
            has_failures=self.has_failures,
            has_dynamic_fork=self.has_dynamic_fork,
            first_dynamic_fork=self.first_dynamic_fork,
            reply_expires_at=self.reply_expires_at,
            unpulled_messages=self.unpulled_messages,
            last_buffered_position=self.last_buffered_position,
            cleans_up=self.cleans_up,
            children_clean_up=self.children_clean_up,
            corrected=self.corrected,
            overridden_defaults=self.overridden_defaults,
            is_terminated_by_request=self.is_terminated_by_request,
            was_restarted_alone=self.was_restarted_alone,
            was_masked_late=self.was_masked_late,
            limits=self.limits,
        )
