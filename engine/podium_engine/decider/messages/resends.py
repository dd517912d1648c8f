"""Recognising an answer that has been sent again, by its idempotency key or, if it has none, by its content."""

import hashlib
from collections.abc import Callable
from operator import attrgetter
from typing import TypeVar

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from podium_engine.decider.state import RunState
from podium_engine.model.commands import Control, Keyed, Reply
from podium_engine.model.errors import Conflict, Invalid
from podium_engine.model.large.pointers import without_keys
from podium_engine.model.messages import Origin
from podium_engine.model.needs import Loaded, Need
from podium_engine.model.payload import Json, to_text
from podium_engine.model.records import Receipt, is_id, receipt_key
from podium_engine.model.secret_text import parts_of
from podium_engine.model.wire import parse

RESEND_WINDOW_MS = 5 * 60_000
# A longer body is compared as text, since decoding it would hold up other runs. No broker carries one that long.
_MAX_DECODED_LENGTH = 1024 * 1024
# For a longer body, another round of loading costs less than computing its fingerprint ahead.
_MAX_HASHED_TWICE_LENGTH = 10_000

K = TypeVar("K", bound=Keyed)
C = TypeVar("C", bound=Control)

# A large value is encoded as its checksum and size, which are the same in whichever blob it is.
_sorted_json = msgspec.json.Encoder(order="sorted", enc_hook=attrgetter("pointer")).encode


def once(handler: Callable[[RunState, K], str | bool | None]) -> Callable[[RunState, K], str | bool | None]:
    """Make a handler idempotent on its command's key. If it returns False it did nothing, and the key stays unused."""

    def handle(run: RunState, command: K) -> str | bool | None:
        if not command.key:
            return handler(run, command)
        digest, key = digest_of(command), key_in(run, command.key, command.key_scope)
        if receipt := receipt_for(run, key):
            require_repeat(command.key, receipt.digest == digest)
            return receipt.answer or True
        answer = handler(run, command)
        if answer is not False:
            answered_id = answer if isinstance(answer, str) else None
            run.changes.receipts.append(Receipt(key, run.execution.id, run.now, digest, answered_id))
        return answer

    return handle


def once_per_key(handler: Callable[[RunState, C], None]) -> Callable[[RunState, C], None]:
    """Like `once`, with a key that outlasts a restart. A resent termination would otherwise end the restarted run."""

    def handle(run: RunState, command: C) -> None:
        if not command.key:
            handler(run, command)
            return
        key = receipt_key("control", run.execution.id, command.key)
        digest = _hash(to_text(replace(command, actor=None, limits=UNSET)))
        if receipt := receipt_for(run, key):
            require_repeat(command.key, receipt.digest == digest)
        else:
            handler(run, command)
            run.changes.receipts.append(Receipt(key, run.execution.id, run.now, digest))

    return handle


def digest_of(command: Keyed) -> str:
    return _hash([type(command).__name__, command.content()])


def require_repeat(key: str, is_repeat: bool) -> None:
    if not is_repeat:
        raise Conflict(f"The Idempotency-Key {key!r} has been used for another request. Give this one its own key.")


def key_in(run: RunState | Loaded, idempotency_key: str, scope: tuple[str, int] | None = None) -> str:
    # Return the receipt key for an idempotency key. A restart changes `created_at`, which frees the run's keys.
    return receipt_key("reply", *(scope or (run.execution.id, run.execution.created_at)), idempotency_key)


def receipt_for(run: RunState, key: str) -> Receipt | None:
    known: list[Receipt] = [*run.fact(Need("receipt", (key,))), *run.changes.receipts]
    return next((receipt for receipt in known if receipt.key == key), None)


def other_use_of_key(run: RunState, reply: Reply) -> str | None:
    """If the reply's key has been used for a different answer, return a sentence that says so."""
    receipt = receipt_for(run, key_in(run, reply.idempotency_key)) if reply.idempotency_key else None
    if not (receipt and receipt.answer and is_id(receipt.answer)):
        return None
    used = f"The idempotency key {reply.idempotency_key!r} has been used for"
    if not (task := run.task(receipt.answer)):
        # Without a rerun, only a loop's `keepLastN` can have deleted the task.
        return f"{used} an attempt that has been discarded since." if run.execution.generation else None
    is_same_task = reply.task_id == task.id if reply.task_id else reply.ref in (None, task.ref, task.name)
    is_same_end = task.is_open or (reply.status == "COMPLETED") == (task.status == "COMPLETED")
    return None if is_same_task and is_same_end else f"{used} another answer, which ended {task.name} as {task.status}."


def fingerprint_of(origin: Origin) -> str:
    """Return a hash that is equal for messages with the same source and the same JSON, however it is formatted."""
    body = origin.body_digest or without_keys(str(origin.body))
    try:
        content = parse(body) if len(body) <= _MAX_DECODED_LENGTH else body
    except Invalid:
        content = body
    return _hash([origin.source, origin.handler, origin.action_index, content, parts_of(origin.body)[1::2]])


def receipts_read_for(run: Loaded, reply: Reply, now: int) -> list[str]:
    """Return the keys of the receipts that will be read to tell whether a reply is a repeat."""
    keys = [reply.origin.key]
    if reply.idempotency_key:
        keys.append(key_in(run, reply.idempotency_key))
    elif len(reply.origin.body) <= _MAX_HASHED_TWICE_LENGTH:
        fingerprint = fingerprint_of(reply.origin)
        keys += (_window_key(run, fingerprint, at) for at in (now, now - RESEND_WINDOW_MS))
    return keys


def note_applied(run: RunState, fingerprint: str, received_at: int, task_id: str) -> None:
    key = _window_key(run, fingerprint, received_at)
    run.changes.receipts.append(Receipt(key, run.execution.id, received_at, answer=task_id))


def lately_applied_to(run: RunState, fingerprint: str) -> str | None:
    """Return the id of the task that an identical answer ended, if that answer came within the resend window."""
    since = run.now - RESEND_WINDOW_MS
    for key in (_window_key(run, fingerprint, at) for at in (run.now, since)):
        if (receipt := receipt_for(run, key)) and receipt.received_at > since:
            return receipt.answer
    return None


def _window_key(run: RunState | Loaded, fingerprint: str, at: int) -> str:
    # A receipt is never updated, so each time window has its own key. So has each generation of a reopened run.
    return receipt_key("content", run.execution.id, run.execution.generation, fingerprint, at // RESEND_WINDOW_MS)


def _hash(value: Json) -> str:
    return hashlib.sha256(_sorted_json(value)).hexdigest()[:40]
