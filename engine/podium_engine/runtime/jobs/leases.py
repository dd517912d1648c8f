"""The leases that this server holds on jobs or outgoing messages, and the asyncio tasks that process them."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Mapping

from podium_engine.model.errors import Unavailable
from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.runtime.background import Background
from podium_engine.store.database import Database
from podium_engine.store.jobs import leases
from podium_engine.store.jobs.leases import Leased

_RENEWALS_PER_LEASE = 5
_STOP_GRACE_SECONDS = 5


class Leases:
    def __init__(self, database: Database, table: Leased) -> None:
        self._database = database
        self._table: Leased = table
        # Prevents a renewal in flight from extending a lease that has just been released.
        self._lock = asyncio.Lock()
        self.held: set[str] = set()
        self.work = Background()

    def holds_any(self) -> bool:
        return bool(self.held)

    async def renew(self) -> float:
        """Renew every lease, and return the seconds until the next renewal."""
        async with self._lock:
            if self.held:
                async with self._database.transaction() as connection:
                    await leases.renew(connection, self._table, list(self.held))
        return JOB_LEASE_MS / 1000 / _RENEWALS_PER_LEASE

    async def give_back(self, delays_ms: Mapping[str, int]) -> None:
        """Release these leases, and make each row due again after its delay."""
        self.held -= delays_ms.keys()
        async with self._lock:
            released = await self._release_unlocked(delays_ms) if len(delays_ms) > 1 else set()
            for row_id in delays_ms.keys() - released:
                async with self._database.transaction() as connection:
                    await leases.end(connection, self._table, [row_id], delays_ms[row_id], waits=True)

    async def _release_unlocked(self, delays_ms: Mapping[str, int]) -> set[str]:
        by_delay: defaultdict[int, list[str]] = defaultdict(list)
        for row_id, delay_ms in delays_ms.items():
            by_delay[delay_ms].append(row_id)
        released: set[str] = set()
        async with self._database.transaction() as connection:
            for delay_ms, ids in by_delay.items():
                released.update(await leases.end(connection, self._table, ids, delay_ms, waits=False))
        return released

    async def stop(self) -> None:
        """Wait briefly for the work to finish.

        Then release its leases, so that another server need not wait for them to expire.
        """
        if self.work.tasks:
            await asyncio.wait(self.work.tasks, timeout=_STOP_GRACE_SECONDS)
        unfinished = dict.fromkeys(self.held, 0)
        await self.work.stop()
        with contextlib.suppress(Unavailable):
            await self.give_back(unfinished)
