"""What workers and other callers report about a task."""

from typing import NamedTuple

from podium_engine.decider.deadlines import END_OF_TIME, later
from podium_engine.decider.echoes import secrets_given, without_secrets
from podium_engine.decider.records import finish, is_polled, store_output
from podium_engine.decider.run import Run
from podium_engine.model.commands import (
    Purge,
    Release,
    Requeue,
    ResetCallbacks,
    Signal,
    UpdateByRef,
    UpdateTask,
)
from podium_engine.model.errors import Busy, Conflict, no_such_task
from podium_engine.model.payload import JsonObject, storable
from podium_engine.model.records import LogLine, Task
from podium_engine.model.requests import TaskExecLog, TaskResult
from podium_engine.model.statuses import ResultStatus

MAX_REASON_LENGTH = 500
MAX_LOGS_PER_UPDATE = 10


class PollNext(NamedTuple):
    """The answer to a result that ended a worker's task: where that worker may get its next one."""

    task_type: str
    domain: str | None


def update_task(run: Run, command: UpdateTask) -> PollNext | None:
    task, result = run.task(command.task_id), command.result
    if task is None:
        raise no_such_task(command.task_id)
    # A late or repeated result succeeds and changes nothing: clients resend on any error.
    if task.is_open and result.extend_lease:
        task.updated_at = run.now
    elif task.is_open:
        apply_result(run, task, result)
    if task.is_open or result.extend_lease or not is_polled(task):
        return None
    return PollNext(task.task_type, task.domain)


def update_by_ref(run: Run, command: UpdateByRef) -> str | None:
    if task := task_to_update(run, command.ref):
        _merge(run, task, command.status, command.output, command.worker_id)
    return task.id if task else None


def signal(run: Run, command: Signal) -> bool:
    task = run.task(command.task_id)
    if task and task.is_open:
        _merge(run, task, command.status, command.output, None)
        return True
    return False


def task_to_update(run: Run, name: str) -> Task | None:
    task = open_task_named(run, name)
    if not task and run.progress.agenda and run.execution.status == "RUNNING" and not run.execution.is_held:
        raise Busy(f"Workflow {run.execution.id} is in the middle of a decision, which may yet open {name!r}.")
    return task


def open_task_named(run: Run, name: str) -> Task | None:
    """The open task with this reference, with or without its loop suffix."""
    if (newest := run.newest(name)) and newest.is_open:
        return newest
    return next((task for task in run.open_tasks() if name in (task.name, task.ref)), None)


def _merge(run: Run, task: Task, status: ResultStatus, output: JsonObject, worker_id: str | None) -> None:
    result = TaskResult(
        status=status,
        output_data=run.json(task.output) | output,
        worker_id=worker_id or task.worker_id,
        callback_after_seconds=0 if is_polled(task) else task.callback_seconds,
    )
    apply_result(run, task, result)


def why_no_result(task: Task) -> str | None:
    if task.kind == "TRY_CATCH":
        return f"{task.name} is a TRY_CATCH task, which ends with its lists. Send the result to a task inside it."
    return None


def apply_result(run: Run, task: Task, result: TaskResult) -> None:
    if why := why_no_result(task):
        raise Conflict(why)
    if references := secrets_given(task, run.step(task)):
        result = without_secrets(result, run.world.redactor(references))
    assert result.status is not None
    task.worker_id = result.worker_id and storable(result.worker_id)
    task.callback_seconds = min(max(result.callback_after_seconds, 0), END_OF_TIME)
    reason = result.reason_for_incompletion and storable(result.reason_for_incompletion[:MAX_REASON_LENGTH])
    run.changes.logs.extend(_log_line(run, task, entry) for entry in result.logs[:MAX_LOGS_PER_UPDATE])
    if result.status != "IN_PROGRESS":
        finish(run, task, result.status, output=result.output_data, reason=reason)
    elif store_output(run, task, result.output_data):
        task.reason, task.updated_at = reason, run.now
        if is_polled(task):
            task.status, task.due_at = "SCHEDULED", later(run.now, task.callback_seconds)


def _log_line(run: Run, task: Task, entry: TaskExecLog) -> LogLine:
    # The Python SDK dates the log of a failure in seconds.
    created_at = entry.created_time * 1000 if entry.created_time < 1e11 else entry.created_time
    is_a_time = 0 < created_at < END_OF_TIME
    return LogLine(task.id, task.execution_id, int(created_at) if is_a_time else run.now, storable(entry.log))


def release(run: Run, command: Release) -> None:
    task = run.task(command.task_id)
    if (
        task
        and task.status == "IN_PROGRESS"
        and (task.generation, task.poll_count) == (command.generation, command.poll_count)
    ):
        task.status, task.worker_id = "SCHEDULED", None
        task.poll_count -= 1
        if not task.poll_count:
            task.started_at = 0


def reset_callbacks(run: Run, _: ResetCallbacks) -> None:
    if not run.execution.is_open:
        raise Conflict(f"Workflow {run.execution.id} has ended as {run.execution.status}, so it has no callbacks.")
    for task in run.open_tasks():
        if _is_queued(task) and task.callback_seconds:
            _make_due(run, task)


def requeue(run: Run, command: Requeue) -> bool:
    task = run.task(command.task_id)
    if task and _is_queued(task) and task.due_at > run.now:
        _make_due(run, task)
        return True
    return False


def purge(run: Run, command: Purge) -> bool:
    task = run.task(command.task_id)
    if task and _is_queued(task):
        # A plain failure would be retried, straight back into the queue.
        finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=command.reason)
        return True
    return False


def _is_queued(task: Task) -> bool:
    return is_polled(task) and task.status == "SCHEDULED"


def _make_due(run: Run, task: Task) -> None:
    task.callback_seconds, task.due_at = 0, min(task.due_at, run.now)
