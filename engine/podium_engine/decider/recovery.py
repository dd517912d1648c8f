"""Retrying and restarting a run that has ended."""

from podium_engine.decider.attempts import next_attempt, reopen
from podium_engine.decider.masking import with_masks_of
from podium_engine.decider.records import append
from podium_engine.decider.reopening import (
    WAITING_TYPES,
    final_failures,
    rebuild_progress,
    reopen_run,
    require_ended,
)
from podium_engine.decider.run import Run
from podium_engine.decider.schema_checks import admit_run_input
from podium_engine.decider.starting import input_text, with_defaults
from podium_engine.model.commands import Restart, Retry
from podium_engine.model.errors import Conflict, NotFound
from podium_engine.model.payload import to_text
from podium_engine.model.records import Execution


def retry(run: Run, _: Retry) -> None:
    execution = run.execution
    # Conductor answers 404 here, and clients have come to expect it.
    if execution.is_open:
        raise NotFound(f"Workflow is still running. status={execution.status}")
    if not final_failures(run) and not was_cut_short(execution):
        raise Conflict("There are no retryable tasks. Use restart to run the whole workflow again.")
    retry_failures(run)


def was_cut_short(execution: Execution) -> bool:
    """Such a run can go on even if it ended between two tasks, and so has none to try again."""
    return execution.status == "TIMED_OUT" or (execution.status == "TERMINATED" and execution.failed_task_id is None)


def retry_failures(run: Run, *, tell_parent: bool = True) -> None:
    failures = final_failures(run)
    for task in failures:
        if task.kind in WAITING_TYPES:
            reopen(run, task)
    reopen_run(run, "RETRIED", tell_parent=tell_parent)
    for task in failures:
        if task.kind not in WAITING_TYPES:
            append(run, [next_attempt(run, task, run.step(task))])
            task.retried = task.executed = True
    rebuild_progress(run)


def restart(run: Run, command: Restart) -> None:
    execution = run.execution
    require_ended(run, "restart")
    if command.use_latest_definitions:
        run.plan = plan = with_masks_of(run.plan, run.world.catalog.registered_plan(execution.name, None))
        run.changes.snapshots.append((plan.hash, plan.text))
        execution.snapshot_hash, execution.version = plan.hash, plan.definition.version
        execution.input = input_text(with_defaults(plan, run.json(run.input_text)))
        admit_run_input(plan, run.json(execution.input), run.world)
        execution.variables = to_text(plan.definition.variables | run.json(execution.variables))
    if execution.status == "COMPLETED" and not run.plan.definition.restartable:
        raise NotFound(f"Workflow {execution.id} has completed, and its definition is not restartable.")
    run.delete(run.all_tasks())
    execution.created_at, execution.failures = run.now, "[]"
    reopen_run(run, "RESTARTED")
    execution.retried_at = 0
