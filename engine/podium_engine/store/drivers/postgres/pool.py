"""The pool of Postgres connections, and its handling of outages.

A database that refuses connections fails fast. One that is frozen or unreachable does not respond at all, so queued
callers would each wait for a timeout in turn. When callers are waiting and none gets a response, the pool therefore
probes with a new connection. If the probe gets no response either, the pool fails all current and new callers until one
does. A slow caller also triggers a check for a failover, since a primary that has been replaced may still respond.

asyncpg's own pool is not used, because it cannot drop the connections that are in use and continue.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from datetime import datetime

from podium_engine.model.errors import Unavailable
from podium_engine.store.drivers.postgres.connecting import CONNECTION_ERRORS, Raw
from podium_engine.store.drivers.postgres.hosts import Hosts
from podium_engine.store.drivers.postgres.url import CONNECT_SECONDS

log = logging.getLogger(__name__)

_STATEMENT_SECONDS = 60
_ACQUIRE_SECONDS = 5
# Firewalls drop an idle connection after some minutes, without notifying either end.
_IDLE_SECONDS = 60
# How long a chained transaction may stay open unused.
_UNUSED_TRANSACTION_SECONDS = 0.1
# Time without a response is counted in ticks, so that a pause of this process is not blamed on the database.
_TICK_SECONDS = 0.1
_TICKS_BEFORE_PROBE = 10
_TICKS_FOR_PROBE = 25
_SLOW_SECONDS = 1.0
# At a connection's first array of records, asyncpg looks the type up in the system tables. That takes seconds while
# Citus filters its shards out of them, so it is done here, with the filter off. Plain Postgres ignores that setting.
_BEGIN_FIRST_QUERY = "BEGIN;SET LOCAL jit = off;SET LOCAL citus.show_shards_for_app_name_prefixes = '*'"
_FIRST_QUERY = "SELECT pg_postmaster_start_time(), ARRAY[ROW(1)]"
_SEARCHES_AT_ONCE = 2
# Connections that reads cannot use: one for each partition of the commit loop, and one for leases and other small
# writes.
_RESERVED_FOR_WRITES = 3


def error_summary(error: BaseException) -> str:
    """Describe an error for clients, without its text, which may hold addresses, user names and stored values."""
    state = getattr(error, "sqlstate", None)
    return type(error).__name__ + (f", SQLSTATE {state}" if state else "")


@contextlib.asynccontextmanager
async def limited_by(semaphore: asyncio.Semaphore, seconds: float = _ACQUIRE_SECONDS) -> AsyncIterator[None]:
    await _take(semaphore, seconds)
    try:
        yield
    finally:
        semaphore.release()


async def _take(semaphore: asyncio.Semaphore, seconds: float) -> None:
    if not semaphore.locked():
        await semaphore.acquire()
        return
    try:
        async with asyncio.timeout(seconds):
            await semaphore.acquire()
    except TimeoutError:
        raise Unavailable(f"No connection to the database came free within {seconds:g} seconds.") from None


@dataclass(eq=False, slots=True)
class Pooled:
    raw: Raw
    opened_at: float = field(default_factory=time.monotonic)
    idle_since: float = 0
    in_use_since: float = 0
    is_stale: bool = False
    # Whether it is in a chained transaction that has not been used yet, and so holds no lock and no snapshot.
    is_begun: bool = False
    # The schema that its latest transaction uses.
    schema: str = ""
    # When it was last outside a transaction.
    chained_since: float = 0


class Pool:
    def __init__(self, hosts: Hosts, size: int, *, caches_statements: bool) -> None:
        self._hosts = hosts
        hosts.on_failover.add(self._handle_failover)
        self._caches_statements = caches_statements
        self._capacity = asyncio.Semaphore(size)
        self._idle: list[Pooled] = []
        self._in_use: set[Pooled] = set()
        self._connecting: set[asyncio.Task[Pooled]] = set()
        self._server_started_at: datetime | None = None
        self._is_reachable = True
        self._is_unresponsive = False
        self._quiet_ticks = 0
        self._watching = asyncio.create_task(self._watch())
        self._ending = asyncio.create_task(self._end_unused_transactions())

    async def close(self) -> None:
        self._hosts.on_failover.discard(self._handle_failover)
        self._is_unresponsive = True
        self._watching.cancel()
        self._ending.cancel()
        tasks = [self._watching, self._ending, *self._connecting]
        self._drop_all()
        await asyncio.wait(tasks)

    async def acquire(self, *, accepts_chained: bool = False) -> Pooled:
        self._refuse_if_unresponsive()
        await _take(self._capacity, _ACQUIRE_SECONDS)
        try:
            self._refuse_if_unresponsive()
            pooled = self._take_idle(accepts_chained) or await self._add()
        except BaseException:
            self._capacity.release()
            raise
        self._in_use.add(pooled)
        pooled.in_use_since = time.monotonic()
        if accepts_chained or not pooled.is_begun:
            return pooled
        await self._end_and_release(pooled)
        return await self.acquire()

    def _take_idle(self, prefers_chained: bool) -> Pooled | None:
        while self._idle:
            pooled = next((each for each in reversed(self._idle) if each.is_begun == prefers_chained), self._idle[-1])
            self._idle.remove(pooled)
            if not pooled.raw.is_closed():
                return pooled
        return None

    async def _end_and_release(self, pooled: Pooled) -> None:
        try:
            with contextlib.suppress(*CONNECTION_ERRORS):
                await pooled.raw.execute("END", timeout=CONNECT_SECONDS)
                pooled.is_begun = False
        finally:
            if pooled.is_begun:
                pooled.raw.terminate()
            self.release(pooled)

    async def _end_unused_transactions(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            for pooled in [each for each in self._idle if each.is_begun]:
                is_unused = pooled in self._idle and pooled.idle_since < time.monotonic() - _UNUSED_TRANSACTION_SECONDS
                if is_unused and not self._capacity.locked():
                    await self._capacity.acquire()
                    self._idle.remove(pooled)
                    self._in_use.add(pooled)
                    pooled.in_use_since = time.monotonic()
                    await self._end_and_release(pooled)

    def release(self, pooled: Pooled) -> None:
        """Return a connection to the pool. Podium sets nothing at session level, so there is nothing to reset."""
        self._in_use.remove(pooled)
        self._capacity.release()
        if pooled.raw.is_closed():
            return
        self._quiet_ticks = 0
        if pooled.is_stale:
            pooled.raw.terminate()
        else:
            pooled.idle_since = time.monotonic()
            self._idle.append(pooled)

    def renew(self) -> None:
        """Replace every connection, since what broke one has probably broken all. Those in use may finish first."""
        while self._idle:
            self._idle.pop().raw.terminate()
        for pooled in self._in_use:
            pooled.is_stale = True

    def _terminate_all(self) -> None:
        self.renew()
        for pooled in self._in_use:
            pooled.raw.terminate()

    def _drop_all(self) -> None:
        self._terminate_all()
        for connecting in self._connecting:
            connecting.cancel()

    def _handle_failover(self) -> None:
        self._drop_all()
        self._is_unresponsive, self._quiet_ticks, self._server_started_at = False, 0, None

    def _refuse_if_unresponsive(self) -> None:
        if self._is_unresponsive:
            raise Unavailable("The database is not answering.")

    async def _add(self) -> Pooled:
        connecting = self._start_connecting()
        try:
            await asyncio.wait([connecting])
        except asyncio.CancelledError:
            _discard(connecting)
            raise
        if connecting.cancelled():
            self._refuse_if_unresponsive()
            return await self._add()
        try:
            return connecting.result()
        except CONNECTION_ERRORS as error:
            raise Unavailable(f"The database cannot be reached ({error_summary(error.__cause__ or error)}).") from error

    def _start_connecting(self) -> asyncio.Task[Pooled]:
        connecting = asyncio.create_task(self._connect())
        self._connecting.add(connecting)
        connecting.add_done_callback(self._connecting.discard)
        return connecting

    async def _connect(self) -> Pooled:
        try:
            with contextlib.ExitStack() as on_failure:
                raw = await self._hosts.connect(
                    caches_statements=self._caches_statements, statement_seconds=_STATEMENT_SECONDS
                )
                on_failure.callback(raw.terminate)
                # Run a query, since a pooler accepts a client even if there is no database behind it.
                await raw.execute(_BEGIN_FIRST_QUERY, timeout=CONNECT_SECONDS)
                started_at = await raw.fetchval(_FIRST_QUERY, timeout=CONNECT_SECONDS)
                await raw.execute("COMMIT", timeout=CONNECT_SECONDS)
                on_failure.pop_all()
        except CONNECTION_ERRORS as error:
            self._report_unreachable(str(error) or repr(error))
            raise
        if self._server_started_at not in (None, started_at):
            # The server was restarted or replaced. Old connections may never respond or close.
            self._terminate_all()
        if not self._is_reachable:
            log.info("The database can be reached again.")
        self._server_started_at, self._is_reachable = started_at, True
        return Pooled(raw)

    def _report_unreachable(self, why: str) -> None:
        if self._is_reachable:
            log.warning("The database cannot be reached: %s", why)
        self._is_reachable = False

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            while self._idle and self._idle[0].idle_since < time.monotonic() - _IDLE_SECONDS:
                self._idle.pop(0).raw.terminate()
            self._quiet_ticks = self._quiet_ticks + 1 if self._in_use or self._connecting else 0
            slow_if_before = time.monotonic() - _SLOW_SECONDS
            is_slow = any(each.in_use_since < slow_if_before for each in self._in_use)
            if is_slow or self._is_unresponsive or self._quiet_ticks >= _TICKS_BEFORE_PROBE:
                self._hosts.check_for_failover()
            if self._is_unresponsive:
                self._is_unresponsive = not await self._responds_to_probe() and self._is_unresponsive
            elif self._quiet_ticks >= _TICKS_BEFORE_PROBE:
                if not await self._responds_to_probe() and self._quiet_ticks:
                    self._report_unreachable("it does not answer")
                    self._is_unresponsive = True
                    self._drop_all()
                self._quiet_ticks = 0

    async def _responds_to_probe(self) -> bool:
        probe = self._start_connecting()
        try:
            for _ in range(_TICKS_FOR_PROBE):
                await asyncio.wait([probe], timeout=_TICK_SECONDS)
                if probe.done():
                    # A refusal by Postgres itself, such as too many connections, counts as a response. So does a
                    # failover.
                    return probe.cancelled() or not isinstance(probe.exception(), OSError)
            return False
        finally:
            _discard(probe)


class Share:
    """A pool, with limits that keep reads from starving writes, and searches from starving other reads."""

    def __init__(self, pool: Pool, size: int, *, is_for_worker: bool = False) -> None:
        self.pool = pool
        # Whether its transactions go to a worker of a Citus cluster.
        self.is_for_worker = is_for_worker
        self.reads = asyncio.Semaphore(_reads_at_once(size))
        # One more than any one namespace may make.
        self.searches = asyncio.Semaphore(min(_SEARCHES_AT_ONCE + 1, _reads_at_once(size) - 1))


class OwnLimits:
    """A namespace's callers queue among themselves first, so that another's caller is next for a connection."""

    def __init__(self, size: int) -> None:
        self.reads = asyncio.Semaphore(_reads_at_once(size))
        self.searches = asyncio.Semaphore(min(_SEARCHES_AT_ONCE, _reads_at_once(size) - 1))
        # For the writes outside batches.
        self.writes = asyncio.Semaphore(size)


def _reads_at_once(size: int) -> int:
    return max(size - _RESERVED_FOR_WRITES, 2)


def _discard(connecting: asyncio.Task[Pooled]) -> None:
    def close(_: object) -> None:
        if not connecting.cancelled() and not connecting.exception():
            connecting.result().raw.terminate()

    connecting.cancel()
    connecting.add_done_callback(close)
