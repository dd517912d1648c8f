"""Turning an event handler's action and a message's payload into a command. Expressions read the payload."""

import hashlib
import re

from podium_engine.expressions import DocumentScope, compile_template, java_text
from podium_engine.expressions.braces import expressions_in
from podium_engine.features.messaging.inbound.envelopes import json_in, payload_of, refuse_s3_pointer
from podium_engine.model.commands import ByMessage, Command, Reply, Start, Terminate, UpdateVariables
from podium_engine.model.errors import Invalid
from podium_engine.model.handlers import (
    Action,
    EventHandler,
    StartWorkflowAction,
    TaskAction,
    TerminateWorkflowAction,
    UpdateVariablesAction,
)
from podium_engine.model.large.reading import inlined
from podium_engine.model.messages import Origin
from podium_engine.model.payload import Json, JsonObject, encode, to_text
from podium_engine.model.records import receipt_key
from podium_engine.model.requests import StartWorkflowRequest
from podium_engine.model.wire import read
from podium_engine.views.corrections import same_items

# An expression that reads anything but the whole payload.
_READS_A_MEMBER = re.compile(r"(?<!\$)\$\{(?!\$?\})")


def payload_for(handler: EventHandler, origin: Origin) -> Json:
    """Return what the handler's expressions read.

    Conductor gives a Kafka record as `key`, `headers` and `payload`. Here the body's own members are beside those, so
    that a handler that was written for another broker works too.
    """
    _check_body(origin.body, handler, origin.attributes)
    value = payload_of(origin.body)
    if origin.attributes is None:
        return value
    return (value if isinstance(value, dict) else {}) | origin.attributes | {"payload": value if origin.body else None}


def expects_pointer(handler: EventHandler) -> bool:
    """Whether the handler reads the members of a pointer to S3, and so gets the pointer itself."""
    return "s3key" in to_text(handler).lower()


def _check_body(body: str, handler: EventHandler, attributes: JsonObject | None) -> None:
    """Raise `Invalid` for a body in which all of the handler's expressions would resolve to null."""
    if not expects_pointer(handler):
        refuse_s3_pointer(body)
    if body.lstrip().startswith(("{", '["', "[{")):
        json_in(body, "The body")
    # Plain text is a payload too, but it has no members. A handler with a condition may filter it out.
    elif not (handler.condition or "").strip() and _reads_a_member(handler, attributes):
        json_in(body, "The handler reads members of the body, which")


def _reads_a_member(handler: EventHandler, attributes: JsonObject | None) -> bool:
    actions = to_text(handler.actions)
    if attributes is not None:
        names = "|".join(["payload}", *(rf"{re.escape(name)}\b" for name in attributes)])
        actions = re.sub(rf"\$\{{(\$\.)?({names})", "", actions)
    return bool(_READS_A_MEMBER.search(actions))


def expanded(value: Json) -> Json:
    """Parse each member whose value is a string of JSON.

    As in Conductor, strings that are list items are not parsed, and parsed values are not expanded again.
    """
    if isinstance(value, list):
        return [expanded(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: payload_of(item) if isinstance(item, str) and item.lstrip().startswith(("{", "[")) else expanded(item)
        for key, item in value.items()
    }


def command_for(action: Action, payload: Json, origin: Origin, *, is_large: bool = False) -> tuple[str | None, Command]:
    """Return the id of the run, if the action names one, and the command."""
    open_large = (lambda value: value) if is_large else None

    def resolve(template: JsonObject) -> JsonObject:
        values: JsonObject = compile_template(template).resolve(DocumentScope(payload), open_large=open_large)
        return values

    def text(template: str | None) -> str | None:
        value = resolve({"": template})[""]
        return None if value in (None, "") else java_text(inlined(value) if is_large else value)

    def key_from(template: str | None) -> str | None:
        """Refuse a key with a null part, such as `order-null`: unrelated messages would count as duplicates."""
        for expression in expressions_in(template or ""):
            if expression != template and text(expression) is None:
                raise Invalid.at("idempotencyKey", f"{expression} gives nothing for this message")
        return text(template)

    event_fields = {"conductor.event.messageId": origin.message_id, "conductor.event.name": origin.source}
    match details := action.details:
        case StartWorkflowAction():
            domains = resolve({"": "${taskToDomain}"})[""] if details.task_to_domain is None else details.task_to_domain
            request = read({"taskToDomain": domains}, StartWorkflowRequest)
            request.name, request.version = details.name, details.version
            request.input, request.correlation_id = resolve(details.input) | event_fields, text(details.correlation_id)
            key = key_from(details.idempotency_key)
            if details.idempotency_key and not key:
                raise Invalid.at("idempotencyKey", f"{details.idempotency_key} gives nothing for this message")
            return None, Start(
                request, origin.source, receipt_key("start", details.name, key) if key else origin.key, origin
            )
        case TaskAction():
            named = {
                "workflowId": text(details.workflow_id),
                "taskId": text(details.task_id),
                "taskRefName": text(details.task_ref_name),
                "reasonForIncompletion": text(details.reason_for_incompletion),
            }
            if not named["taskId"] and not (named["workflowId"] and named["taskRefName"]):
                raise Invalid.at(
                    action.action, "needs a taskId, or a workflowId and a taskRefName; this message gave neither"
                )
            fails = action.action == "fail_task"
            return None if named["taskId"] else named["workflowId"], Reply(
                origin,
                "FAILED" if fails else "COMPLETED",
                named | resolve(details.output) | event_fields,
                task_id=named["taskId"],
                ref=named["taskRefName"],
                reason=named["reasonForIncompletion"] if fails else None,
                idempotency_key=key_from(details.idempotency_key),
                replaces_output=True,
            )
        case TerminateWorkflowAction():
            command: Command = Terminate(text(details.termination_reason))
        case UpdateVariablesAction():
            command = UpdateVariables(resolve(details.variables), details.append_array)
        case None:
            raise AssertionError("registration requires an action's details")
    if not (workflow_id := text(details.workflow_id)):
        raise Invalid.at(action.action, "needs a workflowId, and this message gave none")
    return workflow_id, ByMessage(origin, command)


def digests_of(handler: EventHandler) -> list[str]:
    return [hashlib.sha256(encode(action)).hexdigest()[:12] for action in handler.actions]


def current_index(handler: EventHandler, origin: Origin) -> int | None:
    """Return the index of the message's action in the handler, which may have been edited, or None if unsure."""
    current = digests_of(handler)
    if not origin.action_digests:
        index = origin.action_index or 0
        return index if index < len(current) and handler.actions[index].action == origin.action else None
    earlier = same_items(current, origin.action_digests)
    return earlier.index(origin.action_index) if origin.action_index in earlier else None
