"""Ending a run. Every kind of ending goes through `end`, so all have the same consequences.

If the run or one of its sub-workflows still has a finally list to run, the run stays RUNNING with `Progress.ending`
set. Its other tasks are cancelled, and it is closed when the finally lists have ended or timed out.
"""

import re

from msgspec.structs import replace

from podium_engine.decider.control_flow.cancelling import cancel_all
from podium_engine.decider.control_flow.loop_output import output_of
from podium_engine.decider.events.emitting import emit_run_event
from podium_engine.decider.inputs import BadInput, resolve
from podium_engine.decider.messages import replies
from podium_engine.decider.messages.parents import report_to_parents
from podium_engine.decider.messages.unpulled_messages import give_up_on_inbox
from podium_engine.decider.records import try_scope_around
from podium_engine.decider.schema_checks import run_output_problem
from podium_engine.decider.scripts import resume_agenda
from podium_engine.decider.secrets.mask_spreading import mask_copies_in_run_output
from podium_engine.decider.slices.closing import cancel_open_tasks, is_wide
from podium_engine.decider.starting import spawn
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Plan
from podium_engine.model.errors import PodiumError
from podium_engine.model.large.reading import value_at
from podium_engine.model.payload import EMPTY, JsonObject, Payload, decode, size_problem, storable, to_text
from podium_engine.model.progress import Closing, Ending
from podium_engine.model.records import Execution, Task
from podium_engine.model.requests import StartWorkflowRequest
from podium_engine.model.statuses import FAILED_TASK, WorkflowStatus
from podium_engine.views.runs import workflow_as_data

CLEANUP_CUT_SHORT = "The run was ended before its finally lists had finished."
# A copy of more attempts would hardly fit in an input, and loading them would hold up other runs.
_MAX_TASKS_COPIED = 5000
_FAILURE_WORKFLOW = "conductor.failure_workflow"
_NAMED_BY_INPUT = re.compile(r"\$\{?workflow\.input\.([^.}]+)\}?")


def complete(run: RunState, *, reason: str | None = None, terminate: Task | None = None) -> None:
    """End a run that has nothing left to do. It fails if a permissive task failed earlier."""
    failed = [task for task in run.unsuccessful_tasks() if not task.retried and run.step(task).task.permissive]
    # Ignore failures in a list that its TRY_CATCH has left, and tasks that their loop has cancelled.
    failed = [task for task in failed if not run.step(task).inside or try_scope_around(run, task)]
    failed = [task for task in failed if task.continued or not task.executed]
    if failed := [task for task in failed if not run.step(task).task.optional]:
        end(run, "FAILED", ". ".join(describe_failure(task, task.status) for task in failed), terminate=terminate)
    else:
        end(run, "COMPLETED", reason, terminate=terminate)


def describe_failure(task: Task, status: str) -> str:
    return f"Task {task.id} failed with status: {status} and reason: '{task.reason or 'null'}'"


def end(
    run: RunState,
    status: WorkflowStatus,
    reason: str | None,
    *,
    failed_task: Task | None = None,
    terminate: Task | None = None,
    on_request: bool = False,
    at_once: bool = False,
) -> None:
    """End the run, or start its finally lists. If it is already ending, it keeps the earlier outcome.

    The failure workflow starts only when the engine ends a run, and not `on_request`.
    """
    execution, progress = run.execution, run.progress
    ending = progress.ending or Ending(
        status=status,
        reason=reason and storable(reason),
        failed_task_id=failed_task.id if failed_task else None,
        terminate_task_id=terminate.id if terminate else None,
        starts_failure_workflow=not on_request,
        deadline=run.now + run.context.finally_ms,
    )
    if at_once or not (progress.ending or _owes_cleanup(run)):
        close_run(run, ending, at_once=at_once)
        return
    is_repeated = progress.ending is not None
    progress.ending, execution.status, execution.reason = ending, "RUNNING", ending.reason
    if not is_repeated or run.emitted_status != "RUNNING":
        emit_run_event(run, "ending")
    resume_agenda(run)
    why = f"The run is ending as {ending.status}."
    cancel_all(run, why, _why_cancelled(ending.status, ending.reason), terminate)
    # If the run was paused, the tasks of its finally lists need their timers set again.
    run.reviewed.update(task.id for task in run.open_tasks())


def _owes_cleanup(run: RunState) -> bool:
    """Whether a finally list must run. A run that waits for a permit has done nothing, so it needs no clean-up."""
    progress = run.progress
    if run.execution.is_held or not (progress.try_scopes or progress.children_clean_up):
        return False
    if is_wide(run) and not progress.children_clean_up:
        tasks = run.tasks_by_id({scope.task_id for scope in progress.try_scopes.values()})
    else:
        tasks = run.open_tasks()
    return bool(progress.cleaning) or any(
        run.step(task).children.get("finallyTasks") or (task.child_id and progress.children_clean_up) for task in tasks
    )


def close_run(run: RunState, ending: Ending, *, at_once: bool = False) -> None:
    """Give the run its final status and output. With `at_once`, its sub-workflows skip their finally lists."""
    execution, progress = run.execution, run.progress
    execution.status, execution.reason, execution.ended_at = ending.status, ending.reason, run.now
    execution.failed_task_id = ending.failed_task_id
    terminate = run.task(ending.terminate_task_id) if ending.terminate_task_id else None
    try:
        execution.output = _output_payload(run.json(terminate.output)) if terminate else _default_output(run)
    except BadInput as error:
        if ending.status == "COMPLETED":
            execution.status, execution.reason = "FAILED", str(error)
    mask_copies_in_run_output(run)
    if execution.status == "COMPLETED" and (problem := run_output_problem(run)):
        execution.status, execution.reason = "FAILED", problem
    failed = (task for task in run.unsuccessful_tasks() if task.status in FAILED_TASK)
    execution.failures = to_text(list(dict.fromkeys((task.name, task.def_name) for task in failed)))

    why = _why_cancelled(execution.status, execution.reason)
    closing = cancel_open_tasks(run, Closing(CLEANUP_CUT_SHORT if progress.ending else None, why, at_once))
    for job_id in {progress.script_job_id, *progress.script_jobs.values()}:
        run.drop_job(job_id)
    replies.give_up_on_buffered(run)
    give_up_on_inbox(run)
    report_to_parents(run)
    run.progress = replace(progress.lasting(), closing=closing)

    if execution.status != "COMPLETED" and ending.starts_failure_workflow:
        _start_failure_workflow(run, progress.last_seq)
    emit_run_event(run, "ended")


def _why_cancelled(status: WorkflowStatus, reason: str | None) -> str:
    return f"Parent workflow has been terminated with {f'reason: {reason}' if reason else f'status {status}'}"


def _default_output(run: RunState) -> Payload:
    if not run.progress.last_task_id:
        return EMPTY
    if run.plan.definition.output_parameters:
        with run.in_item(None):
            output = resolve(run, run.plan.output, trusted=run.plan.snapshot.trusted, keeps_large=True, keeps_text=True)
        return _output_payload(output)
    last = run.task(run.progress.last_task_id)
    if last and last.kind == "SIMPLE" and last.output.is_plain:
        return last.output
    return _output_payload(output_of(run, last)) if last else EMPTY


def _output_payload(output: JsonObject) -> Payload:
    text = to_text(output)
    if problem := size_problem(output, text):
        raise BadInput(f"The workflow's output {problem}.")
    return Payload(text)


def _start_failure_workflow(run: RunState, last_seq: int) -> None:
    execution, definition = run.execution, run.plan.definition
    name = (definition.failure_workflow or "").strip()
    if by_input := _NAMED_BY_INPUT.fullmatch(name):
        name = str(value_at(run.json(run.input), [by_input[1]]) or "")
    if not name:
        return
    given = run.json(run.input) | {
        "workflowId": execution.id,
        "reason": execution.reason,
        "failureStatus": execution.status,
        **({"failureTaskId": execution.failed_task_id} if execution.failed_task_id else {}),
    }
    try:
        request = StartWorkflowRequest(
            name=name,
            version=definition.failure_workflow_version,
            input=_with_failed_workflow(run, given, last_seq),
            correlation_id=execution.correlation_id,
            task_to_domain=decode(execution.task_to_domain),
        )
        outcome = spawn(run, request).id
    except PodiumError as error:
        outcome = f"Error workflow {name} failed to start.  reason: {error}"
    execution.output = Payload.of(run.json(execution.output) | {_FAILURE_WORKFLOW: outcome})


def failure_workflow_outcome(execution: Execution, plan: Plan) -> str | None:
    """Return the id of the failure workflow that the run started, or the reason that it could not start."""
    if execution.is_open or execution.status == "COMPLETED" or not plan.definition.failure_workflow:
        return None
    outcome = decode(execution.output.text).get(_FAILURE_WORKFLOW)
    return outcome if isinstance(outcome, str) else None


def _with_failed_workflow(run: RunState, given: JsonObject, last_seq: int) -> JsonObject:
    """Add a copy of the failed run to the failure workflow's input.

    That workflow must start however large the run is. So a copy that is too large loses its tasks, or is left out.
    """
    execution = replace(run.execution, input=run.input)
    for tasks in (run.all_tasks(), []) if last_seq <= _MAX_TASKS_COPIED else ([],):
        whole = given | {"failedWorkflow": workflow_as_data(execution, run.plan, tasks)}
        if not size_problem(whole, to_text(whole)):
            return whole
    return given
