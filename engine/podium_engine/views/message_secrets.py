"""Redacting secrets from messages before they are stored. A sender can quote any secret, so all are searched for."""

from typing import TypeVar

import msgspec
from msgspec.structs import replace

from podium_engine.expressions.secrets.redaction import Redactor
from podium_engine.expressions.secrets.references import filled, reveal
from podium_engine.expressions.secrets.values import Secrets
from podium_engine.model.commands import ByMessage, Command, Reply, Start, Terminate, UpdateVariables
from podium_engine.model.messages import Origin
from podium_engine.model.payload import to_text
from podium_engine.model.secret_text import MARK, read_stored
from podium_engine.model.wire import parse

C = TypeVar("C", bound=Command)
T = TypeVar("T")


def redactor_of(secrets: Secrets) -> Redactor:
    return Redactor(secrets.every_name(), secrets)


def read_message(stored: str, shape: type[T]) -> T:
    """Decode a buffered reply or a dead letter's origin, with its secret references."""
    if MARK in stored:
        return msgspec.convert(read_stored(stored), shape)
    return msgspec.json.decode(stored, type=shape)


def real_body(origin: Origin, secrets: Secrets) -> str:
    """Return the body with its secrets filled in. Raises `MissingSecret` if one of them has been deleted or changed."""
    if origin.secret_uses:
        return to_text(reveal(parse(origin.body), origin.secret_uses, secrets))
    return str(filled(origin.body, secrets))


def redacted_origin(origin: Origin, redactor: Redactor) -> Origin:
    if answer := origin.answer:
        worker_id, reason = (text and redactor.message(text) for text in (answer.worker_id, answer.reason))
        answer = replace(answer, worker_id=worker_id, reason=reason)
    body = origin.body if origin.secret_uses else redactor.data(origin.body)
    return replace(origin, body=body, answer=answer, attributes=origin.attributes and redactor.data(origin.attributes))


def redacted_command(command: C, redactor: Redactor) -> C:
    """Redact a command.

    Secrets in data become references, to be filled in for later tasks. In a reason they are lost.
    """
    changes: dict[str, object] = {}
    match command:
        case Start():
            changes["request"] = replace(command.request, input=redactor.data(command.request.input))
        case Reply():
            changes["output"] = redactor.data(command.output)
        case UpdateVariables():
            changes["variables"] = redactor.data(command.variables)
        case ByMessage():
            changes["command"] = redacted_command(command.command, redactor)
    if isinstance(command, Reply | Terminate) and command.reason:
        changes["reason"] = redactor.message(command.reason)
    if isinstance(command, Start | Reply | ByMessage) and command.origin:
        changes["origin"] = redacted_origin(command.origin, redactor)
    return replace(command, **changes)
