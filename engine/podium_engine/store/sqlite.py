"""SQLite: one server, one writer.

Statements run on the event loop, since they read cached pages and a thread would fight for the GIL at every
row. The commit, which waits for the disk, runs in a thread, and so do searches.
"""

import asyncio
import fcntl
import functools
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

from sqlalchemy import ClauseElement, NullPool, create_engine, literal_column
from sqlalchemy.dialects.sqlite.base import SQLiteDialect
from sqlalchemy.exc import DBAPIError

from podium_engine.model.errors import CannotStart, Unavailable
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

T = TypeVar("T")

_DIALECT = SQLiteDialect(paramstyle="qmark")
_LOCK_TRIES = 100
_STEPS_PER_TIME_CHECK = 20_000
_PASSING_CODES = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)

sqlite3.register_converter("BOOLEAN", lambda stored: stored != b"0")


@functools.cache
def lookup_sql(lookup: Lookup) -> str:
    keys = (literal_column(f"?{index}", kind) for index, kind in enumerate(lookup.key_types, 1))
    return str(lookup.build(*keys).compile(dialect=_DIALECT, compile_kwargs={"literal_binds": True}))


@functools.cache
def _write_sql(write: Write) -> str:
    if isinstance(write, Delete):
        return f"DELETE FROM {write.table.name} WHERE {write.columns[0].name} = ?"
    return f"{write.head} VALUES ({', '.join('?' * len(write.columns))}) {write.tail}"


class _Connection(Connection):
    def __init__(self, raw: sqlite3.Connection, clock: Clock) -> None:
        self.raw = raw
        self.clock = clock
        self.turn = asyncio.Lock()

    async def fetch(self, wanted: Mapping[Lookup, Sequence[Row]]) -> dict[Lookup, list[list[Row]]]:
        execute = self.raw.execute
        return {
            lookup: [execute(lookup_sql(lookup), key).fetchall() for key in keys] for lookup, keys in wanted.items()
        }

    async def write(self, writes: Sequence[tuple[Write, Sequence[Row]]], hint: str | None = None) -> None:
        for write, rows in writes:
            if rows:
                self.raw.executemany(_write_sql(write), rows)

    async def run(self, statement: ClauseElement) -> list[Row]:
        return self.raw.execute(*compile_positional(statement, _DIALECT)).fetchall()


async def _in_thread(executor: ThreadPoolExecutor, call: Callable[[], T]) -> T:
    running = executor.submit(call)
    try:
        return await asyncio.shield(asyncio.wrap_future(running))
    except asyncio.CancelledError:
        # The connection is not ours to hand on until the thread has let go of it.
        running.exception()
        raise


class _SearchConnection(_Connection):
    def __init__(self, raw: sqlite3.Connection, clock: Clock, seconds: float) -> None:
        super().__init__(raw, clock)
        self._seconds = seconds
        self.thread = ThreadPoolExecutor(1, "sqlite-search")

    async def run(self, statement: ClauseElement) -> list[Row]:
        sql, values = compile_positional(statement, _DIALECT)
        deadline = time.monotonic() + self._seconds
        self.raw.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_PER_TIME_CHECK)
        try:
            return await _in_thread(self.thread, lambda: self.raw.execute(sql, values).fetchall())
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_INTERRUPT:
                raise search_took_too_long(self._seconds) from None
            raise
        finally:
            self.raw.set_progress_handler(None, 0)


class Sqlite(Database):
    is_shared = False

    def __init__(self, path: Path, clock: Clock, options: DatabaseOptions) -> None:
        super().__init__(clock, options)
        self._path = path.resolve()

    async def open(self) -> None:
        self._lock_file, is_alone = self._claim_file()
        try:
            self._migrate(is_alone)
        except BaseException as error:
            self._lock_file.close()
            if isinstance(error, DBAPIError):
                raise CannotStart(f"Cannot use the SQLite database {self._path}: {error.orig}") from None
            raise
        if not self.options.is_server:
            self._lock_file.close()
        self._writer = _Connection(self._connect(), self.clock)
        self._writer.raw.execute("PRAGMA busy_timeout = 0")
        self._reader = _Connection(self._connect(), self.clock)
        self._searcher = _SearchConnection(self._connect(), self.clock, self.options.search_seconds)
        self._committer = ThreadPoolExecutor(1, "sqlite-commit")

    def _claim_file(self) -> tuple[BinaryIO, bool]:
        """The operating system drops this lock when the process dies, however it dies."""
        try:
            lock_file = self._path.with_name(f"{self._path.name}.lock").open("ab")
        except OSError as error:
            raise CannotStart(f"Cannot use the SQLite database {self._path}: {error.strerror}") from None
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not self.options.is_server:
                return lock_file, False
            lock_file.close()
            raise CannotStart(
                f"Another Podium server is using {self._path}. SQLite serves one; use Postgres to run several."
            ) from None
        return lock_file, True

    def _connect(self) -> sqlite3.Connection:
        raw = sqlite3.connect(
            self._path,
            timeout=1,
            isolation_level=None,
            check_same_thread=False,
            detect_types=sqlite3.PARSE_DECLTYPES,
            cached_statements=500,
        )
        raw.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -16000")
        return raw

    def _migrate(self, is_alone: bool) -> None:
        with create_engine("sqlite://", creator=self._connect, poolclass=NullPool).begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if is_alone else "BEGIN")
            migrate.upgrade(connection, allowed=is_alone)

    async def close(self) -> None:
        self._committer.shutdown()
        self._searcher.thread.shutdown()
        self._searcher.raw.close()
        self._reader.raw.close()
        self._writer.raw.close()
        self._lock_file.close()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        raw = self._writer.raw
        async with self._writer.turn:
            committing = False
            try:
                changes_before = raw.total_changes
                await self._begin()
                yield self._writer
                committing = True
                if raw.total_changes != changes_before:
                    await _in_thread(self._committer, raw.commit)
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _PASSING_CODES:
                    raise
                raise (Unavailable if committing else RolledBack)(f"The database failed: {error}") from error
            finally:
                raw.rollback()

    async def _begin(self) -> None:
        """Wait for another program's write here, since SQLite's own waiting would stop the event loop."""
        for _ in range(_LOCK_TRIES):
            try:
                self._writer.raw.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
            await asyncio.sleep(0.05)
        raise Unavailable(f"Another program has a write lock on {self._path}.")

    def reading(self) -> AbstractAsyncContextManager[Connection]:
        return _read_only(self._reader)

    def searching(self) -> AbstractAsyncContextManager[Connection]:
        return _read_only(self._searcher)


@asynccontextmanager
async def _read_only(connection: _Connection) -> AsyncIterator[Connection]:
    async with connection.turn:
        connection.raw.execute("BEGIN")
        try:
            yield connection
        finally:
            connection.raw.rollback()
