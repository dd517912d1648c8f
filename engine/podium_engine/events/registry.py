"""Registering and reading event handlers."""

from collections.abc import Collection, Iterator

from podium_engine.decider.scripts import LANGUAGES
from podium_engine.model.errors import Conflict, NotFound, Violation
from podium_engine.model.handlers import EventHandler
from podium_engine.model.payload import to_text
from podium_engine.model.wire import document, name_problem
from podium_engine.plan.handler_checks import check_handler
from podium_engine.runtime.engine import Engine
from podium_engine.runtime.hints import OUTBOX
from podium_engine.runtime.metadata import Submitted
from podium_engine.store import definitions, handlers, tags
from podium_engine.store.handlers import StoredHandler


class Registry:
    def __init__(self, engine: Engine, reply_events: Collection[str]) -> None:
        self._engine = engine
        self._reply_events = reply_events

    async def register(self, submitted: list[Submitted], *, replacing: bool) -> None:
        """Register all of them or none."""
        rows = {}
        for each in submitted:
            handler = each.read(EventHandler)
            each.refuse([*self._check(handler), *await self._check_condition(handler)])
            body = to_text(document(handler, each.value))
            rows[handler.name] = StoredHandler(handler.name, handler.event, handler.active, body)
        async with self._engine.database.transaction() as connection:
            await definitions.begin_change(connection)
            known = {stored.name for stored in await handlers.all_handlers(connection)}
            if replacing and (unknown := rows.keys() - known):
                raise _no_such_handler(min(unknown))
            if not replacing and (taken := rows.keys() & known):
                raise Conflict(f"The event handler {min(taken)} already exists. Use PUT to change it.")
            await handlers.put_handlers(connection, list(rows.values()))
        self._engine.nudges[OUTBOX].set()

    async def all(self) -> list[StoredHandler]:
        async with self._engine.database.reading() as connection:
            return await handlers.all_handlers(connection)

    async def named(self, name: str) -> StoredHandler:
        if stored := next((each for each in await self.all() if each.name == name), None):
            return stored
        raise _no_such_handler(name)

    async def delete(self, name: str) -> None:
        async with self._engine.database.transaction() as connection:
            if name_problem(name) or not await handlers.delete_handler(connection, name):
                raise _no_such_handler(name)
            await tags.forget(connection, "handler", name)

    def _check(self, handler: EventHandler) -> Iterator[Violation]:
        yield from check_handler(handler)
        if handler.event in self._reply_events:
            yield Violation("event", "is a reply queue, whose messages end tasks without a handler")

    async def _check_condition(self, handler: EventHandler) -> list[Violation]:
        evaluator = handler.evaluator_type or ""
        if not handler.condition or evaluator == "value-param" or LANGUAGES.get(evaluator) == "python":
            return []
        error = await self._engine.system_tasks.sandbox.syntax_error(handler.condition)
        return [Violation("condition", f"is not valid JavaScript: {error}")] if error else []


def _no_such_handler(name: str) -> NotFound:
    return NotFound(f"No such event handler found by name: {name}")
