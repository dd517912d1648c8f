"""One server's view of the circuits, and their changes as calls end.

Failures are counted in memory, and the stored circuits are read once a tick, so a healthy call costs no query. The
view may be a tick old, so every change is checked against the locked row.
"""

import asyncio
import itertools
import logging
import math
import time
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from podium_engine.runtime.background import TICK_SECONDS, until_available
from podium_engine.runtime.circuits import rules
from podium_engine.runtime.circuits.outcomes import PeerFailure
from podium_engine.store import circuits
from podium_engine.store.circuits import DESTINATION, Circuit, Key
from podium_engine.store.database import Connection, Database

log = logging.getLogger(__name__)

_MAX_STREAKS = 10_000
_VIEW_SECONDS = 0.8 * TICK_SECONDS
_RECENT_SECONDS = 1.5 * TICK_SECONDS
_KEEP_ERROR_MS = 24 * 3_600_000


class Call(NamedTuple):
    key: Key
    turn: int
    is_probe: bool
    # Only a call that began while the circuit was open shows that the peer has recovered.
    began_open: bool


class Breakers:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: dict[Key, Circuit] = {}
        self._streaks: dict[Key, rules.Streak] = {}
        self._turns = itertools.count()
        # Keeps a read from replacing a newer state, and a burst of failures from taking every connection.
        self._lock = asyncio.Lock()
        self._read_at = -math.inf
        self._clock_offset_ms = 0

    def now(self) -> int:
        """Estimate the database's time without a query."""
        return self._database.clock(round(time.time() * 1000)) + self._clock_offset_ms

    async def refresh(self) -> None:
        if time.monotonic() < self._read_at + _VIEW_SECONDS or (self._lock.locked() and self._read_at > -math.inf):
            return
        async with self._lock:
            if time.monotonic() >= self._read_at + _VIEW_SECONDS:
                async with self._database.reading() as connection:
                    self._known = {each.key: each for each in await circuits.read_all(connection)}
                    if self._known:
                        before, now = self.now(), await connection.now()
                        self._clock_offset_ms += now - min(max(now, before), self.now())
                self._read_at = time.monotonic()

    def open_circuit(self, key: Key) -> Circuit | None:
        circuit = self._known.get(key)
        return circuit if circuit and circuit.is_open else None

    def is_known_to_be_up(self, key: Key) -> bool:
        """Whether a recent reading showed no circuit that holds calls back or releases them gradually."""
        circuit = self._known.get(key)
        is_recent = time.monotonic() < self._read_at + _RECENT_SECONDS
        return is_recent and (circuit is None or circuit.state == "closed")

    def of_kind(self, kind: str) -> list[Circuit]:
        return [each for each in self._known.values() if each.kind == kind]

    def begin(self, key: Key, *, is_probe: bool = False) -> Call:
        return Call(key, next(self._turns), is_probe, is_probe or self.open_circuit(key) is not None)

    async def start_probe(self, connection: Connection, locked: Circuit, now: int) -> None:
        await self.save(connection, locked._replace(state="probing", due_at=now + rules.MAX_PAUSE_MS))

    async def save(self, connection: Connection, locked: Circuit) -> None:
        await circuits.put(connection, locked)
        self._known[locked.key] = locked

    async def remove(self, connection: Connection, locked: Circuit) -> None:
        await circuits.remove(connection, locked.key)
        self._known.pop(locked.key, None)

    async def answered(self, call: Call) -> None:
        """Note that the peer is up."""
        self._streaks.pop(call.key, None)
        known = self._known.get(call.key)
        if call.began_open or (known and known.state == "closed"):
            await until_available(lambda: self._close(call))

    async def _close(self, call: Call) -> None:
        async with self._lock, self._database.transaction() as connection:
            circuit = await circuits.lock(connection, call.key)
            if not circuit or circuit.state == "recovering" or (circuit.is_open and not call.began_open):
                return
            if circuit.kind == DESTINATION:
                await self.remove(connection, circuit)
            else:
                await self.save(
                    connection, circuit._replace(state="recovering", due_at=await connection.now(), steps=0)
                )
        if circuit.is_open:
            log.info("The circuit of %s has closed.", circuit.peer)

    async def failed(self, call: Call, failure: PeerFailure, requests: Iterable[Hashable]) -> Circuit | None:
        """Note that the peer failed these requests. Return its circuit if that is now open."""
        # Moved to the end, so that the peer that failed longest ago is the one to be forgotten.
        streak = self._streaks[call.key] = self._streaks.pop(call.key, rules.Streak())
        if len(self._streaks) > _MAX_STREAKS:
            del self._streaks[next(iter(self._streaks))]
        must_open = streak.add(requests, self.now(), began_turn=call.turn, turn=next(self._turns))
        if not (must_open or call.is_probe or self.open_circuit(call.key)):
            return None
        return await until_available(lambda: self._store_failure(call, failure, must_open=must_open))

    async def _store_failure(self, call: Call, failure: PeerFailure, *, must_open: bool) -> Circuit | None:
        async with self._lock:
            if (known := self.open_circuit(call.key)) and not (call.is_probe or failure.retry_after_seconds):
                return known
            async with self._database.transaction() as connection:
                now, circuit = await connection.now(), await circuits.lock(connection, call.key)
                if circuit and circuit.is_open:
                    after = rules.after_failed_probe if call.is_probe else rules.after_other_failure
                    circuit = after(circuit, failure, now)
                elif must_open:
                    circuit = rules.opened(call.key, failure, now)
                    log.warning("The circuit of %s has opened, so its work waits: %s", circuit.peer, failure.reason)
                else:
                    return None
                await self.save(connection, circuit)
            return circuit

    async def not_made(self, call: Call) -> None:
        """Note that the call told nothing about the peer. If it was a probe, another may start at once."""

        async def end_probe() -> None:
            async with self._lock, self._database.transaction() as connection:
                if (circuit := await circuits.lock(connection, call.key)) and circuit.state == "probing":
                    await self.save(connection, circuit._replace(state="open", due_at=await connection.now()))

        if call.is_probe:
            await until_available(end_probe)

    async def keep_error(self, key: Key, error: str) -> None:
        """Keep the error that ended a message, for a day or until the destination answers another call."""

        async def keep() -> None:
            async with self._lock, self._database.transaction() as connection:
                now, circuit = await connection.now(), await circuits.lock(connection, key)
                if not (circuit and circuit.is_open):
                    await self.save(connection, Circuit(*key, "closed", now, now + _KEEP_ERROR_MS, 0, error))

        await until_available(keep)
