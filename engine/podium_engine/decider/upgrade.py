"""Moving an open run to a corrected definition. Nothing that it has done is done again."""

from collections.abc import Iterator

from podium_engine.decider.controls import add_skipped
from podium_engine.decider.inputs import set_input
from podium_engine.decider.masking import with_masks_of
from podium_engine.decider.operators import operator_for
from podium_engine.decider.reopening import rebuild_progress
from podium_engine.decider.run import Run
from podium_engine.decider.schema_checks import admit_run_input
from podium_engine.decider.slots import hold_again
from podium_engine.decider.starting import input_text, with_defaults
from podium_engine.model.commands import Upgrade
from podium_engine.model.errors import Conflict, Invalid
from podium_engine.model.payload import to_text
from podium_engine.plan.steps import Plan
from podium_engine.plan.upgrades import obstacles, passed_over

_MAX_OBSTACLES = 10


def upgrade(run: Run, command: Upgrade) -> None:
    execution, request = run.execution, command.request
    if not execution.is_open:
        raise Conflict(
            f"Workflow {execution.id} has ended as {execution.status}. Restart it with useLatestDefinitions instead."
        )
    if request.name and request.name != execution.name:
        raise Invalid.at("name", f"is {request.name!r}, but this is a run of {execution.name!r}")
    plan = with_masks_of(run.plan, run.world.catalog.registered_plan(execution.name, request.version or None))
    records = [task for task in run.all_tasks() if not task.fragment]
    mapped = [task for task in records if task.status != "SKIPPED"]
    reached = {task.ref for task in mapped}
    if found := [*obstacles(run.plan, plan, reached)] or [*_obstacles_in_records(run, plan)]:
        why = "; ".join(list(dict.fromkeys(found))[:_MAX_OBSTACLES])
        raise Conflict(f"Workflow {execution.id} cannot move to version {plan.definition.version}: {why}.")
    left = {task.ref for task in mapped if task.continued and not operator_for(task.kind).expands}
    behind = [ref for ref in passed_over(plan, reached, left) if ref not in run.progress.skipped]
    if stray := sorted(request.task_output.keys() - set(behind)):
        raise Invalid.at(f"taskOutput.{stray[0]}", f"the upgrade skips only these tasks: {', '.join(behind) or 'none'}")

    given = with_defaults(plan, run.json(run.input_text) if request.workflow_input is None else request.workflow_input)
    admit_run_input(plan, given, run.world)
    old, run.plan = run.plan, plan
    _redirect_joins(run, old)
    run.changes.snapshots.append((plan.hash, plan.text))
    execution.snapshot_hash, execution.version, execution.input = plan.hash, plan.definition.version, input_text(given)
    execution.variables = to_text(plan.definition.variables | run.json(execution.variables))
    for ref in behind:
        add_skipped(run, plan.steps[ref], {}, request.task_output.get(ref, {}))
    if execution.is_held:
        execution.generation += 1
        hold_again(run)
    rebuild_progress(run)
    run.reviewed.update(task.id for task in run.open_tasks())


def _obstacles_in_records(run: Run, plan: Plan) -> Iterator[str]:
    for task in run.all_tasks():
        if task.fragment:
            if task.ref in plan.steps:
                yield f"a dynamic fork has used the reference {task.ref!r}, which the new definition also has"
        elif task.ref not in plan.steps:
            yield f"the run has skipped {task.ref!r}, which the new definition lacks"
        elif task.is_open and task.kind == "SIMPLE" and (name := plan.steps[task.ref].task.name) != task.def_name:
            yield f"{task.name!r} is open as a task named {task.def_name!r}, and the new definition names it {name!r}"


def _redirect_joins(run: Run, old: Plan) -> None:
    """An open JOIN waits for what the new definition lists, unless a dynamic fork gave it its list."""
    for task in run.open_tasks():
        if task.kind in ("JOIN", "EXCLUSIVE_JOIN") and not task.fragment:
            join = operator_for(task.kind)
            if run.json(task.input) == join.input(run, old.steps[task.ref], task):
                set_input(run, task, join.input(run, run.step(task), task))
