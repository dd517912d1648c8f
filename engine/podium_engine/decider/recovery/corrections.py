"""The corrected inputs that a rerun can supply. Each either reaches the task, or is refused."""

from podium_engine.decider.attempts.restrictions import refuse_change_of_approved, refuse_correction
from podium_engine.decider.control_flow import loop
from podium_engine.decider.control_flow.for_each.output import with_list
from podium_engine.decider.control_flow.loop_lists import forget_loop
from podium_engine.decider.inputs import BadInput, CannotMap, input_of
from podium_engine.decider.operator import operator_for
from podium_engine.decider.recovery.defaults import take_defaults
from podium_engine.decider.schema_checks import admit_run_input
from podium_engine.decider.slices.opening import state_to_continue
from podium_engine.decider.starting import input_payload
from podium_engine.decider.state import RunState
from podium_engine.definitions.checks import check_name
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.records import Task
from podium_engine.model.requests import RerunWorkflowRequest
from podium_engine.views.corrections import redirects, restored_edit, with_hidden_values


def amend_run(run: RunState, request: RerunWorkflowRequest, going_on: list[Task], target: Task | None) -> None:
    """Apply a rerun's correlation id and workflow input, or refuse an input that would not reach every task.

    It must reach `target`, which gets a new child if it has one, and the tasks in `going_on`, which keep theirs.
    """
    if violations := list(check_name("correlationId", request.correlation_id, required=False)):
        raise Invalid(violations)
    if request.correlation_id is not None:
        run.execution.correlation_id = request.correlation_id or None
    if request.workflow_input is None:
        return
    fixed = {task.id: task for task in going_on if task.child_id}
    fixed |= {each.id: each for task in filter(None, [target, *going_on]) for each in _choosers(run, task)}
    fixed |= {task.id: task for task in _continuing_for_each_tasks(run, going_on, target)}
    fixed |= {task.id: task for task in going_on if task.kind == "FORK_JOIN_DYNAMIC" and state_to_continue(run, task)}
    before = [_what_it_fixes(run, task) for task in fixed.values()]
    masked = run.plan.definition.masked_fields
    given = restored_edit(request.workflow_input, run.json(run.input), masked, "workflowInput")
    new_input = input_payload(take_defaults(run, run.plan, given))
    refuse_change_of_approved(run, new_input, target)
    run.execution.input = new_input
    run.progress.cached_reads.clear()
    admit_run_input(run.plan, run.json(run.execution.input), run.context)
    for task, old in zip(fixed.values(), before, strict=True):
        if _what_it_fixes(run, task) != old:
            raise Invalid.at(
                "workflowInput",
                f"changes what {task.name} has already chosen or passed on, so not all that runs again would get the "
                f"change. Rerun from a task that leads to {task.name}, or give a taskInput",
            )
    _move_loops(run, [task for task in run.all_tasks() if task.is_open or task in going_on])


def _continuing_for_each_tasks(run: RunState, going_on: list[Task], target: Task | None) -> list[Task]:
    """Return the FOR_EACH tasks that continue with the list that they have stored."""
    started = (task for task in run.all_tasks() if task.kind == "FOR_EACH" and task.passes and task is not target)
    return [task for task in started if task.is_open or task in going_on]


def _move_loops(run: RunState, tasks: list[Task]) -> None:
    """Make each loop that continues read its items from the new input."""
    for task in tasks:
        if task.kind == "DO_WHILE" and task.passes:
            forget_loop(run, task.id)
            had_item = "loopItem" in run.json(task.output)
            loop.describe_iteration(run, task, run.step(task))
            if had_item and "loopItem" not in run.json(task.output):
                raise Invalid.at(
                    "workflowInput", f"leaves the loop {task.name} no item for its iteration {task.passes}"
                )


def _choosers(run: RunState, task: Task) -> list[Task]:
    """Return the DYNAMIC task or dynamic fork that chose this task's definition from the run's earlier input."""
    fork: Task | None = task
    while fork and fork.fragment:
        fork = run.task(fork.after_id or "")
    return [*([task] if task.kind == "DYNAMIC" else ()), *([fork] if fork and fork is not task else ())]


def refuse_change_under_key(run: RunState, before: Task, task: Task) -> None:
    """Refuse a new input for a SUB_WORKFLOW task whose idempotency key leads to its old child, which cannot get it."""
    if not before.child_id:
        return
    old, new = run.json(before.input), run.json(task.input)
    has_same_child = old.get("idempotencyKey") and old.get("idempotencyStrategy") != "FAIL_ON_RUNNING"
    if (
        has_same_child
        and old["idempotencyKey"] == new.get("idempotencyKey")
        and old["workflowInput"] != new["workflowInput"]
    ):
        raise Invalid.at(
            "reRunFromTaskId",
            f"the idempotency key of {task.name} leads to {before.child_id}, which would keep its old input. "
            "Rerun that workflow with the correction",
        )


def _what_it_fixes(run: RunState, task: Task) -> Json:
    step = run.step(task)
    try:
        with run.in_item(task.item_path):
            values = operator_for(task.kind).input(run, step, task)
    except (BadInput, CannotMap):
        return None
    return values.get(step.task.dynamic_task_name_param or "") if task.kind == "DYNAMIC" else values


def correct_task(run: RunState, task: Task, given: JsonObject, *, is_by_admin: bool) -> None:
    """Replace a task's input, for this attempt and all later ones. Only an admin may send its secrets elsewhere."""
    old, masked = input_of(run, task), run.plan.definition.masked_fields
    if task.kind == "DO_WHILE":
        raise Invalid.at(
            "taskInput", f"the loop {task.name} resolves its inputs again in each iteration. Give a workflowInput"
        )
    refuse_correction(run, task)
    if task.kind == "DYNAMIC":
        _refuse_changes(task, old, given, [run.step(task).task.dynamic_task_name_param or ""])
    if task.kind == "SUB_WORKFLOW":
        if not old:
            raise Invalid.at("taskInput", f"the input of {task.name} could not be built. Give a workflowInput")
        # The caller may give the task's whole input, as the API shows it, or only the child's.
        if isinstance(given.get("workflowInput"), dict):
            _refuse_changes(
                task, old, with_hidden_values(given, old, masked), [key for key in given if key != "workflowInput"]
            )
            given = given["workflowInput"]
        given = old | {"workflowInput": given}
    whole = restored_edit(given, old, masked, "taskInput")
    task.input = input_payload(whole if is_by_admin or not redirects(task.kind, whole, old) else given)
    task.secret_uses = None
    if task.name not in run.progress.corrected:
        run.progress.corrected.append(task.name)


def keep_corrected_list(run: RunState, task: Task) -> None:
    """Put a corrected FOR_EACH's large list back in its input, since starting over deletes the stored copy."""
    if task.kind == "FOR_EACH" and task.name in run.progress.corrected:
        task.input = input_payload(with_list(run, task, input_of(run, task)))


def _refuse_changes(task: Task, old: JsonObject, given: JsonObject, keys: list[str]) -> None:
    for key in keys:
        if key in given and given[key] != old.get(key):
            raise Invalid.at(f"taskInput.{key}", f"cannot change, since it says what {task.name} runs")
