"""Moving a run that reopens to its corrected definition, and building its next attempts from that definition."""

from functools import lru_cache

from msgspec.structs import replace

from podium_engine.decider.attempts.restrictions import refuse_change_of_approved
from podium_engine.decider.attempts.retries import with_task_id
from podium_engine.decider.control_flow.sub_workflow import SubWorkflow, is_as_written
from podium_engine.decider.inputs import input_of, set_input
from podium_engine.decider.operator import operator_for
from podium_engine.decider.records import TaskPosition, conclude, draft
from podium_engine.decider.recovery.defaults import with_corrected_defaults
from podium_engine.decider.recovery.discarding import discard
from podium_engine.decider.recovery.fitting import UNRESOLVABLE, Fit, Unmappable, fit_run
from podium_engine.decider.schema_checks import admit_run_input
from podium_engine.decider.secrets.mask_spreading import take_on_masks
from podium_engine.decider.starting import input_payload, spawned_plan
from podium_engine.decider.state import RunState
from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.steps import Plan, Step, plan_from_text
from podium_engine.definitions.upgrades import differences
from podium_engine.model.commands import CancelChild
from podium_engine.model.errors import Conflict, Invalid, NotFound
from podium_engine.model.needs import Need
from podium_engine.model.payload import JsonObject, Payload, to_text
from podium_engine.model.progress import Redefinition
from podium_engine.model.records import Task
from podium_engine.model.recovery import ChildCorrection
from podium_engine.views.masking import with_masks_after, with_masks_of

# The reason that is sent to a child that the corrected definition has no place for. The planner looks for it, since
# only the child's own tasks show whether it has finished work.
CHILD_REPLACED = "Parent workflow has a corrected definition, in which this run has no place."

# The children of one fork or loop share their snapshot.
_compiled = lru_cache(maxsize=4)(plan_from_text)


def corrected_plan(run: RunState, correction: ChildCorrection | None, *, keeps_version: bool = False) -> Plan:
    """Return the plan that the parent gives, or else the latest version, or with `keeps_version` the run's own."""
    execution, catalog = run.execution, run.context.catalog
    if correction and correction.snapshot_hash:
        if not (texts := run.fact(Need("snapshot", (correction.snapshot_hash,)))):
            raise Conflict(f"The corrected definition of workflow {execution.id} is no longer stored.")
        return _compiled(texts[0])
    is_inline = run.plan.definition.create_time is None
    if keeps_version:
        is_registered = not is_inline and catalog.find_workflow(execution.name, execution.version)
        return catalog.registered_plan(execution.name, execution.version) if is_registered else run.plan
    if not run.plan.snapshot.trusted or (is_inline and execution.parent_id):
        raise Conflict(
            f"Workflow {execution.id} got its definition from another run, so it has no later one of its own. "
            "Correct the definition that starts it, and recover the run of that one."
        )
    if not catalog.find_workflow(execution.name, None):
        raise Conflict(
            f"Workflow {execution.id} has no corrected definition, since {execution.name} is not registered."
        )
    return catalog.registered_plan(execution.name, None)


def redefine(
    run: RunState,
    plan: Plan,
    correction: ChildCorrection | None,
    *,
    kept: Task | None = None,
    again: Task | None = None,
) -> Fit:
    """Move the run to `plan`, and discard the unfinished attempts that have no place in it. See `fit_run`."""
    execution, progress, old, tasks = run.execution, run.progress, run.plan, run.all_tasks()
    run.plan = plan = with_masks_after(old, plan)
    run.changes.snapshots.append((plan.hash, plan.text))
    execution.snapshot_hash, execution.version = plan.hash, plan.definition.version
    found = differences(old, plan)
    gone = found.changed | found.added
    stale = {task.name for task in tasks if task.ref in gone and task is not again}
    progress.corrected = [name for name in progress.corrected if name not in stale]
    progress.cached_reads.clear()
    if _correct_input(run, old, correction, again) | _correct_variables(run, old, tasks):
        readers = {ref for ref, step in plan.steps.items() if "workflow" in step.parameters.roots}
        found = found._replace(changed=found.changed | readers, readers=frozenset(readers - found.changed))
    if progress.has_for_each:
        earlier = progress.redefinition.changed if progress.redefinition else ()
        progress.redefinition = Redefinition(progress.last_seq, sorted(plan.item_refs & {*earlier, *found.changed}))
    fit = fit_run(run, tasks, found, kept, again)
    apply_fit(run, fit)
    return fit


def _correct_input(run: RunState, old: Plan, correction: ChildCorrection | None, again: Task | None) -> bool:
    """Return whether the run's input has changed."""
    before = to_text(run.json(run.input))
    if correction:
        changed = run.json(Payload(correction.input))
        given = with_corrected_defaults(run, old, run.plan, changed, correction.removed_input)
        run.execution.task_to_domain = correction.task_to_domain or run.execution.task_to_domain
    else:
        given = with_corrected_defaults(run, old, run.plan)
    try:
        admit_run_input(run.plan, given, run.context)
        if is_changed := to_text(given) != before:
            refuse_change_of_approved(run, input_payload(given), again)
            run.execution.input = input_payload(given)
    except Invalid as error:
        raise Unmappable(run, f"it cannot take the corrected input ({error})") from None
    return is_changed


def _correct_variables(run: RunState, old: Plan, tasks: list[Task]) -> bool:
    """Give each variable that nothing has set its corrected initial value. Return whether any has changed."""
    present, initial = run.json(run.execution.variables), old.definition.variables
    finished = {task.ref for task in tasks if task.status == "COMPLETED"}
    setters = (step for step in old.steps.values() if spec_of(step.kind).sets_variables)
    written = {name for step in setters if step.in_loop or step.ref in finished for name in step.task.input_parameters}
    values = present | {
        name: value
        for name, value in run.plan.definition.variables.items()
        if name not in present or (name in initial and present[name] == initial[name] and name not in written)
    }
    run.execution.variables = Payload.of(values)
    return values != present


def apply_fit(run: RunState, fit: Fit) -> None:
    for task in fit.void.values():
        if not task.retried:
            replace_child(run, task)
    discard(run, fit.void.values())
    for task_id, given in fit.inputs.items():
        run.tasks[task_id].input, run.tasks[task_id].secret_uses = given, None
    for task_id, fragment in fit.fragments.items():
        run.tasks[task_id].fragment = fragment
    for start in fit.starts:
        if start.after and not start.after.continued:
            start.after.continued = start.after.executed = True


def replace_child(run: RunState, task: Task) -> None:
    if task.child_id and task.status != "COMPLETED":
        run.send(task.child_id, CancelChild(CHILD_REPLACED, task.id))


def first_attempts(run: RunState, fit: Fit) -> list[Task]:
    """Draft the tasks at which the run continues, other than the next attempts of its failures."""
    drafts = []
    for start in fit.starts:
        drafts.append(task := _draft(run, start.step, start.place))
        task.join_ref, task.input = start.join_ref, start.input or task.input
    if old := fit.again:
        drafts.append(task := corrected_attempt(run, old, fit))
        task.after_id, task.retried_id, task.retry_count = old.after_id, old.retried_id, old.retry_count
    return drafts


def corrected_attempt(run: RunState, old: Task, fit: Fit) -> Task:
    """Draft the attempt after `old`. Unlike a plain retry, it takes neither its name nor any input from `old`."""
    step, before = _step(run, old, fit), run.tasks.get(old.after_id or "")
    is_dynamic_join = old.kind == "JOIN" and before and before.kind == "FORK_JOIN_DYNAMIC"
    if is_dynamic_join or old.name in run.progress.corrected:
        step = run.step(old)
        task = replace(operator_for(old.kind).draft(run, step, TaskPosition.after(old)), definition=old.definition)
        task.input, task.secret_uses = with_task_id(old, task.id), old.secret_uses
    else:
        task = _draft(run, step, TaskPosition.after(old))
    task.retry_count, task.retried_id = old.retry_count + 1, old.id
    task.join_ref, task.continued = old.join_ref, old.continued
    task.due_at, task.delay_seconds, task.callback_seconds = run.now, 0, 0
    return task


def _step(run: RunState, task: Task, fit: Fit) -> Step:
    """Only the plan that a dynamic fork's child was just bound with marks its secrets."""
    plan = fit.plans.get(task.fragment or "")
    return plan.steps[task.ref] if plan else run.step(replace(task, definition=None))


def _draft(run: RunState, step: Step, place: TaskPosition) -> Task:
    operator = operator_for(step.kind)
    try:
        with run.in_item(place.item_path):
            # A SWITCH may have to wait for a script, so it expands when the agenda starts it.
            return operator.draft(run, step, place) if operator.expands else operator.map(run, step, place)[0]
    except UNRESOLVABLE as error:
        conclude(run, task := draft(run, step, place), "FAILED_WITH_TERMINAL_ERROR", str(error))
        return task


def correct_child(run: RunState, task: Task, fit: Fit, *, gives_plan: bool = True) -> ChildCorrection | None:
    """Correct the input of a SUB_WORKFLOW task, and return what that changes for its child.

    Return None if the task now starts another workflow. Without `gives_plan`, only an inline definition is passed on.
    """
    operator, step, old = SubWorkflow(), _step(run, task, fit), input_of(run, task)
    try:
        with run.in_item(task.item_path):
            values = operator.input(run, step, task)
        if task.name in run.progress.corrected:
            values["workflowInput"] = old["workflowInput"]
        was, now = operator.request(run, old), operator.request(run, values)
        if _name_of(values) != _name_of(old):
            return None
        plan = None
        if gives_plan or now.workflow_def:
            plan = with_masks_of(run.plan, spawned_plan(run, now, step, trusted=is_as_written(step, values)))
        set_input(run, task, values)
    except (*UNRESOLVABLE, Invalid, NotFound) as error:
        raise Unmappable(run, f"its task {task.name!r} could not start its sub-workflow ({error})") from None
    if plan:
        take_on_masks(run, plan.definition.masked_fields)
        run.changes.snapshots.append((plan.hash, plan.text))
    # Compared as text, in which 1 differs from true, and a secret's reference from data that looks like one.
    given = {key: to_text(each) for key, each in was.input.items()}
    return ChildCorrection(
        plan.hash if plan else None,
        to_text({key: each for key, each in now.input.items() if given.get(key) != to_text(each)}),
        [key for key in was.input if key not in now.input],
        to_text(now.task_to_domain) if now.task_to_domain != was.task_to_domain else None,
    )


def _name_of(values: JsonObject) -> object:
    inline = values.get("subWorkflowDefinition")
    return inline.get("name") if isinstance(inline, dict) else values.get("subWorkflowName")
