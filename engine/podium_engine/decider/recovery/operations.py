"""One run's part in a recovery: as the run that is retried, rerun or restarted, or as one of its ancestors."""

from typing import NamedTuple

from msgspec.structs import replace

from podium_engine.decider.attempts.restrictions import refuse_correction
from podium_engine.decider.control_flow.nesting import standing_failures
from podium_engine.decider.controls import refuse_while_ending
from podium_engine.decider.limits.callers import remember_limits
from podium_engine.decider.recovery.corrections import (
    amend_run,
    correct_task,
    keep_corrected_list,
    refuse_change_under_key,
)
from podium_engine.decider.recovery.defaults import with_corrected_defaults
from podium_engine.decider.recovery.discarding import cancel_replaced_child, discard
from podium_engine.decider.recovery.fitting import Unmappable
from podium_engine.decider.recovery.lineage import depends_on, is_replaced
from podium_engine.decider.recovery.redefining import correct_child, corrected_plan, redefine
from podium_engine.decider.recovery.reopening import (
    Children,
    reopen,
    reopen_items_around,
    reopen_run,
    reset,
    send_to_child,
    wait_again,
)
from podium_engine.decider.recovery.starters import count_actor_as_starter
from podium_engine.decider.recovery.unwinding import unwind
from podium_engine.decider.recovery.variables import reset_variables
from podium_engine.decider.schema_checks import admit_run_input
from podium_engine.decider.starting import input_payload
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Plan
from podium_engine.model.commands import Recover, ReviveChild
from podium_engine.model.errors import Conflict, Invalid, NotFound
from podium_engine.model.payload import Payload
from podium_engine.model.records import Execution, Task
from podium_engine.model.recovery import ChildCorrection, PlannedRun, Rerun, Restart, Retry
from podium_engine.model.requests import RerunWorkflowRequest
from podium_engine.views.masking import with_masks_after


class Outdated(Conflict):
    """A run has changed since the recovery was planned."""


class Move(NamedTuple):
    """The corrected definition that a run continues on, and what its parent's changes for it."""

    plan: Plan
    correction: ChildCorrection | None


def recover(run: RunState, command: Recover, correction: ChildCorrection | None = None) -> None:
    planned, execution, operation = command.path[0], run.execution, command.operation
    if (planned.generation, planned.ended_as) != (
        execution.generation,
        None if execution.is_open else execution.status,
    ):
        raise Outdated(f"Workflow {execution.id} has changed meanwhile.")
    if isinstance(operation, Rerun) and (operation.request.workflow_input, operation.request.task_input) != (
        None,
        None,
    ):
        count_actor_as_starter(run)
        remember_limits(run, command)
    children = Children(revives_terminated=not planned.is_above_addressed)
    move = None
    if operation.use_latest_definitions and not (execution.is_open or isinstance(operation, Restart)):
        move = Move(corrected_plan(run, correction, keeps_version=planned.is_above_addressed), correction)
    if len(command.path) > 1:
        _lead_down(run, command, children, move)
    elif isinstance(operation, Retry):
        retry(run, children if operation.resumes_children else None, move)
    elif isinstance(operation, Rerun):
        _rerun(run, operation, children, move, is_addressed=command.addressed_id == execution.id)
    else:
        run.progress.was_restarted_alone |= planned.restarts_alone
        _restart(run, operation)
    if command.snapshot_hash not in (None, execution.snapshot_hash):
        raise Outdated(f"The definition of workflow {execution.id} has changed meanwhile.")
    if command.receipt:
        run.changes.receipts.append(command.receipt._replace(received_at=run.now))


def require_ended(execution: Execution, operation: Retry | Rerun | Restart) -> None:
    if not execution.is_open:
        return
    # Conductor responds with 404 here, and clients depend on that.
    if isinstance(operation, Retry):
        raise NotFound(f"Workflow is still running. status={execution.status}")
    verb = "rerun" if isinstance(operation, Rerun) else "restart"
    raise Conflict(f"Workflow {execution.id} is {execution.status}. Terminate it before you {verb} it.")


def was_cut_short(execution: Execution) -> bool:
    """Whether the run was stopped from outside. It can be retried even if it stopped between two tasks."""
    return execution.status == "TIMED_OUT" or (execution.status == "TERMINATED" and execution.failed_task_id is None)


def retry(run: RunState, children: Children | None, move: Move | None = None) -> None:
    failures, old_hash = _failures(run), run.execution.snapshot_hash
    is_retryable, fit = bool(failures) or was_cut_short(run.execution), None
    if move and run.execution.status != "COMPLETED":
        fit, failures = redefine(run, *move), _failures(run)
        # A wrong definition can fail a run without failing a task, as with an output that cannot be built.
        is_retryable |= run.execution.snapshot_hash != old_hash or bool(fit.starts)
    if not is_retryable:
        raise Conflict(
            f"There are no retryable tasks in workflow {run.execution.id}. Rerun it from a task, or restart it."
        )
    # As in Conductor, when a retry resumes a failed child, each cancelled task is reset and gets no new attempt.
    by_child = children and any(task.child_id and task.status != "CANCELED" for task in failures)
    reopen_run(run, "retried", failures, children, in_place=_cancelled(failures) if by_child else (), fit=fit)


def _rerun(run: RunState, operation: Rerun, children: Children, move: Move | None, *, is_addressed: bool) -> None:
    request = operation.request
    target = run.task(request.re_run_from_task_id) if request.re_run_from_task_id else None
    if target and target.status == "SKIPPED":
        raise Invalid.at("reRunFromTaskId", f"the task {target.name} was skipped, so it has no place in the run")
    if request.task_input and not target:
        raise Invalid.at("taskInput", "needs a reRunFromTaskId, which says what task it is for")
    has_new_input = is_addressed and request.workflow_input is not None
    run.execution.failures = "[]"
    if target:
        unwind(run, target)
    elif run.execution.status == "COMPLETED" and not run.plan.definition.restartable:
        raise Conflict(f"Workflow {run.execution.id} has completed, and its definition is not restartable.")
    else:
        discard(run, run.all_tasks())
    others = [task for task in _failures(run) if task is not target]
    if is_addressed:
        amend_run(run, request, others, None if request.task_input is not None else target)
    resolves = (operation.resets_variables and reset_variables(run, target)) or has_new_input
    if target:
        before = replace(target)
        if request.task_input is not None:
            correct_task(run, target, request.task_input, is_by_admin=operation.is_by_admin)
        elif has_new_input and target.name in run.progress.corrected:
            run.progress.corrected.remove(target.name)
        keep_corrected_list(run, target)
        if move:
            _rerun_corrected(run, request, children, move, target, before)
            return
        refuse_change_under_key(run, before, reset(run, target, resolves=resolves))
    fit = redefine(run, *move) if move else None
    reopen_run(run, "reran", others, children, in_place={task.id for task in others}, resolves=resolves, fit=fit)


def _rerun_corrected(
    run: RunState, request: RerunWorkflowRequest, children: Children, move: Move, target: Task, before: Task
) -> None:
    """Rerun from a task on the corrected definition. A new attempt takes the place of the target."""
    if request.task_input is None and target.name in run.progress.corrected:
        run.progress.corrected.remove(target.name)
    cancel_replaced_child(run, target)
    target.child_id = None
    fit = redefine(run, *move, again=target)
    if target.id in run.tasks:
        if request.task_input is not None:
            refuse_correction(run, target)
        fit.again = target
        corrected = list(run.progress.corrected)
        discard(run, [target])
        run.progress.corrected = corrected
    elif request.task_input is not None:
        raise Invalid.at("taskInput", f"cannot reach {target.name}, since the corrected definition starts elsewhere")
    reopen_run(run, "reran", _failures(run), children, fit=fit)
    if fit.again:
        refuse_change_under_key(run, before, [task for task in run.all_tasks() if task.name == target.name][-1])


def _restart(run: RunState, operation: Restart) -> None:
    execution = run.execution
    if operation.use_latest_definitions:
        old = run.plan
        run.plan = plan = with_masks_after(old, run.context.catalog.registered_plan(execution.name, None))
        run.changes.snapshots.append((plan.hash, plan.text))
        execution.snapshot_hash, execution.version = plan.hash, plan.definition.version
        execution.input = input_payload(with_corrected_defaults(run, old, plan))
        admit_run_input(plan, run.json(execution.input), run.context)
        execution.variables = Payload.of(plan.definition.variables | run.json(execution.variables))
    if execution.status == "COMPLETED" and not run.plan.definition.restartable:
        raise NotFound(f"Workflow {execution.id} has completed, and its definition is not restartable.")
    discard(run, run.all_tasks())
    if operation.resets_variables:
        reset_variables(run, None)
    execution.created_at, execution.failures = run.now, "[]"
    reopen_run(run, "restarted", [], None)
    execution.retried_at = 0


def _lead_down(run: RunState, command: Recover, children: Children, move: Move | None) -> None:
    planned, below, operation = command.path[0], command.path[1:], command.operation
    task = run.task(planned.task_id or "")
    if not task or not _is_as_planned(run, task, planned, below[0]):
        raise Outdated(f"Workflow {run.execution.id} has changed meanwhile.")
    is_addressed = command.addressed_id == run.execution.id
    reopen_above(
        run,
        task,
        ReviveChild(0, retry=False, recovery=replace(command, path=below, snapshot_hash=None, receipt=None)),
        children,
        discards=not isinstance(operation, Retry),
        request=operation.request if is_addressed and isinstance(operation, Rerun) else None,
        resets_variables=not isinstance(operation, Retry) and operation.resets_variables,
        move=move,
    )


def reopen_above(
    run: RunState,
    task: Task,
    mailbox_message: ReviveChild,
    children: Children,
    *,
    discards: bool,
    request: RerunWorkflowRequest | None = None,
    resets_variables: bool = False,
    move: Move | None = None,
) -> None:
    """Reopen a run because the child of `task` runs again. With `discards`, the child's old result is undone."""
    refuse_while_ending(run, "reopened")
    # An open run handles its own failures, so recover only those that this recovery brings back.
    own = {each.id for each in _failures(run)} if run.execution.is_open else set()
    reopen_items_around(run, task)
    if discards:
        unwind(run, task)
    others = [each for each in _failures(run) if each is not task and each.id not in own]
    if request:
        amend_run(run, request, [task, *others], None)
    resolves = (resets_variables and reset_variables(run, None)) or bool(request and request.workflow_input is not None)
    run.execution.failures = "[]"
    if not move:
        wait_again(run, task, mailbox_message)
        reopen_run(run, "retried", others, children, in_place=_cancelled(others), resolves=resolves)
        return
    reopen(run, task)
    fit = redefine(run, *move, kept=task)
    reopen_run(run, "retried", _failures(run), children, fit=fit)
    below = mailbox_message.recovery
    assert below
    is_under_addressed = not below.path[0].is_above_addressed and below.path[0].run_id != below.addressed_id
    if not (correction := correct_child(run, task, fit, gives_plan=is_under_addressed)):
        raise Unmappable(run, f"its task {task.name!r} would now start another workflow in place of {task.child_id}")
    send_to_child(run, task, replace(mailbox_message, correction=correction))


def _is_as_planned(run: RunState, task: Task, planned: PlannedRun, child: PlannedRun) -> bool:
    """Check the task itself, since an open run can change without getting a new generation."""
    if task.is_open or is_replaced(child.run_id, task):
        return False
    return not planned.is_above_addressed or depends_on(run, task)


def _failures(run: RunState) -> list[Task]:
    return standing_failures(run.plan, run.all_tasks())


def _cancelled(failures: list[Task]) -> set[str]:
    return {task.id for task in failures if task.status == "CANCELED"}
