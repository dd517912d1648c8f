"""Reading a message from the COMPLETED or FAILED queue."""

from typing import Literal

from podium_engine.model.commands import Reply
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.wire import parse

ReplyStatus = Literal["COMPLETED", "FAILED"]

_EXAMPLE = r'{"externalId": "{\"workflowId\": \"...\", \"taskRefName\": \"...\"}"}'


def read_reply(source: str, message_id: str, status: ReplyStatus, body: str) -> tuple[str, Reply]:
    """Give the id of the run that the message is for, and the command. Raise `Invalid` if it names none."""
    payload = _object(body.removeprefix("\ufeff"), "The body")
    if payload.get("Type") == "Notification" and "TopicArn" in payload and isinstance(payload.get("Message"), str):
        payload = _object(payload["Message"], "The Message of the SNS notification")
    external_id = _find(payload, "externalId")
    if not isinstance(external_id, str | dict):
        raise Invalid.at("", f"The body has no externalId. It should look like {_EXAMPLE}.")
    target = _object(external_id, "externalId") if isinstance(external_id, str) else external_id
    workflow_id, task_id, ref = (_text(target, key) for key in ("workflowId", "taskId", "taskRefName"))
    if not workflow_id:
        raise Invalid.at("", "externalId has no workflowId.")
    reason = payload.get("reasonForIncompletion") if status == "FAILED" else None
    reply = Reply(source, message_id, status, body, payload, task_id, ref, reason if isinstance(reason, str) else None)
    return workflow_id, reply


def _object(text: str, what: str) -> JsonObject:
    try:
        value = parse(text)
    except Invalid as error:
        raise Invalid.at("", f"{what} is not JSON. {error}") from None
    if not isinstance(value, dict):
        raise Invalid.at("", f"{what} is not a JSON object.")
    return value


def _text(target: JsonObject, key: str) -> str | None:
    value = _find(target, key)
    if isinstance(value, dict | list):
        raise Invalid.at("", f"The {key} in externalId is not text.")
    return None if value in (None, "") else str(value)


def _find(value: Json, key: str) -> Json:
    """As in Conductor, a key is found at any depth. The shallowest one wins."""
    level = [value]
    while level:
        for node in level:
            if isinstance(node, dict) and node.get(key) is not None:
                return node[key]
        nested = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for children in nested for child in children if isinstance(child, dict | list)]
    return None
