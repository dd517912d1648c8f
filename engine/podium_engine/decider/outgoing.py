"""Putting messages in the outbox: those of EVENT tasks, and news of status changes."""

from collections.abc import Callable
from typing import Literal

from podium_engine.decider.run import Run
from podium_engine.model.messages import FOR_HANDLERS, Listeners, Publication
from podium_engine.model.payload import JsonObject, decode, iso_time, to_text
from podium_engine.model.records import Execution, Outgoing, RunHeader, Task
from podium_engine.model.wire import name_problem
from podium_engine.plan.steps import Step

WorkflowChange = Literal["STARTED", "PAUSED", "RESUMED", "RETRIED", "RESTARTED", "RERAN", "COMPLETED", "TERMINATED"]

# A larger payload is left out of a notification, so that every destination can take it.
_MAX_SUMMARY_PAYLOAD = 16_000


def sink_problem(sink: object) -> str | None:
    if not isinstance(sink, str) or not sink or sink.startswith(FOR_HANDLERS):
        return "is not a sink. Write one such as 'sqs:<queue name>'"
    return name_problem(sink)


def is_internal(sink: str) -> bool:
    return sink.partition(":")[0] == "conductor"


def outgoing(
    sink: str, message: Publication, *, id: str, run_id: str, task_id: str | None, is_ordered: bool, now: int
) -> Outgoing:
    lane = FOR_HANDLERS + sink if is_internal(sink) else sink
    return Outgoing(id, run_id, task_id, lane, run_id if is_ordered else None, now, 0, to_text(message))


def announce(run: Run, change: WorkflowChange) -> None:
    definition = run.plan.definition
    sink = definition.workflow_status_listener_sink or run.world.listeners.workflow_sink
    if definition.workflow_status_listener_enabled and sink and not sink_problem(sink):
        message = Publication("Workflow Status Change", {"change": change} | _workflow_summary(run))
        ids = {"id": run.world.new_id(), "run_id": run.execution.id}
        run.changes.outgoing.append(outgoing(sink, message, **ids, task_id=None, is_ordered=True, now=run.now))


def task_news(
    task: Task, step: Step, run: Execution | RunHeader, listeners: Listeners, new_id: Callable[[], str], now: int
) -> list[Outgoing]:
    """The notification, if one is wanted, that a task has its present status."""
    is_wanted = not listeners.task_statuses or task.status in listeners.task_statuses
    if not (listeners.task_sink and is_wanted and step.definition.task_status_listener_enabled):
        return []
    message = Publication("Task Status Change", _task_summary(task, run))
    ids = {"id": new_id(), "run_id": task.execution_id}
    return [outgoing(listeners.task_sink, message, **ids, task_id=None, is_ordered=True, now=now)]


def _workflow_summary(run: Run) -> JsonObject:
    execution = run.execution
    failures = decode(execution.failures)
    fields = {
        "workflowId": execution.id,
        "workflowType": execution.name,
        "version": execution.version,
        "status": execution.status,
        "correlationId": execution.correlation_id,
        "priority": execution.priority,
        "event": execution.event,
        "parentWorkflowId": execution.parent_id or "",
        "reasonForIncompletion": execution.reason,
        "failedReferenceTaskNames": ",".join(dict.fromkeys(ref for ref, _ in failures)),
        "failedTaskNames": list(dict.fromkeys(name for _, name in failures)),
        "taskToDomain": run.json(execution.task_to_domain),
    }
    return _summary(fields, execution.created_at, run.now, execution.ended_at, run.input_text, execution.output)


def _task_summary(task: Task, run: Execution | RunHeader) -> JsonObject:
    fields = {
        "taskId": task.id,
        "taskType": task.task_type,
        "taskDefName": task.def_name,
        "referenceTaskName": task.name,
        "retryCount": task.retry_count,
        "status": task.status,
        "workflowId": task.execution_id,
        "workflowType": run.name,
        "workflowPriority": run.priority,
        "correlationId": run.correlation_id,
        "domain": task.domain,
        "reasonForIncompletion": task.reason,
        "scheduledTime": iso_time(task.scheduled_at),
        "queueWaitTime": max(task.started_at - task.scheduled_at, 0),
    }
    return _summary(fields, task.started_at, task.updated_at, task.ended_at, task.input, task.output)


def _summary(
    fields: JsonObject, started_at: int, updated_at: int, ended_at: int, given: str, output: str
) -> JsonObject:
    times = {"startTime": started_at, "updateTime": updated_at, "endTime": ended_at}
    fields |= {name: iso_time(moment) for name, moment in times.items() if moment}
    fields["executionTime"] = ended_at - started_at if ended_at and started_at else 0
    for name, text in (("input", given), ("output", output)):
        fields |= {name: text if len(text) <= _MAX_SUMMARY_PAYLOAD else None, f"{name}Size": len(text)}
    return {name: value for name, value in fields.items() if value is not None}
