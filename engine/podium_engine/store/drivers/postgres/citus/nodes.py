"""Which node holds each schema, and the connections that are used for each node.

A transaction on a dead or frozen worker holds its connection to the coordinator. So each worker has a pool of its own,
which finds out about an outage as the coordinator's pool does, and then fails only the namespaces on that worker.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

from podium_engine.model.errors import CannotStart, Unavailable
from podium_engine.store.database import Connection, LockTimedOut
from podium_engine.store.drivers.migrate import VERSION_TABLE
from podium_engine.store.drivers.postgres.connecting import CONNECTION_ERRORS, Raw
from podium_engine.store.drivers.postgres.hosts import Hosts
from podium_engine.store.drivers.postgres.pool import Pool, Pooled, Share
from podium_engine.store.drivers.postgres.url import CONNECT_SECONDS

log = logging.getLogger(__name__)

# The placements only choose a pool, so an old one does no harm.
_PLACEMENTS_SECONDS = 2
_SECONDS_BETWEEN_PROBES = 0.4
# How long a transaction waits for its schema to be switched to another node.
_SWITCH_SECONDS = 10
_SWITCH_POLL_SECONDS = 0.05

_HAS_CITUS = "SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')"
_PLACEMENTS = f"""
SELECT nspname, groupid, nodename || ':' || nodeport
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace JOIN pg_dist_shard ON logicalrelid = pg_class.oid
    JOIN pg_dist_placement USING (shardid) JOIN pg_dist_node USING (groupid)
WHERE relname = '{VERSION_TABLE}' AND noderole = 'primary'
"""
_UNREACHABLE = """
SELECT nodename || ':' || nodeport FROM pg_dist_node
WHERE CASE WHEN groupid = $1 AND noderole = 'primary' THEN NOT citus_check_connection_to_node(nodename, nodeport) END
"""


class Placement(NamedTuple):
    # Citus's number for a node and its standbys. A failover changes the address, and not the group.
    group: int
    address: str


async def has_citus(raw: Raw) -> bool:
    return bool(await raw.fetchval(_HAS_CITUS))


async def read_placements(raw: Raw) -> dict[str, Placement]:
    """Return the node of each distributed schema that holds Podium's tables."""
    return {schema: Placement(*rest) for schema, *rest in await raw.fetch(_PLACEMENTS)}


class _WorkerPool(Pool):
    """Connections to the coordinator, each of which has reached one worker."""

    def __init__(self, hosts: Hosts, size: int, placement: Placement, *, caches_statements: bool) -> None:
        super().__init__(hosts, size, caches_statements=caches_statements)
        self._group, self._address = placement
        self._is_worker_reachable = True

    async def _connect(self) -> Pooled:
        pooled = await super()._connect()
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(pooled.raw.terminate)
            # Without the timeout, the sessions of abandoned probes would pile up on the coordinator.
            await pooled.raw.execute("BEGIN;SET LOCAL citus.node_connection_timeout = '4s'", timeout=CONNECT_SECONDS)
            if address := await pooled.raw.fetchval(_UNREACHABLE, self._group, timeout=CONNECT_SECONDS):
                self._address, self._is_unresponsive = address, True
                self._report_unreachable("the coordinator cannot connect to it")
                raise ConnectionRefusedError
            await pooled.raw.execute("COMMIT", timeout=CONNECT_SECONDS)
            on_failure.pop_all()
        if not self._is_worker_reachable:
            log.info("The database node %s can be reached again.", self._address)
        self._is_worker_reachable = True
        return pooled

    async def _responds_to_probe(self) -> bool:
        if self._is_unresponsive:
            # Each probe starts a process on the coordinator.
            await asyncio.sleep(_SECONDS_BETWEEN_PROBES)
        return await super()._responds_to_probe()

    def _refuse_if_unresponsive(self) -> None:
        if self._is_unresponsive:
            raise Unavailable("The database node that holds this namespace is not answering.")

    def _report_unreachable(self, why: str) -> None:
        if self._is_worker_reachable:
            log.warning("The database node %s cannot be reached: %s", self._address, why)
        self._is_worker_reachable = False


class Nodes:
    """The workers of a Citus cluster. Without the extension there are none, and this sends no statement by itself."""

    def __init__(self, hosts: Hosts, coordinator: Pool, size: int, *, caches_statements: bool) -> None:
        self._hosts, self._coordinator = hosts, coordinator
        self._size, self._caches_statements = size, caches_statements
        self.has_citus = False
        self.placements: dict[str, Placement] = {}
        self._read_at = 0.0
        self._reading: asyncio.Task[None] | None = None
        self._shares: dict[int, Share] = {}
        # For each schema that is being switched, the lock of the one transaction that keeps trying.
        self._switching: dict[str, asyncio.Lock] = {}

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
            await asyncio.wait([self._reading])
        for share in self._shares.values():
            await share.pool.close()

    def share_for(self, schema: str) -> Share | None:
        """Return the connections for a distributed schema, and None for any other."""
        if not self.has_citus:
            return None
        if time.monotonic() > self._read_at + _PLACEMENTS_SECONDS:
            self._read_at = time.monotonic()
            if not self._reading or self._reading.done():
                self._reading = asyncio.create_task(self._try_to_refresh())
        if not (placement := self.placements.get(schema)):
            return None
        if placement.group not in self._shares:
            pool = _WorkerPool(self._hosts, self._size, placement, caches_statements=self._caches_statements)
            self._shares[placement.group] = Share(pool, self._size, is_for_worker=True)
        return self._shares[placement.group]

    async def read(self, raw: Raw) -> None:
        """Read the placements in the transaction that is open on `raw`."""
        if self.has_citus or await has_citus(raw):
            self.placements, self._read_at, self.has_citus = await read_placements(raw), time.monotonic(), True

    async def refresh(self) -> None:
        pooled = await self._coordinator.acquire()
        try:
            await pooled.raw.execute("BEGIN", timeout=CONNECT_SECONDS)
            await self.read(pooled.raw)
            await pooled.raw.execute("COMMIT", timeout=CONNECT_SECONDS)
        except BaseException as error:
            pooled.raw.terminate()
            if isinstance(error, CONNECTION_ERRORS):
                raise Unavailable("The database could not say which node holds each namespace.") from error
            raise
        finally:
            self._coordinator.release(pooled)

    async def _try_to_refresh(self) -> None:
        with contextlib.suppress(Unavailable):
            await self.refresh()

    @contextlib.asynccontextmanager
    async def after_any_switch(
        self, schema: str, begin: Callable[[], AbstractAsyncContextManager[Connection]]
    ) -> AsyncIterator[Connection]:
        """Begin a transaction. While its schema is locked, as by a move, wait without holding a connection."""
        deadline = asyncio.get_running_loop().time() + _SWITCH_SECONDS
        async with contextlib.AsyncExitStack() as stack:
            while True:
                if schema in self._switching:
                    await self._wait_for_switch(schema, begin, deadline)
                try:
                    connection = await stack.enter_async_context(begin())
                    break
                except LockTimedOut:
                    self._switching.setdefault(schema, asyncio.Lock())
            yield connection

    async def _wait_for_switch(
        self, schema: str, begin: Callable[[], AbstractAsyncContextManager[Connection]], deadline: float
    ) -> None:
        try:
            async with asyncio.timeout_at(deadline), (turn := self._switching[schema]):
                while self._switching.get(schema) is turn:
                    await asyncio.sleep(_SWITCH_POLL_SECONDS)
                    with contextlib.suppress(LockTimedOut):
                        async with begin():
                            del self._switching[schema]
        except TimeoutError:
            raise Unavailable("The namespace is being moved to another database node, or migrated.") from None


async def check_is_coordinator(raw: Raw, address: str) -> None:
    """Notifications and the locks of migrations belong to one node, so all servers must use the same."""
    if await raw.fetchval("SELECT groupid <> 0 FROM pg_dist_local_group"):
        raise CannotStart(f"Postgres at {address} is a worker of a Citus cluster. Give Podium the coordinator's URL.")
