"""Finding what definitions need that the target lacks: brokers, webhooks, secrets and environment values."""

import re
from collections.abc import Collection, Iterator

from podium_cli.importer.report import Note, Remark
from podium_cli.importer.target import Setup
from podium_engine.brokers.registry import SCHEMES
from podium_engine.expressions import find_expressions
from podium_engine.expressions.settings import ENV_PREFIX, SECRET_PREFIX, SYSTEM_NAMES
from podium_engine.model.definitions import TaskDef, WorkflowDef, walk
from podium_engine.model.handlers import EventHandler
from podium_engine.model.payload import Json
from podium_engine.model.wire import document
from podium_engine.runtime import options

_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")
_NAME = re.compile(r"[^.{}$]+(?=\.|$)")


def queue_notes(source_queues: set[str], setup: Setup) -> Iterator[Note]:
    if source_queues and "sqs" in setup.disabled_brokers:
        message = "The source takes replies from SQS. Set PODIUM_SQS_ENABLED=true, with a queue prefix of its own."
        yield Note("todo", "reply-queues", message)
    elif shared := sorted(source_queues & setup.reply_queues):
        message = f"Both servers read {' and '.join(shared)}, so each takes the other's replies."
        yield Note("todo", "reply-queues", f"{message} Give Podium another PODIUM_SQS_QUEUE_PREFIX now.")


def of_workflow(definition: WorkflowDef, setup: Setup) -> Iterator[Remark]:
    tasks = list(walk(definition.tasks))
    refs = {task.task_reference_name for _, task in tasks}
    yield from _values("outputParameters", definition.output_parameters, setup, refs)
    for path, task in tasks:
        yield from _values(f"{path}.inputParameters", task.input_parameters, setup, refs)
        if params := task.sub_workflow_param:
            yield from _values(f"{path}.subWorkflowParam", document(params) | {"workflowDefinition": None}, setup, refs)
        if task.type == "EVENT" and task.sink:
            yield from _values(f"{path}.sink", task.sink, setup, refs)
            yield from _broker(f"{path}.sink", task.sink, setup)
    if definition.workflow_status_listener_enabled:
        if sink := definition.workflow_status_listener_sink:
            yield from _broker("workflowStatusListenerSink", sink, setup)
        elif not setup.has_status_sink:
            message = "Its changes of status are sent nowhere. Set PODIUM_WORKFLOW_STATUS_SINK."
            yield Remark("todo", "listener", "workflowStatusListenerEnabled", message)


def of_task_def(definition: TaskDef, setup: Setup) -> Iterator[Remark]:
    yield from _values("inputTemplate", definition.input_template, setup, ())
    for name in definition.runtime_metadata:
        if name not in setup.secrets and name not in setup.environment:
            yield Remark("todo", "secret", "runtimeMetadata", f"Set {name}, as a secret or an environment value.")


def of_handler(handler: EventHandler, setup: Setup) -> Iterator[Remark]:
    scheme = handler.event.partition(":")[0]
    if scheme in SCHEMES.event_names:
        yield from _broker("event", handler.event, setup)
    else:
        message = f"Podium reads no {scheme} queues, so it cannot be activated. Use {SCHEMES.event_forms}."
        yield Remark("todo", "broker", "event", message)


def _broker(path: str, address: str, setup: Setup) -> Iterator[Remark]:
    scheme, _, name = address.partition(":")
    if scheme not in SCHEMES.sink_names and "${" not in scheme:
        yield Remark("todo", "broker", path, f"Podium cannot send to {scheme}. Use {SCHEMES.sink_forms}.")
    elif scheme in setup.disabled_brokers:
        yield Remark("todo", "broker", path, f"Using {scheme} needs {setup.disabled_brokers[scheme]}.")
    elif scheme == "webhook" and name not in setup.webhooks and "${" not in name:
        yield Remark("todo", "webhook", path, f"Store the webhook {name}.")


def _values(path: str, template: Json, setup: Setup, refs: Collection[str]) -> Iterator[Remark]:
    for location, body in find_expressions(template):
        here = path + location
        if body.startswith(options.ENV_PREFIX):
            body = ENV_PREFIX + body.removeprefix(options.ENV_PREFIX)
        if (name := _name_after(SECRET_PREFIX, body)) and name not in setup.secrets:
            yield Remark("todo", "secret", here, f"Set the secret {name}.")
        elif (name := _name_after(ENV_PREFIX, body)) and name not in setup.environment:
            yield Remark("todo", "environment", here, f"Set the environment value {name}.")
        elif _VARIABLE.fullmatch(body) and body not in (*refs, *setup.exposed_variables, "CPEWF_TASK_ID"):
            otherwise = "stays as it is written" if body in SYSTEM_NAMES else "is null"
            message = f"Set the variable {body}, and list it in PODIUM_EXPOSED_VARIABLES. Until then it {otherwise}."
            yield Remark("todo", "process-environment", here, message)


def _name_after(prefix: str, body: str) -> str | None:
    found = _NAME.match(body, len(prefix)) if body.startswith(prefix) else None
    return found[0] if found else None
