"""Performing a run's agenda until the run waits, ends, or uses up its budget of steps or time for the transaction."""

from collections.abc import Iterator

from podium_engine.decider import scripts
from podium_engine.decider.attempts.retries import automatic_retry, may_retry
from podium_engine.decider.control_flow import join, loop, terminate
from podium_engine.decider.control_flow.failures import fail, fail_to_map
from podium_engine.decider.deadlines import deadline_after
from podium_engine.decider.ending import close_run, complete
from podium_engine.decider.events.emitting import emit_if_started, emit_outcome
from podium_engine.decider.inputs import CannotMap
from podium_engine.decider.limits.pauses import pause_of, paused_times_in
from podium_engine.decider.limits.task_limits import awaits_claim
from podium_engine.decider.messages import replies
from podium_engine.decider.operator import map_step, operator_for
from podium_engine.decider.records import TaskPosition, append, mark_executed
from podium_engine.decider.recovery.discarding import discard_some_items
from podium_engine.decider.schema_checks import warn_of_run_input
from podium_engine.decider.scripts import NeedsScript
from podium_engine.decider.state import STEP_BUDGET, RunState
from podium_engine.definitions.steps import Step
from podium_engine.expressions import ExpressionTooLarge
from podium_engine.model.commands import Wake
from podium_engine.model.jobs import ScriptCall
from podium_engine.model.large.reading import Unreadable
from podium_engine.model.progress import Action
from podium_engine.model.records import Task
from podium_engine.model.statuses import UNSUCCESSFUL_TASK

# With the step budget, this limits the new inputs of one transaction to about 2 MB.
_INPUT_LENGTH_PER_STEP = 4000
_MAX_SCRIPTS_AHEAD = 50
_MAX_BYTES_AHEAD = 1_000_000


def advance(run: RunState) -> None:
    if run.execution.is_held:
        return
    if run.context.skips_steps:
        if run.execution.status == "RUNNING":
            run.send(run.execution.id, Wake())
        return
    while run.execution.status == "RUNNING" and run.steps_left >= 0 and not scripts.holds_agenda(run):
        if run.progress.agenda:
            _take_next(run)
        # JOINs come last, as in Conductor, where they are polled after the instant tasks have run.
        elif run.progress.has_join_to_review:
            if _may_act(run):
                join.review_one(run)
        elif not replies.deliver_buffered(run):
            if run.progress.pending:
                return
            if run.progress.ending:
                close_run(run, run.progress.ending)
            else:
                complete(run)


def _may_act(run: RunState) -> bool:
    """Charge one action to the budget. If the budget is used up, arrange to continue in a later transaction."""
    # The first action is always performed, or a run whose loading takes all the time would never advance.
    is_late = run.context.is_out_of_time() and run.steps_left < STEP_BUDGET
    run.steps_left = -1 if is_late else run.steps_left - 1
    if run.steps_left < 0:
        run.send(run.execution.id, Wake())
    return run.steps_left >= 0


def _take_next(run: RunState) -> None:
    if not _may_act(run):
        return
    progress = run.progress
    action, task_id = progress.agenda.pop(0)
    try:
        _perform(run, action, task_id)
    except NeedsScript as needed:
        _request_scripts(run, action, task_id, needed.calls)
        progress.agenda.insert(0, (action, task_id))
        run.answers_used.clear()
    except CannotMap as error:
        fail_to_map(run, task_id, error)
    except ExpressionTooLarge as error:
        fail_to_map(run, task_id, CannotMap(f"A value is too large to use as text: {error}"))
    except Unreadable as error:
        fail_to_map(run, task_id, CannotMap(str(error)))
    while run.answers_used:
        progress.answers.pop(run.answers_used.pop(), None)
    run.forked_names.clear()
    # Large inputs are charged to the step budget too.
    run.steps_left = max(run.steps_left - run.drafted_input_length // _INPUT_LENGTH_PER_STEP, 0)
    run.drafted_input_length = 0


def _request_scripts(run: RunState, action: Action, task_id: str, calls: list[ScriptCall]) -> None:
    if job_id := run.progress.script_jobs.get(task_id):
        scripts.suspend(run, job_id)
        return
    is_own = action == "check" or calls[0].key == task_id
    scripts.suspend(run, scripts.start_job(run, task_id, calls) if is_own else run.add_job("scripts", calls))
    for call in _scripts_coming_up(run):
        scripts.start_job(run, call.key, [call])


def _scripts_coming_up(run: RunState) -> Iterator[ScriptCall]:
    """Yield the scripts of the tasks that start next. Their inputs are fixed, so they can run meanwhile."""
    size = 0
    for action, task_id in run.progress.agenda[:_MAX_SCRIPTS_AHEAD]:
        task = run.task(task_id) if action == "start" and task_id not in run.progress.answers else None
        is_due = task and task.is_open and size + len(task.input.text) < _MAX_BYTES_AHEAD
        if not (task and is_due) or pause_of(run.context.pauses, task):
            continue
        if call := operator_for(task.kind).script_ahead(run, task):
            size += len(task.input.text)
            yield call


def _perform(run: RunState, action: Action, task_id: str) -> None:
    if action == "begin":
        append(run, map_step(run, run.plan.first, TaskPosition()))
        warn_of_run_input(run)
    elif action == "discard":
        discard_some_items(run)
    elif (task := run.task(task_id)) and not task.executed:
        with run.in_item(task.item_path):
            _ACTIONS[action](run, task, run.step(task))


def _start(run: RunState, task: Task, step: Step) -> None:
    if not task.is_open:
        run.progress.agenda.append(("settle", task.id))
        return
    if task.started_at or task.due_at > run.now or awaits_claim(run, task, step):
        return
    task.due_at = 0
    try:
        operator_for(task.kind).start(run, task, step)
    finally:
        # An operator that asks for a script raises after it has set the status.
        emit_if_started(run, task)
    task.started_at = run.now


def _proceed(run: RunState, task: Task, step: Step) -> None:
    if task.is_open:
        operator_for(task.kind).proceed(run, task, step)


def _process_outcome(run: RunState, task: Task, step: Step) -> None:
    cleaning = run.progress.cleaning
    if task.is_open or (cleaning and (task.id in cleaning or task.id in cleaning.values())):
        return
    if task.status in UNSUCCESSFUL_TASK:
        if may_retry(task, step):
            _retry(run, task, step)
            return
        if step.task.optional:
            task.status = "COMPLETED_WITH_ERRORS"
            emit_outcome(run, task)
        elif not step.task.permissive:
            fail(run, task)
            return
    if task.kind == "TERMINATE" and task.status == "COMPLETED":
        terminate.end_run(run, task)
        return
    if not task.continued and not _has_run(run, step.next, task.suffix):
        append(run, map_step(run, step.next, TaskPosition.after(task)))
    task.continued = True
    mark_executed(run, task)


def _has_run(run: RunState, step: Step | None, suffix: str) -> bool:
    """Whether the step already has an attempt from before a recovery, and so must not be scheduled again.

    When a permissive SWITCH fails, the tasks after it run. After a retry, its case leads into those same tasks.
    """
    attempt = run.newest(step.ref) if step and run.execution.generation else None
    return attempt is not None and attempt.suffix == suffix and attempt.status != "SKIPPED"


def _retry(run: RunState, task: Task, step: Step) -> None:
    total = step.definition.total_timeout_seconds
    if total > 0 and deadline_after(task.first_scheduled_at, total, paused_times_in(run, task)) <= run.now:
        reason = (
            f"Task {task.id}/{task.def_name} exceeded total timeout of {total} seconds. "
            "No further retries will be attempted."
        )
        fail(run, task, reason)
        return
    append(run, [automatic_retry(run, task, step)])
    task.retried = True
    mark_executed(run, task)


_ACTIONS = {"start": _start, "settle": _process_outcome, "check": loop.check, "enter": loop.enter, "proceed": _proceed}
