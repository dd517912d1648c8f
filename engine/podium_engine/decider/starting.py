"""Making a new execution: for a caller, or as the child of a decision."""

from podium_engine.decider.idempotency import use_key
from podium_engine.decider.masking import with_masks_of
from podium_engine.decider.run import Run
from podium_engine.decider.schema_checks import admit_run_input, charge
from podium_engine.decider.slots import ask_for_slot, hold
from podium_engine.decider.world import World
from podium_engine.model.commands import Begin
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import JsonObject, size_problem, storable, to_text
from podium_engine.model.progress import Progress
from podium_engine.model.records import Execution
from podium_engine.model.requests import StartWorkflowRequest
from podium_engine.plan.checks import check_start, check_structure
from podium_engine.plan.json_schema import Meter
from podium_engine.plan.steps import Plan

_FRESH_PROGRESS = to_text(Progress(agenda=[("begin", "")]))


def with_defaults(plan: Plan, given: JsonObject) -> JsonObject:
    return given | {key: value for key, value in plan.definition.input_template.items() if given.get(key) is None}


def input_text(value: JsonObject) -> str:
    text = to_text(value)
    if problem := size_problem(value, text):
        raise Invalid.at("input", problem)
    return text


def new_execution(
    execution_id: str, request: StartWorkflowRequest, world: World, *, trusted: bool = True, meter: Meter | None = None
) -> tuple[Execution, Plan]:
    """`trusted` says whether an inline definition was written by a person, or arrived as task data."""
    inline = request.workflow_def
    if violations := [*check_start(request), *(check_structure(inline) if inline else ())]:
        raise Invalid(violations)
    catalog = world.catalog
    plan = catalog.plan(inline, trusted=trusted) if inline else catalog.registered_plan(request.name, request.version)
    given = with_defaults(plan, request.input)
    admit_run_input(plan, given, world, meter)
    execution = Execution(
        id=execution_id,
        name=plan.definition.name,
        version=plan.definition.version,
        snapshot_hash=plan.hash,
        priority=request.priority,
        correlation_id=request.correlation_id or None,
        created_at=world.now,
        updated_at=world.now,
        created_by=request.created_by and storable(request.created_by),
        task_to_domain=to_text(request.task_to_domain),
        progress=_FRESH_PROGRESS,
        variables=to_text(plan.definition.variables),
        input=input_text(given),
        idempotency_key=request.idempotency_key or None,
    )
    hold(execution, plan, execution.input)
    return execution, plan


def spawn(run: Run, request: StartWorkflowRequest, *, trusted: bool = False) -> Execution:
    """Insert another execution in this transaction. A letter, which nothing can overtake, sets it going."""
    meter = Meter()
    try:
        execution, plan = new_execution(run.world.new_id(), request, run.world, trusted=trusted, meter=meter)
    finally:
        charge(run, meter.spent)
    plan = with_masks_of(run.plan, plan)
    execution.snapshot_hash = plan.hash
    use_key(run, execution, request)
    ask_for_slot(execution, plan, run.now, run.changes)
    run.changes.snapshots.append((plan.hash, plan.text))
    run.changes.executions.append(execution)
    run.send(execution.id, Begin())
    return execution
