"""Planning a retry, rerun or restart over a tree of runs: what runs again, and what is kept, discarded or refused.

The plan is made by applying the recovery to copies of the runs, so it cannot differ from what then happens. Like the
rest of the decider this does no I/O: the planner yields what it needs, and continues once that is in its `Tree`.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeAlias, TypeVar

from msgspec.structs import replace

from podium_engine.decider.context import DecisionContext
from podium_engine.decider.controls import refuse_while_ending
from podium_engine.decider.messages.sub_workflows import revive_child
from podium_engine.decider.recovery import lineage
from podium_engine.decider.recovery.fitting import Unmappable, has_work
from podium_engine.decider.recovery.operations import recover, require_ended
from podium_engine.decider.recovery.previewing import Previewer
from podium_engine.decider.recovery.redefining import CHILD_REPLACED
from podium_engine.decider.recovery.variables import carried_variables
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Plan
from podium_engine.model.commands import CancelChild, MailboxMessage, Recover, ReviveChild
from podium_engine.model.errors import Conflict, no_such_workflow
from podium_engine.model.needs import Loaded, Missing, Need
from podium_engine.model.payload import to_text
from podium_engine.model.records import Execution, Task, receipt_key
from podium_engine.model.recovery import Operation, PlannedRun, RecoveryPreview, Restart, Retry, RunVariable

T = TypeVar("T")

# Children are read and planned a few at a time, so that other work goes on in between.
_RUNS_AT_ONCE = 20
# How many replaced sub-workflows one recovery reads to list their work.
MAX_REPLACED_READ = 100


class StoredRun(NamedTuple):
    # It holds all of the run's tasks, unless the run has a FOR_EACH. Those of such a run are loaded as needed.
    loaded: Loaded
    plan: Plan


class Wanted(NamedTuple):
    """The runs to add to the tree. With `needs`, the data to load for one run that is already there."""

    run_ids: list[str]
    needs: tuple[Need, ...] = ()
    # The runs are only described, so none may hold the recovery up. One that cannot be read counts as removed.
    is_optional: bool = False


class RecoveryPlan(NamedTuple):
    # To be sent to the first run of its path.
    command: Recover
    preview: RecoveryPreview


# The runs by id, with None for one that does not exist.
Tree: TypeAlias = dict[str, StoredRun | None]
Planning: TypeAlias = Generator[Wanted, None, T]


def plan_recovery(
    tree: Tree, context: DecisionContext, run_id: str, operation: Operation, owner_id: str
) -> Planning[RecoveryPlan]:
    """Plan a recovery, or raise why it is refused. `owner_id` is `run_id`, or the run with the task to rerun."""
    planner = _Planner(tree, context)
    if not (addressed := (yield from planner.find(run_id))):
        raise no_such_workflow(run_id)
    path = yield from planner.path_to(owner_id, run_id, operation)
    require_ended(addressed.execution, operation)
    return (yield from planner.apply(Recover(operation, run_id, path)))


def check_ancestors(tree: Tree, context: DecisionContext, run_id: str) -> Planning[None]:
    """Raise the error with which the ancestors of an ended run would refuse any recovery of it."""
    yield from _Planner(tree, context).path_to(run_id, run_id, Retry(resumes_children=True))


class _Planner:
    def __init__(self, tree: Tree, context: DecisionContext) -> None:
        self._tree = tree
        self._context = context

    def find(self, run_id: str) -> Planning[RunState | None]:
        yield from self._require([run_id])
        return (yield from self._try(run_id, _read_tasks)) if self._tree[run_id] else None

    def path_to(self, owner_id: str, addressed_id: str, operation: Operation) -> Planning[list[PlannedRun]]:
        """Return the runs that reopen, from the highest down to the owner. Any ancestor can refuse the recovery."""
        child = yield from self.find(owner_id)
        assert child
        require_ended(child.execution, operation)
        path, is_above, reopens = [_state(child.execution, None, False)], owner_id == addressed_id, True
        while child.execution.parent_id and (parent := (yield from self.find(child.execution.parent_id))):
            if parent.progress.has_for_each:
                parent = yield from self._try(parent.execution.id, partial(_read_tasks, child=child.execution))
            is_restarted = isinstance(operation, Restart) and child.execution.id == addressed_id
            if is_restarted and lineage.restarts_alone(parent, child.execution):
                return [replace(path[0], restarts_alone=True)]
            if is_above and child.progress.was_restarted_alone:
                break
            execution, task = parent.execution, lineage.task_of_child(parent, child.execution)
            if is_above and lineage.is_terminated_by_request(parent):
                raise Conflict(
                    f"Workflow {addressed_id} is under {execution.id}, which was terminated on request. "
                    f"Retry {execution.id} itself if it is to go on."
                )
            refuse_while_ending(parent, "reopened")
            if reopens := reopens and (not is_above or (not child.execution.is_open and lineage.reopens(parent, task))):
                path.append(_state(execution, task.id, is_above))
            child, is_above = parent, is_above or execution.id == addressed_id
        return path[::-1]

    def apply(self, command: Recover) -> Planning[RecoveryPlan]:
        operation = command.operation
        previewer = Previewer(self._on_copy, uses_latest_definitions=operation.use_latest_definitions)
        top = yield from self._try(command.path[0].run_id, partial(recover, command=command))
        # Each run comes with whether it is under a FOR_EACH item.
        changed = deque([(top, False)])
        reopened: list[object] = []
        while changed:
            run, is_in_item = changed.popleft()
            sent = [(*each, is_in_item) for each in run.changes.mailbox_messages]
            if not (before := run.loaded.execution).is_open:
                reopened.append((before.id, before.generation, before.status, run.execution.snapshot_hash))
            if run.execution.generation != run.loaded.execution.generation:
                stored = self._tree[run.execution.id]
                assert stored
                sent += [(*each, True) for each in (yield from previewer.describe(run, stored.plan))]
                if not isinstance(operation, Retry):
                    carried = (RunVariable(run.execution.id, name) for name in carried_variables(run))
                    previewer.preview.carried_variables += carried
            changed += yield from self._deliver(run, sent)
        yield from self._describe_replaced(previewer)
        if operation.use_latest_definitions:
            command = replace(command, snapshot_hash=top.execution.snapshot_hash)
        # What is kept follows from the rest, and in an open ancestor it grows while the caller reads the preview.
        previewer.preview.fingerprint = receipt_key("plan", to_text([reopened, replace(previewer.preview, kept=[])]))
        return RecoveryPlan(command, previewer.preview)

    def _describe_replaced(self, previewer: Previewer[Wanted]) -> Planning[None]:
        """List the work of the unfinished sub-workflows that are given up. One that is not read may have some."""
        preview, reads_left = previewer.preview, MAX_REPLACED_READ
        listed = {(each.workflow_id, each.reference_task_name) for each in preview.discarded}
        for task, child_id in previewer.replaced:
            place, remaining, may_have_work = len(preview.discarded), [child_id], False
            while remaining and reads_left:
                run_id, reads_left = remaining.pop(), reads_left - 1
                if run_id not in self._tree:
                    yield Wanted([run_id], is_optional=True)
                if not (run := (yield from self.find(run_id))):
                    may_have_work = True
                    continue
                may_have_work |= previewer.describe_replaced(run)
                remaining += (each.child_id for each in run.all_tasks() if each.child_id and each.status != "COMPLETED")
            preview.truncated |= bool(remaining)
            if (may_have_work or remaining) and (key := (task.workflow_id, task.reference_task_name)) not in listed:
                listed.add(key)
                preview.discarded.insert(place, task)

    def _deliver(
        self, run: RunState, sent: list[tuple[str, MailboxMessage, bool]]
    ) -> Planning[list[tuple[RunState, bool]]]:
        """Apply the messages that resume children, and return those children."""
        snapshots, children = dict(run.changes.snapshots), []
        sent = [each for each in sent if isinstance(each[1], ReviveChild) or _is_replacement(each[1])]
        for index, (child_id, message, is_in_item) in enumerate(sent):
            if child_id not in self._tree:
                yield from self._require(each[0] for each in sent[index : index + _RUNS_AT_ONCE])
            if not isinstance(message, ReviveChild):
                yield from self._require_no_work(run, child_id)
                continue
            try:
                children.append(((yield from self._revive(run, child_id, message, snapshots)), is_in_item))
            except Conflict as refusal:
                # An item whose child cannot resume fails again, and the other items go on.
                if isinstance(refusal, Unmappable) or not is_in_item:
                    raise
        return children

    def _revive(
        self, parent: RunState, child_id: str, message: ReviveChild, snapshots: dict[str, str]
    ) -> Planning[RunState]:
        if not (stored := self._tree[child_id]):
            raise Conflict(
                f"The sub-workflow {child_id} has been removed, so it cannot go on where it stopped. To start "
                f"it anew, retry {parent.execution.id} with resumeSubworkflowTasks=false."
            )
        if message.correction and (key := message.correction.snapshot_hash):
            stored.loaded.met[Need("snapshot", (key,))] = [snapshots[key]]
        return (yield from self._try(child_id, partial(_revive, mailbox_message=message)))

    def _require_no_work(self, parent: RunState, child_id: str) -> Planning[None]:
        """Refuse to replace a child if it or a run below it has finished work, which a new child might repeat."""
        replaced = f"the corrected definition does not continue with its sub-workflow {child_id}"
        remaining = [child_id]
        while remaining:
            run_id, finished = remaining.pop(), list[Task]()
            yield from self._require([run_id])
            if not self._tree[run_id]:
                raise Unmappable(parent, f"{replaced}, and workflow {run_id} has been removed, so its work is unknown")
            run = yield from self._try(run_id, partial(_find_work, found=finished))
            if finished:
                raise Unmappable(parent, f"{replaced}, and the task {finished[0].name!r} of {run_id} has finished")
            remaining += (task.child_id for task in run.all_tasks() if task.child_id and not task.retried)

    def _on_copy(self, run: RunState, act: Callable[[RunState], None]) -> Planning[RunState]:
        """Apply `act` to a copy of a run that has been changed. What is loaded for it is not kept in the tree."""
        run_id, execution = run.execution.id, replace(run.execution, progress=to_text(run.progress))
        stored, loading = self._tree[run_id], Loaded(execution, met=dict(run.loaded.met))
        self._tree[run_id] = StoredRun(loading, run.plan)
        try:
            while True:
                tasks = {key: task for key, task in loading.tasks.items() if key not in run.loaded.tasks} | run.tasks
                copy = RunState(Loaded(execution, tasks=tasks, met=loading.met), run.plan, self._context)
                copy.changed_items = dict(run.changed_items)
                try:
                    act(copy)
                except Missing as missing:
                    yield Wanted([run_id], tuple(missing.needs))
                else:
                    return copy
        finally:
            self._tree[run_id] = stored

    def _try(self, run_id: str, act: Callable[[RunState], None]) -> Planning[RunState]:
        yield from self._require([run_id])
        stored = self._tree[run_id]
        assert stored
        while True:
            run = RunState(*stored, self._context)
            try:
                act(run)
            except Missing as missing:
                yield Wanted([run_id], tuple(missing.needs))
            else:
                return run

    def _require(self, run_ids: Iterable[str]) -> Planning[None]:
        if lacking := [run_id for run_id in run_ids if run_id not in self._tree]:
            yield Wanted(lacking)


def _is_replacement(message: MailboxMessage) -> bool:
    return isinstance(message, CancelChild) and message.reason == CHILD_REPLACED


def _find_work(run: RunState, found: list[Task]) -> None:
    found[:] = islice((task for task in run.all_tasks() if has_work(run, task)), 1)


def _read_tasks(run: RunState, child: Execution | None = None) -> None:
    """Load the tasks that decide whether the run can be recovered, and whether `child` can."""
    run.tasks_by_id(filter(None, [run.execution.failed_task_id]))
    task = run.task(child.parent_task_id or "") if child else None
    run.all_tasks(with_item=task.item_path if task else None)


def _revive(child: RunState, mailbox_message: ReviveChild) -> None:
    _read_tasks(child)
    refuse_while_ending(child, "resumed")
    revive_child(child, mailbox_message)


def _state(execution: Execution, task_id: str | None, is_above_addressed: bool) -> PlannedRun:
    ended_as = None if execution.is_open else execution.status
    return PlannedRun(execution.id, execution.generation, ended_as, task_id, is_above_addressed)
