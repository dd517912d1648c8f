"""Pausing and resuming handlers, and applying the messages that they held.

A held message is deleted only after its outcome is committed. If the server dies between the two, its receipts make the
repeat a duplicate. Until the last one is deleted, new messages are held behind it, so that they cannot overtake.
"""

import asyncio
import contextlib
import uuid
from collections.abc import Awaitable, Callable, Mapping

import msgspec
from msgspec.structs import replace

from podium_engine.features.messaging import handler_queries
from podium_engine.features.messaging.health import queries as health_queries
from podium_engine.features.messaging.health.model import HandlerHealth
from podium_engine.features.messaging.inbound.dispatch import Dispatcher, Subscriber
from podium_engine.features.messaging.pauses import queries
from podium_engine.features.messaging.pauses.queries import HandlerPause, HeldMessage
from podium_engine.features.messaging.registry import no_such_handler
from podium_engine.model.errors import Unavailable
from podium_engine.model.handlers import EventHandler
from podium_engine.model.ids import Ids, made_at
from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.model.messages import Origin
from podium_engine.model.wire import name_problem
from podium_engine.runtime.background import Loop
from podium_engine.store import definitions, due
from podium_engine.store.database import Connection, Database
from podium_engine.views.message_secrets import read_message

MESSAGES_PER_SLICE = 50
_HANDLERS_AT_ONCE = 4


class HandlerPauses:
    def __init__(
        self,
        database: Database,
        ids: Ids,
        dispatcher: Dispatcher,
        source_problems: Callable[[], Awaitable[Mapping[str, str]]],
    ) -> None:
        self._source_problems = source_problems
        self._database = database
        self._ids = ids
        self._dispatcher = dispatcher
        self._wakeup = asyncio.Event()
        self._at_once = asyncio.Semaphore(_HANDLERS_AT_ONCE)
        self._lease_id = str(uuid.uuid4())

    def loops(self) -> list[Loop]:
        return [Loop("Applying held messages", self.apply_held, self._wakeup, due=due.HELD_MESSAGES)]

    async def all(self) -> list[HandlerHealth]:
        async with self._database.reading() as connection:
            handlers = await health_queries.of_handlers(connection)
        return await self._with_source_problems(handlers)

    async def named(self, name: str) -> HandlerHealth:
        async with self._database.reading() as connection:
            handler = await _state(connection, name)
        return (await self._with_source_problems([handler]))[0]

    async def _with_source_problems(self, handlers: list[HandlerHealth]) -> list[HandlerHealth]:
        problems = await self._source_problems()
        return [replace(each, source_problem=problems.get(each.event)) for each in handlers]

    async def pause(self, name: str, actor: str | None, reason: str | None) -> HandlerHealth:
        """A repeat keeps the first pause as it is."""
        async with self._database.transaction() as connection:
            old, now = await _lock(connection, name), await connection.now()
            if not old:
                await queries.put(connection, HandlerPause(self._ids.new(now), name, now, 0, actor, reason))
            elif not old.is_in_force:
                await queries.put(connection, old._replace(paused_at=now, resumed_at=0, actor=actor, reason=reason))
            return await _state(connection, name)

    async def resume(self, name: str) -> HandlerHealth:
        async with self._database.transaction() as connection:
            if (pause := await _lock(connection, name)) and pause.is_in_force:
                await queries.put(connection, pause._replace(resumed_at=await connection.now()))
            state = await _state(connection, name)
        self._wakeup.set()
        return state

    async def apply_held(self) -> float | None:
        """Apply a slice of the messages of each resumed handler. Those of a deleted one become dead letters."""
        async with self._database.reading() as connection:
            pause_ids = await queries.with_messages_due(connection)
        async with asyncio.TaskGroup() as group:
            slices = [group.create_task(self._apply_slice(pause_id)) for pause_id in pause_ids]
        return 0 if any(each.result() for each in slices) else None

    async def _apply_slice(self, pause_id: str) -> bool:
        """Return whether there may be more to apply at once."""
        done: HeldMessage | None = None
        async with self._at_once:
            with contextlib.suppress(Unavailable):
                try:
                    for _ in range(MESSAGES_PER_SLICE):
                        if not (taken := await self._advance(pause_id, done, takes_next=True)):
                            return False
                        await self._apply(*taken)
                        done = taken[0]
                finally:
                    await self._advance(pause_id, done, takes_next=False)
                return True
        return False

    async def _advance(
        self, pause_id: str, done: HeldMessage | None, *, takes_next: bool
    ) -> tuple[HeldMessage, EventHandler | None, int] | None:
        """Delete the message that is done, and renew or give back the lease.

        Return the next message with its handler as it is now, or None for a deleted one, and the time.
        """
        async with self._database.transaction() as connection:
            if not (pause := await queries.lock(connection, pause_id)):
                return None
            now, handler, message = await connection.now(), None, None
            if done:
                pause = pause._replace(held_count=pause.held_count - await queries.delete_held(connection, done))
            if pause.leased_until <= now or pause.lease_id == self._lease_id:
                if takes_next and not pause.is_in_force:
                    handler = await _handler_named(connection, pause.handler) if pause.handler else None
                    if not handler or handler.active:
                        message = await queries.first_held(connection, pause_id)
                pause = pause._replace(leased_until=now + JOB_LEASE_MS if message else 0, lease_id=self._lease_id)
            await queries.put(connection, pause)
        return (message, handler, now) if message else None

    async def _apply(self, message: HeldMessage, handler: EventHandler | None, now: int) -> None:
        origin = read_message(message.origin, Origin)
        if handler:
            # The age keeps an answer from before a run's restart from being applied after it.
            age_ms = origin.age_ms + max(now - made_at(message.id), 0)
            await self._dispatcher.handle(replace(origin, age_ms=age_ms), [Subscriber(handler)])
        else:
            await self._dispatcher.give_up_held(origin)


async def _handler_named(connection: Connection, name: str) -> EventHandler | None:
    body = (await handler_queries.find_handlers(connection, [name])).get(name)
    return msgspec.json.decode(body, type=EventHandler) if body else None


async def _lock(connection: Connection, name: str) -> HandlerPause | None:
    """Serialize with other pauses and with the handler's deletion, and return its pause if it has one."""
    await definitions.lock(connection)
    if name_problem(name) or not await handler_queries.find_handlers(connection, [name]):
        raise no_such_handler(name)
    return await queries.lock_of_handler(connection, name)


async def _state(connection: Connection, name: str) -> HandlerHealth:
    if name_problem(name) or not (found := await health_queries.of_handlers(connection, name)):
        raise no_such_handler(name)
    return found[0]
