"""What every recovery shares: the run is RUNNING again, with its bookkeeping rebuilt from its records."""

from collections import defaultdict

from podium_engine.decider.operators import operator_for, try_catch
from podium_engine.decider.outgoing import WorkflowChange, announce
from podium_engine.decider.records import fails_its_loop, is_polled
from podium_engine.decider.run import Run
from podium_engine.decider.slots import hold_again
from podium_engine.model.commands import ChildReopened
from podium_engine.model.errors import Conflict
from podium_engine.model.progress import OpenJoin, OpenLoop, Progress
from podium_engine.model.records import Task
from podium_engine.model.statuses import UNSUCCESSFUL_TASK
from podium_engine.plan.steps import Plan

# These hold no work of their own, so a recovery makes them wait again instead of giving them a new attempt.
WAITING_TYPES = ("JOIN", "EXCLUSIVE_JOIN", "DO_WHILE", "TRY_CATCH")


def require_ended(run: Run, operation: str) -> None:
    if run.execution.is_open:
        raise Conflict(
            f"Workflow {run.execution.id} is {run.execution.status}. Terminate it before you {operation} it."
        )


def final_failures(run: Run) -> list[Task]:
    return standing_failures(run.plan, run.all_tasks())


def standing_failures(plan: Plan, tasks: list[Task]) -> list[Task]:
    """Of all a run's records, the unsuccessful ones that neither a later attempt nor a TRY_CATCH has dealt with."""
    nesting = try_catch.Nesting(plan, tasks)
    failed = (task for task in tasks if task.status in UNSUCCESSFUL_TASK and not task.retried)
    return [task for task in failed if not nesting.is_behind(task)]


def reopen_run(run: Run, change: WorkflowChange, *, tell_parent: bool = True) -> None:
    execution = run.execution
    execution.generation += 1
    if execution.is_held or not execution.is_open:
        hold_again(run)
    if not execution.is_open:
        execution.status, execution.reason, execution.failed_task_id = "RUNNING", None, None
        execution.retried_at, execution.ended_at, execution.output = run.now, 0, "{}"
        announce(run, change)
        if tell_parent and execution.parent_id and execution.parent_task_id:
            run.send(execution.parent_id, ChildReopened(execution.parent_task_id, execution.id))
    try_catch.rewind(run)
    rebuild_progress(run)


def rebuild_progress(run: Run) -> None:
    tasks, old = run.all_tasks(), run.progress
    run.drop_job(old.script_job_id)
    skipped = [run.step(task) for task in tasks if task.status == "SKIPPED"]
    mapped = [task for task in tasks if task.status != "SKIPPED"]
    run.progress = progress = Progress(
        last_seq=mapped[-1].seq if mapped else 0,
        last_task_id=mapped[-1].id if mapped else None,
        unsettled=sum(not task.executed for task in tasks),
        agenda=[] if mapped else [("begin", "")],
        skipped=[ref for step in skipped for ref in (step.ref, *step.inner_refs)],
        has_failures=any(task.status in UNSUCCESSFUL_TASK for task in tasks),
        has_dynamic_fork=any(task.kind == "FORK_JOIN_DYNAMIC" for task in tasks),
        reply_expires_at=old.reply_expires_at,
        unpulled_messages=old.unpulled_messages,
        last_kept_position=old.last_kept_position,
    )
    try_catch.rebuild(run, tasks)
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
            progress.joins[task.id] = OpenJoin(task.ref)


def _rebuild_loop(run: Run, loop: Task, body: list[Task]) -> None:
    progress = run.progress
    this_pass = [task for task in body if task.iteration == loop.passes]
    failed = (task for task in this_pass if task.executed and fails_its_loop(run, task))
    progress.loops[loop.id] = state = OpenLoop(
        unsettled=sum(not task.executed for task in body),
        failure=next((task.reason or task.status for task in failed), None),
    )
    if not this_pass:
        progress.agenda.append(("enter", loop.id))
    elif state.failure or not state.unsettled:
        progress.agenda.append(("check", loop.id))
