"""Builds Conductor's responses for runs and tasks. A failure workflow gets the same view of a run as its input."""

from collections import defaultdict

from msgspec import Raw

from podium_engine.definitions.steps import Plan, Step, step_of
from podium_engine.expressions.secrets.references import with_redactions_only
from podium_engine.model.costs import FROM_CACHE
from podium_engine.model.payload import MAX_PAYLOAD_BYTES, JsonObject, decode, decode_with, encode
from podium_engine.model.records import Execution, RunHeader, Task
from podium_engine.model.secret_text import read_literally
from podium_engine.views.loop_output import is_partial, with_iterations
from podium_engine.views.responses import TaskView, WorkflowView
from podium_engine.views.stored_inputs import stored_input


def task_view(task: Task, step: Step, run: Execution | RunHeader) -> TaskView:
    definition = step.definition
    return TaskView(
        task_id=task.id,
        task_type=task.task_type,
        task_def_name=task.def_name,
        reference_task_name=task.name,
        status=task.status,
        input_data=Raw(task.input.shown),
        output_data=Raw(task.output.shown),
        workflow_instance_id=task.execution_id,
        workflow_type=run.name,
        workflow_priority=run.priority,
        correlation_id=run.correlation_id,
        seq=task.seq,
        iteration=task.passes or task.iteration,
        loop_over_task=bool(task.passes or task.iteration),
        poll_count=task.poll_count,
        retry_count=task.retry_count,
        retried=task.retried,
        retried_task_id=task.retried_id,
        executed=task.executed,
        scheduled_time=task.scheduled_at,
        start_time=task.started_at,
        first_start_time=0,
        update_time=task.updated_at,
        end_time=task.ended_at,
        queue_wait_time=max(task.started_at - task.scheduled_at, 0),
        start_delay_in_seconds=task.delay_seconds,
        callback_after_seconds=task.callback_seconds,
        callback_from_worker=True,
        response_timeout_seconds=definition.response_timeout_seconds,
        rate_limit_per_frequency=definition.rate_limit_per_frequency,
        rate_limit_frequency_in_seconds=definition.rate_limit_frequency_in_seconds,
        worker_id=task.worker_id,
        domain=task.domain,
        reason_for_incompletion=task.reason,
        sub_workflow_id=task.child_id,
        subworkflow_changed=False,
        workflow_task=step.task_json,
        task_definition=step.definition_json,
        cached=task.own_state == FROM_CACHE,
    )


def _task_views(execution: Execution, plan: Plan, tasks: list[Task]) -> list[TaskView]:
    bodies: defaultdict[str | None, list[Task]] = defaultdict(list)
    for task in tasks:
        bodies[task.loop_id].append(task)
    views = [task_view(task, step_of(task, plan), execution) for task in tasks]
    for task, view in zip(tasks, views, strict=True):
        if is_partial(task):
            view.output_data = Raw(encode(with_iterations(task, bodies[task.id])))
    return views


def workflow_view(execution: Execution, plan: Plan, tasks: list[Task]) -> WorkflowView:
    failures = decode(execution.failures)
    return WorkflowView(
        workflow_id=execution.id,
        workflow_name=execution.name,
        workflow_version=execution.version,
        status=execution.status,
        correlation_id=execution.correlation_id,
        priority=execution.priority,
        input=Raw(execution.input.shown),
        output=Raw(execution.output.shown),
        variables=Raw(execution.variables.shown),
        task_to_domain=Raw(execution.task_to_domain),
        tasks=_task_views(execution, plan, tasks),
        workflow_definition=plan.definition_json,
        create_time=execution.created_at,
        start_time=execution.created_at,
        update_time=execution.updated_at,
        end_time=execution.ended_at,
        last_retried_time=execution.retried_at,
        owner_app="",
        created_by=execution.created_by,
        event=execution.event,
        parent_workflow_id=execution.parent_id,
        parent_workflow_task_id=execution.parent_task_id,
        reason_for_incompletion=execution.reason,
        failed_reference_task_names=list(dict.fromkeys(ref for ref, _ in failures)),
        failed_task_names=list(dict.fromkeys(name for _, name in failures)),
        history=[],
        rate_limited=execution.is_held,
        rate_limit_key=execution.rate_limit_key,
        idempotency_key=execution.idempotency_key,
    )


def workflow_as_data(execution: Execution, plan: Plan, tasks: list[Task]) -> JsonObject:
    """Return the run's view for use as another run's input.

    Its data is not masked. Authors' secret references in task inputs become plain text, so the other run cannot use
    them. Tasks whose payloads alone are too large for an input are left out, without being decoded.
    """
    payloads = (each for task in tasks for each in (task.input, task.output) if not each.may_hold_secrets)
    if sum(len(each.column) for each in payloads) > MAX_PAYLOAD_BYTES:
        tasks = []
    view: JsonObject = decode_with(read_literally, encode(workflow_view(execution, plan, tasks)).decode())
    for name in ("input", "output", "variables"):
        if (payload := getattr(execution, name)).may_hold_secrets:
            view[name] = payload.value
    for task, copy in zip(tasks, view["tasks"], strict=True):
        if task.input.may_hold_secrets:
            copy["inputData"] = with_redactions_only(stored_input(task))
        if is_partial(task) or task.output.may_hold_secrets:
            copy["outputData"] = with_iterations(task, tasks) if is_partial(task) else task.output.value
    return view
