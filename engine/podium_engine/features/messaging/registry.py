"""Registering and reading event handlers."""

import asyncio
from collections.abc import Collection, Iterator, Sequence

from podium_engine.decider.scripts import LANGUAGES
from podium_engine.definitions.handler_checks import check_handler
from podium_engine.definitions.submitted import Submitted
from podium_engine.features.messaging import handler_queries
from podium_engine.features.messaging.broker_clients import BrokerClients
from podium_engine.features.messaging.handler_queries import StoredHandler
from podium_engine.features.tags import queries as tag_queries
from podium_engine.model.errors import Conflict, NotFound, Violation
from podium_engine.model.handlers import EventHandler
from podium_engine.model.http.preconditions import UNCONDITIONAL, Precondition
from podium_engine.model.payload import Json, decode, to_text
from podium_engine.model.wire import document, name_problem
from podium_engine.sandbox import Sandbox
from podium_engine.store import definitions
from podium_engine.store.database import Connection, Database


class Registry:
    def __init__(
        self,
        database: Database,
        sandbox: Sandbox,
        outbox_wakeup: asyncio.Event,
        brokers: BrokerClients,
        reply_events: Collection[str],
    ) -> None:
        self._database = database
        self._sandbox = sandbox
        self._outbox_wakeup = outbox_wakeup
        self._brokers = brokers
        self._reply_events = reply_events

    async def checked(self, submitted: Submitted) -> EventHandler:
        handler = submitted.read(EventHandler)
        submitted.refuse([*self._check(handler), *await self._check_condition(handler)])
        return handler

    async def register(
        self, submitted: list[Submitted], *, replacing: bool, precondition: Precondition = UNCONDITIONAL
    ) -> list[str]:
        """Register all of them or none, and return their stored JSON."""
        given = [(await self.checked(each), each.value) for each in submitted]
        names = {handler.name for handler, _ in given}
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            stored = await handler_queries.find_handlers(connection, names)
            if replacing and (unknown := names - stored.keys()):
                raise no_such_handler(min(unknown))
            if not replacing and stored:
                raise Conflict(f"The event handler {min(stored)} already exists. Use PUT to change it.")
            for name in sorted(names):
                precondition.check(f"event handler {name}", stored.get(name))
            bodies = await put_handlers(connection, given)
        self.notify_changed()
        return bodies

    def notify_changed(self) -> None:
        """Wake the outbox, whose messages may have been waiting for a handler. Call this after the commit."""
        self._outbox_wakeup.set()

    async def all(self) -> list[StoredHandler]:
        async with self._database.reading() as connection:
            return await handler_queries.all_handlers(connection)

    async def named(self, name: str) -> StoredHandler:
        if stored := next((each for each in await self.all() if each.name == name), None):
            return stored
        raise no_such_handler(name)

    async def delete(self, name: str, precondition: Precondition = UNCONDITIONAL) -> None:
        async with self._database.transaction() as connection:
            await definitions.lock(connection)
            if name_problem(name) or not (found := await handler_queries.find_handlers(connection, [name])):
                raise no_such_handler(name)
            precondition.check(f"event handler {name}", found[name])
            await handler_queries.delete_handler(connection, name)
            await tag_queries.forget(connection, "handler", name)

    def _check(self, handler: EventHandler) -> Iterator[Violation]:
        yield from check_handler(handler, self._brokers.schemes)
        if handler.event in self._reply_events:
            yield Violation("event", "is a reply queue, whose messages end tasks without a handler")
        # A handler that has lost its grant can still be turned off.
        elif handler.active and (refusal := self._brokers.refusal("read", handler.event)):
            yield Violation("event", refusal)

    async def _check_condition(self, handler: EventHandler) -> list[Violation]:
        evaluator = handler.evaluator_type or ""
        if not handler.condition or evaluator == "value-param" or LANGUAGES.get(evaluator) == "python":
            return []
        error = await self._sandbox.syntax_error(handler.condition)
        return [Violation("condition", f"is not valid JavaScript: {error}")] if error else []


async def put_handlers(connection: Connection, given: Sequence[tuple[EventHandler, Json]]) -> list[str]:
    """Store checked handlers, each given with its JSON, after `begin_change`. Return the stored JSON."""
    stored, rows = await handler_queries.find_handlers(connection, [handler.name for handler, _ in given]), {}
    for handler, source in given:
        body = document(handler, source)
        if handler.name in stored:
            earlier = decode(stored[handler.name])
            body |= {
                name: earlier[name] for name in ("createdBy", "createTime") if earlier.get(name) and not body.get(name)
            }
        rows[handler.name] = StoredHandler(handler.name, handler.event, handler.active, to_text(body))
    await handler_queries.put_handlers(connection, list(rows.values()))
    return [row.body for row in rows.values()]


def no_such_handler(name: str) -> NotFound:
    return NotFound(f"No such event handler found by name: {name}")
