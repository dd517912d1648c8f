"""Postgres, through asyncpg. Settings last for one transaction only, so that a pooler may sit in between."""

import asyncio
import functools
import itertools
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import asyncpg
from asyncpg.pool import PoolConnectionProxy
from sqlalchemy import ClauseElement, NullPool, literal_column, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.types import TypeEngine

from podium_engine.model.errors import CannotStart, Unavailable
from podium_engine.model.payload import to_text
from podium_engine.store import migrate
from podium_engine.store.database import (
    Clock,
    Connection,
    Database,
    DatabaseOptions,
    RolledBack,
    compile_positional,
    search_took_too_long,
)
from podium_engine.store.statements import Delete, Lookup, Row, Write

log = logging.getLogger(__name__)

_DIALECT = create_async_engine("postgresql+asyncpg://").dialect
_CHANNEL = "podium"
_SEARCHES_AT_ONCE = 2
_CONNECT_SECONDS = 5
_STATEMENT_SECONDS = 60
# In characters. A jsonb value holds at most 256 MB.
MAX_PARAMETER_LENGTH = 32_000_000

# Plans are cached while the tables are still tiny, when a scan looks cheapest, and then used on millions of rows.
# These settings leave the planner nothing but index look-ups.
PLANNER_SETTINGS = "".join(
    f"SET LOCAL {setting};"
    for setting in (
        *(f"enable_{method} = off" for method in ("seqscan", "bitmapscan", "sort", "hashjoin", "mergejoin")),
        "plan_cache_mode = force_generic_plan",
        "jit = off",
    )
)
# The timeouts keep a server that has been paused with locks in hand from stalling the others for long.
_BEGIN = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED;{PLANNER_SETTINGS}"
    "SET LOCAL lock_timeout = '2s';SET LOCAL idle_in_transaction_session_timeout = '20s'"
)
_BEGIN_READING = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;{PLANNER_SETTINGS}"
_BEGIN_SEARCHING = (
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
    "SET LOCAL plan_cache_mode = force_custom_plan;SET LOCAL jit = off;SET LOCAL statement_timeout = {milliseconds}"
)

# Options of libpq and of other drivers that turn up in pasted URLs. asyncpg would send them as server settings.
_FOREIGN_OPTIONS = ("channel_binding", "connect_timeout", "gssencmode", "keepalives", "pgbouncer")
# Classes of SQLSTATE that say nothing about the statement: connection, rollback, read-only, resources, operator.
_PASSING_STATES = ("08", "40", "25", "53", "55", "57", "58")


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, asyncpg.PostgresError):
        return str(getattr(error, "sqlstate", "")).startswith(_PASSING_STATES)
    is_bad_value = isinstance(error, ValueError)
    return isinstance(error, OSError | asyncpg.InterfaceError | asyncpg.InternalClientError) and not is_bad_value


def _type(kind: TypeEngine[Any]) -> str:
    return kind.compile(_DIALECT).split()[0]


def _array(position: int, kind: TypeEngine[Any]) -> str:
    return f"${position}::{_type(kind)}[]"


def _lookup_sql(lookup: Lookup, positions: Iterator[int]) -> str:
    names = [f"k{index}" for index in range(len(lookup.key_types))]
    keys = (literal_column(f"k.{name}", kind) for name, kind in zip(names, lookup.key_types, strict=True))
    # OFFSET 0 keeps the query from being merged with the list of keys, so it runs once for each, by index.
    query = lookup.build_on_postgres(*keys).offset(0).compile(dialect=_DIALECT, compile_kwargs={"literal_binds": True})
    arrays = ", ".join(_array(next(positions), kind) for kind in lookup.key_types)
    source = f"unnest({arrays}) WITH ORDINALITY k({', '.join(names)}, n)" if names else "(SELECT 1 AS n) k"
    return f"ARRAY(SELECT ROW(k.n, r) FROM {source}, LATERAL ({query}) r)"


@functools.cache
def fetch_sql(lookups: tuple[Lookup, ...]) -> str:
    positions = itertools.count(1)
    return "SELECT " + ", ".join(_lookup_sql(lookup, positions) for lookup in lookups)


@functools.cache
def write_sql(writes: tuple[Write, ...], notifies: bool) -> str:
    """Each write is one parameter. Rows to insert travel as JSON, which is far cheaper to encode than arrays."""
    parts = []
    for position, write in enumerate(writes, 1):
        if isinstance(write, Delete):
            [column] = write.columns
            sql = f"DELETE FROM {write.table.name} WHERE {column.name} = ANY({_array(position, column.type)})"
        else:
            values = ", ".join(f"(r->>{index})::{_type(column.type)}" for index, column in enumerate(write.columns))
            sql = f"{write.head} SELECT {values} FROM jsonb_array_elements(${position}::jsonb) r {write.tail}"
        parts.append(f"w{position} AS ({sql})")
    last = f"SELECT pg_notify('{_CHANNEL}', ${len(writes) + 1})" if notifies else "SELECT 1"
    return f"WITH {', '.join(parts)} {last}" if parts else last


def _parameters(write: Write, rows: Sequence[Row]) -> list[Any]:
    if isinstance(write, Delete):
        return [[key for (key,) in rows]]
    if len(encoded := to_text(rows)) <= MAX_PARAMETER_LENGTH or len(rows) == 1:
        return [encoded]
    middle = len(rows) // 2
    return _parameters(write, rows[:middle]) + _parameters(write, rows[middle:])


class _Connection(Connection):
    def __init__(self, raw: "PoolConnectionProxy[asyncpg.Record]", clock: Clock) -> None:
        self._raw = raw
        self.clock = clock

    async def fetch(self, wanted: Mapping[Lookup, Sequence[Row]]) -> dict[Lookup, list[list[Row]]]:
        found: dict[Lookup, list[list[Row]]] = {lookup: [[] for _ in keys] for lookup, keys in wanted.items()}
        # A fixed order keeps the number of distinct statements small.
        if lookups := tuple(sorted((lookup for lookup, keys in wanted.items() if keys), key=id)):
            arrays = [array for lookup in lookups for array in zip(*wanted[lookup], strict=True)]
            [record] = await self._raw.fetch(fetch_sql(lookups), *arrays)
            for lookup, rows in zip(lookups, record, strict=True):
                by_key = found[lookup]
                for ordinal, row in rows:
                    by_key[ordinal - 1].append(row)
        return found

    async def write(self, writes: Sequence[tuple[Write, Sequence[Row]]], hint: str | None = None) -> None:
        pending = [(write, part) for write, rows in writes if rows for part in _parameters(write, rows)]
        while pending or hint:
            # The parts of a write that had to be split go in statements of their own.
            first_parts = dict(reversed(pending))
            pending = [(write, part) for write, part in pending if first_parts[write] is not part]
            ordered = tuple(write for write, _ in writes if write in first_parts)
            values = [*(first_parts[write] for write in ordered), *([hint] if hint else [])]
            await self._raw.fetch(write_sql(ordered, bool(hint)), *values)
            hint = None

    async def run(self, statement: ClauseElement) -> list[Row]:
        sql, values = compile_positional(statement, _DIALECT)
        return [tuple(record) for record in await self._raw.fetch(sql, *values)]


class Postgres(Database):
    is_shared = True

    def __init__(self, url: str, clock: Clock, options: DatabaseOptions) -> None:
        super().__init__(clock, options)
        self._search_turns = asyncio.Semaphore(_SEARCHES_AT_ONCE)
        parts = urlsplit(url)
        given = parse_qsl(parts.query)
        if ignored := [name for name, _ in given if name.startswith(_FOREIGN_OPTIONS)]:
            log.warning("Ignoring these options of the database URL: %s", ", ".join(ignored))
        query = urlencode([option for option in given if option[0] not in ignored])
        self._dsn = f"postgresql://{parts.netloc}{parts.path}?{query}"
        self._address = parts.netloc.rpartition("@")[2] + parts.path

    async def open(self) -> None:
        try:
            await self._migrate()
        except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError, DBAPIError) as error:
            cause = getattr(error, "orig", error)
            raise CannotStart(f"Cannot use Postgres at {self._address}: {str(cause) or repr(cause)}") from None
        self._pool = await asyncpg.create_pool(
            self._dsn,
            min_size=1,
            max_size=self.options.pool_size,
            timeout=_CONNECT_SECONDS,
            command_timeout=_STATEMENT_SECONDS,
            statement_cache_size=500,
            max_cacheable_statement_size=0,
            reset=_keep_session,
        )

    async def _connect(self) -> "asyncpg.Connection[asyncpg.Record]":
        return await asyncpg.connect(self._dsn, timeout=_CONNECT_SECONDS)

    async def _migrate(self) -> None:
        engine = create_async_engine("postgresql+asyncpg://", async_creator=self._connect, poolclass=NullPool)
        async with engine.execution_options(isolation_level="READ COMMITTED").begin() as connection:
            # Servers that start together take turns, and the later ones find nothing left to do.
            await connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('podium migrations'))"))
            await connection.run_sync(migrate.upgrade)

    async def close(self) -> None:
        try:
            await asyncio.wait_for(self._pool.close(), _CONNECT_SECONDS)
        except TimeoutError:
            self._pool.terminate()

    def transaction(self) -> AbstractAsyncContextManager[Connection]:
        return self._transaction(_BEGIN)

    def reading(self) -> AbstractAsyncContextManager[Connection]:
        return self._transaction(_BEGIN_READING)

    @asynccontextmanager
    async def searching(self) -> AsyncIterator[Connection]:
        seconds = self.options.search_seconds
        begin = _BEGIN_SEARCHING.format(milliseconds=max(round(seconds * 1000), 1))
        async with self._search_turns, self._transaction(begin) as connection:
            try:
                yield connection
            except asyncpg.QueryCanceledError:
                raise search_took_too_long(seconds) from None

    @asynccontextmanager
    async def _transaction(self, begin: str) -> AsyncIterator[Connection]:
        try:
            raw = await self._pool.acquire(timeout=_CONNECT_SECONDS)
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise Unavailable(f"The database cannot be reached: {error!r}") from error
        committing = False
        try:
            await raw.execute(begin)
            yield _Connection(raw, self.clock)
            committing = True
            await raw.execute("COMMIT")
        except BaseException as error:
            await self._abandon(raw, error)
            if not _is_passing(error):
                raise
            if committing:
                raise Unavailable(f"The database failed during a commit, which may have happened: {error!r}") from error
            raise RolledBack(f"The database could not do this now: {error!r}") from error
        finally:
            await self._pool.release(raw)

    async def _abandon(self, raw: "PoolConnectionProxy[asyncpg.Record]", error: BaseException) -> None:
        # A connection that has gone read-only belongs to a former primary; a new one may reach the present one.
        reusable = isinstance(error, Exception) and not isinstance(error, OSError | asyncpg.ReadOnlySQLTransactionError)
        with suppress(Exception):
            if reusable:
                await raw.execute("ROLLBACK", timeout=_CONNECT_SECONDS)
                return
        with suppress(asyncpg.InterfaceError):
            raw.terminate()

    async def listen(self, on_hint: Callable[[str], None]) -> None:
        try:
            connection = await self._connect()
            try:
                lost = asyncio.Event()
                connection.add_termination_listener(lambda _: lost.set())
                await connection.add_listener(_CHANNEL, lambda _c, _pid, _channel, hint: on_hint(str(hint)))
                await lost.wait()
            finally:
                connection.terminate()
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise Unavailable(f"Cannot listen to the database: {error!r}") from error

    async def tidy_queues(self) -> None:
        # Autovacuum comes too late for a table whose every row is deleted within moments.
        await self._pool.execute(
            "VACUUM (TRUNCATE false, INDEX_CLEANUP on, SKIP_LOCKED) open_tasks, mailbox, jobs, outbox"
        )


async def _keep_session(_: object) -> None:
    """Nothing is set on a session, so a connection goes back to the pool without a round trip."""
