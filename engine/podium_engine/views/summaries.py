"""The summaries of a run and of a task, which search results and status notifications carry."""

from typing import Any

from podium_engine.model.definitions import WorkflowDef
from podium_engine.model.large.pointers import size_in_blobs
from podium_engine.model.payload import decode, iso_time
from podium_engine.model.records import Execution, RunHeader, Task
from podium_engine.views.masking import Mask
from podium_engine.views.responses import TaskSummary, WorkflowSummary

# A longer payload is left out, so that a notification fits every broker's size limit.
MAX_SUMMARY_PAYLOAD = 16_000


def classifier_of(definition: WorkflowDef) -> str:
    """Return the workflow's classifier. `features.search.sql_functions` has the same rule in SQL."""
    tags = definition.metadata
    if isinstance(given := tags.get("classifier"), str) and given.strip(" "):
        return given
    return "workflow" if tags.get("agent_sdk") is None and tags.get("agentDef") is None else "agent"


def workflow_summary(execution: Execution, definition: WorkflowDef, mask: Mask) -> WorkflowSummary:
    failures = decode(execution.failures)
    return WorkflowSummary(
        workflow_id=execution.id,
        workflow_type=execution.name,
        version=execution.version,
        status=execution.status,
        correlation_id=execution.correlation_id,
        priority=execution.priority,
        classifier=classifier_of(definition),
        event=execution.event,
        created_by=execution.created_by,
        idempotency_key=execution.idempotency_key,
        parent_workflow_id=execution.parent_id or "",
        failed_reference_task_names=",".join(dict.fromkeys(ref for ref, _ in failures)),
        failed_task_names=list(dict.fromkeys(name for _, name in failures)),
        task_to_domain=decode(execution.task_to_domain),
        **_shared_fields(execution, execution.created_at, mask),
    )


def task_summary(task: Task, run: Execution | RunHeader, mask: Mask) -> TaskSummary:
    return TaskSummary(
        task_id=task.id,
        task_type=task.task_type,
        task_def_name=task.def_name,
        reference_task_name=task.name,
        retry_count=task.retry_count,
        status=task.status,
        workflow_id=task.execution_id,
        workflow_type=run.name,
        workflow_priority=run.priority,
        correlation_id=run.correlation_id,
        domain=task.domain,
        scheduled_time=iso_time(task.scheduled_at),
        queue_wait_time=max(task.started_at - task.scheduled_at, 0),
        **_shared_fields(task, task.started_at, mask),
    )


def _shared_fields(run_or_task: Execution | Task, started_at: int, mask: Mask) -> dict[str, Any]:
    times = {"start_time": started_at, "update_time": run_or_task.updated_at, "end_time": run_or_task.ended_at}
    fields: dict[str, Any] = {name: iso_time(moment) for name, moment in times.items() if moment}
    fields["execution_time"] = run_or_task.ended_at - started_at if run_or_task.ended_at and started_at else 0
    fields["reason_for_incompletion"] = mask.reason(run_or_task.reason)
    for name, stored in (("input", run_or_task.input), ("output", run_or_task.output)):
        if stored.is_loaded:
            text = mask.payload(stored)
            is_whole = len(text) <= MAX_SUMMARY_PAYLOAD and not stored.holds_large_values
            fields |= {name: text if is_whole else None, f"{name}_size": len(text) + size_in_blobs(text)}
    return fields
