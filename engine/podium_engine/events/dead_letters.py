"""Looking at what messages did, and giving dead letters another chance."""

import msgspec
from msgspec.structs import replace

from podium_engine.events.dispatch import Dispatcher
from podium_engine.model.changes import Changes
from podium_engine.model.errors import Conflict, NotFound
from podium_engine.model.messages import Origin, Publication
from podium_engine.model.payload import to_text
from podium_engine.model.records import DeadLetter, MessageEntry, Outgoing, is_id
from podium_engine.model.wire import name_problem, parse
from podium_engine.runtime.engine import Engine
from podium_engine.runtime.hints import OUTBOX
from podium_engine.store import messages
from podium_engine.store.messages import Filters


def origin_of(letter: DeadLetter) -> Origin:
    return msgspec.json.decode(letter.origin, type=Origin)


def _could_match(filters: Filters) -> bool:
    given = {name: value for name, value in filters.items() if value is not None}
    return all(
        is_id(value) if name in ("id", "execution_id") else not name_problem(value) for name, value in given.items()
    )


class DeadLetters:
    def __init__(self, engine: Engine, dispatcher: Dispatcher) -> None:
        self._engine = engine
        self._dispatcher = dispatcher

    async def history(self, filters: Filters, start: int, size: int) -> tuple[int, list[MessageEntry]]:
        async with self._engine.database.reading() as connection:
            return await messages.history(connection, filters, start, size) if _could_match(filters) else (0, [])

    async def page(self, filters: Filters, start: int, size: int) -> tuple[int, list[DeadLetter]]:
        async with self._engine.database.reading() as connection:
            return await messages.dead(connection, filters, start, size) if _could_match(filters) else (0, [])

    async def get(self, letter_id: str) -> DeadLetter:
        _, found = await self.page({"id": letter_id}, 0, 1)
        if not found:
            raise _no_such_letter(letter_id)
        return found[0]

    async def discard(self, letter_id: str) -> None:
        async with self._engine.database.transaction() as connection:
            if not is_id(letter_id) or not await messages.delete_dead(connection, letter_id):
                raise _no_such_letter(letter_id)

    async def replay(self, letter_id: str, body: str | None) -> list[MessageEntry]:
        """Send it the way that it came, and give what came of that. If it fails again, it makes a new dead letter.

        The message's new id comes from the letter's, so replaying one letter twice has its effect once.
        """
        letter = await self.get(letter_id)
        origin = origin_of(letter)
        origin = replace(origin, message_id=f"replay-{letter.id}", body=origin.body if body is None else body, age_ms=0)
        if origin.kind:
            await self._send_again(letter, origin.source, Publication(origin.kind, parse(origin.body)))
            return []
        if origin.status:
            await self._dispatcher.reply(origin)
        else:
            listening = [
                each for each in await self._dispatcher.handlers_of(origin.source) if each.name == origin.handler
            ]
            if not listening or (origin.action_index or 0) >= len(listening[0].actions):
                raise Conflict(f"The handler {origin.handler} is no longer active on {origin.source} with that action.")
            await self._dispatcher.handle(origin, listening)
        async with self._engine.database.transaction() as connection:
            await messages.delete_dead(connection, letter.id)
        return (await self.history({"message_id": origin.message_id}, 0, 100))[1]

    async def _send_again(self, letter: DeadLetter, sink: str, message: Publication) -> None:
        engine = self._engine
        async with engine.database.transaction() as connection:
            if await messages.delete_dead(connection, letter.id):
                now, run_id = await connection.now(), letter.execution_id
                row = Outgoing(engine.ids.new(now), run_id, None, sink, run_id, now, 0, to_text(message))
                await engine.save(connection, Changes(outgoing=[row]))
        engine.nudges[OUTBOX].set()


def _no_such_letter(letter_id: str) -> NotFound:
    return NotFound(f"No such dead letter found by id: {letter_id}")
