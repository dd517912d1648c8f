"""Further attempts at a task: a new record, or the same one opened again."""

from podium_engine.decider.deadlines import later
from podium_engine.decider.inputs import BadInput, CannotMap, set_input
from podium_engine.decider.loop_output import without_passes
from podium_engine.decider.operators import operator_for, try_catch
from podium_engine.decider.records import Place, conclude, draft, refuse_bad_inputs
from podium_engine.decider.run import Run
from podium_engine.model.definitions import TaskDef
from podium_engine.model.payload import JsonObject, to_text
from podium_engine.model.records import Task
from podium_engine.model.statuses import RETRIABLE_TASK
from podium_engine.plan.steps import Step

_MAX_DELAY_SECONDS = 2**31 - 1


def may_retry(task: Task, step: Step) -> bool:
    limit = step.definition.retry_count if step.task.retry_count is None else step.task.retry_count
    return task.status in RETRIABLE_TASK and task.retry_count < limit and operator_for(task.kind).retriable


def retry_delay_seconds(definition: TaskDef, retries_so_far: int) -> int:
    delay = max(definition.retry_delay_seconds, 0)
    if definition.retry_logic == "LINEAR_BACKOFF":
        delay *= max(definition.backoff_scale_factor, 1) * (retries_so_far + 1)
    elif definition.retry_logic == "EXPONENTIAL_BACKOFF":
        delay *= 2 ** min(retries_so_far, 31)
    cap = definition.max_retry_delay_seconds
    return min(delay, cap if cap > 0 else _MAX_DELAY_SECONDS)


def automatic_retry(run: Run, failed: Task, step: Step) -> Task:
    task = next_attempt(run, failed, step)
    task.first_scheduled_at = failed.first_scheduled_at
    if task.is_open:
        task.reason = failed.reason
        if operator_for(task.kind).waits_to_retry:
            task.delay_seconds = task.callback_seconds = max(
                retry_delay_seconds(step.definition, failed.retry_count),
                operator_for(task.kind).least_retry_delay_seconds(run, failed),
            )
            jitter_ms = run.world.jitter(max(step.definition.backoff_jitter_ms, 0))
            task.due_at = later(run.now, task.delay_seconds) + jitter_ms
    return task


def next_attempt(run: Run, old: Task, step: Step) -> Task:
    """A draft that is due now. Its input is the old one, overlaid with the parameters resolved afresh."""
    task = draft(run, step, Place.after(old))
    task.task_type, task.def_name, task.definition = old.task_type, old.def_name, old.definition
    task.retry_count, task.retried_id = old.retry_count + 1, old.id
    task.join_ref, task.continued = old.join_ref, old.continued
    # A forked child's parameters no longer mark their secrets. Any other task gets those that its step has now.
    task.secret_uses = old.secret_uses if old.fragment else None
    task.due_at = run.now
    if not operator_for(task.kind).expands:
        _resolve_again(run, task, step, run.json(old.input))
    return task


def reset(run: Run, task: Task, new_input: str | None = None) -> None:
    """Make a finished record begin again, with the same id and, unless one is given, the same input."""
    reopen(run, task)
    task.status, task.output, task.child_id, task.worker_id = "SCHEDULED", "{}", None, None
    task.started_at = task.poll_count = task.passes = task.delay_seconds = task.callback_seconds = 0
    task.due_at = run.now
    if new_input is not None:
        task.input, task.secret_uses = new_input, None
    elif operator_for(task.kind).expands:
        task.input = "{}"
    elif task.input == "{}":
        # It may be empty because it could not be built.
        _resolve_again(run, task, run.step(task), {})
    refuse_bad_inputs(run, [task])


def _resolve_again(run: Run, task: Task, step: Step, old: JsonObject) -> None:
    try:
        set_input(run, task, old | operator_for(task.kind).input(run, step, task))
    except (BadInput, CannotMap) as error:
        conclude(run, task, "FAILED_WITH_TERMINAL_ERROR", str(error))


def reopen(run: Run, task: Task) -> None:
    """Make a finished JOIN, loop, TRY_CATCH or sub-workflow wait again. Its timeouts start over."""
    if task.kind == "DO_WHILE":
        task.output = to_text(without_passes(task))
    elif task.kind == "TRY_CATCH":
        task.output = try_catch.turned_back(task)
    else:
        task.output = to_text({"subWorkflowId": task.child_id} if task.child_id else {})
    task.status, task.reason, task.executed, task.retried = "IN_PROGRESS", None, False, False
    task.timed_out = False
    task.generation += 1
    task.first_scheduled_at = task.scheduled_at = task.updated_at = run.now
    task.ended_at = task.due_at = 0
    # Closing a record dates its start even if it never began; starting a JOIN twice is harmless.
    if not task.passes and not task.child_id and task.kind != "TRY_CATCH":
        task.started_at = 0
