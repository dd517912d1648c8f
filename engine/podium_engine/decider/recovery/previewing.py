"""Describing what a recovery does to a copy of a run.

The items of a FOR_EACH resume later, as their turn comes. Here they are resumed a page at a time, in further copies of
the run. The preview thus covers them, and one that does not fit a corrected definition refuses the recovery.
"""

from collections.abc import Callable, Generator, Iterable
from functools import partial
from itertools import islice
from typing import Generic, TypeAlias, TypeVar

from podium_engine.decider.attempts.late_results import was_interrupted
from podium_engine.decider.control_flow.for_each import items
from podium_engine.decider.recovery.fitting import Unmappable, displacement, has_work
from podium_engine.decider.recovery.rebuilding import WAITING_TYPES
from podium_engine.decider.recovery.reopening import resume_item
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Plan
from podium_engine.definitions.upgrades import Differences, differences
from podium_engine.model.commands import MailboxMessage
from podium_engine.model.loops import LoopItem, item_path
from podium_engine.model.records import Task
from podium_engine.model.recovery import LoopItems, RecoveryPreview, RunDefinition, RunTask

W = TypeVar("W")

# How many items one recovery reads only to list their tasks, and how many to check them against a corrected definition.
MAX_ITEMS_LISTED = 1000
MAX_ITEMS_CHECKED = 5000
_ITEMS_PER_PAGE = 20
# The types whose own fields say how much work there is.
_REPEATING = ("DO_WHILE", "FOR_EACH", "FORK_JOIN_DYNAMIC")

# Applies a function to a copy of a run as it now is, and returns the copy.
OnCopy: TypeAlias = Callable[[RunState, Callable[[RunState], None]], Generator[W, None, RunState]]
Sent: TypeAlias = list[tuple[str, MailboxMessage]]


class Previewer(Generic[W]):
    def __init__(self, on_copy: OnCopy[W], *, uses_latest_definitions: bool) -> None:
        self.preview = RecoveryPreview()
        # The SUB_WORKFLOW tasks that give up a child which has not completed, each with that child's id.
        self.replaced: list[tuple[RunTask, str]] = []
        self._on_copy = on_copy
        self._uses_latest = uses_latest_definitions
        self._resumed_left = MAX_ITEMS_CHECKED if uses_latest_definitions else MAX_ITEMS_LISTED
        self._kept_read = 0

    def describe(self, run: RunState, old_plan: Plan) -> Generator[W, None, Sent]:
        """Add a run that the recovery has changed. Return the messages that its items will send when they resume."""
        preview, execution, before = self.preview, run.execution, run.loaded.execution
        if not before.is_open:
            preview.reopens.append(execution.id)
        is_moved = self._uses_latest and not before.is_open
        if is_moved and execution.snapshot_hash != before.snapshot_hash:
            preview.definitions.append(RunDefinition(execution.id, execution.name, before.version, execution.version))
        if not (tasks := run.all_tasks()) and run.plan.first:
            preview.will_run.append(RunTask(execution.id, run.plan.first.ref))
        self._describe_tasks(run, tasks, run.loaded.tasks.values())
        return (yield from self._describe_loops(run, tasks, old_plan if is_moved else None))

    def _describe_tasks(self, run: RunState, tasks: list[Task], earlier: Iterable[Task]) -> None:
        preview, run_id, before = self.preview, run.execution.id, run.loaded.tasks
        listed, earlier = len(preview.will_run), sorted(earlier, key=lambda task: task.seq)
        for task in tasks:
            if task.status.startswith("COMPLETED"):
                preview.kept.append(RunTask(run_id, task.name))
            elif (task.status == "SCHEDULED" and task != before.get(task.id)) or task.id in run.progress.item_retries:
                preview.will_run.append(RunTask(run_id, task.name))
        starting = {each.reference_task_name for each in preview.will_run[listed:]}
        for name, last in {task.name: task for task in earlier}.items():
            if was_interrupted(last) and (name in starting or last.id not in run.tasks):
                preview.interrupted.append(RunTask(run_id, name))
        for task in earlier:
            is_void = task.id not in run.tasks or (run.tasks[task.id].is_open and task.kind not in WAITING_TYPES)
            # A FOR_EACH stands for the tasks of its items, which may have completed even if it failed.
            may_have_work = task.is_open or (task.kind == "FOR_EACH" and task.passes)
            if is_void and (task.status.startswith("COMPLETED") or (may_have_work and task.id not in run.tasks)):
                preview.discarded.append(RunTask(run_id, task.name))
            if task.child_id and task.status != "COMPLETED" and _gives_up_child(task, run.tasks.get(task.id)):
                self.replaced.append((RunTask(run_id, task.name), task.child_id))

    def describe_replaced(self, child: RunState) -> bool:
        """Add the work of a run that a new sub-workflow would repeat, but not its children's. Return if it has any."""
        run_id, tasks = child.execution.id, child.all_tasks()
        done = [
            task.name
            for task in tasks
            if task.status.startswith("COMPLETED") or (task.kind == "FOR_EACH" and task.passes)
        ]
        stopped = [name for name, last in {task.name: task for task in tasks}.items() if was_interrupted(last)]
        self.preview.discarded += (RunTask(run_id, name) for name in done)
        self.preview.interrupted += (RunTask(run_id, name) for name in stopped)
        return bool(done or stopped)

    def _describe_loops(self, run: RunState, tasks: list[Task], old_plan: Plan | None) -> Generator[W, None, Sent]:
        sent: Sent = []
        found = differences(old_plan, run.plan) if old_plan else Differences()
        for loop in (task for task in tasks if task.kind in ("DO_WHILE", "FOR_EACH")):
            if loop.kind == "DO_WHILE" and loop.status == "COMPLETED" and loop.ref in found.changed:
                self.preview.skipped.append(RunTask(run.execution.id, loop.name))
            if not loop.passes:
                continue
            is_reopened = loop.is_open and loop.generation != run.loaded.tasks[loop.id].generation
            has_finished = loop.passes > 1 if loop.kind == "DO_WHILE" else run.json(loop.output).get("completedCount")
            if old_plan and ((is_reopened and has_finished) or loop.status == "COMPLETED"):
                self.preview.skipped += (
                    RunTask(run.execution.id, ref)
                    for ref in run.step(loop).inner_refs
                    if (is_reopened and ref in found.added)
                    or (ref in found.changed and not loop.fragment and run.plan.steps[ref].kind in _REPEATING)
                )
            if loop.kind == "FOR_EACH":
                sent += yield from self._describe_items(run, loop, old_plan, is_reopened)
        return sent

    def _describe_items(
        self, run: RunState, loop: Task, old_plan: Plan | None, is_reopened: bool
    ) -> Generator[W, None, Sent]:
        found = differences(old_plan, run.plan) if old_plan else None
        was = old_plan.steps.get(loop.ref) if old_plan else None
        gone = [ref for ref in was.inner_refs if ref in found.displaced] if found and was else []
        if not (is_reopened or gone):
            return []
        counts, tolerated = run.json(loop.output), run.progress.tolerated.get(loop.id)
        open_count = len(items.open_items(run, loop))
        kept = loop.passes - open_count
        if loop.id in run.progress.item_retries:
            kept = counts["completedCount"] + (tolerated.count if tolerated else 0)
        waiting = loop.passes - open_count - kept
        if gone and kept and self._kept_read + loop.passes > MAX_ITEMS_CHECKED:
            raise _too_many(run, loop, gone[0])
        if found and waiting > self._resumed_left and (ref := next(iter(gone or _reshaped(run, loop, found)), None)):
            raise _too_many(run, loop, ref)

        sent: Sent = []
        read = start = 0
        while kept and start < loop.passes and (gone or self._kept_read < MAX_ITEMS_LISTED):
            rows: list[LoopItem] = []
            copy = yield from self._on_copy(
                run, partial(_read_kept, loop_id=loop.id, start=start, found=found, rows=rows)
            )
            tasks = copy.tasks_of_items(_paths(loop, rows))
            self._describe_tasks(copy, tasks if is_reopened else [], ())
            yield from self._describe_loops(copy, tasks, old_plan)
            self._kept_read += min(_ITEMS_PER_PAGE, loop.passes - start)
            read, start = read + len(rows), start + _ITEMS_PER_PAGE
        start, rows = 0, []
        while waiting and self._resumed_left > 0:
            copy = yield from self._on_copy(run, partial(_resume, loop_id=loop.id, start=start, found=found, rows=rows))
            if not rows:
                break
            paths = _paths(loop, rows)
            tasks = copy.tasks_of_items(paths)
            self._describe_tasks(copy, tasks, (each for each in copy.loaded.tasks.values() if each.item_path in paths))
            self._resumed_left -= len(rows)
            read, start = read + len(rows), rows[-1].loop_index + 1
            sent += copy.changes.mailbox_messages
            run.changes.snapshots += dict(copy.changes.snapshots).items()
            sent += yield from self._describe_loops(copy, tasks, old_plan)
        if is_reopened:
            not_started = counts["itemCount"] - loop.passes
            described = LoopItems(
                run.execution.id, loop.name, kept, loop.passes - kept, not_started, kept + waiting - read
            )
            self.preview.loops.append(described)
        return sent


def _gives_up_child(before: Task, after: Task | None) -> bool:
    return not after or after.child_id != before.child_id or (after.retried and not before.retried)


def _paths(loop: Task, rows: list[LoopItem]) -> set[str]:
    return {item_path(loop.item_path, loop.id, row.loop_index) for row in rows}


def _read_kept(run: RunState, loop_id: str, start: int, found: Differences | None, rows: list[LoopItem]) -> None:
    """Put in `rows` the items of a page that keep their results, and refuse if one has lost a finished task."""
    loop = run.tasks[loop_id]
    page = items.rows(run, loop_id, start, min(start + _ITEMS_PER_PAGE, loop.passes))
    rows[:] = (row for row in page if row.status != "IN_PROGRESS" and not items.is_to_resume(run, loop, row))
    for task in run.tasks_of_items(_paths(loop, rows)):
        if found and (why := displacement(run, task, found)) and has_work(run, task):
            raise Unmappable(run, f"its task {task.name!r} has finished, and the corrected definition {why}")


def _resume(run: RunState, loop_id: str, start: int, found: Differences | None, rows: list[LoopItem]) -> None:
    """Resume the next page of items, and put those in `rows`."""
    loop = run.tasks[loop_id]
    unfinished = items.unfinished(run, loop, start)
    rows[:] = islice((row for row in unfinished if items.is_to_resume(run, loop, row)), _ITEMS_PER_PAGE)
    run.require_items(_paths(loop, rows))
    for row in rows:
        resume_item(run, loop, row, found)


def _reshaped(run: RunState, loop: Task, found: Differences) -> list[str]:
    """Return the tasks of the body whose correction might not fit an item. A plain task's own fields always do."""
    changed = run.progress.redefinition.changed if run.progress.redefinition else []
    inner = (run.plan.steps[ref] for ref in run.step(loop).inner_refs if ref in run.plan.steps)
    return [
        step.ref
        for step in inner
        if step.ref in found.added
        or (step.ref in changed and (step.children or step.kind in ("SUB_WORKFLOW", "FORK_JOIN_DYNAMIC")))
    ]


def _too_many(run: RunState, loop: Task, ref: str) -> Unmappable:
    return Unmappable(
        run,
        f"the change to {ref!r} must be checked against the items of {loop.name!r}, and one recovery checks at most "
        f"{MAX_ITEMS_CHECKED} items. Keep the references, types and order of the tasks in its body",
    )
