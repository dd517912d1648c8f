"""Rebuilding a run's progress from its tasks, after a recovery or an upgrade has changed them."""

from collections import defaultdict

from msgspec.structs import replace

from podium_engine.decider.control_flow.for_each.items import own_scope
from podium_engine.decider.control_flow.loop_lists import forget_loop
from podium_engine.decider.control_flow.nesting import is_interrupted
from podium_engine.decider.control_flow.try_scopes import key_of
from podium_engine.decider.operator import operator_for
from podium_engine.decider.records import fails_its_loop, is_polled, try_scope_around
from podium_engine.decider.state import RunState
from podium_engine.model.progress import OpenJoin, OpenLoop, TryScope
from podium_engine.model.records import Task
from podium_engine.model.statuses import UNSUCCESSFUL_TASK

# These types only wait for other tasks, so a recovery reopens them instead of giving them a new attempt.
WAITING_TYPES = ("JOIN", "EXCLUSIVE_JOIN", "DO_WHILE", "FOR_EACH", "TRY_CATCH")


def rebuild_progress(run: RunState) -> None:
    tasks, old = run.all_tasks(), run.progress
    run.drop_job(old.script_job_id)
    skipped = [run.step(task) for task in tasks if task.status == "SKIPPED"]
    mapped = [task for task in tasks if task.status != "SKIPPED" and not task.item_path]
    for loop_id in list(old.loops):
        forget_loop(run, loop_id)
    run.progress = replace(
        old.lasting(),
        last_seq=old.last_seq if old.has_for_each and mapped else mapped[-1].seq if mapped else 0,
        last_task_id=mapped[-1].id if mapped else None,
        agenda=[] if mapped else [("begin", "")],
        try_scopes={
            key: replace(scope, pending=0, failed_id=None) for key, scope in old.try_scopes.items() if scope.item_path
        },
        item_retries=old.item_retries,
        redefinition=old.redefinition if mapped else None,
        skipped=[ref for step in skipped for ref in (step.ref, *step.inner_refs)],
        has_failures=any(task.status in UNSUCCESSFUL_TASK for task in tasks),
        has_dynamic_fork=any(task.kind == "FORK_JOIN_DYNAMIC" for task in tasks)
        # The attempts of items that have ended are not among `tasks`, and a JOIN in a resumed item must find them.
        or (old.has_dynamic_fork and any(task.kind == "FOR_EACH" and task.passes for task in tasks)),
        paused_times=old.paused_times,
        cleaning=old.cleaning,
        other_parents=old.other_parents,
    )
    if old.discarded_items:
        run.progress.agenda.insert(0, ("discard", ""))
    add_to_progress(run, tasks)


def add_to_progress(run: RunState, tasks: list[Task]) -> None:
    """Count these tasks, which are all of a run's or of an item's, and put their next actions on the agenda."""
    progress = run.progress
    progress.pending += sum(not task.executed for task in tasks)
    _rebuild_try_scopes(run, tasks)
    bodies: defaultdict[str | None, list[Task]] = defaultdict(list)
    for task in tasks:
        bodies[task.loop_id].append(task)
    for task in tasks:
        if task.executed or (task.is_open and is_polled(task)):
            continue
        if not task.is_open:
            progress.agenda.append(("settle", task.id))
        elif not task.started_at:
            progress.agenda.append(("start", task.id))
        elif task.kind == "DO_WHILE":
            _rebuild_loop(run, task, bodies[task.id])
        elif operator_for(task.kind).proceeds:
            progress.agenda.append(("proceed", task.id))
        elif task.kind in WAITING_TYPES:
            progress.joins[task.id] = OpenJoin(task.ref, item_path=task.item_path)


def _rebuild_loop(run: RunState, loop: Task, body: list[Task]) -> None:
    progress = run.progress
    this_iteration = [task for task in body if task.iteration == loop.passes]
    failed = (task for task in this_iteration if task.executed and fails_its_loop(run, task))
    progress.loops[loop.id] = state = OpenLoop(
        pending=sum(not task.executed for task in body),
        failure=next((task.reason or task.status for task in failed), None),
    )
    if not this_iteration:
        progress.agenda.append(("enter", loop.id))
    elif state.failure or not state.pending:
        progress.agenda.append(("check", loop.id))


def _rebuild_try_scopes(run: RunState, tasks: list[Task]) -> None:
    scopes = run.progress.try_scopes
    for task in tasks:
        if task.kind == "TRY_CATCH" and task.is_open and task.started_at:
            output = run.json(task.output)
            scopes[key_of(task)] = TryScope(task.id, output["phase"], is_interrupted=is_interrupted(output))
        elif task.kind == "FOR_EACH" and task.is_open and task.started_at:
            scopes[key_of(task)] = own_scope(task, is_interrupted=is_interrupted(run.json(task.output)))
    for task in tasks if scopes else ():
        if task.status != "SKIPPED" and (state := try_scope_around(run, task)):
            state.is_entered = True
            state.pending += not task.executed
            if task.executed and task.status in UNSUCCESSFUL_TASK and not task.retried:
                state.failed_id = state.failed_id or task.id
            if state.item_path and task.executed and _ended_last(task, run.tasks.get(state.last_id or "")):
                state.last_id = task.id


def _ended_last(task: Task, other: Task | None) -> bool:
    """A task that waits for others is created before them, and may end in the same millisecond."""
    return not other or (task.ended_at, task.kind in WAITING_TYPES) >= (other.ended_at, other.kind in WAITING_TYPES)
