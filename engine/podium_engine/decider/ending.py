"""Ending a run. Every way of ending comes through `end`, so each has the same consequences."""

import re

from msgspec.structs import replace

from podium_engine.decider import replies
from podium_engine.decider.inputs import BadInput, resolve
from podium_engine.decider.loop_output import output_of
from podium_engine.decider.outgoing import announce
from podium_engine.decider.records import close, guard_around
from podium_engine.decider.run import Run
from podium_engine.decider.schema_checks import run_output_problem
from podium_engine.decider.starting import spawn
from podium_engine.decider.views import workflow_as_data
from podium_engine.model.commands import CancelChild, ChildEnded
from podium_engine.model.errors import PodiumError
from podium_engine.model.payload import JsonObject, decode, size_problem, storable, to_text
from podium_engine.model.progress import Progress
from podium_engine.model.records import Execution, Task
from podium_engine.model.requests import StartWorkflowRequest
from podium_engine.model.statuses import FAILED_TASK, WorkflowStatus
from podium_engine.plan.steps import Plan

_FAILURE_WORKFLOW = "conductor.failure_workflow"
_NAMED_BY_INPUT = re.compile(r"\$\{?workflow\.input\.([^.}]+)\}?")


def complete(run: Run, *, reason: str | None = None, output: JsonObject | None = None) -> None:
    """End a run that has nothing left to do. Permissive tasks that failed on the way fail it now."""
    failed = [task for task in run.unsuccessful_tasks() if not task.retried and run.step(task).task.permissive]
    # A TRY_CATCH answers for the lists that it has left.
    failed = [task for task in failed if not run.step(task).inside or guard_around(run, task)]
    if failed := [task for task in failed if not run.step(task).task.optional]:
        end(run, "FAILED", ". ".join(describe_failure(task, task.status) for task in failed), output=output)
    else:
        end(run, "COMPLETED", reason, output=output)


def describe_failure(task: Task, status: str) -> str:
    return f"Task {task.id} failed with status: {status} and reason: '{task.reason or 'null'}'"


def end(
    run: Run,
    status: WorkflowStatus,
    reason: str | None,
    *,
    failed_task: Task | None = None,
    output: JsonObject | None = None,
    on_request: bool = False,
) -> None:
    """The failure workflow starts only when the engine ends a run, and not `on_request`."""
    execution = run.execution
    execution.status, execution.reason, execution.ended_at = status, reason and storable(reason), run.now
    execution.failed_task_id = failed_task.id if failed_task else None
    try:
        execution.output = _output_text(_default_output(run) if output is None else output)
    except BadInput as error:
        if status == "COMPLETED":
            execution.status, execution.reason = "FAILED", str(error)
    if execution.status == "COMPLETED" and (problem := run_output_problem(run)):
        execution.status, execution.reason = "FAILED", problem
    failed = (task for task in run.unsuccessful_tasks() if task.status in FAILED_TASK)
    execution.failures = to_text(list(dict.fromkeys((task.name, task.def_name) for task in failed)))

    for task in run.open_tasks():
        close(run, task, "CANCELED", task.reason)
        cancel_child(run, task, _why_cancelled(run))
    run.drop_job(run.progress.script_job_id)
    replies.give_up_on_kept(run)
    if run.progress.unpulled_messages:
        for message in list(run.kept("message")):
            run.drop_kept(message)
    run.progress = Progress(has_failures=run.progress.has_failures, has_dynamic_fork=run.progress.has_dynamic_fork)

    report_to_parent(run)
    if execution.status != "COMPLETED" and not on_request:
        _start_failure_workflow(run)
    announce(run, "COMPLETED" if execution.status == "COMPLETED" else "TERMINATED")


def cancel_child(run: Run, task: Task, reason: str) -> None:
    if task.child_id:
        run.send(task.child_id, CancelChild(reason))


def report_to_parent(run: Run) -> None:
    child = run.execution
    if child.parent_id and child.parent_task_id:
        reason = f"Sub workflow {child.name}.{child.version}/{child.id} failure reason: {child.reason or 'null'}"
        letter = ChildEnded(
            task_id=child.parent_task_id,
            child_id=child.id,
            generation=child.parent_generation,
            status=child.status,
            output=child.output,
            reason=None if child.status == "COMPLETED" else reason,
            masked_fields=run.plan.definition.masked_fields,
        )
        run.send(child.parent_id, letter)


def _why_cancelled(run: Run) -> str:
    if run.execution.reason:
        return f"Parent workflow has been terminated with reason: {run.execution.reason}"
    return f"Parent workflow has been terminated with status {run.execution.status}"


def _default_output(run: Run) -> JsonObject:
    if not run.progress.last_task_id:
        return {}
    if run.plan.definition.output_parameters:
        output: JsonObject = resolve(run, run.plan.output, trusted=run.plan.snapshot.trusted)
        return output
    last = run.task(run.progress.last_task_id)
    return output_of(run, last) if last else {}


def _output_text(output: JsonObject) -> str:
    text = to_text(output)
    if problem := size_problem(output, text):
        raise BadInput(f"The workflow's output {problem}.")
    return text


def _start_failure_workflow(run: Run) -> None:
    execution, definition = run.execution, run.plan.definition
    name = (definition.failure_workflow or "").strip()
    if by_input := _NAMED_BY_INPUT.fullmatch(name):
        name = str(run.json(run.input_text).get(by_input[1]) or "")
    if not name:
        return
    given = run.json(run.input_text) | {
        "workflowId": execution.id,
        "reason": execution.reason,
        "failureStatus": execution.status,
        **({"failureTaskId": execution.failed_task_id} if execution.failed_task_id else {}),
    }
    try:
        request = StartWorkflowRequest(
            name=name,
            version=definition.failure_workflow_version,
            input=_with_failed_workflow(run, given),
            correlation_id=execution.correlation_id,
            task_to_domain=run.json(execution.task_to_domain),
        )
        outcome = spawn(run, request).id
    except PodiumError as error:
        outcome = f"Error workflow {name} failed to start.  reason: {error}"
    execution.output = to_text(run.json(execution.output) | {_FAILURE_WORKFLOW: outcome})


def failure_workflow_outcome(execution: Execution, plan: Plan) -> str | None:
    """The id of the failure workflow that the run's end started, or why that could not start."""
    if execution.is_open or execution.status == "COMPLETED" or not plan.definition.failure_workflow:
        return None
    outcome = decode(execution.output).get(_FAILURE_WORKFLOW)
    return outcome if isinstance(outcome, str) else None


def _with_failed_workflow(run: Run, given: JsonObject) -> JsonObject:
    """The clean-up must start however large the failed run is, so its copy gives way: first its tasks, then all."""
    execution = replace(run.execution, input=run.input_text)
    for tasks in (run.all_tasks(), []):
        whole = given | {"failedWorkflow": workflow_as_data(execution, run.plan, tasks)}
        if not size_problem(whole, to_text(whole)):
            return whole
    return given
