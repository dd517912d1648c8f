"""The new inputs that a rerun can bring. Each either reaches the task, or is refused."""

from podium_engine.decider.corrections import redirects, restored_edit, with_hidden_values
from podium_engine.decider.inputs import BadInput, CannotMap, input_of
from podium_engine.decider.operators import operator_for
from podium_engine.decider.run import Run
from podium_engine.decider.schema_checks import admit_run_input
from podium_engine.decider.starting import input_text, with_defaults
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.records import Task
from podium_engine.model.requests import RerunWorkflowRequest
from podium_engine.plan.checks import check_name


def amend_run(run: Run, request: RerunWorkflowRequest, target: Task | None, *, keeps_child: bool = False) -> None:
    """`target` is the task to run again or, with `keeps_child`, the SUB_WORKFLOW task that leads to it."""
    if violations := list(check_name("correlationId", request.correlation_id, required=False)):
        raise Invalid(violations)
    if request.workflow_input is not None:
        masked = run.plan.definition.masked_fields
        fixed = _fixed_by(run, target, keeps_child) if target and request.task_input is None else []
        before = [_what_it_fixes(run, task) for task in fixed]
        given = restored_edit(request.workflow_input, run.json(run.input_text), masked, "workflowInput")
        run.execution.input = input_text(with_defaults(run.plan, given))
        admit_run_input(run.plan, run.json(run.execution.input), run.world)
        for task, old in zip(fixed, before, strict=True):
            if _what_it_fixes(run, task) != old:
                raise Invalid.at(
                    "workflowInput",
                    f"changes what {task.name} has already chosen or passed on, so the change would not reach the "
                    f"task that is rerun. Rerun from {'the task before ' * (task.kind == 'DYNAMIC')}{task.name}, "
                    "or give a taskInput",
                )
    if request.correlation_id is not None:
        run.execution.correlation_id = request.correlation_id or None


def _fixed_by(run: Run, target: Task, keeps_child: bool) -> list[Task]:
    """The records whose earlier reading of the run's input decides what the target does."""
    fixed = [target] if keeps_child or target.kind == "DYNAMIC" else []
    task: Task | None = target
    while task and task.fragment:
        task = run.task(task.after_id or "")
    return [*fixed, task] if task and task is not target else fixed


def _what_it_fixes(run: Run, task: Task) -> Json:
    step = run.step(task)
    try:
        values = operator_for(task.kind).input(run, step, task)
    except (BadInput, CannotMap):
        return None
    return values.get(step.task.dynamic_task_name_param or "") if task.kind == "DYNAMIC" else values


def correct_task(run: Run, task: Task, given: JsonObject, *, is_by_admin: bool) -> None:
    """Replace a record's input, for this attempt and all later ones. Only an admin may send its secrets elsewhere."""
    old, masked = input_of(run, task), run.plan.definition.masked_fields
    if task.kind == "DO_WHILE":
        raise Invalid.at(
            "taskInput", f"the loop {task.name} reads its inputs afresh in each pass. Give a workflowInput"
        )
    if task.kind == "DYNAMIC":
        _refuse_changes(task, old, given, [run.step(task).task.dynamic_task_name_param or ""])
    if task.kind == "SUB_WORKFLOW":
        if not old:
            raise Invalid.at("taskInput", f"the input of {task.name} could not be built. Give a workflowInput")
        # The task's whole input, as a read shows it, or only the child's.
        if isinstance(given.get("workflowInput"), dict):
            _refuse_changes(
                task, old, with_hidden_values(given, old, masked), [key for key in given if key != "workflowInput"]
            )
            given = given["workflowInput"]
        given = old | {"workflowInput": given}
    whole = restored_edit(given, old, masked, "taskInput")
    task.input = input_text(whole if is_by_admin or not redirects(task.kind, whole, old) else given)
    task.secret_uses = None
    if task.name not in run.progress.corrected:
        run.progress.corrected.append(task.name)


def _refuse_changes(task: Task, old: JsonObject, given: JsonObject, keys: list[str]) -> None:
    for key in keys:
        if key in given and given[key] != old.get(key):
            raise Invalid.at(f"taskInput.{key}", f"cannot change, since it says what {task.name} runs")
