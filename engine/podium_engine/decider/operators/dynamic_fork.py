"""FORK_JOIN_DYNAMIC. Its children come from data, so each record carries the small snapshot that it runs."""

import contextlib
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from podium_engine.decider.inputs import BadInput, CannotMap, sealed, set_input
from podium_engine.decider.operators.base import map_branches
from podium_engine.decider.operators.fork import Fork, map_join
from podium_engine.decider.records import SYSTEM_TYPES, Place, conclude
from podium_engine.decider.run import Run
from podium_engine.expressions import java_text
from podium_engine.model.definitions import Snapshot, SubWorkflowParams, WorkflowTask, walk
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import Json, JsonObject, to_text
from podium_engine.model.records import Task
from podium_engine.model.wire import Wire, document, read
from podium_engine.plan.checks import check_references
from podium_engine.plan.steps import Plan, Step

T = TypeVar("T")

MAX_BRANCHES = 50_000


class _Child(NamedTuple):
    task: WorkflowTask
    # Unlike the task, these may hold the secret references that the fork's author wrote.
    parameters: JsonObject


class DynamicFork(Fork):
    def expand(self, run: Run, step: Step, task: Task, values: JsonObject) -> list[Task]:
        try:
            children = _children(run, step, values)
        except Invalid as error:
            raise CannotMap(f"Tasks could not be dynamically forked by {task.name}: {error}") from None
        definitions = [replace(child.task, input_parameters=sealed(run, child.parameters)) for child in children]
        _reserve_references(run, task, definitions)
        join = map_join(run, step, task)
        plans = _plans(children, run.world.catalog.fragments(definitions, step.inside))
        run.require_newest({ref for plan, _ in plans for ref in plan.refs_read})
        mapped = map_branches(run, ((plan.first, replace(Place.after(task), fragment=text)) for plan, text in plans))
        if join and step.next and join[0].ref == step.next.ref:
            set_input(run, join[0], step.next.task.input_parameters | {"joinOn": [each[-1].ref for each in mapped]})
            for records in mapped:
                records[-1].join_ref = step.next.ref
        shown = values | {"forkedTasks": [each.task_reference_name for each in definitions]}
        set_input(run, task, shown)
        # Conductor's legacy copy of every child must not be what takes a wide fork past the size limit.
        with contextlib.suppress(BadInput):
            set_input(run, task, shown | {"forkedTaskDefs": document(definitions)})
        conclude(run, task, "COMPLETED")
        return [record for records in mapped for record in records] + join


def _plans(children: list[_Child], snapshots: list[Snapshot]) -> list[tuple[Plan, str]]:
    """For each child, the plan to map it with, and the snapshot to store."""
    plans = []
    for child, snapshot in zip(children, snapshots, strict=True):
        text = to_text(snapshot)
        snapshot.definition.tasks[0].input_parameters = child.parameters
        plans.append((Plan(snapshot), text))
    return plans


def _reserve_references(run: Run, fork: Task, definitions: list[WorkflowTask]) -> None:
    if problem := next(check_references(definitions, "children"), None):
        raise CannotMap(f"Tasks could not be dynamically forked by {fork.name}: {problem}")
    refs = [task.task_reference_name for _, task in walk(definitions)]
    run.require_newest(refs)
    for ref in refs:
        earlier = run.newest(ref)
        if (
            ref in run.plan.steps
            or ref + fork.suffix in run.forked_names
            or (earlier and earlier.suffix == fork.suffix)
        ):
            raise CannotMap(f"Dynamic fork {fork.name} attempted to create a duplicate task reference name: {ref}")
    run.forked_names.update([fork.name, *(ref + fork.suffix for ref in refs)])


def _children(run: Run, step: Step, values: JsonObject) -> list[_Child]:
    fork = step.task
    if isinstance(values.get("forkTaskInputs"), list):
        _limit_width("forkTaskInputs", values["forkTaskInputs"])
        return _one_for_each_input(run, step, values)
    if fork.dynamic_fork_tasks_param:
        _limit_width(fork.dynamic_fork_tasks_param, values.get(fork.dynamic_fork_tasks_param))
        tasks = _member(run, values, fork.dynamic_fork_tasks_param, list[WorkflowTask])
        inputs_key = fork.dynamic_fork_tasks_input_param_name or ""
        _member(run, values, inputs_key, dict[str, JsonObject])
        return [
            _Child(
                task,
                (raw.get("inputParameters") or {}) | (values[inputs_key].get(task.task_reference_name) or {}),
            )
            for task, raw in zip(tasks, values[fork.dynamic_fork_tasks_param], strict=True)
        ]
    key = fork.dynamic_fork_join_tasks_param or "forkTaskInputs"
    _limit_width(key, values[key].get("dynamicTasks") if isinstance(values.get(key), dict) else None)
    listed = _member(run, values, key, _DynamicTasks).dynamic_tasks
    return [
        _Child(
            WorkflowTask(name=each.task_name, task_reference_name=each.reference_name, type=each.type),
            raw.get("input") or {},
        )
        for each, raw in zip(listed, values[key].get("dynamicTasks") or [], strict=True)
    ]


def _limit_width(key: str, listed: Json) -> None:
    if isinstance(listed, list) and len(listed) > MAX_BRANCHES:
        raise Invalid.at(f"input {key!r}", f"has {len(listed)} branches; the limit is {MAX_BRANCHES}")


class _DynamicTask(Wire):
    task_name: str = ""
    reference_name: str = ""
    type: str = "SIMPLE"
    input: JsonObject = {}


class _DynamicTasks(Wire):
    dynamic_tasks: list[_DynamicTask] = []


def _member(run: Run, values: JsonObject, key: str, shape: type[T]) -> T:
    try:
        return read(sealed(run, values.get(key)), shape)
    except Invalid as error:
        raise Invalid.at(f"input {key!r}", str(error)) from None


def _one_for_each_input(run: Run, step: Step, values: JsonObject) -> list[_Child]:
    def setting(key: str) -> str | None:
        return None if values.get(key) is None else java_text(sealed(run, values[key]))

    workflow, version = setting("forkTaskWorkflow"), setting("forkTaskWorkflowVersion") or ""
    kind = setting("forkTaskType") or "SIMPLE"
    name = setting("forkTaskName") or (kind if kind in SYSTEM_TYPES else step.ref)
    # A rerun expands a fork that is itself in the run already.
    is_first = not run.forked_names and (not run.progress.has_dynamic_fork or _is_only_dynamic_fork(run, step))
    prefix = f"_{name}_" if is_first else f"_{step.ref}_{name}_"
    children = []
    for index, element in enumerate(values["forkTaskInputs"]):
        task = _as_task(sealed(run, element))
        task.name, task.type, task.task_reference_name = name, kind, f"{prefix}{index}"
        task.optional |= step.task.optional
        task.task_definition = None
        parameters = element if isinstance(element, dict) else {"input": element}
        if workflow is not None:
            task.name, task.type = workflow, "SUB_WORKFLOW"
            task.sub_workflow_param = read(
                {
                    "name": workflow,
                    "version": version if version.isdecimal() else None,
                    "taskToDomain": sealed(run, parameters.get("taskToDomain")),
                },
                SubWorkflowParams,
            )
        children.append(_Child(task, parameters | {"__index": index}))
    return children


def _is_only_dynamic_fork(run: Run, step: Step) -> bool:
    own = run.newest(step.ref)
    if not own or not own.is_open:
        return False
    return not any(
        task.kind == "FORK_JOIN_DYNAMIC" and task.seq < own.seq and not task.retried for task in run.all_tasks()
    )


def _as_task(element: Json) -> WorkflowTask:
    """An element's keys also set the child's fields, such as `optional`, if they all make sense as such."""
    try:
        return read(element, WorkflowTask)
    except Invalid:
        return WorkflowTask()
