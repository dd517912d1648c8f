"""Handling timers. A timer may be out of date, so each deadline is recomputed here, under the run's lock."""

from podium_engine.decider.control_flow.cancelling import end_contents
from podium_engine.decider.control_flow.failures import fail
from podium_engine.decider.deadlines import Deadline, deadlines, has_own_timer, is_going, later
from podium_engine.decider.ending import close_run, end
from podium_engine.decider.limits import pauses
from podium_engine.decider.messages import replies
from podium_engine.decider.operator import operator_for
from podium_engine.decider.records import finish
from podium_engine.decider.state import RunState
from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.steps import Step
from podium_engine.model.commands import Wake
from podium_engine.model.pauses import postponed
from podium_engine.model.records import Task


def run_deadline(run: RunState) -> int | None:
    definition, execution = run.plan.definition, run.execution
    if ending := run.progress.ending:
        since, deadline = ending.deadline - run.context.finally_ms, ending.deadline
    elif execution.is_open and definition.timeout_seconds > 0 and definition.timeout_policy == "TIME_OUT_WF":
        since = execution.retried_at or execution.created_at
        deadline = later(since, definition.timeout_seconds)
    else:
        return None
    return postponed(deadline, since, pauses.paused_times_of_run(run.context.pauses, run.progress))


def wake(run: RunState, command: Wake) -> None:
    deadline = run_deadline(run)
    if deadline is not None and deadline <= run.now:
        pauses.note_open_tasks(run)
        deadline = run_deadline(run)
    if run.progress.ending and deadline is not None and deadline <= run.now:
        close_run(run, run.progress.ending, at_once=True)
    elif deadline is not None and deadline <= run.now:
        seconds = run.plan.definition.timeout_seconds
        reason = (
            f"Workflow timed out after {seconds + (run.now - deadline) // 1000} seconds. "
            f"Timeout configured as {seconds} seconds. Timeout policy configured to TIME_OUT_WF"
        )
        end(run, "TIMED_OUT", reason)
    replies.expire_buffered(run)
    for task in sorted(filter(None, map(run.task, command.due)), key=lambda task: task.seq):
        review(run, task)


def review(run: RunState, task: Task) -> None:
    if not task.is_open:
        return
    run.reviewed.add(task.id)
    step = run.step(task)
    passed = _passed_deadlines(run, task, step)
    if passed and task.kind in pauses.WAITS_FOR_OTHERS:
        pauses.note_open_tasks(run)
        passed = _passed_deadlines(run, task, step)
    # If several deadlines have passed, the earliest one applies, as if its timer had fired on time.
    timeout = min(passed, key=lambda deadline: deadline.at) if passed and is_going(run) else None
    is_due = 0 < task.due_at <= run.now and has_own_timer(task)
    if is_due and task.started_at and spec_of(task.kind).repeats and pauses.pause_of(run.context.pauses, task):
        is_due = False
    # If a timeout has passed too, only a task that ends at its due time, as a WAIT does, is woken. An HTTP_POLL would
    # make a call whose response is never used.
    if (
        is_due
        and task.started_at
        and (timeout is None or (not spec_of(task.kind).repeats and task.due_at <= timeout.at))
    ):
        with run.in_item(task.item_path):
            operator_for(task.kind).wake(run, task)
    elif timeout:
        _time_out(run, task, timeout, step.definition.timeout_policy)
    elif is_due:
        task.due_at = 0
        run.progress.agenda.append(("start", task.id))


def _passed_deadlines(run: RunState, task: Task, step: Step) -> list[Deadline]:
    return [each for each in deadlines(task, step, pauses.paused_times_in(run, task)) if each.at <= run.now]


def _time_out(run: RunState, task: Task, deadline: Deadline, policy: str) -> None:
    reason = _REASONS[deadline.setting].format(task=task, seconds=deadline.seconds, policy=policy)
    if operator_for(task.kind).absorbs_timeout(run, task, reason):
        return
    finish(run, task, "TIMED_OUT", reason=reason)
    end_contents(run, task)
    # A response timeout fails only the attempt, whatever the timeout policy.
    if policy == "TIME_OUT_WF" and deadline.setting != "responseTimeoutSeconds":
        fail(run, task, reason)


_REASONS = {
    "totalTimeoutSeconds": "Task {task.def_name}/{task.id} exceeded total timeout of {seconds} seconds. "
    "Timeout policy: {policy}",
    "timeoutSeconds": "Task timed out after {seconds} seconds. Timeout configured as {seconds} seconds. "
    "Timeout policy configured to {policy}",
    "pollTimeoutSeconds": "Task poll timed out after {seconds} seconds. Poll timeout configured as {seconds} "
    "seconds. Timeout policy configured to {policy}",
    "responseTimeoutSeconds": "responseTimeout: {seconds} exceeded for the taskId: {task.id} "
    "with Task Definition: {task.def_name}",
}
