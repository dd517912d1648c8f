"""Applying the results that workers and other callers report for a task."""

from typing import NamedTuple

from podium_engine.decider.attempts.late_results import record_late_result
from podium_engine.decider.attempts.restrictions import refuse_forged_answer, why_restricted
from podium_engine.decider.control_flow.cancelling import end_contents
from podium_engine.decider.deadlines import END_OF_TIME, is_going, later
from podium_engine.decider.events.emitting import emit_task_event
from podium_engine.decider.messages.resends import fingerprint_of
from podium_engine.decider.records import finish, is_polled, store_output
from podium_engine.decider.schema_checks import answer_violations
from podium_engine.decider.secrets.redaction import secrets_given, without_secrets
from podium_engine.decider.state import RunState
from podium_engine.definitions.human.state import ANSWER_MEMBER
from podium_engine.definitions.registry import spec_of
from podium_engine.model.commands import Purge, Release, Requeue, ResetCallbacks, UpdateTask
from podium_engine.model.errors import Busy, Conflict, Invalid, no_such_task
from podium_engine.model.large.reading import Unreadable, inlined
from podium_engine.model.messages import Answer, Origin
from podium_engine.model.payload import JsonObject, storable, to_text, with_members_decoded
from podium_engine.model.records import LogLine, Task, discard_key, receipt_key
from podium_engine.model.requests import MAX_REASON_LENGTH, TaskExecLog, TaskResult
from podium_engine.model.statuses import ResultStatus
from podium_engine.views.message_secrets import redacted_origin, redactor_of

MAX_LOGS_PER_UPDATE = 10


class PollNext(NamedTuple):
    """Returned for a result that ended a worker's task: the queue from which that worker may get its next one."""

    task_type: str
    domain: str | None


def update_task(run: RunState, command: UpdateTask) -> PollNext | None:
    task, result = run.task(command.task_id), command.result
    if task is None:
        if run.has_receipt(discard_key(command.task_id)):
            record_late_result(run, command.task_id, None, result)
            return None
        raise no_such_task(command.task_id)
    # A late or repeated result succeeds and changes no task, because clients resend on any error.
    if result.extend_lease and task.is_open:
        task.updated_at = run.now
    elif task.is_open:
        if not _is_repeated_callback(run, task, result):
            apply_result(run, task, result, is_mock=command.is_mock)
    elif is_polled(task):
        record_late_result(run, task.id, task, result)
    else:
        _record_if_late(run, task, result)
    if task.is_open or result.extend_lease or not is_polled(task):
        return None
    return PollNext(task.task_type, task.domain)


def _is_repeated_callback(run: RunState, task: Task, result: TaskResult) -> bool:
    """Whether this is a resent IN_PROGRESS result.

    Applying it again would take the attempt from the worker that has polled it since, and offer it to a third.
    """
    is_polled_again = result.status == task.status == "IN_PROGRESS" and task.poll_count > 1 and is_polled(task)
    is_from_another = bool(result.worker_id and task.worker_id) and result.worker_id != task.worker_id
    return is_polled_again and is_from_another and _has_output(run, task, result)


def _has_output(run: RunState, task: Task, result: TaskResult) -> bool:
    is_same_text = task.output.text == to_text(result.output_data)
    return is_same_text or run.json(task.output) == with_members_decoded(result.output_data)


def _record_if_late(run: RunState, task: Task, result: TaskResult) -> None:
    """Make a dead letter of a late answer to a waiting task. Unlike a worker's work, nobody will ask for it again."""
    if result.status in (None, "IN_PROGRESS") or result.extend_lease:
        return
    if not spec_of(task.kind).is_completed_by_caller and not run.step(task).task.async_complete:
        return
    assert result.status
    is_failure = result.status != "COMPLETED" and task.status == "COMPLETED_WITH_ERRORS"
    if (task.status == result.status or is_failure) and _has_output(run, task, result):
        return
    answer = Answer(task.execution_id, task.name, result.status, result.worker_id, result.reason_for_incompletion)
    try:
        origin = Origin(answer.source, task.id, to_text(inlined(result.output_data)), answer=answer)
    except Unreadable:
        raise Conflict(f"{already_ended(task)} The answer is too large to keep as a dead letter.") from None
    if not run.has_receipt(key := receipt_key("late", task.id, fingerprint_of(origin))):
        run.add_receipt(key)
        run.record(redacted_origin(origin, redactor_of(run.context.secrets)), "DEAD_LETTER", already_ended(task))


def already_ended(task: Task) -> str:
    return f"The task {task.name} had already {'timed out' if task.timed_out else f'ended as {task.status}'}."


def task_to_update(run: RunState, name: str) -> Task | None:
    task = open_task_named(run, name)
    if not task and run.progress.is_deciding and is_going(run):
        raise Busy(f"Workflow {run.execution.id} is in the middle of a decision, which may yet open {name!r}.")
    return task


def open_task_named(run: RunState, name: str) -> Task | None:
    """Return the open task with this reference, which may have its loop suffix or not.

    A task in a FOR_EACH needs its suffix. Which of the items are open when a request arrives is a matter of chance.
    """
    if (newest := run.newest(name)) and newest.is_open:
        return newest
    return next((task for task in run.open_tasks() if _is_named(task, name)), None)


def _is_named(task: Task, name: str) -> bool:
    return name == task.name or (name == task.ref and not task.item_path)


def merge(
    run: RunState,
    task: Task,
    status: ResultStatus,
    output: JsonObject,
    *,
    reason: str | None,
    worker_id: str | None = None,
    replaces_output: bool = False,
    is_message: bool = False,
) -> None:
    """Apply an answer. Unlike a worker's result, it leaves unchanged the fields that it does not mention."""
    result = TaskResult(
        status=status,
        output_data=output if replaces_output else run.json(task.output) | output,
        reason_for_incompletion=reason,
        worker_id=worker_id or task.worker_id,
        callback_after_seconds=0 if is_polled(task) else task.callback_seconds,
    )
    apply_result(run, task, result, is_message=is_message)


def why_no_result(run: RunState, task: Task, *, is_mock: bool = False) -> str | None:
    if task.kind == "TRY_CATCH":
        return f"{task.name} is a TRY_CATCH task, which ends with its lists. Send the result to a task inside it."
    if task.kind == "FOR_EACH":
        return f"{task.name} is a FOR_EACH task, which ends with its items. Send the result to a task inside it."
    if task.kind in ("FORK_JOIN", "FORK_JOIN_DYNAMIC"):
        return f"{task.name} is a fork, which ends when it has opened its branches."
    return None if is_mock or is_polled(task) else why_restricted(run, run.step(task), task)


def apply_result(
    run: RunState, task: Task, result: TaskResult, *, is_message: bool = False, is_mock: bool = False
) -> None:
    """Apply a result to an open task.

    An answer that violates the task's schema is refused, since it can be sent again. A worker's result that does so
    fails the task instead, since the work has been done.
    """
    if why := why_no_result(run, task, is_mock=is_mock):
        raise Conflict(why)
    if ANSWER_MEMBER in result.output_data and not is_mock:
        refuse_forged_answer(run.step(task), result.output_data)
    is_checked = result.status == "COMPLETED" and not is_mock and (is_message or not is_polled(task))
    if is_checked and (violations := answer_violations(run, run.step(task), result.output_data)):
        raise Invalid(violations)
    if references := secrets_given(task, run.step(task)):
        result = without_secrets(result, run.context.redactor(references))
    assert result.status is not None
    task.worker_id = result.worker_id and storable(result.worker_id)
    task.callback_seconds = min(max(result.callback_after_seconds, 0), END_OF_TIME)
    reason = result.reason_for_incompletion and storable(result.reason_for_incompletion[:MAX_REASON_LENGTH])
    if result.logs:
        run.changes.logs.extend(_log_line(run, task, entry) for entry in result.logs[:MAX_LOGS_PER_UPDATE])
    if len(result.logs) > MAX_LOGS_PER_UPDATE:
        mark = f"[cut: a result had {len(result.logs)} log lines, and only its first {MAX_LOGS_PER_UPDATE} are stored]"
        run.changes.logs.append(LogLine(task.id, task.execution_id, run.now, mark))
    if result.status != "IN_PROGRESS":
        finish(run, task, result.status, output=result.output_data, reason=reason)
        end_contents(run, task)
    elif store_output(run, task, result.output_data):
        task.reason, task.updated_at = reason, run.now
        if is_polled(task):
            task.due_at = later(run.now, task.callback_seconds)
            if task.status != "SCHEDULED":
                task.status = "SCHEDULED"
                emit_task_event(run, task, "requeued")


def _log_line(run: RunState, task: Task, entry: TaskExecLog) -> LogLine:
    # The Python SDK gives the time of a failure's log line in seconds, not milliseconds.
    created_at = entry.created_time * 1000 if entry.created_time < 1e11 else entry.created_time
    is_a_time = 0 < created_at < END_OF_TIME
    return LogLine(task.id, task.execution_id, int(created_at) if is_a_time else run.now, storable(entry.log))


def release(run: RunState, command: Release) -> None:
    task = run.task(command.task_id)
    if (
        task
        and task.status == "IN_PROGRESS"
        and (task.generation, task.poll_count) == (command.generation, command.poll_count)
    ):
        task.status = "SCHEDULED"
        emit_task_event(run, task, "released")
        task.worker_id = None
        task.poll_count -= 1
        if command.delay_seconds:
            task.due_at = later(run.now, command.delay_seconds)
        if not task.poll_count:
            task.started_at = 0


def reset_callbacks(run: RunState, _: ResetCallbacks) -> None:
    if not run.execution.is_open:
        raise Conflict(f"Workflow {run.execution.id} has ended as {run.execution.status}, so it has no callbacks.")
    for task in run.open_tasks():
        if _is_queued(task) and task.callback_seconds:
            _make_due(run, task)


def requeue(run: RunState, command: Requeue) -> bool:
    task = run.task(command.task_id)
    if task and _is_queued(task) and task.due_at > run.now:
        _make_due(run, task)
        return True
    return False


def purge(run: RunState, command: Purge) -> bool:
    task = run.task(command.task_id)
    if task and _is_queued(task):
        # A plain failure would be retried, which would put the task back in the queue.
        finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=command.reason)
        return True
    return False


def _is_queued(task: Task) -> bool:
    return is_polled(task) and task.status == "SCHEDULED"


def _make_due(run: RunState, task: Task) -> None:
    task.callback_seconds, task.due_at = 0, min(task.due_at, run.now)
