"""Reading the message history, and listing, replaying and discarding dead letters."""

import asyncio
from typing import NamedTuple

from msgspec.structs import replace

from podium_engine.decider.messages.replies import REDELIVERED
from podium_engine.features.messaging import message_queries
from podium_engine.features.messaging.inbound.actions import current_index
from podium_engine.features.messaging.inbound.dispatch import Dispatcher
from podium_engine.features.messaging.inbound.envelopes import json_in, payload_of
from podium_engine.features.messaging.masked_keys import masked_keys
from podium_engine.features.messaging.message_queries import Filters
from podium_engine.features.messaging.outbox_queries import origin_of
from podium_engine.features.secrets.service import Vault
from podium_engine.model.changes import Changes
from podium_engine.model.errors import Conflict, NotFound
from podium_engine.model.ids import Ids
from podium_engine.model.messages import FOR_HANDLERS, REPLAY_PREFIX, Origin, Publication, Replay
from podium_engine.model.payload import to_text
from podium_engine.model.records import DeadLetter, MessageEntry, Outgoing, Receipt, is_id
from podium_engine.model.wire import name_problem, parse
from podium_engine.runtime.plans import Plans
from podium_engine.runtime.protocols import SaveChanges
from podium_engine.store.database import Database
from podium_engine.views.message_masking import ShownBody
from podium_engine.views.message_secrets import read_message

_MAX_ENTRIES = 1000


class LoadedDeadLetter(NamedTuple):
    row: DeadLetter
    origin: Origin
    body: ShownBody


def _could_match(filters: Filters) -> bool:
    given = {name: value for name, value in filters.items() if value is not None}
    return all(
        is_id(value) if name in ("id", "execution_id") else not name_problem(value) for name, value in given.items()
    )


class DeadLetters:
    def __init__(
        self,
        database: Database,
        vault: Vault,
        plans: Plans,
        ids: Ids,
        save: SaveChanges,
        outbox_wakeup: asyncio.Event,
        dispatcher: Dispatcher,
    ) -> None:
        self._database = database
        self._vault = vault
        self._plans = plans
        self._ids = ids
        self._save = save
        self._outbox_wakeup = outbox_wakeup
        self._dispatcher = dispatcher

    async def history(self, filters: Filters, start: int, size: int) -> tuple[int, list[MessageEntry]]:
        async with self._database.reading() as connection:
            return await message_queries.history(connection, filters, start, size) if _could_match(filters) else (0, [])

    async def page(self, filters: Filters, start: int, size: int) -> tuple[int, list[LoadedDeadLetter]]:
        await self._vault.catch_up()
        async with self._database.reading() as connection:
            total, rows = (
                await message_queries.dead(connection, filters, start, size) if _could_match(filters) else (0, [])
            )
            keys = await masked_keys(connection, self._plans, (row.execution_id for row in rows))
        origins = (read_message(row.origin, Origin) for row in rows)
        return total, [
            LoadedDeadLetter(row, origin, ShownBody(origin, keys[row.execution_id], self._vault.secrets))
            for row, origin in zip(rows, origins, strict=True)
        ]

    async def get(self, dead_letter_id: str) -> LoadedDeadLetter:
        _, found = await self.page({"id": dead_letter_id}, 0, 1)
        if not found:
            raise _no_such_dead_letter(dead_letter_id)
        return found[0]

    async def discard(self, dead_letter_id: str) -> None:
        async with self._database.transaction() as connection:
            if not is_id(dead_letter_id) or not await message_queries.delete_dead(connection, dead_letter_id):
                raise _no_such_dead_letter(dead_letter_id)
            # A replay of it may be buffered for a task. This receipt keeps that replay from being applied.
            withdrawn = Receipt(Replay(dead_letter_id).key, None, await connection.now())
            await self._save(connection, Changes(receipts=[withdrawn]))

    async def replay(self, dead_letter_id: str, body: str | None) -> list[MessageEntry]:
        """Process the message again, and return the new history entries. The dead letter stays until it is applied.

        The replay's message id is derived from the dead letter's, so repeated replays apply each action only once.
        """
        dead_letter, stored, shown = await self.get(dead_letter_id)
        is_edited = body not in (None, shown.text)
        if body is not None and is_edited and payload_of(shown.text) != shown.text:
            json_in(body, "The dead letter is unchanged, since the new body")
        body = shown.restore(body) if body is not None and is_edited else shown.real()
        message_id = REPLAY_PREFIX + dead_letter.id
        if stored.kind and await self._goes_to_outbox(stored.source, is_edited):
            message = Publication(stored.kind, parse(stored.body), stored.secret_uses, stored.masked_fields, message_id)
            if is_edited:
                message = replace(message, body=parse(body), secret_uses=[], original=stored.body)
            await self._send_again(dead_letter, stored.source, message)
            return []
        origin = replace(
            stored,
            source=stored.source.removeprefix(FOR_HANDLERS),
            message_id=message_id,
            body=body,
            kind=None,
            age_ms=0,
            envelope_id=None,
            body_digest=None,
            secret_uses=[],
            replay=Replay(dead_letter.id),
        )
        earlier = {entry.id for entry in await self._entries_of(origin)}
        if origin.answer:
            await self._dispatcher.answer(origin)
        elif origin.inbox_of:
            await self._dispatcher.push(origin)
        elif origin.status:
            await self._dispatcher.reply(origin)
        else:
            await self._replay_to_handlers(origin)
        entries = [entry for entry in await self._entries_of(origin) if entry.id not in earlier]
        if entries and all(_is_done(entry, is_edited) for entry in entries):
            async with self._database.transaction() as connection:
                await message_queries.delete_dead(connection, dead_letter.id)
        return entries

    async def _goes_to_outbox(self, sink: str, is_edited: bool) -> bool:
        """A message for handlers is applied at once if it can be, so that its dead letter stays if they skip it."""
        if not sink.startswith(FOR_HANDLERS):
            return True
        subscribers = await self._dispatcher.handlers_of(sink.removeprefix(FOR_HANDLERS))
        return not is_edited and (not subscribers or any(each.pause_id for each in subscribers))

    async def _replay_to_handlers(self, origin: Origin) -> None:
        subscribers = [
            each
            for each in await self._dispatcher.handlers_of(origin.source)
            if origin.handler in (None, each.handler.name)
        ]
        if paused := [handler.name for handler, pause_id in subscribers if pause_id]:
            raise Conflict(
                f"The handler {paused[0]} is paused, or has yet to apply the messages that it held. "
                "Replay this dead letter after that."
            )
        handlers = [each.handler for each in subscribers]
        if handlers and origin.action_index is not None:
            if (index := current_index(handlers[0], origin)) is None:
                raise Conflict(
                    f"The handler {origin.handler} has changed too much to tell which action this dead letter is "
                    "for. Leave that action as it was, or change no other."
                )
            origin = replace(origin, action_index=index)
        if not handlers and origin.handler:
            raise Conflict(f"The handler {origin.handler} is no longer active on {origin.source}.")
        if not handlers:
            raise Conflict(f"No handler is active on {origin.source}, so an edited body cannot be tried.")
        assert origin.replay
        is_partial = origin.action_index is None and sum(len(each.actions) for each in handlers) > 1
        await self._dispatcher.handle(
            replace(origin, replay=replace(origin.replay, is_partial=is_partial)), subscribers
        )

    async def _entries_of(self, origin: Origin) -> list[MessageEntry]:
        return (await self.history({"message_id": origin.message_id}, 0, _MAX_ENTRIES))[1]

    async def _send_again(self, dead_letter: DeadLetter, sink: str, message: Publication) -> None:
        async with self._database.transaction() as connection:
            if await message_queries.delete_dead(connection, dead_letter.id):
                now, run_id = await connection.now(), dead_letter.execution_id
                row = Outgoing(self._ids.new(now), run_id, None, sink, run_id, now, 0, to_text(message))
                changes = Changes(outgoing=[row])
                origin = replace(origin_of(row), source=sink.removeprefix(FOR_HANDLERS))
                changes.record(origin, "KEPT", "It is queued to be sent again.", id=row.id, run_id=run_id, now=now)
                await self._save(connection, changes)
        self._outbox_wakeup.set()


def _is_done(entry: MessageEntry, is_edited: bool) -> bool:
    """Return whether the message has had its effect. A used idempotency key shows that, unless the body was edited."""
    is_repeat = entry.outcome == "DUPLICATE" and (entry.detail == REDELIVERED or not is_edited)
    return entry.outcome == "APPLIED" or is_repeat


def _no_such_dead_letter(dead_letter_id: str) -> NotFound:
    return NotFound(f"No such dead letter found by id: {dead_letter_id}")
