"""Moving an open run to another version of its definition, without repeating any of its work."""

from collections.abc import Iterator

from podium_engine.decider.attempts.restrictions import refuse_change_of_approved
from podium_engine.decider.control_flow.join import joined
from podium_engine.decider.control_flow.reach import ahead_of
from podium_engine.decider.controls import add_skipped, refuse_while_ending
from podium_engine.decider.inputs import set_input
from podium_engine.decider.limits.permits import hold_again, review_permit
from podium_engine.decider.operator import operator_for
from podium_engine.decider.recovery.defaults import take_defaults, with_corrected_defaults
from podium_engine.decider.recovery.fitting import Unmappable
from podium_engine.decider.recovery.rebuilding import rebuild_progress
from podium_engine.decider.recovery.starters import count_actor_as_starter
from podium_engine.decider.schema_checks import admit_run_input
from podium_engine.decider.starting import input_payload
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Plan
from podium_engine.definitions.upgrades import obstacles, passed_over
from podium_engine.model.commands import ReviewPermit, Upgrade
from podium_engine.model.errors import Conflict, Invalid
from podium_engine.model.payload import JsonObject, Payload
from podium_engine.model.statuses import UNSUCCESSFUL_TASK
from podium_engine.views.masking import with_masks_after

_MAX_OBSTACLES = 10


def upgrade(run: RunState, command: Upgrade) -> None:
    execution, request = run.execution, command.request
    if not execution.is_open:
        raise Conflict(
            f"Workflow {execution.id} has ended as {execution.status}. Restart it with useLatestDefinitions instead."
        )
    refuse_while_ending(run, "upgraded")
    if not run.plan.snapshot.trusted:
        # After an upgrade its tasks would count as written by the registered author, and would be given secrets.
        raise Conflict(f"Workflow {execution.id} cannot be upgraded, since its definition arrived as data.")
    if request.name and request.name != execution.name:
        raise Invalid.at("name", f"is {request.name!r}, but this is a run of {execution.name!r}")
    plan = with_masks_after(run.plan, run.context.catalog.registered_plan(execution.name, request.version or None))
    attempts = [task for task in run.all_tasks() if not task.fragment]
    mapped = [task for task in attempts if task.status != "SKIPPED"]
    reached = {task.ref for task in mapped}
    # The attempts of items that have ended are not loaded, and may be of any task in the body.
    started = (run.step(task) for task in mapped if task.kind == "FOR_EACH" and task.passes)
    reached.update(ref for step in started for ref in step.inner_refs)
    if found := [*obstacles(run.plan, plan, reached)] or [*_obstacles_in_attempts(run, plan)]:
        why = "; ".join(list(dict.fromkeys(found))[:_MAX_OBSTACLES])
        raise Conflict(f"Workflow {execution.id} cannot move to version {plan.definition.version}: {why}.")
    left = {task.ref for task in mapped if task.continued}
    behind = [ref for ref in passed_over(plan, reached, left) if ref not in run.progress.skipped]
    if stray := sorted(request.task_output.keys() - set(behind)):
        raise Invalid.at(f"taskOutput.{stray[0]}", f"the upgrade skips only these tasks: {', '.join(behind) or 'none'}")

    given = _new_input(run, plan, request.workflow_input)
    run.plan = plan
    run.progress.was_masked_late |= bool(plan.definition.masked_fields)
    run.changes.snapshots.append((plan.hash, plan.text))
    execution.snapshot_hash, execution.version, execution.input = plan.hash, plan.definition.version, given
    execution.variables = Payload.of(plan.definition.variables | run.json(execution.variables))
    for ref in behind:
        add_skipped(run, plan.steps[ref], {}, request.task_output.get(ref, {}))
    if execution.is_held:
        execution.generation += 1
        hold_again(run)
    else:
        review_permit(run, ReviewPermit(None))
    rebuild_progress(run)
    _redirect_joins(run)
    run.reviewed.update(task.id for task in run.open_tasks())


def _new_input(run: RunState, plan: Plan, asked: JsonObject | None) -> Payload:
    given = with_corrected_defaults(run, run.plan, plan) if asked is None else take_defaults(run, plan, asked)
    admit_run_input(plan, given, run.context)
    payload = input_payload(given)
    if asked is not None:
        refuse_change_of_approved(run, payload)
        count_actor_as_starter(run)
    elif payload != run.input:
        try:
            refuse_change_of_approved(run, payload)
        except Invalid as error:
            raise Unmappable(run, f"it cannot take the new defaults ({error})", plan) from None
    return payload


def _obstacles_in_attempts(run: RunState, plan: Plan) -> Iterator[str]:
    for task in run.all_tasks():
        if task.is_open and task.name in run.progress.forks:
            yield f"the fork {task.name!r} is still opening its branches"
        elif task.fragment:
            if task.ref in plan.steps:
                yield f"a dynamic fork has used the reference {task.ref!r}, which the new definition also has"
        elif task.ref not in plan.steps:
            yield f"the run has skipped {task.ref!r}, which the new definition lacks"
        elif task.is_open and task.kind == "SIMPLE" and (name := plan.steps[task.ref].task.name) != task.def_name:
            yield f"{task.name!r} is open as a task named {task.def_name!r}, and the new definition names it {name!r}"
        elif task.is_open and run.step(task).task.human_task_param != plan.steps[task.ref].task.human_task_param:
            yield f"{task.name!r} is open, and the new definition gives it another humanTaskParam"
        elif task.kind == "TRY_CATCH" and task.is_open and run.json(task.output).get("phase") == "catch":
            if not plan.steps[task.ref].children["catchTasks"]:
                yield f"{task.name!r} has caught a failure, and has no catchTasks in the new definition"
        elif task.status in UNSUCCESSFUL_TASK and task.executed and not task.retried:
            was, now = run.step(task).task, plan.steps[task.ref].task
            if was.permissive and not (now.permissive or now.optional):
                yield f"{task.name!r} has failed, and the run went on only because that task was permissive"


def _redirect_joins(run: RunState) -> None:
    """Make each open JOIN wait for the tasks that the new definition lists, unless a dynamic fork gave it its list."""
    for join in run.open_tasks():
        before = run.tasks.get(join.after_id or "")
        is_dynamic = join.fragment or (before and before.kind == "FORK_JOIN_DYNAMIC")
        if join.kind in ("JOIN", "EXCLUSIVE_JOIN") and not is_dynamic:
            given = operator_for(join.kind).input(run, run.step(join), join)
            set_input(run, join, given)
            # The JOIN must not wait for a task that is behind the run. Not all of those are marked as skipped: one may
            # be left for a loop's next iteration, or be in a case that was chosen.
            gone_by = run.plan.steps.keys() - ahead_of(run, join)
            with run.in_item(join.item_path):
                listed = [ref for ref, each in joined(run, join, "joinOn").items() if each or ref not in gone_by]
            set_input(run, join, given | {"joinOn": listed})
