"""FORK_JOIN_DYNAMIC. Its children come from data, so each child carries a small snapshot of its own definition."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar

from msgspec import UNSET
from msgspec.structs import replace

from podium_engine.decider.control_flow import fork_reasons
from podium_engine.decider.control_flow.fork import Fork, NeedsSlices, map_join, require_join
from podium_engine.decider.control_flow.fork_inputs import as_definition, as_template
from podium_engine.decider.control_flow.fork_reasons import failing_as
from podium_engine.decider.escaping import escaped_fork_input
from podium_engine.decider.inputs import BadInput, CannotMap, set_input
from podium_engine.decider.operator import map_branches
from podium_engine.decider.records import TaskPosition, conclude
from podium_engine.decider.secrets.reading import fork_settings
from podium_engine.decider.slices import fork_groups, opening
from podium_engine.decider.state import RunState
from podium_engine.definitions.checks import check_references
from podium_engine.definitions.editor_schema.fields import naming, note
from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.steps import Plan, Step
from podium_engine.definitions.task_spec import Problems, TaskSpec, require
from podium_engine.expressions import java_text
from podium_engine.expressions.positions import value_at
from podium_engine.model.definitions import Snapshot, SubWorkflowParams, TaskDef, WorkflowTask, walk
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import Json, JsonObject, to_text
from podium_engine.model.progress import OpenFork
from podium_engine.model.records import Task
from podium_engine.model.wire import Wire, document, read
from podium_engine.model.wire.scalars import as_whole_number

T = TypeVar("T")

MAX_BRANCHES = 50_000
# Children are compiled a few at a time, since the time budget may run out before the rest are mapped.
_COMPILED_AT_ONCE = 25
_MIN_DRAFTED = 50


class DynamicFork(Fork):
    def input(self, run: RunState, step: Step, task: Task) -> JsonObject:
        return escaped_fork_input(run, step, super().input(run, step, task))

    def prepare(self, run: RunState, step: Step, task: Task) -> OpenFork:
        require_join(step)
        state = opening.prepare(run, task, is_first=_is_first(run, step))
        run.forked_names.add(task.name)
        return state

    def expand(self, run: RunState, step: Step, task: Task, values: JsonObject) -> list[Task]:
        if _width(step, task, values) > opening.GROUP_WIDTH:
            raise NeedsSlices
        definitions, marked = _definitions(run, step, task, values, _written(step, task), 0, None)
        require_join(step)
        mapped = _map_children(run, step, task, definitions, marked, run.context.is_far_out_of_time)
        if len(mapped) < len(definitions):
            raise NeedsSlices
        children = [each.task_reference_name for each in definitions]
        join = self.complete_inputs(run, step, task, values, children, [each[-1].ref for each in mapped])
        # `forkedTaskDefs` is Conductor's legacy copy of every child. Omit it if it would exceed the input size limit.
        with contextlib.suppress(BadInput):
            set_input(run, task, values | {"forkedTasks": children, "forkedTaskDefs": document(definitions)})
        conclude(run, task, "COMPLETED")
        return [attempt for attempts in mapped for attempt in attempts] + join

    def groups(self, run: RunState, step: Step, task: Task, values: JsonObject) -> tuple[int, list[JsonObject]]:
        width, size = _width(step, task, values), opening.GROUP_WIDTH
        if not width:
            # Report an input that is not a list.
            _definitions(run, step, task, values, _written(step, task), 0, False)
        return width, [fork_groups.cut(step.task, values, start, start + size) for start in range(0, width, size)]

    def draft_group(self, run: RunState, step: Step, task: Task, group: JsonObject, state: OpenFork) -> opening.Drafted:
        start, size = state.drafted, opening.GROUP_WIDTH
        values = fork_groups.cut(step.task, group, start % size, size)
        written = fork_groups.cut_written(step.task, values, _written(step, task), start, start - start % size + size)
        with fork_groups.counting_from(step.task, values, start):
            definitions, marked = _definitions(run, step, task, values, written, start, state.is_first)
        counts = itertools.count(1)

        def is_out_of_time() -> bool:
            # Reading the group may itself use up the time. Without a minimum, it would be read again for each child.
            return run.context.is_far_out_of_time() if next(counts) < _MIN_DRAFTED else run.context.is_out_of_time()

        mapped = _map_children(run, step, task, definitions, marked, is_out_of_time)
        run.forked_names -= {each.task_reference_name + task.suffix for _, each in walk(definitions[len(mapped) :])}
        return opening.Drafted(mapped, [each.task_reference_name for each in definitions[: len(mapped)]])

    def complete_inputs(
        self, run: RunState, step: Step, task: Task, values: JsonObject, children: list[str], last_refs: list[str]
    ) -> list[Task]:
        join = map_join(run, step, task)
        if join and step.next and join[0].ref == step.next.ref:
            set_input(run, join[0], step.next.task.input_parameters | {"joinOn": last_refs})
        set_input(run, task, values | {"forkedTasks": children})
        return join


def _written(step: Step, task: Task) -> JsonObject:
    # A fork that is the child of another dynamic fork may itself have come from data.
    return {} if task.fragment else step.task.input_parameters


def _width(step: Step, task: Task, values: JsonObject) -> int:
    path = fork_groups.list_position(step.task, values)
    listed = value_at(values, path)
    width = len(listed) if isinstance(listed, list) else 0
    if width > MAX_BRANCHES:
        with failing_as(fork_reasons.INVALID_INPUT, task.name):
            raise Invalid.at(str(path[0]), f"has {width} branches; the limit is {MAX_BRANCHES}")
    return width


def _definitions(
    run: RunState, step: Step, task: Task, values: JsonObject, written: JsonObject, start: int, is_first: bool | None
) -> tuple[list[WorkflowTask], list[JsonObject]]:
    """Return the children, numbered from `start`, and their parameters with secrets marked if there may be any."""
    plain = fork_settings(run, step, values)
    definitions = _children(run, step, task.name, plain, written, start, is_first)
    _reserve_references(run, task, definitions)
    return definitions, [] if plain is values else _parameters(step, values, written, start)


def _map_children(
    run: RunState,
    step: Step,
    task: Task,
    definitions: list[WorkflowTask],
    marked: list[JsonObject],
    is_out_of_time: Callable[[], bool],
) -> list[list[Task]]:
    def branches() -> Iterator[tuple[Step | None, TaskPosition]]:
        for start in range(0, len(definitions), _COMPILED_AT_ONCE):
            some = slice(start, start + _COMPILED_AT_ONCE)
            plans = _plans(marked[some], run.context.catalog.fragments(definitions[some], step, run.plan))
            run.require_newest({ref for plan, _ in plans for ref in plan.refs_read})
            yield from ((plan.first, replace(TaskPosition.after(task), fragment=text)) for plan, text in plans)

    mapped = map_branches(run, branches(), len(definitions), is_out_of_time)
    if step.next:
        for attempts in mapped:
            attempts[-1].join_ref = step.next.ref
    return mapped


def children_again(
    run: RunState, step: Step, task: Task, values: JsonObject, *, is_first: bool
) -> list[tuple[Plan, str]]:
    """Bind the children of a fork that has already opened, as `_plans` returns them. This changes nothing."""
    plain, written = fork_settings(run, step, values), _written(step, task)
    definitions = _children(run, step, task.name, plain, written, 0, is_first)
    marked = [] if plain is values else _parameters(step, values, written, 0)
    return _plans(marked, run.context.catalog.fragments(definitions, step, run.plan))


def _plans(marked: list[JsonObject], snapshots: list[Snapshot]) -> list[tuple[Plan, str]]:
    """Return, for each child, the plan to map it with and the snapshot to store. Only the plan marks secrets."""
    texts = [to_text(snapshot) for snapshot in snapshots]
    for parameters, snapshot in zip(marked, snapshots, strict=False):
        snapshot.definition.tasks[0].input_parameters = parameters
    return [(Plan(snapshot, is_fragment=True), text) for snapshot, text in zip(snapshots, texts, strict=True)]


def _reserve_references(run: RunState, fork: Task, definitions: list[WorkflowTask]) -> None:
    children = {task.task_reference_name: task for _, task in walk(definitions)}
    run.require_newest(children)
    for ref, child in children.items():
        earlier = run.newest(ref)
        if (
            ref in run.plan.steps
            or ref + fork.suffix in run.forked_names
            or (earlier and earlier.suffix == fork.suffix)
        ):
            raise CannotMap(fork_reasons.duplicate_reference(run.execution, child.name, ref))
    run.forked_names.update([fork.name, *(ref + fork.suffix for ref in children)])


def _children(
    run: RunState, step: Step, name: str, values: JsonObject, written: JsonObject, start: int, is_first: bool | None
) -> list[WorkflowTask]:
    fork = step.task
    has_items = isinstance(values.get("forkTaskInputs"), list)
    if not has_items and (key := fork.dynamic_fork_tasks_param):
        children = _listed(name, key, fork.dynamic_fork_tasks_input_param_name or "", values, written)
    elif not has_items and (key := fork.dynamic_fork_join_tasks_param):
        children = _bundled(name, key, values.get(key))
    else:
        with failing_as(fork_reasons.INVALID_INPUT if has_items else fork_reasons.no_tasks("forkTaskInputs"), name):
            _member("forkTaskInputs", values.get("forkTaskInputs"), list)
            is_first = _is_first(run, step) if is_first is None else is_first
            children = _checked(_one_for_each_input(step, values, written, start, is_first), "children")
    for child, parameters in zip(children, _parameters(step, values, written, start), strict=True):
        child.input_parameters = parameters
    return children


def _listed(name: str, key: str, inputs_key: str, values: JsonObject, written: JsonObject) -> list[WorkflowTask]:
    tasks, inputs = values.get(key), values.get(inputs_key)
    with failing_as(fork_reasons.not_a_list(key, tasks), name):
        children = _checked(_member(key, as_definition(tasks, written.get(key)), list[WorkflowTask]), key)
    with failing_as(fork_reasons.not_a_map(inputs), name):
        by_ref = _member(inputs_key, inputs, dict)
    with failing_as(fork_reasons.INVALID_INPUT, name):
        for ref in (child.task_reference_name for child in children):
            if by_ref.get(ref) is not None:
                _member(f"{inputs_key}.{ref}", by_ref[ref], dict)
    return children


def _bundled(name: str, key: str, bundle: Json) -> list[WorkflowTask]:
    with failing_as(fork_reasons.no_tasks(key) if bundle is None else fork_reasons.INVALID_INPUT, name):
        children = [
            WorkflowTask(name=each.task_name, task_reference_name=each.reference_name, type=each.type)
            for each in _member(key, bundle, _DynamicTasks).dynamic_tasks
        ]
        return _checked(children, "children")


def _checked(children: list[WorkflowTask], path: str) -> list[WorkflowTask]:
    if problem := next(check_references(children, path), None):
        raise Invalid([problem])
    return children


def _parameters(step: Step, values: JsonObject, written: JsonObject, start: int) -> list[JsonObject]:
    """Return the input parameters of each child. The shape of `values` must have been checked."""
    fork = step.task
    if isinstance(values.get("forkTaskInputs"), list):
        items = as_template(values["forkTaskInputs"], written.get("forkTaskInputs"))
        return [
            (item if isinstance(item, dict) else {"input": item}) | {"__index": index}
            for index, item in enumerate(items, start)
        ]
    if key := fork.dynamic_fork_tasks_param:
        inputs_key = fork.dynamic_fork_tasks_input_param_name or ""
        inputs = as_template(values[inputs_key], written.get(inputs_key))
        return [
            _own_parameters(task) | (inputs.get(java_text(task.get("taskReferenceName"))) or {})
            for task in as_definition(values[key], written.get(key))
        ]
    key = fork.dynamic_fork_join_tasks_param or ""
    return [each.get("input") or {} for each in as_template(values[key], written.get(key)).get("dynamicTasks") or []]


def _own_parameters(task: JsonObject) -> JsonObject:
    """A model's call of a tool has the form of a task, and `integrationNames` besides. Its arguments are data."""
    parameters: JsonObject = task.get("inputParameters") or {}
    return as_template(parameters) if "integrationNames" in task else parameters


class _DynamicTask(Wire):
    task_name: str = ""
    reference_name: str = ""
    type: str = "SIMPLE"
    input: JsonObject = {}


class _DynamicTasks(Wire):
    dynamic_tasks: list[_DynamicTask] = []


def _member(key: str, value: Json, shape: type[T]) -> T:
    try:
        return read(value, shape)
    except Invalid as error:
        path, cause = error.violations[0]
        raise Invalid.at(key + (path if path[:1] in ("", "[") else f".{path}"), cause) from None


def _one_for_each_input(
    step: Step, values: JsonObject, written: JsonObject, start: int, is_first: bool
) -> list[WorkflowTask]:
    def setting(key: str) -> str | None:
        return None if values.get(key) is None else java_text(values[key])

    workflow, version = setting("forkTaskWorkflow"), as_whole_number(values.get("forkTaskWorkflowVersion"))
    kind = setting("forkTaskType") or "SIMPLE"
    name = setting("forkTaskName") or (kind if spec_of(kind).is_system else step.ref)
    prefix = f"_{name}_" if is_first else f"_{step.ref}_{name}_"
    children = []
    for index, item in enumerate(values["forkTaskInputs"]):
        fields = _written_fields(item, value_at(written, ("forkTaskInputs", index)))
        task = _as_task(fields)
        task.name, task.type, task.task_reference_name = name, kind, f"{prefix}{start + index}"
        task.optional |= step.task.optional
        task.task_definition = None
        if workflow is not None:
            task.name, task.type = workflow, "SUB_WORKFLOW"
            task.sub_workflow_param = read(
                {
                    "name": as_template(workflow),
                    "version": version if type(version) is int and version >= 0 else None,
                    "taskToDomain": as_template(fields.get("taskToDomain")),
                },
                SubWorkflowParams,
            )
        children.append(task)
    return children


def _is_first(run: RunState, step: Step) -> bool:
    """Whether this is the run's first dynamic fork, whose children's references leave out its own."""
    # The children must have the same references in every item, since later tasks of the body read them.
    if run.item_path:
        return False
    # In a rerun, the fork that is being expanded is already in the run.
    is_first = not run.forked_names and (not run.progress.has_dynamic_fork or _is_only_dynamic_fork(run, step))
    # Later tasks read the children by these references, so a rerun must not change them.
    if is_first := is_first or (run.progress.first_dynamic_fork == step.ref and not step.in_loop):
        run.progress.first_dynamic_fork = step.ref
    return is_first


def _is_only_dynamic_fork(run: RunState, step: Step) -> bool:
    own = run.newest(step.ref)
    if not own or not own.is_open:
        return False
    return not any(
        task.kind == "FORK_JOIN_DYNAMIC" and task.seq < own.seq and not task.retried for task in run.all_tasks()
    )


def _written_fields(item: Json, written: Json) -> JsonObject:
    """Return the members of an item whose keys the author wrote. Members that came from data are only input."""
    if not (isinstance(item, dict) and isinstance(written, dict)):
        return {}
    return {key: value for key, value in as_definition(item, written).items() if key in written}


def _as_task(fields: JsonObject) -> WorkflowTask:
    """Read the written keys as the child's fields, such as `optional`. If any is invalid as a field, use none."""
    try:
        return read(fields, WorkflowTask) if fields else WorkflowTask()
    except Invalid:
        # Dropping this one would let anyone answer the child.
        return WorkflowTask(human_task_param=fields.get("humanTaskParam", UNSET))


def _check(task: WorkflowTask, _: TaskDef) -> Problems:
    if "forkTaskInputs" in task.input_parameters:
        return
    tasks, inputs = task.dynamic_fork_tasks_param, task.dynamic_fork_tasks_input_param_name
    if task.dynamic_fork_join_tasks_param is None:
        yield from require(task, "dynamicForkTasksParam", "dynamicForkTasksInputParamName")
    elif tasks is not None or inputs is not None:
        yield "dynamicForkJoinTasksParam", "cannot be mixed with dynamicForkTasksParam and its input"


FORK_JOIN_DYNAMIC = TaskSpec(
    "FORK_JOIN_DYNAMIC",
    "A fork whose branches come from data. A JOIN must follow.",
    fields=("dynamicForkTasksParam", "dynamicForkTasksInputParamName", "dynamicForkJoinTasksParam"),
    inputs={
        "forkTaskInputs": note("A list, with one child's input in each item."),
        "forkTaskName": naming("task", "The children's name."),
        "forkTaskType": note("The children's type; by default SIMPLE.", examples=["SIMPLE"]),
        "forkTaskWorkflow": naming("workflow", "Makes each child a sub-workflow of this workflow."),
        "forkTaskWorkflowVersion": note("The version of that workflow."),
    },
    skeleton={"inputParameters": {"forkTaskName": "${2:child}", "forkTaskInputs": []}},
    check=_check,
    checks_schemas=False,
    is_retriable=False,
)
