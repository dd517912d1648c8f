"""Emitting an event at each status transition. Call these right after the status is set.

Comparing rows at the end of a decision would miss the statuses that a run or a task passed through on the way.
"""

from podium_engine.decider.events.listeners import capture_summary
from podium_engine.decider.state import RunState
from podium_engine.model.costs import FROM_CACHE
from podium_engine.model.events import CACHE, FormerPayloads, RunEvent, RunEventKind, TaskEvent, TaskEventKind
from podium_engine.model.records import Task
from podium_engine.model.statuses import OPEN_TASK, TaskStatus


def task_event(
    kind: TaskEventKind,
    task: Task,
    previous: TaskStatus | None,
    now: int,
    cause: str,
    actor: str | None = None,
    payloads_id: str | None = None,
) -> TaskEvent:
    return TaskEvent(
        kind,
        now,
        cause,
        task.execution_id,
        task.id,
        task.generation,
        task.ref + task.suffix,
        task.task_type,
        previous,
        task.status,
        task.worker_id,
        actor,
        task.reason,
        task.child_id,
        payloads_id,
    )


def emit_task_event(run: RunState, task: Task, kind: TaskEventKind) -> None:
    previous, payloads_id, cause = _last_status(run, task), None, run.cause
    if kind == "ended":
        run.final_outputs[task.id] = task.output
        cause = CACHE if task.own_state == FROM_CACHE else cause
    elif kind == "discarded" or (kind == "reopened" and previous not in OPEN_TASK):
        payloads_id = _keep_payloads(run, task, is_deleted=kind == "discarded")
    run.changes.events.append(task_event(kind, task, previous, run.now, cause, run.actor, payloads_id))
    run.emitted_task_statuses[task.id] = task.status


def _keep_payloads(run: RunState, task: Task, *, is_deleted: bool) -> str:
    """Keep what the attempt was given and what it returned. A rerun may have corrected the task's input already."""
    stored = run.loaded.tasks.get(task.id, task)
    given = task.input if stored.input.is_empty and task.id in run.final_outputs else stored.input
    output = task.output if is_deleted else run.final_outputs.get(task.id, stored.output)
    deleted_id = task.id if is_deleted else None
    payloads = FormerPayloads(task.execution_id, run.context.new_id(), deleted_id, given.column, output.column, "")
    run.changes.former_payloads.append(payloads)
    return payloads.id


def emit_added(run: RunState, task: Task) -> None:
    emit_task_event(run, task, "scheduled" if task.status in OPEN_TASK else "ended")


def emit_outcome(run: RunState, task: Task) -> None:
    """Emit a task's final status. For a draft, `emit_added` does that when the draft joins the run."""
    previous = _last_status(run, task)
    if previous in OPEN_TASK:
        emit_task_event(run, task, "ended")
    elif previous and previous != task.status:
        emit_task_event(run, task, "amended")


def emit_if_started(run: RunState, task: Task) -> None:
    """Call this after an operator's method, so that an operator can set IN_PROGRESS without knowing about events."""
    if task.status == "IN_PROGRESS" and _last_status(run, task) == "SCHEDULED":
        emit_task_event(run, task, "started")


def emit_run_event(run: RunState, kind: RunEventKind) -> None:
    execution = run.execution
    event = RunEvent(
        kind,
        run.now,
        run.cause,
        execution.id,
        execution.generation,
        execution.name,
        None if kind == "started" else run.emitted_status,
        execution.status,
        execution.failed_task_id,
        run.actor,
        execution.reason,
        execution.version,
    )
    run.emitted_status = execution.status
    capture_summary(run, event, len(run.changes.events))
    run.changes.events.append(event)


def _last_status(run: RunState, task: Task) -> TaskStatus | None:
    if status := run.emitted_task_statuses.get(task.id):
        return status
    stored = run.loaded.tasks.get(task.id)
    return stored.status if stored else None
