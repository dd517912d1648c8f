"""All the checks of each kind of definition, beyond those of registration."""

from collections.abc import Iterator
from typing import TypeAlias

from msgspec.structs import replace

from podium_engine.definitions.checks import MAX_TASKS, check_structure, check_task, check_task_def, checked_tasks
from podium_engine.definitions.findings import Finding, error, joined, under, warning
from podium_engine.definitions.schedules.model import WorkflowSchedule
from podium_engine.lint.differences import check_script_differences
from podium_engine.lint.library import Library
from podium_engine.lint.refusals import refusal
from podium_engine.lint.rules import unused
from podium_engine.lint.rules.addresses import check_broker
from podium_engine.lint.rules.cycles import check_cycles
from podium_engine.lint.rules.declared import Declarations, check_schemas
from podium_engine.lint.rules.fields import check_fields
from podium_engine.lint.rules.for_each import check_shared_variables
from podium_engine.lint.rules.forks import check_forks
from podium_engine.lint.rules.inputs import check_inputs
from podium_engine.lint.rules.references import check_paths, check_references
from podium_engine.lint.rules.task_types import check_type
from podium_engine.lint.rules.timeouts import check_task_timeouts, check_workflow_timeouts
from podium_engine.lint.rules.workflow_names import check_workflow_names
from podium_engine.lint.scripts.javascript import check_condition, reads_of
from podium_engine.lint.scripts.sources import Source, check_unresolved, check_values_in_code, language_of
from podium_engine.lint.task_linter import linter_for
from podium_engine.lint.tree import Tree
from podium_engine.model.definitions import TaskDef, WorkflowDef, WorkflowTask
from podium_engine.model.errors import Invalid, Violation
from podium_engine.model.handlers import EventHandler, TaskAction
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.wire import document, read
from podium_engine.model.wire.spelling import did_you_mean, misspelling_of

Definition: TypeAlias = WorkflowDef | TaskDef | EventHandler | WorkflowSchedule
# A check yields its findings, and the scripts that are still to be parsed.
Results: TypeAlias = Iterator[Finding | Source]

# Registration refuses mistakes in these fields outside a loop. Inside a loop, the run may work despite them.
_HARMLESS = {"name", "startDelay", "optional", "loopCondition", "loopOver", "decisionCases", "forkTasks"}


def check_definition(definition: Definition, source: JsonObject, library: Library) -> Results:
    match definition:
        case WorkflowDef():
            yield from _check_workflow(definition, source, library, _checked_in(definition))
            yield from check_cycles(definition, library)
        case TaskDef():
            yield from _check_task_def(definition)
            yield from check_paths("inputTemplate", definition.input_template)
        case EventHandler():
            yield from _check_handler(definition, source)
            yield from check_broker("event", definition.event, library.schemes) if definition.active else ()
        case WorkflowSchedule(start_workflow_request=request):
            yield from unused.check_unused_in_schedule(definition)
            if request and (inline := request.workflow_def):
                written = source["startWorkflowRequest"]["workflowDef"]
                inner = _check_workflow(inline, written, library, _checked_in(inline))
                yield from _under("startWorkflowRequest.workflowDef", inner)
    yield from check_workflow_names(definition, library)


def _checked_in(definition: WorkflowDef) -> set[int]:
    return {id(task) for _, task in checked_tasks(definition)}


def _check_workflow(definition: WorkflowDef, source: JsonObject, library: Library, checked: set[int]) -> Results:
    """`checked` has the ids of the tasks that registration checks."""
    tree = Tree(definition)
    if len(tree.nodes) > MAX_TASKS:
        return
    declarations = Declarations(tree, library)
    yield from check_references(tree, declarations)
    yield from check_forks(tree)
    yield from check_shared_variables(tree)
    names = {node.task.name for node in tree.nodes}
    unused_names = library.task_defs.keys() - names
    for node in tree.nodes:
        yield from _under(node.path, _check_rules(node.task, library, is_checked=id(node.task) in checked))
        yield from _under(node.path, _check_task(node.task, tree, library, unused_names))
        yield from _under(node.path, unused.check_unused_in_task(node, tree, library))
        if node.task.type == "SUB_WORKFLOW" and (params := node.task.sub_workflow_param):
            path = f"{node.path}.subWorkflowParam.workflowDefinition"
            yield from _under(path, _check_inline(params.workflow_definition, library))
    yield from declarations.check_given()
    yield from check_workflow_timeouts(tree, source, library)
    yield from check_schemas(definition)
    yield from unused.check_unused_in_workflow(definition)


def _check_rules(task: WorkflowTask, library: Library, *, is_checked: bool) -> Iterator[Finding]:
    """Apply registration's rules to a task that registration skips, and the rules of Podium's own types."""
    whole, linter = replace(task, input_parameters=library.inputs(task)), linter_for(task)
    for violation in () if is_checked else check_task("", whole, library.task_defs):
        found = refusal(violation._replace(path=violation.path.removeprefix(".")))
        may_run = found.path in _HARMLESS or linter.may_run(whole, found.path)
        yield replace(found, severity="warning") if may_run else found
    for field, message in linter.problems(whole):
        found = refusal(Violation(field, message))
        if "has no effect" in message:
            yield replace(found, severity="warning", code="unused-field")
        else:
            yield replace(found, severity="warning") if field == "catchTasks" else found


def _check_task(task: WorkflowTask, tree: Tree, library: Library, unused_names: set[str]) -> Results:
    inputs, linter = library.inputs(task), linter_for(task)
    # The template may name the script's language.
    language = {"evaluatorType": inputs.get("evaluatorType")}
    script = linter.script(replace(task, input_parameters=task.input_parameters | language))
    yield from check_type(task, library)
    yield from check_inputs(task, inputs, script, tree)
    yield from linter.check_sinks(task, library.schemes)
    yield from check_values_in_code(task, inputs, linter.input_in_script)
    if script:
        if reads := reads_of(script):
            yield from check_condition(reads) if linter.script_is_condition else ()
            yield from linter.check_reads(task, reads, inputs, tree)
        yield from check_unresolved(script)
        yield from check_script_differences(script)
        yield script
    if own := task.task_definition:
        # An inline task definition's name is unused, and its default response timeout is not the author's mistake.
        is_default = own.response_timeout_seconds in (0, TaskDef().response_timeout_seconds)
        written = replace(own, name="task", response_timeout_seconds=1 if is_default else own.response_timeout_seconds)
        for found in under("taskDefinition", map(refusal, check_task_def(written))):
            yield replace(found, severity="warning")
        yield from under("taskDefinition", _check_task_def(own))
    elif task.type == "SIMPLE" and task.name not in library.task_defs:
        meant = misspelling_of(task.name, unused_names)
        if meant:
            yield warning(
                "unknown-name", "name", f"No task definition here is named {task.name!r}.", did_you_mean(meant)
            )


def _check_inline(source: Json, library: Library) -> Results:
    """Lint a sub-workflow that is defined inside its task. Registration does not check those."""
    if not isinstance(source, dict):
        return
    try:
        definition = read(source, WorkflowDef)
    except Invalid as unreadable:
        yield from list(check_fields(source, WorkflowDef, unreadable=True)) or map(refusal, unreadable.violations)
        return
    yield from check_fields(source, WorkflowDef, unreadable=False)
    yield from map(refusal, check_structure(definition))
    yield from _check_workflow(definition, source, library, set())


def _check_task_def(definition: TaskDef) -> Iterator[Finding]:
    yield from check_task_timeouts(definition)
    yield from unused.check_unused_in_task_def(definition)
    yield from check_schemas(definition)


def _check_handler(handler: EventHandler, source: JsonObject) -> Results:
    yield from unused.check_unused_in_handler(handler, source)
    if "active" not in source:
        yield warning("inactive", "active", "A handler is inactive by default, so this one never fires.", "Set active.")
    if handler.condition and handler.evaluator_type != "value-param":
        script = Source("condition", language_of(handler.evaluator_type) or "javascript", handler.condition)
        yield from check_unresolved(script)
        yield from check_script_differences(script)
        yield script
    for index, action in enumerate(handler.actions):
        path, details = f"actions[{index}].{action.action}", action.details
        yield from check_paths(path, document(details))
        if isinstance(details, TaskAction) and not (details.task_id or (details.workflow_id and details.task_ref_name)):
            yield error(
                "missing-input", path, "The action names no task.", "Give taskId, or workflowId and taskRefName."
            )


def _under(path: str, results: Results) -> Results:
    for each in results:
        inner = joined(path, each.path)
        yield replace(each, path=inner) if isinstance(each, Finding) else each._replace(path=inner)
