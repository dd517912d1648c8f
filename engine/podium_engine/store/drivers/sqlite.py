"""`Database` on SQLite, for one server with one writer.

Statements run on the event loop, since they read cached pages and a thread would contend for the GIL at every row.
Commits, which wait for the disk, run in a thread, and so do searches.
"""

import asyncio
import fcntl
import functools
import logging
import os
import sqlite3
import stat
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from sqlalchemy import ClauseElement, literal_column
from sqlalchemy.dialects.sqlite.base import SQLiteDialect

from podium_engine.model.errors import CannotStart, Unavailable
from podium_engine.store.database import (
    Clock,
    Connection,
    Database,
    DatabaseOptions,
    RolledBack,
    compile_positional,
    search_took_too_long,
)
from podium_engine.store.drivers import migrate
from podium_engine.store.drivers.copying import FROZEN, HAS_FREEZES, IS_FROZEN, Frozen, while_unfrozen
from podium_engine.store.statements import Delete, Insert, Lookup, Row, Write

log = logging.getLogger(__name__)

T = TypeVar("T")

_DIALECT = SQLiteDialect(paramstyle="qmark")
_LOCK_SECONDS = 5
_OWNER_ONLY = 0o600
_STEPS_PER_TIME_CHECK = 20_000
_TRANSIENT_CODES = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
)

sqlite3.register_converter("BOOLEAN", lambda stored: stored != b"0")


@functools.cache
def lookup_sql(lookup: Lookup) -> str:
    keys = (literal_column(f"?{index}", kind) for index, kind in enumerate(lookup.key_types, 1))
    return str(lookup.build(*keys).compile(dialect=_DIALECT, compile_kwargs={"literal_binds": True}))


@functools.cache
def _write_sql(write: Write) -> str:
    values = [f"?{number}" for number in range(1, len(write.columns) + 1)]
    if isinstance(write, Insert):
        return f"{write.head} VALUES ({', '.join('?' * len(values))}) {write.tail}"
    table, where = write.table.name, f"WHERE {write.columns[0].name} = ?1"
    if isinstance(write, Delete):
        return f"DELETE FROM {table} {where}"
    return f"UPDATE {table} SET {write.assignments(values, write.payloads)} {where}"


class _Connection(Connection):
    def __init__(self, raw: sqlite3.Connection, clock: Clock) -> None:
        self.raw = raw
        self.clock = clock
        self.lock = asyncio.Lock()

    async def fetch(self, wanted: Mapping[Lookup, Sequence[Row]]) -> dict[Lookup, list[list[Row]]]:
        execute = self.raw.execute
        return {
            lookup: [execute(lookup_sql(lookup), key).fetchall() for key in keys] for lookup, keys in wanted.items()
        }

    async def write(self, writes: Sequence[tuple[Write, Sequence[Row]]], notification: str | None = None) -> None:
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
        # Wait for the thread to finish, since the connection must not be reused while the thread is using it.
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
    _is_default = True

    def __init__(self, path: Path, clock: Clock, options: DatabaseOptions) -> None:
        super().__init__(clock, options)
        self._path = self.file = path.resolve()
        self.storage = str(self._path)
        self.default_blob_folder = f"{self._path}.blobs"
        self._locked_out_since: float | None = None
        self._last_try = 0.0
        # The files of other namespaces that have connections now.
        self._connected: set[Sqlite] = set()

    async def open(self) -> None:
        with self._as_startup_error(), ExitStack() as on_failure:
            self._lock_file = on_failure.enter_context(self._open_lock_file())
            if self.options.is_server and not _try_lock(self._lock_file):
                raise CannotStart(
                    f"Another Podium server is using {self._path}. SQLite serves one; use Postgres to run several."
                )
            if migrate.is_behind(revision := await self.revision()):
                if not self.options.migrates:
                    raise CannotStart(migrate.what_to_do(revision))
                await self._upgrade(self._lock_file)
            self._restrict_permissions()
            if not self.options.is_server:
                self._lock_file.close()
            self._open_connections()
            on_failure.pop_all()

    def _open_connections(self) -> None:
        with ExitStack() as on_failure:
            writer, reader, searcher = (on_failure.enter_context(closing(self._connect())) for _ in range(3))
            writer.execute("PRAGMA busy_timeout = 0")
            on_failure.pop_all()
        self._writer = _Connection(writer, self.clock)
        self._reader = _Connection(reader, self.clock)
        self._searcher = _SearchConnection(searcher, self.clock, self.options.search_seconds)
        self._committer = ThreadPoolExecutor(1, "sqlite-commit")

    async def revision(self) -> str | None:
        with self._as_startup_error():
            if not self._path.exists():
                return None
            with closing(sqlite3.connect(self._path)) as raw:
                if not raw.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [migrate.VERSION_TABLE]).fetchall():
                    return None
                return next((str(revision) for (revision,) in raw.execute(migrate.READ_REVISION)), None)

    async def upgrade(self) -> str | None:
        with self._as_startup_error(), self._open_lock_file() as lock_file:
            return await self._upgrade(lock_file)

    async def _upgrade(self, lock_file: BinaryIO) -> str | None:
        has_lock = _try_lock(lock_file)
        revision = await self.revision()
        self._restrict_permissions()
        if migrate.is_behind(revision):
            if not has_lock:
                raise CannotStart(f"The schema is out of date, but a server is using {self._path}. Stop it first.")
            await asyncio.to_thread(self._migrate, revision)
        return revision

    def _migrate(self, revision: str | None) -> None:
        with closing(self._connect()) as raw:
            raw.executescript(self._upgrade_sql(revision))

    async def upgrade_sql(self) -> str:
        return self._upgrade_sql(await self.revision())

    def _upgrade_sql(self, revision: str | None) -> str:
        migration = migrate.statements("sqlite", revision)
        if (revision or "") >= HAS_FREEZES:
            with self._as_startup_error(), closing(sqlite3.connect(self._path)) as raw:
                if raw.execute(IS_FROZEN).fetchone()[0]:
                    migration = while_unfrozen(migration, is_sqlite=True, is_default=self._is_default)
        return f"BEGIN IMMEDIATE;\n\n{migration}COMMIT;"

    def for_namespace(self, location: str) -> Database:
        from podium_engine.store.drivers.sqlite_namespaces import NamespaceFile

        return NamespaceFile(self._file_of(location), self.clock, self.options, self._connected)

    async def stored_namespaces(self) -> list[tuple[str, str]]:
        if (await self.revision() or "") < migrate.HAS_NAMESPACES:
            return []
        with self._as_startup_error(), closing(sqlite3.connect(self._path)) as raw:
            return raw.execute(migrate.READ_NAMESPACES).fetchall()

    async def drop_namespace(self, location: str) -> None:
        # The database goes last, or a crash would leave a write-ahead log that belongs to nothing.
        with self._as_startup_error():
            for suffix in ("-wal", "-shm", ".lock", ""):
                await asyncio.to_thread(Path(f"{self._file_of(location)}{suffix}").unlink, missing_ok=True)

    def _file_of(self, location: str) -> Path:
        return self._path.with_name(f"{self._path.stem}.{location}.db")

    @contextmanager
    def _as_startup_error(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            why = error.strerror if isinstance(error, OSError) else error
            raise CannotStart(f"Cannot use the SQLite database {self._path}: {why}") from None

    def _open_lock_file(self) -> BinaryIO:
        return open(f"{self._path}.lock", "ab", opener=lambda path, flags: os.open(path, flags, _OWNER_ONLY))

    def _restrict_permissions(self) -> None:
        """Restrict the files to their owner. By default SQLite creates a database that everyone can read.

        SQLite gives the write-ahead log and its index the same mode as the database.
        """
        # Closing a descriptor of an existing database would drop this process's locks on it, so none is opened.
        with suppress(FileExistsError):
            self._path.touch(_OWNER_ONLY, exist_ok=False)
        for path in (Path(f"{self._path}{suffix}") for suffix in ("", "-wal", "-shm", ".lock")):
            try:
                # Leave group-only access as it is: someone chose it, for example for a backup job.
                if (mode := path.stat().st_mode) & stat.S_IRWXO:
                    path.chmod(mode & stat.S_IRWXU)
            except FileNotFoundError:
                pass
            except OSError as error:
                log.warning("Every account can use %s, and its mode cannot be changed: %s", path, error.strerror)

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

    async def close(self) -> None:
        self._close_connections()
        self._lock_file.close()

    def _close_connections(self) -> None:
        self._committer.shutdown()
        self._searcher.thread.shutdown()
        self._searcher.raw.close()
        self._reader.raw.close()
        self._writer.raw.close()

    @asynccontextmanager
    async def transaction(self, *, has_short_lock_timeout: bool = False) -> AsyncIterator[Connection]:
        raw = self._writer.raw
        async with self._writer.lock:
            committing = False
            try:
                changes_before = raw.total_changes
                await self._begin()
                yield self._writer
                committing = True
                if raw.total_changes != changes_before:
                    await _in_thread(self._committer, raw.commit)
            except sqlite3.Error as error:
                if str(error) == FROZEN:
                    raise Frozen from None
                if _code(error) not in _TRANSIENT_CODES:
                    raise
                may_replay = not committing and _code(error) != sqlite3.SQLITE_FULL
                raise (RolledBack if may_replay else Unavailable)(f"The database failed: {error}") from error
            finally:
                raw.rollback()

    async def _begin(self) -> None:
        """Wait for another program's write here, since SQLite's own waiting would stop the event loop."""
        while True:
            try:
                self._writer.raw.execute("BEGIN IMMEDIATE")
                self._locked_out_since = None
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY:
                    raise
            # Queued writers share one timeout. Otherwise the last would wait for the sum of all their timeouts.
            now = time.monotonic()
            if self._locked_out_since is None or now > self._last_try + _LOCK_SECONDS:
                self._locked_out_since = now
            self._last_try = now
            if now > self._locked_out_since + _LOCK_SECONDS:
                raise Unavailable("Another program has a write lock on the database.")
            await asyncio.sleep(0.02)

    def reading(self) -> AbstractAsyncContextManager[Connection]:
        return _read_only(self._reader)

    def searching(self) -> AbstractAsyncContextManager[Connection]:
        return _read_only(self._searcher)


@asynccontextmanager
async def _read_only(connection: _Connection) -> AsyncIterator[Connection]:
    async with connection.lock:
        connection.raw.execute("BEGIN")
        try:
            yield connection
        except sqlite3.Error as error:
            if _code(error) not in _TRANSIENT_CODES:
                raise
            raise Unavailable(f"The database failed: {error}") from error
        finally:
            connection.raw.rollback()


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _try_lock(lock_file: BinaryIO) -> bool:
    """The operating system drops this lock when the process dies, however it dies."""
    try:
        fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
