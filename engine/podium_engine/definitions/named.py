"""The workflows that a definition starts or publishes as, the task types that it gives to workers, and its sinks."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from podium_engine.definitions.human.settings import written_settings
from podium_engine.definitions.registry import added_type_names, spec_of
from podium_engine.definitions.schemes import INTERNAL_SCHEME
from podium_engine.definitions.written_names import has_children_from_data, written_children
from podium_engine.model.definitions import SubWorkflowParams, WorkflowDef, WorkflowTask, walk
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import Json
from podium_engine.model.wire import read


class Named(NamedTuple):
    # A sink is one outside Podium, whose messages may come back as anyone's.
    kind: Literal["workflow", "task type", "sink"]
    # None if a run's data chooses it.
    name: str | None
    # Whether it is a registered workflow, and which version. None stands for the latest.
    is_registered: bool = False
    version: Json = None


_WITH_LISTS = ("FORK_JOIN", "SWITCH", "DECISION", "DO_WHILE", "FOR_EACH", "TRY_CATCH")
_PUBLISHING = ("EVENT", "HUMAN", "KAFKA_PUBLISH")
_ANYTHING = (Named("workflow", None), Named("task type", None))


def task_type_of(task: WorkflowTask) -> str | None:
    """Return the type that clients see and poll, or None if a run's data chooses it."""
    if task.type == "DYNAMIC":
        return _literal(task.input_parameters.get(task.dynamic_task_name_param or ""))
    return _literal(task.name if task.type == "SIMPLE" else task.type)


def named_by(definition: WorkflowDef) -> Iterator[Named]:
    """Yield the definition's own name, and what it and the definitions written inside it name."""
    yield Named("workflow", _literal(definition.name))
    if name := (definition.failure_workflow or "").strip():
        yield from _child(None if name.startswith("$") else name, definition.failure_workflow_version, None)
    if publisher := publishes_as(definition):
        yield Named("workflow", publisher)
    yield from _sink(definition.workflow_status_listener_sink)
    yield from _of_tasks(definition.tasks)


def publishes_as(definition: WorkflowDef) -> str | None:
    """Return the workflow whose handlers hear this one's status listener.

    An EVENT task's `conductor:` sink gets its workflow's name put in, but a listener's is used as it is written.
    """
    scheme, _, event = (definition.workflow_status_listener_sink or "").partition(":")
    return (event.rpartition(":")[0] or event) if scheme == INTERNAL_SCHEME else None


def _of_tasks(tasks: list[WorkflowTask]) -> Iterator[Named]:
    for _, task in walk(tasks):
        spec = spec_of(task.type)
        yield from _sinks_of(task)
        if "${" in task.type:
            yield from _ANYTHING
        elif not spec.is_system and task.type not in added_type_names():
            yield Named("task type", task_type_of(task))
        elif task.type == "SUB_WORKFLOW":
            params = task.sub_workflow_param or SubWorkflowParams()
            yield from _child(params.name, params.version, params.workflow_definition)
        elif spec.start_request_input:
            request = task.input_parameters.get(spec.start_request_input)
            if isinstance(request, dict):
                yield from _child(request.get("name"), request.get("version"), request.get("workflowDef"))
            else:
                yield from _ANYTHING
        elif task.type == "FORK_JOIN_DYNAMIC":
            yield from _of_dynamic_fork(task)


def _sinks_of(task: WorkflowTask) -> Iterator[Named]:
    if task.type == "EVENT":
        yield from _sink(task.sink or task.input_parameters.get("sink") or {})
    elif task.type == "KAFKA_PUBLISH":
        yield Named("sink", "kafka")
    elif task.type == "HUMAN":
        written = written_settings(task)
        for key in ("escalation", "sink"):
            written = written.get(key) if isinstance(written, dict) else written
        yield from _sink(written)


def _sink(written: Json) -> Iterator[Named]:
    if written not in (None, "") and not (isinstance(written, str) and written.partition(":")[0] == INTERNAL_SCHEME):
        yield Named("sink", _literal(written))


def _of_dynamic_fork(fork: WorkflowTask) -> Iterator[Named]:
    inputs, children = fork.input_parameters, list(written_children(fork))
    if any(kind in _PUBLISHING for kind in (inputs.get("forkTaskType"), *(child.type for child in children))):
        yield Named("sink", None)
    if "forkTaskInputs" in inputs:
        if (workflow := inputs.get("forkTaskWorkflow")) is not None:
            yield from _child(workflow, inputs.get("forkTaskWorkflowVersion"), None)
            return
        kind = str(inputs.get("forkTaskType") or "SIMPLE")
        if kind != "DYNAMIC" and "${" not in kind and not spec_of(kind).is_system:
            yield from _of_tasks([WorkflowTask(name=children[0].name, type=kind)])
        elif "${" in kind or not _names_only_itself(WorkflowTask(type=kind)):
            yield from _ANYTHING
    elif has_children_from_data(fork) or not all(map(_names_only_itself, children)):
        yield from _ANYTHING
    else:
        yield from _of_tasks(children)


def _names_only_itself(child: WorkflowTask) -> bool:
    """Data can replace any field or input of a fork's child, and so whatever else the child would name."""
    is_naming = (
        child.type in ("DYNAMIC", "SUB_WORKFLOW", "FORK_JOIN_DYNAMIC") or spec_of(child.type).start_request_input
    )
    return not (is_naming or child.type in _WITH_LISTS)


def _child(name: Json, version: Json, inline: Json) -> Iterator[Named]:
    if inline is None:
        # A workflow that data names may have tasks of any type.
        yield from [Named("workflow", literal, True, version)] if (literal := _literal(name)) else _ANYTHING
        return
    try:
        definition = read(inline, WorkflowDef)
    except Invalid:
        yield from _ANYTHING
    else:
        yield from named_by(definition)


def _literal(name: Json) -> str | None:
    return name if isinstance(name, str) and name and "${" not in name else None
