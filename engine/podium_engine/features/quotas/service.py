"""A namespace's usage, and the check of its quotas for requests that start a run by way of a schedule's queue."""

import asyncio
import contextlib
import math
import time

from podium_engine.features.quotas import queries
from podium_engine.model.errors import Invalid, Unavailable
from podium_engine.model.namespaces import Namespace
from podium_engine.model.wire.view import View
from podium_engine.runtime.background import ON_USE, TICK_SECONDS, Background, Loop
from podium_engine.runtime.namespaces.quotas import Allowance
from podium_engine.store import quotas as counts
from podium_engine.store.database import Connection, Database

# After a measurement, the next waits this many times as long as it took.
_PAUSE_FACTOR = 20
_MAX_COUNTED_RUNS = 1_000_000
# A quicker measurement is made again for every caller.
_QUICK_SECONDS = 2
_WAIT_SECONDS = 10


class NamespaceUsage(View):
    open_runs: int
    stored_bytes: int


class QuotaMeter:
    def __init__(self, database: Database, namespace: Namespace, background: Background) -> None:
        self._background = background
        self._reading: asyncio.Task[NamespaceUsage | None] | None = None
        self._database = database
        self._namespace = namespace
        self._measuring = asyncio.Lock()
        self._stored_bytes = 0
        self._took_seconds = 0.0
        self._measured_at = -math.inf

    def loops(self) -> list[Loop]:
        return [Loop("Measuring the stored bytes", self.measure_for_quota, due=[ON_USE])]

    async def usage(self) -> NamespaceUsage | None:
        """Return None if it cannot be read soon. The measurement then goes on, and a later caller gets its result."""
        if not self._reading or self._reading.done():
            self._reading = self._background.spawn(self._read_usage())
        done, _ = await asyncio.wait([self._reading], timeout=_WAIT_SECONDS)
        return next((each.result() for each in done if not each.cancelled()), None)

    async def _read_usage(self) -> NamespaceUsage | None:
        is_fresh = time.monotonic() < self._measured_at + self._took_seconds * _PAUSE_FACTOR
        with contextlib.suppress(Unavailable):
            if self._took_seconds < _QUICK_SECONDS or not is_fresh:
                await self._measure()
            async with self._database.reading() as connection:
                return NamespaceUsage(await counts.count_open_runs(connection, _MAX_COUNTED_RUNS), self._stored_bytes)
        return None

    async def measure_for_quota(self) -> float | None:
        if not self._limits_bytes:
            return None
        await self._measure()
        return max(self._took_seconds * _PAUSE_FACTOR, TICK_SECONDS)

    @property
    def _limits_bytes(self) -> bool:
        return self._namespace.settings.quotas.stored_bytes is not None

    async def take_start(self, connection: Connection) -> None:
        """Count a start that the caller's transaction queues, or raise `OverQuota`."""
        if self._namespace.settings.quotas:
            allowance = await Allowance.read(connection, self._namespace, await connection.now())
            allowance.take()
            await counts.save(connection, allowance.use)

    async def _measure(self) -> None:
        asked_at = time.monotonic()
        async with self._measuring:
            if self._measured_at - self._took_seconds >= asked_at:
                return
            began_at = time.monotonic()
            try:
                self._stored_bytes = await self._add_up()
            except Invalid:
                raise Unavailable("Measuring the stored bytes took too long, and was stopped.") from None
            self._measured_at = time.monotonic()
            self._took_seconds = self._measured_at - began_at
            if self._limits_bytes:
                async with self._database.transaction() as connection:
                    use = await counts.lock(connection)
                    if use.stored_bytes != self._stored_bytes:
                        await counts.save(connection, use._replace(stored_bytes=self._stored_bytes))

    async def _add_up(self) -> int:
        is_postgres = self._database.is_shared
        async with self._database.searching() as connection:
            total, large_tables = await queries.of_small_tables(connection, is_postgres=is_postgres)
        for table in large_tables:
            after = None
            while True:
                async with self._database.searching() as connection:
                    size, after = await queries.of_page(connection, table, after, is_postgres=is_postgres)
                total += size
                if after is None:
                    break
        return total
