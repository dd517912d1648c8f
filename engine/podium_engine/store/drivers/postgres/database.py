"""`Database` on Postgres. Settings are local to each transaction, so that a transaction pooler can be used."""

import asyncio
import functools
import logging
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

import asyncpg
from sqlalchemy import text

from podium_engine.model.errors import CannotStart, Unavailable
from podium_engine.store.bounds import Bounds
from podium_engine.store.database import (
    COORDINATOR,
    Clock,
    Connection,
    Database,
    DatabaseOptions,
    LockTimedOut,
    NotPermitted,
    RolledBack,
    RowLockTimedOut,
    search_took_too_long,
)
from podium_engine.store.drivers import migrate
from podium_engine.store.drivers.copying import FROZEN, HAS_FREEZES, IS_FROZEN, Frozen, while_unfrozen
from podium_engine.store.drivers.postgres.channels import Channels
from podium_engine.store.drivers.postgres.citus import schemas
from podium_engine.store.drivers.postgres.citus.nodes import Nodes, check_is_coordinator, has_citus
from podium_engine.store.drivers.postgres.citus.statements import ON_THE_WORKER, RoutedConnection, begin_sql
from podium_engine.store.drivers.postgres.commits import commit, settings_for_commits
from podium_engine.store.drivers.postgres.connecting import CONNECTION_ERRORS, Raw
from podium_engine.store.drivers.postgres.hosts import Hosts
from podium_engine.store.drivers.postgres.pool import OwnLimits, Pool, Pooled, Share, error_summary, limited_by
from podium_engine.store.drivers.postgres.schema import Install, channel_of, find_install, quoted, use_sql
from podium_engine.store.drivers.postgres.statements import PostgresConnection
from podium_engine.store.drivers.postgres.url import CONNECT_SECONDS, PostgresUrl

log = logging.getLogger(__name__)

# A role that was granted the tables of an older release may check the schema, until a namespace is made.
_IS_UNREADABLE_AND_EMPTY = (
    "SELECT NOT has_table_privilege('namespaces', 'SELECT') AND pg_relation_size('namespaces') = 0"
)
HEARTBEAT_SECONDS = 2.0
_READ_ONLY_PAUSE_SECONDS = 0.25
# The longest that a connection chains transactions. A session reports its write statistics only outside a transaction,
# and autovacuum acts only on what has been reported.
_CHAIN_SECONDS = 1.0

# Plans are cached while the tables are still tiny, when a scan looks cheapest, and then used on millions of rows. These
# settings restrict the planner to index look-ups.
PLANNER_SETTINGS = "".join(
    f"SET LOCAL {setting};"
    for setting in (
        *(f"enable_{method} = off" for method in ("seqscan", "bitmapscan", "sort", "hashjoin", "mergejoin")),
        "plan_cache_mode = force_generic_plan",
        "jit = off",
    )
)
# The timeouts stop a server that freezes while holding locks from stalling the others for long.
_BEGIN, _BEGIN_WITH_SHORT_LOCK_TIMEOUT = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED;{PLANNER_SETTINGS}"
    f"SET LOCAL lock_timeout = '{timeout}';SET LOCAL idle_in_transaction_session_timeout = '20s'"
    for timeout in ("2s", "250ms")
)
_BEGIN_READING = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;{PLANNER_SETTINGS}"
_BEGIN_SEARCHING = (
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
    "SET LOCAL plan_cache_mode = force_custom_plan;SET LOCAL jit = off;SET LOCAL statement_timeout = {milliseconds}"
)
# The advisory lock serializes servers that start together. The lock timeout is needed because a migration that waits
# for a table blocks every later statement on that table.
_BEGIN_UPGRADE = """BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL statement_timeout = 0;
SELECT pg_advisory_xact_lock(hashtext('podium migrations'));
SET LOCAL lock_timeout = '10s';
"""
_BEGIN_INSPECTING = """BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL statement_timeout = 0;
SELECT pg_advisory_xact_lock_shared(hashtext('podium migrations'));
"""
_HAS_TABLES = f"SELECT to_regclass('{migrate.VERSION_TABLE}') IS NOT NULL"
_MAY_CREATE_SCHEMAS = "SELECT has_database_privilege(current_database(), 'CREATE')"
_ROW_LOCKERS = text(
    "SELECT virtualtransaction FROM pg_locks WHERE mode = 'RowShareLock' AND relation = to_regclass(:name) "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)
_QUEUE_TABLES = ("open_tasks", "mailbox", "jobs", "outbox")

# SQLSTATEs that are not caused by the statement: connection, rollback, read-only, resources and operator errors. A
# missing privilege or table is not the fault of any one run either.
_TRANSIENT_STATES = ("08", "40", "25", "53", "55", "57", "58", "42501", "42P01")
_CONNECTION_LOST_STATES = ("08", "57P")
# The subset for which an immediate retry would not help, such as a full disk.
_NO_RETRY_STATES = ("53", "58", "42")
_INTERNAL_ERROR = "XX000"


def _state(error: BaseException) -> str:
    return str(getattr(error, "sqlstate", ""))


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, asyncpg.PostgresError):
        return _state(error).startswith(_TRANSIENT_STATES)
    return isinstance(error, CONNECTION_ERRORS) and not isinstance(error, ValueError)


class Postgres(Database):
    is_shared = True
    # A comment that begins every statement.
    _label = ""

    def __init__(self, url: str, clock: Clock, options: DatabaseOptions) -> None:
        super().__init__(clock, options)
        self._url = PostgresUrl.parse(url)
        self._hosts = Hosts(self._url)
        self._listen_hosts = Hosts(PostgresUrl.parse(options.listen_url)) if options.listen_url else None
        if self._listen_hosts:
            self._hosts.on_failover.add(self._listen_hosts.invalidate_choice)
        self._read_only_until = 0.0
        self._own_limits = OwnLimits(options.pool_size)
        self._channels = Channels()

    async def open(self) -> None:
        async with self._dedicated_transaction() as raw:
            if is_citus := await has_citus(raw):
                await check_is_coordinator(raw, self._url.address)
            install = await find_install(raw, self._url)
            # A pooler reports a made-up process id to its clients.
            is_pooled = (
                self._url.names_a_pooler or await raw.fetchval("SELECT pg_backend_pid()") != raw.get_server_pid()
            )
            self._commit_settings = await settings_for_commits(raw, self._url)
        if migrate.is_behind(install.revision):
            if not self.options.migrates:
                raise CannotStart(migrate.what_to_do(install.revision))
            install = await self._upgrade()
        self._use(install.schema)
        if not is_pooled:
            self._listen_hosts = self._listen_hosts or self._hosts
        elif not self._listen_hosts and self.options.is_server:
            log.info("Postgres is behind a pooler. Set PODIUM_DB_LISTEN_URL to see other servers' work sooner.")
        self._is_pooled = is_pooled
        asked = self._url.prepared_statements
        size, caches_statements = self.options.pool_size, not is_pooled if asked is None else asked
        self._pool = Pool(self._hosts, size, caches_statements=caches_statements)
        self._own_share = Share(self._pool, size)
        self._nodes = Nodes(self._hosts, self._pool, size, caches_statements=caches_statements)
        if is_citus:
            async with self._own_transaction("BEGIN") as raw:
                await self._nodes.read(raw)

    def _use(self, schema: str) -> None:
        self._schema = self.storage = schema
        self._channel, self._use_schema = channel_of(schema), use_sql(schema)

    async def close(self) -> None:
        await self._nodes.close()
        await self._pool.close()
        for hosts in filter(None, (self._hosts, self._listen_hosts)):
            await hosts.close()

    async def revision(self) -> str | None:
        async with self._dedicated_transaction() as raw:
            return (await find_install(raw, self._url)).revision

    async def upgrade(self) -> str | None:
        return (await self._upgrade()).revision

    async def _upgrade(self) -> Install:
        async with self._dedicated_transaction(_BEGIN_UPGRADE) as raw:
            install = await find_install(raw, self._url)
            if install.obstacle:
                raise CannotStart(install.obstacle)
            if migrate.is_behind(install.revision):
                await schemas.run_script(raw, await _upgrade_statements(raw, install, is_default=True))
            await raw.execute(await settings_for_commits(raw, self._url))
            # A standby may take a long time to catch up with a migration.
            await commit(raw, has_written=False, then="BEGIN", waits_without_limit=True)
        if install.moves_from:
            log.warning("Moved Podium's tables from the schema %s to %s.", install.moves_from, install.schema)
        elif install.others:
            log.warning(
                "Created a separate install in the schema %s. To use the one in %s, name its schema in the URL.",
                install.schema,
                " or ".join(install.others),
            )
        return install

    async def upgrade_sql(self) -> str:
        async with self._dedicated_transaction() as raw:
            statements = await _upgrade_statements(raw, await find_install(raw, self._url), is_default=True)
            return f"{_BEGIN_UPGRADE}\n{statements}COMMIT;"

    def for_namespace(self, location: str) -> Database:
        return _NamespaceSchema(self, _schema_of(location))

    async def stored_namespaces(self) -> list[tuple[str, str]]:
        async with self._dedicated_transaction() as raw:
            install = await find_install(raw, self._url)
            if (install.revision or "") < migrate.HAS_NAMESPACES:
                return []
            await raw.execute(use_sql(install.schema))
            if await raw.fetchval(_IS_UNREADABLE_AND_EMPTY):
                return []
            return [(name, location) for name, location in await raw.fetch(migrate.READ_NAMESPACES)]

    async def drop_namespace(self, location: str) -> None:
        schema = _schema_of(location)
        async with self._own_transaction(_begin_changing(schema)) as raw:
            await raw.execute(f"DROP SCHEMA IF EXISTS {quoted(schema)} CASCADE")

    async def nodes_of_namespaces(self, locations: Collection[str]) -> dict[str, str]:
        await self._nodes.refresh()
        if not self._nodes.has_citus:
            return {}
        placed = {each: self._nodes.placements.get(_schema_of(each) if each else self._schema) for each in locations}
        return {each: placement.address if placement else COORDINATOR for each, placement in placed.items()}

    async def move_namespace(self, location: str, node: str) -> None:
        async with self._own_transaction("BEGIN;SET LOCAL statement_timeout = 0") as raw:
            await schemas.move(raw, _schema_of(location), node)

    @asynccontextmanager
    async def _dedicated_transaction(self, begin: str = _BEGIN_INSPECTING) -> AsyncIterator[Raw]:
        """Like `_own_transaction`, for a database that is not open. It leaves no task running."""
        try:
            async with self._own_transaction(begin) as raw:
                yield raw
        finally:
            await self._hosts.close()

    @asynccontextmanager
    async def _own_transaction(self, begin: str) -> AsyncIterator[Raw]:
        """Open a transaction on a dedicated connection.

        Its errors become `CannotStart`, with a message for operators.
        """
        # A migration may take any time, so no timeout can detect a lost host. Watch for a failover instead.
        watching = asyncio.create_task(self._hosts.watch_for_failover())
        try:
            raw = await self._hosts.connect()
            with self._hosts.closing_on_failover(raw):
                await raw.execute(begin)
                if (encoding := await raw.fetchval("SHOW server_encoding")) != "UTF8":
                    raise CannotStart(
                        f"The database at {self._url.address} has the encoding {encoding}, which cannot hold all text. "
                        "Use one made with `CREATE DATABASE ... ENCODING 'UTF8' TEMPLATE template0`, "
                        "and move any data to it with pg_dump and pg_restore."
                    )
                yield raw
                await raw.execute("COMMIT")
        except (*CONNECTION_ERRORS, ValueError, OverflowError) as error:
            raise CannotStart(f"Cannot use Postgres at {self._url.address}: {str(error) or repr(error)}") from None
        finally:
            watching.cancel()

    def transaction(self, *, has_short_lock_timeout: bool = False) -> AbstractAsyncContextManager[Connection]:
        if time.monotonic() < self._read_only_until:
            raise Unavailable("The database is read-only.")
        begin = f"{_BEGIN_WITH_SHORT_LOCK_TIMEOUT if has_short_lock_timeout else _BEGIN};{self._commit_settings}"
        if not has_short_lock_timeout:
            return self._on_its_node(functools.partial(self._outside_batch, begin))
        if share := self._nodes.share_for(self._schema):
            return self._nodes.after_any_switch(self._schema, lambda: self._transaction(share, begin, may_write=True))
        # Do not chain behind a pooler, where an idle transaction would hold a connection that other clients need.
        return self._transaction(self._own_share, begin, may_write=True, is_chained=not self._is_pooled)

    @asynccontextmanager
    async def _outside_batch(self, begin: str, share: Share) -> AsyncIterator[Connection]:
        async with limited_by(self._own_limits.writes), self._transaction(share, begin, may_write=True) as connection:
            yield connection

    def reading(self) -> AbstractAsyncContextManager[Connection]:
        return self._on_its_node(self._reading)

    def searching(self) -> AbstractAsyncContextManager[Connection]:
        return self._on_its_node(self._searching)

    def _on_its_node(
        self, begin: Callable[[Share], AbstractAsyncContextManager[Connection]]
    ) -> AbstractAsyncContextManager[Connection]:
        if share := self._nodes.share_for(self._schema):
            return self._nodes.after_any_switch(self._schema, functools.partial(begin, share))
        return begin(self._own_share)

    @asynccontextmanager
    async def _reading(self, share: Share) -> AsyncIterator[Connection]:
        async with (
            limited_by(self._own_limits.reads),
            limited_by(share.reads),
            self._transaction(share, _BEGIN_READING) as connection,
        ):
            yield connection

    @asynccontextmanager
    async def _searching(self, share: Share) -> AsyncIterator[Connection]:
        seconds = self.options.search_seconds
        begin = _BEGIN_SEARCHING.format(milliseconds=max(round(seconds * 1000), 1))
        async with (
            limited_by(self._own_limits.searches, seconds + CONNECT_SECONDS),
            limited_by(share.searches, seconds + CONNECT_SECONDS),
            limited_by(self._own_limits.reads),
            limited_by(share.reads),
            self._transaction(share, begin) as connection,
        ):
            try:
                yield connection
            except asyncpg.QueryCanceledError:
                raise search_took_too_long(seconds) from None

    @asynccontextmanager
    async def _transaction(
        self, share: Share, begin: str, *, may_write: bool = False, is_chained: bool = False
    ) -> AsyncIterator[Connection]:
        """With `is_chained`, the commit also begins the next transaction, which saves a round trip if it comes soon."""
        pool, is_routed = share.pool, share.is_for_worker
        pooled = await pool.acquire(accepts_chained=is_chained)
        raw, committing = pooled.raw, False
        begin = begin_sql(begin, self._schema) if is_routed else f"{begin};{self._use_schema}"
        connect = RoutedConnection if is_routed else PostgresConnection
        connection = connect(raw, self.clock, self._channel, self._label)
        connection.bounds = self.bounds
        try:
            if not pooled.is_begun:
                await raw.execute(begin, timeout=CONNECT_SECONDS)
                pooled.chained_since = time.monotonic()
            elif pooled.schema != self._schema:
                await raw.execute(self._use_schema, timeout=CONNECT_SECONDS)
            pooled.is_begun, pooled.schema = False, self._schema
            yield connection
            # A freeze waits for the lock that the deletion took, so one that is not seen here comes after the commit.
            if connection.has_only_deleted and await raw.fetchval(self._label + IS_FROZEN):
                raise Frozen
            committing = True
            is_chained = is_chained and time.monotonic() < pooled.chained_since + _CHAIN_SECONDS
            if may_write:
                then, on_worker = begin if is_chained else "", ON_THE_WORKER if is_routed else ""
                await commit(raw, has_written=connection.has_written, then=then, on_worker=on_worker)
            else:
                await raw.execute("COMMIT;")
            pooled.is_begun = is_chained
        except BaseException as error:
            await self._abandon(pool, pooled, error)
            # Citus adds a shard's number to the constraint's name.
            if isinstance(error, asyncpg.CheckViolationError) and FROZEN in error.args[0]:
                raise Frozen from None
            if isinstance(error, asyncpg.InvalidSQLStatementNameError):
                advice = "Take prepared_statements=true out of the database URL."
                raise Unavailable(f"The pooler does not keep prepared statements. {advice}") from error
            if isinstance(error, asyncpg.FeatureNotSupportedError) and not is_routed:
                await self._nodes.refresh()
                if self._schema in self._nodes.placements:
                    raise RolledBack("The namespace has just been moved to another database node.") from error
            # Citus gives no SQLSTATE of their own to many of its errors about a lost worker.
            if not (_is_transient(error) or (is_routed and _state(error) == _INTERNAL_ERROR)):
                raise
            why = error_summary(error)
            if committing:
                raise Unavailable(f"The database failed during a commit, which may have happened ({why}).") from error
            if isinstance(error, asyncpg.LockNotAvailableError):
                # Postgres gives a context, which names the row, only for a wait for a row.
                timed_out = RowLockTimedOut if getattr(error, "context", None) else LockTimedOut
                raise timed_out(f"Another transaction is holding what this needs ({why}).") from error
            kind = Unavailable if _state(error).startswith(_NO_RETRY_STATES) else RolledBack
            raise kind(f"The database could not do this now ({why}).") from error
        finally:
            self.bounds.end_transaction(connection)
            pool.release(pooled)

    async def _abandon(self, pool: Pool, pooled: Pooled, error: BaseException) -> None:
        # A connection that has become read-only is to a former primary. A new connection may reach the current one.
        is_read_only = isinstance(error, asyncpg.ReadOnlySQLTransactionError)
        if is_read_only and (now := time.monotonic()) < pooled.opened_at + _READ_ONLY_PAUSE_SECONDS:
            self._read_only_until = now + _READ_ONLY_PAUSE_SECONDS
        is_lost = isinstance(error, OSError) or _state(error).startswith(_CONNECTION_LOST_STATES)
        is_rolled_back = False
        try:
            if is_read_only or is_lost:
                pool.renew()
            if isinstance(error, Exception) and not is_lost:
                with suppress(*CONNECTION_ERRORS):
                    await pooled.raw.execute("ROLLBACK", timeout=CONNECT_SECONDS)
                    is_rolled_back = True
        finally:
            if not is_rolled_back:
                pooled.raw.terminate()

    async def listen(self, on_notification: Callable[[str], None], heartbeat: str) -> None:
        if not (hosts := self._listen_hosts):
            return
        try:
            raw = await hosts.connect(statement_seconds=CONNECT_SECONDS)
            with self._hosts.closing_on_failover(raw), self._channels.subscribed(self._channel, on_notification):
                # The heartbeat also detects a dead peer, which a connection that only listens would never notice.
                send_heartbeat = functools.partial(raw.execute, "SELECT pg_notify($1, $2)", self._channel, heartbeat)
                await self._channels.listen_on(raw, send_heartbeat, HEARTBEAT_SECONDS)
        except CONNECTION_ERRORS as error:
            # Check for a failover. If the host is frozen, the next connection would otherwise wait for it to time out.
            hosts.check_for_failover()
            raise Unavailable(f"Cannot listen to {hosts.url.address}: {str(error) or repr(error)}") from error

    async def wait_for_row_lockers(self, table: str, seconds: float) -> bool:
        # Requesting a conflicting lock would be simpler, but every later batch would queue behind that request.
        async def lockers() -> set[str]:
            async with self.reading() as connection:
                return {each for (each,) in await connection.run(_ROW_LOCKERS.bindparams(name=table))}

        awaited, began_at = await lockers(), time.monotonic()
        while awaited and (waited := time.monotonic() - began_at) < seconds:
            await asyncio.sleep(0.002 + waited / 20)
            awaited &= await lockers()
        return not awaited

    async def vacuum_queues(self) -> None:
        # Autovacuum runs too late for tables whose rows are all deleted within moments.
        tables = ", ".join(f"{quoted(self._schema)}.{table}" for table in _QUEUE_TABLES)
        pool = (self._nodes.share_for(self._schema) or self._own_share).pool
        pooled = await pool.acquire()
        try:
            await pooled.raw.execute(f"VACUUM (TRUNCATE false, INDEX_CLEANUP on, SKIP_LOCKED) {tables}")
        except BaseException:
            pooled.raw.terminate()
            raise
        finally:
            pool.release(pooled)


class _NamespaceSchema(Postgres):
    """A namespace's schema. It uses the connections, and the limits on them, of the default namespace's database."""

    def __init__(self, default: Postgres, schema: str) -> None:
        vars(self).update(vars(default))
        self.bounds = Bounds()
        self._own_limits = OwnLimits(self.options.pool_size)
        self._use(schema)
        # Postgres plans a prepared statement again whenever the search path differs from the last time. With a text of
        # its own, each namespace has its own prepared statement.
        self._label = f"/*{schema}*/"

    async def open(self) -> None:
        await self._nodes.refresh()
        async with self.reading() as connection:
            [(exists,)] = await connection.run(text(_HAS_TABLES))
            revision = (await connection.run(text(migrate.READ_REVISION)))[0][0] if exists else None
        if revision is None:
            raise migrate.is_lost(f"the schema {self._schema}")
        if migrate.is_behind(revision):
            if not self.options.migrates:
                raise CannotStart(migrate.what_to_do(revision))
            await self.upgrade()

    async def close(self) -> None:
        pass

    async def revision(self) -> str | None:
        async with self._own_transaction("BEGIN") as raw:
            return (await self._install(raw)).revision

    async def upgrade(self) -> str | None:
        async with self._own_transaction(_begin_changing(self._schema)) as raw:
            install = await self._install(raw)
            if install.preparation and not await raw.fetchval(_MAY_CREATE_SCHEMAS):
                role, database = map(quoted, (await raw.fetch("SELECT current_user, current_database()"))[0])
                raise NotPermitted(
                    f"A namespace is a schema, and the role {role} may not create one. "
                    f"Have an administrator run `GRANT CREATE ON DATABASE {database} TO {role}`."
                )
            if migrate.is_behind(install.revision):
                await schemas.run_script(raw, await _upgrade_statements(raw, install, is_default=False))
            if install.preparation and await schemas.has_workers(raw):
                await schemas.distribute(raw, self._schema)
            await raw.execute(await settings_for_commits(raw, self._url))
            await commit(raw, has_written=False, then="BEGIN", waits_without_limit=True)
        return install.revision

    async def upgrade_sql(self) -> str:
        async with self._own_transaction("BEGIN") as raw:
            statements = await _upgrade_statements(raw, await self._install(raw), is_default=False)
            return f"{_begin_changing(self._schema)}\n{statements}COMMIT;"

    async def _install(self, raw: Raw) -> Install:
        await raw.execute(self._use_schema)
        if await raw.fetchval(_HAS_TABLES):
            return Install(self._schema, await raw.fetchval(migrate.READ_REVISION))
        return Install(self._schema, None, preparation=[f"CREATE SCHEMA {quoted(self._schema)}"])

    async def listen(self, on_notification: Callable[[str], None], heartbeat: str) -> None:
        with self._channels.subscribed(self._channel, on_notification):
            await asyncio.Event().wait()


def _schema_of(location: str) -> str:
    return f"podium_{location.replace('-', '_')}"


def _begin_changing(schema: str) -> str:
    """A namespace has a lock of its own, so that its migration holds up no other's."""
    return _BEGIN_UPGRADE.replace("'podium migrations'", f"'podium migrations of {schema}'")


async def _upgrade_statements(raw: Raw, install: Install, *, is_default: bool) -> str:
    first = "".join(f"{statement};\n" for statement in (*install.preparation, use_sql(install.schema)))
    migration = await asyncio.to_thread(migrate.statements, "postgresql", install.revision)
    if (install.revision or "") >= HAS_FREEZES:
        await raw.execute(use_sql(install.moves_from or install.schema))
        if await raw.fetchval(IS_FROZEN):
            migration = while_unfrozen(migration, is_sqlite=False, is_default=is_default)
    return f"{first}\n{migration}"
