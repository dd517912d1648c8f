"""Commands from the API that control a run: pause, resume, terminate, update variables and skip a task."""

from podium_engine.decider import timers
from podium_engine.decider.attempts.restrictions import refuse_skip
from podium_engine.decider.attempts.results import apply_result, task_to_update
from podium_engine.decider.control_flow.fork import opening_fork_with
from podium_engine.decider.deadlines import deadlines
from podium_engine.decider.ending import end
from podium_engine.decider.events.emitting import emit_added, emit_run_event
from podium_engine.decider.messages.parents import report_to_parents
from podium_engine.decider.records import TaskPosition, conclude, draft, is_polled
from podium_engine.decider.secrets.redaction import redactor_for_run
from podium_engine.decider.state import RunState
from podium_engine.decider.variables import set_variables
from podium_engine.definitions.steps import Step
from podium_engine.model.commands import Pause, Resume, Skip, Terminate, TerminateWithRoot, UpdateState, UpdateVariables
from podium_engine.model.errors import Conflict, Invalid, NotFound
from podium_engine.model.events import FAULT
from podium_engine.model.needs import Need
from podium_engine.model.payload import JsonObject, Payload, size_problem, storable


def pause(run: RunState, _: Pause) -> None:
    if not run.execution.is_open:
        raise Conflict(f"Workflow {run.execution.id} has ended as {run.execution.status}, so it cannot be paused.")
    refuse_while_ending(run, "paused")
    if run.execution.status != "PAUSED":
        _pause(run)
        emit_run_event(run, "paused")


def refuse_while_ending(run: RunState, participle: str) -> None:
    if ending := run.progress.ending:
        raise Conflict(
            f"Workflow {run.execution.id} is ending as {ending.status}, and only runs its finally lists now, "
            f"so it cannot be {participle}."
        )


def _pause(run: RunState) -> None:
    run.execution.status = "PAUSED"
    # A system task that waits under a limit must leave its queue, or it would take a permit that it cannot use.
    run.reviewed.update(task.id for task in run.open_tasks() if not is_polled(task))


def quarantine(run: RunState, fault: Exception) -> None:
    if run.execution.is_open:
        if run.execution.status != "PAUSED":
            _pause(run)
        run.cause, run.execution.reason = FAULT, fault_reason(fault)
        emit_run_event(run, "quarantined")


def fault_reason(fault: Exception) -> str:
    return storable(f"Podium paused this run after a fault of its own, and has logged it: {fault!r:.300}")


def resume(run: RunState, _: Resume) -> None:
    execution = run.execution
    if execution.status != "PAUSED":
        raise Conflict(f"Workflow {execution.id} is {execution.status}, not PAUSED, so it cannot be resumed.")
    execution.status, execution.retried_at, execution.reason = "RUNNING", run.now, None
    emit_run_event(run, "resumed")
    for task in run.open_tasks():
        # A try list's timeout restarts, as the run's does. Otherwise a long pause would trigger the catch list.
        if task.kind == "TRY_CATCH" and any(deadlines(task, run.step(task))):
            task.first_scheduled_at = task.scheduled_at = run.now
        timers.review(run, task)
    # Results that arrived during the pause are processed in the order in which their tasks were created.
    seq_of = {task.id: task.seq for task in run.tasks_by_id(each for _, each in run.progress.agenda if each)}
    run.progress.agenda.sort(key=lambda item: seq_of.get(item[1], 0) if item[0] == "settle" else 0)


def terminate(run: RunState, command: Terminate) -> None:
    execution = run.execution
    if execution.status == "COMPLETED":
        raise Conflict(f"Cannot terminate a COMPLETED workflow: {execution.id}.")
    is_repeated, run.progress.is_terminated_by_request = run.progress.is_terminated_by_request, True
    ending, reason = run.progress.ending, command.reason and storable(redactor_for_run(run).text(command.reason))
    # A quarantined run skips its finally lists, where it would hit the same internal error again.
    at_once = is_repeated or (execution.status == "PAUSED" and execution.reason is not None)
    if ending and ending.status != "TERMINATED":
        ending.status, ending.reason = "TERMINATED", reason
    if execution.is_open:
        end(run, "TERMINATED", reason, on_request=not command.starts_failure_workflow, at_once=at_once)
    elif execution.status != "TERMINATED":
        execution.status, execution.reason = "TERMINATED", reason
        report_to_parents(run)
        emit_run_event(run, "amended")


def terminate_with_root(run: RunState, command: TerminateWithRoot) -> None:
    # Another server may have finished the request since this command was sent, and the run may have been retried.
    if not run.fact(Need("root_stop", (command.root_id,))):
        return
    # A sub-workflow that another parent shares continues for that one.
    is_shared = run.execution.parent_id != command.parent_id or run.progress.other_parents
    if run.execution.is_open and not (run.progress.ending or is_shared):
        terminate(run, Terminate(command.reason))


def terminate_if_root_is_stopped(run: RunState) -> None:
    """Check a new run before its first task. A chain could otherwise always be one run ahead of its termination."""
    if not run.execution.parent_id:
        for reason in run.fact(Need("root_stop", (run.execution.root,))):
            terminate_with_root(run, TerminateWithRoot(reason, run.execution.root))


def update_variables(run: RunState, command: UpdateVariables) -> None:
    execution = run.execution
    if not execution.is_open:
        raise Conflict(f"Workflow {execution.id} has ended as {execution.status}, so its variables cannot change.")
    old = run.json(execution.variables)
    appended = {
        name: [*old[name], *(value if isinstance(value, list) else [value])]
        for name, value in command.variables.items()
        if command.append_arrays and isinstance(old.get(name), list)
    }
    if problem := set_variables(run, redactor_for_run(run).data(command.variables | appended)):
        raise Invalid.at("variables", problem)


def update_state(run: RunState, command: UpdateState) -> None:
    """Update the variables and the task atomically. The variables go first, so that the next task sees them."""
    ref, result = command.request.task_reference_name, command.request.task_result
    update_variables(run, UpdateVariables(command.request.variables, append_arrays=False))
    if result is None:
        return
    if not ref or not result.status:
        raise Invalid.at("taskResult.status" if ref else "taskReferenceName", "is required with a taskResult")
    if not (task := task_to_update(run, ref)):
        raise NotFound(f"Workflow {run.execution.id} has no open task with the reference {ref!r}.")
    apply_result(run, task, result)


def skip(run: RunState, command: Skip) -> None:
    execution, step = run.execution, run.plan.steps.get(command.ref)
    if execution.status != "RUNNING":
        raise Conflict(f"Workflow {execution.id} is {execution.status}; tasks can be skipped only while RUNNING.")
    if step is None:
        raise Invalid.at("taskReferenceName", f"the definition has no task with the reference {command.ref!r}")
    if run.newest(command.ref):
        raise Conflict(f"The task {command.ref} has already been scheduled, so it cannot be skipped.")
    if fork := opening_fork_with(run, command.ref):
        raise Conflict(f"The task {command.ref} is being scheduled by the fork {fork.name}, so it cannot be skipped.")
    if step.for_each_ref and any(
        run.newest(each.ref) for each in run.plan.containers_of(step.ref) if each.kind == "FOR_EACH"
    ):
        raise Conflict(f"The FOR_EACH around {command.ref} has already been scheduled, so that task cannot be skipped.")
    add_skipped(run, step, command.request.task_input, command.request.task_output)


def add_skipped(run: RunState, step: Step, given: JsonObject, output: JsonObject) -> None:
    refuse_skip(run, step, output)
    task = draft(run, step, TaskPosition())
    task.task_type, task.executed = step.task.name, True
    task.input, task.output = Payload.of(given), Payload.of(output)
    for path, value, payload in (("taskInput", given, task.input), ("taskOutput", output, task.output)):
        if problem := size_problem(value, payload.text):
            raise Invalid.at(path, problem)
    conclude(run, task, "SKIPPED")
    run.add(task)
    emit_added(run, task)
    run.progress.skipped += [step.ref, *step.inner_refs]
    for join in run.progress.joins.values():
        join.waiting = 0
