"""The recovery operations on an ended run (retry, rerun and restart), their plans, and their previews."""

from typing import TypeAlias

import msgspec

from podium_engine.model.requests import RerunWorkflowRequest
from podium_engine.model.statuses import WorkflowStatus
from podium_engine.model.wire.view import View


class Retry(msgspec.Struct, frozen=True, tag=True):
    # Whether existing child runs are retried. If false, each unsuccessful SUB_WORKFLOW task of the addressed run starts
    # a new child.
    resumes_children: bool
    # Whether the runs that reopen move to their corrected definitions.
    use_latest_definitions: bool = False


class Rerun(msgspec.Struct, frozen=True, tag=True):
    request: RerunWorkflowRequest
    resets_variables: bool = False
    is_by_admin: bool = False
    use_latest_definitions: bool = False


class Restart(msgspec.Struct, frozen=True, tag=True):
    use_latest_definitions: bool
    resets_variables: bool = False


Operation: TypeAlias = Retry | Rerun | Restart

# The most entries in each list of a response.
MAX_LISTED = 1000


class PlannedRun(msgspec.Struct, frozen=True):
    """A run's state when the recovery was planned. If the run has changed since, the recovery is planned again."""

    run_id: str
    generation: int
    ended_as: WorkflowStatus | None
    # Its SUB_WORKFLOW task that leads to the next run of the path.
    task_id: str | None
    is_above_addressed: bool
    # Whether this is a sub-workflow that its parent has replaced. Its restart then does not affect the parent.
    restarts_alone: bool = False


class ChildCorrection(msgspec.Struct, frozen=True):
    """What a parent's corrected definition changes for a sub-workflow that resumes."""

    # None for a run that the recovery was addressed to, or that is above it. Such a run looks up its own definition.
    snapshot_hash: str | None
    # The members of its input that have a new value, as JSON, and those that it no longer gets.
    input: str
    removed_input: list[str]
    # As JSON, if it has changed.
    task_to_domain: str | None


class RunTask(View):
    workflow_id: str
    reference_task_name: str


class RunVariable(View):
    workflow_id: str
    name: str


class RunDefinition(View):
    workflow_id: str
    name: str
    from_version: int
    to_version: int


class LoopItems(View):
    """The items of a FOR_EACH that continues."""

    workflow_id: str
    reference_task_name: str
    kept: int
    resumed: int
    not_started: int
    # How many of the kept and resumed items were not read. Their tasks and sub-workflows are in no list or total.
    unlisted: int


class Totals(View):
    """The length of each list before it was cut."""

    will_run: int
    kept: int
    discarded: int
    interrupted: int
    reopens: int
    carried_variables: int
    definitions: int
    skipped: int
    loops: int


class RecoveryPreview(msgspec.Struct, rename="camel"):
    """What a recovery does, in every run that it changes."""

    # The tasks that start immediately. The tasks that follow them are not listed.
    will_run: list[RunTask] = msgspec.field(default_factory=list)
    # The tasks that keep their results, and the completed or open ones that are discarded. Those include the work of
    # an unfinished sub-workflow that a new one replaces.
    kept: list[RunTask] = msgspec.field(default_factory=list)
    discarded: list[RunTask] = msgspec.field(default_factory=list)
    # The tasks that run again or are discarded, and were stopped while a worker had them. Their work may be done.
    interrupted: list[RunTask] = msgspec.field(default_factory=list)
    # The ids of the ended runs that become RUNNING again, parents before children.
    reopens: list[str] = msgspec.field(default_factory=list)
    # The variables whose value differs from what the definition and the retained tasks would give them.
    carried_variables: list[RunVariable] = msgspec.field(default_factory=list)
    # The runs that move to a corrected definition.
    definitions: list[RunDefinition] = msgspec.field(default_factory=list)
    # The corrections to a loop or its body that finished iterations or items do not go back for.
    skipped: list[RunTask] = msgspec.field(default_factory=list)
    loops: list[LoopItems] = msgspec.field(default_factory=list)
    # `totals` is set by `shortened`. `truncated` says that the lists leave something out.
    totals: Totals | None = None
    truncated: bool = False
    # Two plans have the same fingerprint only if they do the same, from the same state and on the same definitions.
    fingerprint: str = ""

    def shortened(self) -> "RecoveryPreview":
        """Return the preview as a response gives it."""
        if self.totals:
            return self
        lists = {name: getattr(self, name) for name in Totals.__struct_fields__}
        totals = {name: len(entries) for name, entries in lists.items()}
        return RecoveryPreview(
            **{name: entries[:MAX_LISTED] for name, entries in lists.items()},
            totals=Totals(**totals),
            truncated=self.truncated or max(totals.values()) > MAX_LISTED or any(loop.unlisted for loop in self.loops),
            fingerprint=self.fingerprint,
        )
