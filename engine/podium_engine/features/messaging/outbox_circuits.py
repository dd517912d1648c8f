"""The circuits of the outbox's destinations. While one is open, its messages are neither read nor written."""

from collections.abc import Collection, Mapping

from podium_engine.features.messaging import outbox_queries
from podium_engine.model.records import Outgoing
from podium_engine.net.brokers import Failure
from podium_engine.runtime.circuits import rules
from podium_engine.runtime.circuits.breakers import Breakers, Call
from podium_engine.runtime.circuits.outcomes import PeerFailure
from podium_engine.store import circuits
from podium_engine.store.circuits import DESTINATION, Circuit, Key
from podium_engine.store.database import Connection, Database


class OutboxCircuits:
    def __init__(self, database: Database, breakers: Breakers) -> None:
        self._database = database
        self._breakers = breakers

    async def ready(self, due_sinks: Collection[str]) -> list[str]:
        """Return those of the sinks that may be sent to or probed now, and remove the rows that have expired."""
        await self._breakers.refresh()
        for each in self._breakers.of_kind(DESTINATION):
            if not (each.is_open and each.peer in due_sinks) and _has_expired(each, self._breakers.now()):
                async with self._database.transaction() as connection:
                    locked = await circuits.try_lock(connection, each.key)
                    if locked and _has_expired(locked, await connection.now()):
                        await self._breakers.remove(connection, locked)
        now = self._breakers.now()
        return [sink for sink in due_sinks if not (circuit := self._open(sink)) or circuit.due_at <= now]

    def _open(self, sink: str) -> Circuit | None:
        return self._breakers.open_circuit(Key(DESTINATION, sink))

    async def lease(self, connection: Connection, sink: str, count: int) -> tuple[list[Outgoing], Call]:
        """Lease up to `count` messages. While the circuit is open, lease one if it is this server's turn to probe."""
        key = Key(DESTINATION, sink)
        if not self._open(sink):
            return await outbox_queries.lease(connection, sink, count), self._breakers.begin(key)
        now, circuit, batch = await connection.now(), await circuits.try_lock(connection, key), []
        if circuit and circuit.is_open and circuit.due_at <= now:
            # Every other probe is a new message, so that a backlog of bad ones cannot keep the circuit open.
            if circuit.steps % 2:
                batch = await outbox_queries.lease_newest_untried(connection, sink)
            if batch := batch or await outbox_queries.lease(connection, sink, 1):
                await self._breakers.start_probe(connection, circuit, now)
        return batch, self._breakers.begin(key, is_probe=bool(batch))

    async def note(self, call: Call, answers: Mapping[str, Failure | None]) -> Circuit | None:
        """Note the broker's outcomes by message id, whose reasons are safe to show. Return the circuit if it failed."""
        outages = [each for each in answers.values() if each and each.is_outage]
        if not answers:
            await self._breakers.not_made(call)
        elif len(outages) < len(answers):
            await self._breakers.answered(call)
        else:
            asked = max(each.retry_after_seconds for each in outages)
            failure = PeerFailure(outages[0].reason, retry_after_seconds=asked)
            return await self._breakers.failed(call, failure, answers)
        return None

    async def note_given_up(self, sink: str, error: str) -> None:
        await self._breakers.keep_error(Key(DESTINATION, sink), error)


def _has_expired(circuit: Circuit, now: int) -> bool:
    return circuit.due_at + (rules.IDLE_MS if circuit.is_open else 0) <= now
