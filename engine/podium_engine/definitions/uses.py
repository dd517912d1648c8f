"""What a definition uses on its server: other definitions, secrets, environment values and webhooks.

`written_names` gives the names that a run copies when it starts. This adds the ones that it reads later, and the places
where its data chooses the name.
"""

import contextlib
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.schedules.model import WorkflowSchedule
from podium_engine.definitions.written_names import (
    Name,
    failure_workflow_of,
    has_children_from_data,
    names_reached_by,
    written_children,
)
from podium_engine.expressions.settings import settings_in
from podium_engine.model.definitions import SubWorkflowParams, TaskDef, WorkflowDef, WorkflowTask, walk
from podium_engine.model.errors import Invalid
from podium_engine.model.handlers import EventHandler
from podium_engine.model.payload import Json
from podium_engine.model.wire import read

UsedKind: TypeAlias = Literal["task", "workflow", "secret", "environment", "webhook"]
Way: TypeAlias = Literal[
    "task",
    "dynamicTask",
    "dynamicFork",
    "subWorkflow",
    "startWorkflow",
    "failureWorkflow",
    "expression",
    "runtimeMetadata",
    "sink",
    "statusListener",
    "event",
]

_WEBHOOK = "webhook:"
# The name that stands for the server's own sink for workflow status notifications. Nothing stored can have it.
DEFAULT_LISTENER = ""


class Use(NamedTuple):
    kind: UsedKind
    # None if a run's data chooses it.
    name: str | None
    way: Way
    # What a run takes from it: a copy as the run starts, the stored item when it is needed, or only its current limits.
    takes: Literal["copy", "live", "limits"] = "live"
    # Of a workflow. "any" if a run's data chooses it.
    version: int | Literal["latest", "any"] = "latest"
    # The reference of the definition's own task that holds this use.
    task: str | None = None
    # How many START_WORKFLOW tasks lie between the run and the one that needs it.
    starts: int = 0


def uses_in(definition: object) -> Iterator[Use]:
    match definition:
        case WorkflowDef():
            yield from _of_workflow(definition)
        case TaskDef():
            yield from _of_task_def(definition)
        case EventHandler():
            yield from _webhook(definition.event, "event")
            for action in definition.actions:
                if action.action == "start_workflow" and (start := action.start_workflow):
                    yield _workflow(start.name, start.version, "startWorkflow")
        case WorkflowSchedule(start_workflow_request=request) if request:
            if request.workflow_def:
                yield from _of_workflow(request.workflow_def)
            else:
                yield _workflow(request.name, request.version, "startWorkflow")


def webhook_of(address: str | None) -> str | None:
    """Return the name of the webhook that a sink or an event stands for."""
    return address.removeprefix(_WEBHOOK) or None if address and address.startswith(_WEBHOOK) else None


def _of_workflow(definition: WorkflowDef) -> Iterator[Use]:
    if name := (definition.failure_workflow or "").strip():
        if name.startswith("$workflow.input."):
            yield Use("workflow", None, "failureWorkflow")
        else:
            copied = next(failure_workflow_of(definition), None)
            yield _workflow(name, definition.failure_workflow_version, "failureWorkflow", copied)
    if definition.workflow_status_listener_enabled:
        sink = definition.workflow_status_listener_sink
        yield from _webhook(sink, "statusListener") if sink else [Use("webhook", DEFAULT_LISTENER, "statusListener")]
    yield from _settings(definition.output_parameters)
    for _, task in walk(definition.tasks):
        yield from (use._replace(task=task.task_reference_name) for use in _of_task(task))


def _of_task_def(definition: TaskDef) -> Iterator[Use]:
    yield from _settings(definition.input_template)
    # A worker gets the secret of each name or, failing that, the environment value.
    for name in definition.runtime_metadata:
        yield Use("secret", name, "runtimeMetadata")
        yield Use("environment", name, "runtimeMetadata")


def _of_task(task: WorkflowTask) -> Iterator[Use]:
    inputs, own = task.input_parameters, task.task_definition
    if own:
        yield from _of_task_def(own)
        if not own.is_limited:
            yield Use("task", task.name, "task", "limits")
    elif task.name and "${" not in task.name:
        yield Use("task", task.name, "task", "copy")
    yield from _settings([inputs, task.sink, task.items, task.human_task_param])

    if task.type == "DYNAMIC":
        copied = next(names_reached_by(task), None)
        yield Use("task", copied.name, "dynamicTask", "copy") if copied else Use("task", None, "dynamicTask")
    elif task.type == "SUB_WORKFLOW":
        params = task.sub_workflow_param or SubWorkflowParams()
        yield from _settings([params.name, params.task_to_domain, params.priority, params.idempotency_key])
        if isinstance(params.workflow_definition, str):
            yield from _settings(params.workflow_definition)
        yield from _child(task, params.name, params.version, params.workflow_definition, "subWorkflow")
    elif key := spec_of(task.type).start_request_input:
        request = inputs.get(key)
        # If the whole request is an expression, it may give a definition.
        given = request if isinstance(request, dict) else {"workflowDef": str(request)}
        started = _child(task, given.get("name"), given.get("version"), given.get("workflowDef"), "startWorkflow")
        yield from (use._replace(starts=use.starts + 1) for use in started)
    elif task.type == "FORK_JOIN_DYNAMIC":
        yield from _of_dynamic_fork(task)
    elif task.type == "EVENT":
        # A dynamic fork's child has no sink here if that is an expression.
        yield from _sink(task.sink or "${")
    elif task.type == "HUMAN":
        match task.human_task_param:
            case {"escalation": {"sink": str(sink)}}:
                yield from _sink(sink)


def _sink(sink: str) -> Iterator[Use]:
    written, has_expression, _ = sink.partition("${")
    if not has_expression:
        yield from _webhook(written, "sink")
    elif written.startswith(_WEBHOOK) or _WEBHOOK.startswith(written):
        yield Use("webhook", None, "sink")


def _child(task: WorkflowTask, name: Json, version: Json, inline: Json, way: Way) -> Iterator[Use]:
    if inline is None:
        yield _workflow(name, version, way, next(names_reached_by(task), None))
    elif isinstance(inline, dict):
        with contextlib.suppress(Invalid):
            yield from _of_workflow(read(inline, WorkflowDef))
    else:
        yield from _tasks_from_data(way)


def _of_dynamic_fork(fork: WorkflowTask) -> Iterator[Use]:
    inputs = fork.input_parameters
    for _, child in walk(list(written_children(fork))):
        for use in _of_task(child):
            yield use._replace(way="dynamicFork") if use.kind in ("task", "workflow") else use
    if "forkTaskInputs" in inputs and (workflow := inputs.get("forkTaskWorkflow")) is not None:
        if not any(name.kind == "workflow_def" for name in names_reached_by(fork)):
            yield _workflow(workflow, inputs.get("forkTaskWorkflowVersion"), "dynamicFork")
    elif has_children_from_data(fork):
        has_only_workers = "forkTaskInputs" in inputs and inputs.get("forkTaskType") in (None, "", "SIMPLE")
        yield from [Use("task", None, "dynamicFork")] if has_only_workers else _tasks_from_data("dynamicFork")


def _tasks_from_data(way: Way) -> list[Use]:
    """Tasks that arrive as data read no secrets and no environment values themselves."""
    return [Use("task", None, way), Use("workflow", None, way), Use("webhook", None, way)]


def _workflow(name: Json, version: Json, way: Way, copied: Name | None = None) -> Use:
    if copied:
        return Use("workflow", copied.name, way, "copy", copied.version or "latest")
    if not isinstance(name, str) or not name or "${" in name:
        return Use("workflow", None, way)
    number = str(version or 0)
    if not (number.isdecimal() and len(number) <= 10):
        return Use("workflow", name, way, version="any")
    return Use("workflow", name, way, version=int(number) or "latest")


def _webhook(address: str | None, way: Way) -> list[Use]:
    return [Use("webhook", name, way)] if (name := webhook_of(address)) else []


def _settings(value: Json) -> Iterator[Use]:
    return (Use(kind, name, "expression") for kind, name in settings_in(value))
