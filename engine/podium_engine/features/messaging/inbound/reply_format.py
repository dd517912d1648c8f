"""Reading a message from the COMPLETED or FAILED queue."""

import contextlib

from msgspec.structs import replace

from podium_engine.decider.messages.answers import reply_for
from podium_engine.features.messaging.inbound.envelopes import json_in, refuse_s3_pointer, s3_address, unwrap
from podium_engine.model.commands import Reply
from podium_engine.model.errors import Invalid
from podium_engine.model.large.reading import inlined, member
from podium_engine.model.messages import Origin
from podium_engine.model.payload import Json, JsonObject

_EXAMPLE = r'{"externalId": "{\"workflowId\": \"...\", \"taskRefName\": \"...\"}"}'


def without_envelope(origin: Origin) -> Origin:
    body, message_id = unwrap(origin.body)
    return replace(origin, body=body, message_id=message_id if message_id and not origin.replay else origin.message_id)


def read_answer(origin: Origin) -> tuple[str, Reply]:
    """Read the dead letter of a task result that was posted by reference over HTTP."""
    assert origin.answer
    return origin.answer.run_id, reply_for(origin, _object(origin.body, "The body"))


def read_reply(origin: Origin, large: JsonObject | None = None, *, ends_only_waits: bool) -> tuple[str, Reply]:
    """Return the id of the run that the message is for, and the command. Raise `Invalid` if it names none.

    `large` is the content of a body that is only a pointer.
    """
    assert origin.status
    if large is None:
        refuse_s3_pointer(origin.body)
        payload = fields = _object(origin.body, "The body")
    else:
        names = ("externalId", "reasonForIncompletion")
        payload, fields = large, large | {name: inlined(each) for name in names for each in member(large, name)}
    external_id = _find(fields, "externalId")
    if not isinstance(external_id, str | dict):
        raise Invalid.at("", f"The body has no externalId. It should look like {_EXAMPLE}.")
    target = _object(external_id, "externalId") if isinstance(external_id, str) else external_id
    if not (workflow_id := _text(target, "workflowId")):
        raise Invalid.at("", "externalId has no workflowId.")
    reason = fields.get("reasonForIncompletion") if origin.status == "FAILED" else None
    return workflow_id, Reply(
        origin,
        origin.status,
        payload,
        task_id=_text(target, "taskId"),
        ref=_text(target, "taskRefName"),
        reason=None if reason is None else str(reason),
        idempotency_key=_text(target, "idempotencyKey"),
        ends_only_waits=ends_only_waits,
    )


def run_named_by(body: str) -> str | None:
    """Return the `workflowId` of a reply, "" if it has none, or None if the reply itself is stored elsewhere."""
    with contextlib.suppress(Invalid):
        target = _find(_object(unwrap(body).body, "The body"), "externalId")
        target = _object(target, "externalId") if isinstance(target, str) else target
        if isinstance(target, dict):
            return _text(target, "workflowId") or ""
    return None if s3_address(body) else ""


def _object(text: str, what: str) -> JsonObject:
    value = json_in(text, what)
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
