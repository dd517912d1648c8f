"""Noticing an old snapshot in Postgres, and moving the bounds of `store.bounds` for as long as it is open."""

import math
import time

from podium_engine.runtime.namespaces.standby import Standby
from podium_engine.store import bounds
from podium_engine.store.bounds import heads
from podium_engine.store.database import Database

# A snapshot is old once this many transactions have begun after it.
OLD_SNAPSHOT_TRANSACTIONS = 1000
CHECK_SECONDS = 5
_PROBE_SECONDS = 0.25
# A sweep reads every dead row, so sweeps are at least this many times their duration apart.
_SWEEP_SPACING = 10
# A namespace that has not been used for this long drops its bounds, since keeping them takes queries.
_IDLE_SECONDS = 60


class DeadRows:
    def __init__(self, database: Database, standby: Standby) -> None:
        self._database = database
        self._standby = standby
        # While there is an old snapshot, the first transaction that it cannot see.
        self.horizon: str | None = None
        self._check_at = time.monotonic() + CHECK_SECONDS
        self._sweep_at = -math.inf
        self._uses, self._used_at = -1, 0.0

    async def step(self) -> float:
        if time.monotonic() >= self._check_at:
            await self._check()
        if not self._database.bounds.are_in_use:
            return CHECK_SECONDS
        began_at = time.monotonic()
        is_sweep = began_at >= self._sweep_at
        try:
            await heads.probe(self._database, is_sweep=is_sweep)
        except Exception:
            # A bound that no probe corrects could hide a row for ever.
            self._database.bounds.use(False)
            self._check_at = -math.inf
            raise
        if is_sweep:
            self._sweep_at = began_at + max(bounds.SWEEP_SECONDS, (time.monotonic() - began_at) * _SWEEP_SPACING)
        return _PROBE_SECONDS

    async def _check(self) -> None:
        if self._standby.namespace.is_default or self._uses != self._standby.uses:
            self._uses, self._used_at = self._standby.uses, time.monotonic()
        async with self._database.reading() as connection:
            age, horizon = await heads.oldest_snapshot(connection)
        self.horizon = horizon if age >= OLD_SNAPSHOT_TRANSACTIONS else None
        self._database.bounds.use(self.horizon is not None and time.monotonic() < self._used_at + _IDLE_SECONDS)
        self._check_at = time.monotonic() + CHECK_SECONDS
