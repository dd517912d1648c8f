"""Creating a run, either for a caller or from another run's decision."""

from msgspec import UNSET, json

from podium_engine.decider import trees
from podium_engine.decider.caching import skips_cache
from podium_engine.decider.context import DecisionContext
from podium_engine.decider.idempotency import use_key
from podium_engine.decider.indexing import index_new_run
from podium_engine.decider.limits.callers import require_listener, require_workflow
from podium_engine.decider.limits.permits import ask_for_permit, hold
from podium_engine.decider.schema_checks import admit_run_input, charge
from podium_engine.decider.secrets.mask_spreading import take_on_masks
from podium_engine.decider.state import RunState
from podium_engine.definitions.checks import check_start, check_structure
from podium_engine.definitions.json_schema import Meter
from podium_engine.definitions.limits.live_limits import live_run_limit
from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.steps import Plan, Step
from podium_engine.definitions.written_names import Name, failure_workflow_of
from podium_engine.model.commands import Begin
from podium_engine.model.errors import Invalid
from podium_engine.model.large.reading import value_at
from podium_engine.model.payload import JsonObject, Payload, size_problem, storable, to_text
from podium_engine.model.progress import Action, Progress
from podium_engine.model.records import Execution
from podium_engine.model.requests import StartWorkflowRequest
from podium_engine.views.masking import with_masks_of

_BEGIN: list[tuple[Action, str]] = [("begin", "")]
_FRESH_PROGRESS = to_text(Progress(agenda=_BEGIN))


def with_defaults(plan: Plan, given: JsonObject) -> JsonObject:
    template = plan.definition.input_template
    return given | {key: value for key, value in template.items() if value_at(given, [key]) is None}


def overridden_defaults(plan: Plan, given: JsonObject) -> list[str] | None:
    template = plan.definition.input_template
    return [key for key in template if value_at(given, [key]) is not None] if template else None


def _first_progress(plan: Plan, given: JsonObject) -> str:
    overridden = overridden_defaults(plan, given)
    return _FRESH_PROGRESS if overridden is None else to_text(Progress(agenda=_BEGIN, overridden_defaults=overridden))


def input_payload(value: JsonObject) -> Payload:
    text = to_text(value)
    if problem := size_problem(value, text):
        raise Invalid.at("input", problem)
    return Payload(text)


def new_execution(execution_id: str, request: StartWorkflowRequest, context: DecisionContext) -> tuple[Execution, Plan]:
    """Create a run for a caller, from the currently registered definitions."""
    _check(request)
    plan = _todays_plan(context, request, trusted=True)
    return _execution_of(execution_id, request, plan, context), plan


def _check(request: StartWorkflowRequest) -> None:
    inline = request.workflow_def
    if violations := [*check_start(request), *(check_structure(inline) if inline else ())]:
        raise Invalid(violations)


def _todays_plan(context: DecisionContext, request: StartWorkflowRequest, *, trusted: bool) -> Plan:
    if request.workflow_def:
        return context.catalog.plan(request.workflow_def, trusted=trusted)
    return context.catalog.registered_plan(request.name, request.version)


def spawned_plan(run: RunState, request: StartWorkflowRequest, by: Step | None, *, trusted: bool) -> Plan:
    """A name written in the run's definition uses the copy from the run's start. A name from data is looked up now."""
    _check(request)
    pinned = by.pinned_names if by else frozenset(failure_workflow_of(run.plan.definition))
    is_started = by is not None and spec_of(by.kind).start_request_input is not None
    if request.workflow_def:
        if pinned:
            return run.context.catalog.inline_plan(
                run.plan, request.workflow_def, is_started=is_started, trusted=trusted
            )
    elif (name := Name("workflow_def", request.name, request.version or None, is_started)) in pinned:
        return run.context.catalog.pinned_plan(run.plan, name)
    return _todays_plan(run.context, request, trusted=trusted)


def _execution_of(
    execution_id: str, request: StartWorkflowRequest, plan: Plan, context: DecisionContext, meter: Meter | None = None
) -> Execution:
    given = with_defaults(plan, request.input)
    admit_run_input(plan, given, context, meter)
    execution = Execution(
        id=execution_id,
        name=plan.definition.name,
        version=plan.definition.version,
        snapshot_hash=plan.hash,
        priority=request.priority,
        correlation_id=request.correlation_id or None,
        created_at=context.now,
        updated_at=context.now,
        created_by=request.created_by and storable(request.created_by),
        task_to_domain=to_text(request.task_to_domain),
        progress=_first_progress(plan, request.input),
        variables=Payload.of(plan.definition.variables),
        input=input_payload(given),
        idempotency_key=request.idempotency_key or None,
        root_id=execution_id,
    )
    hold(execution, live_run_limit(context.catalog, plan), execution.input)
    return execution


def give_token_budget(run: RunState, run_id: str, plan: Plan, request: StartWorkflowRequest | None = None) -> None:
    """Store the budget of a start or, failing that, of the definition."""
    tokens = request.token_budget if request and request.token_budget is not UNSET else plan.definition.token_budget
    if tokens is not UNSET:
        run.changes.token_budgets.append((run_id, tokens))


def spawn(run: RunState, request: StartWorkflowRequest, *, by: Step | None = None, trusted: bool = False) -> Execution:
    """Insert another run in this transaction, and send it `Begin`, which is sure to be its first mailbox message.

    `by` is the task that starts it, or None for a failure workflow. `trusted` says whether an inline definition was
    written by a person, as opposed to arriving as task data.
    """
    if run.progress.limits:
        inline = request.workflow_def
        require_workflow(run, inline.name if inline else request.name, is_inline=bool(inline), is_trusted=trusted)
        if inline and not trusted:
            require_listener(run, inline)
    plan, meter = spawned_plan(run, request, by, trusted=trusted), Meter()
    try:
        execution = _execution_of(run.context.new_id(), request, plan, run.context, meter)
    finally:
        charge(run, meter.spent)
    plan = with_masks_of(run.plan, plan)
    take_on_masks(run, plan.definition.masked_fields)
    execution.snapshot_hash, execution.starters = plan.hash, run.execution.starters
    if run.progress.limits:
        progress = json.decode(execution.progress, type=Progress)
        progress.limits = run.progress.limits
        execution.progress = to_text(progress)
    use_key(run, execution, request)
    if not by:
        trees.add_failure_workflow(run, execution)
    elif spec_of(by.kind).start_request_input:
        trees.add_started_run(run, execution)
    else:
        trees.add_sub_workflow(run, execution)
        if plan.snapshot.caches and skips_cache(run):
            progress = json.decode(execution.progress, type=Progress)
            progress.skips_cache = True
            execution.progress = to_text(progress)
    give_token_budget(run, execution.id, plan, request)
    ask_for_permit(execution, live_run_limit(run.context.catalog, plan), run.now, run.changes)
    run.changes.snapshots.append((plan.hash, plan.text))
    run.changes.executions.append(execution)
    index_new_run(run, execution, plan)
    run.send(execution.id, Begin())
    return execution
