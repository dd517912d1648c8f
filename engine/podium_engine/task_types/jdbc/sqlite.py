"""A session on an SQLite file. Its work runs in threads, one step at a time."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from podium_engine.plugin import Json, JsonObject, TaskFailed, TryLater, in_thread
from podium_engine.task_types.jdbc.connections import Connection
from podium_engine.task_types.jdbc.inputs import Statement
from podium_engine.task_types.jdbc.rows import MAX_BYTES, Rows
from podium_engine.task_types.jdbc.session import NotCommitted

T = TypeVar("T")

PREFIXES = ("jdbc:sqlite:", "sqlite:///")
_BUSY_SECONDS = 2
_STEPS_PER_CHECK = 100_000
# ATTACH, which VACUUM INTO also uses, would open other files. Some pragmas affect the whole process.
_DENIED = (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_PRAGMA, sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT)
_HARMLESS_PRAGMAS = ("table_info", "table_xinfo", "table_list", "index_list", "index_info", "data_version")
_PASSING_ERRORS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL")


@contextlib.asynccontextmanager
async def session(connection: Connection) -> AsyncIterator["_Session"]:
    path = connection.url.removeprefix(PREFIXES[0]).removeprefix(PREFIXES[1]).removeprefix("file:")
    if not path or path.startswith(":") or "?" in path:
        raise connection.misconfigured("It must name a file, with no options.")
    opened = _Session(connection, Path(path))
    try:
        yield opened
    finally:
        opened.deadline = 0
        await in_thread(opened.close)


class _Session:
    def __init__(self, connection: Connection, path: Path) -> None:
        self.deadline = time.monotonic() + connection.timeout_seconds
        self._connection = connection
        self._path = path
        self._raw: sqlite3.Connection | None = None
        # A cancelled task's step may still be running when the session is closed.
        self._lock = threading.Lock()

    async def select(self, statement: Statement) -> list[JsonObject]:
        def read(raw: sqlite3.Connection) -> list[JsonObject]:
            raw.execute("PRAGMA query_only = ON")
            cursor = _execute(raw, statement)
            rows = Rows([column[0] for column in cursor.description or ()])
            for row in cursor:
                rows.add(row)
            return rows.rows

        return await self._step(read)

    async def update(self, statement: Statement) -> int:
        def write(raw: sqlite3.Connection) -> int:
            raw.execute("BEGIN IMMEDIATE")
            for _ in _execute(raw, statement):
                pass
            raw.set_authorizer(None)
            return int(raw.execute("SELECT changes()").fetchone()[0])

        return await self._step(write)

    async def transaction_id(self) -> str:
        return ""

    async def commit(self) -> None:
        try:
            await self._step(sqlite3.Connection.commit)
        except (TaskFailed, TryLater) as error:
            if self._raw and self._raw.in_transaction:
                raise NotCommitted from error
            raise TaskFailed(f"The commit may not have taken effect: {error}", is_terminal=True) from None

    async def was_committed(self, transaction_id: str) -> bool | None:
        return None

    def close(self) -> None:
        with self._lock:
            if self._raw:
                self._raw.close()

    async def _step(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def locked() -> T:
            with self._lock:
                self._raw = self._raw or self._open()
                return work(self._raw)

        try:
            return await in_thread(locked)
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def _open(self) -> sqlite3.Connection:
        uri = f"{self._path.absolute().as_uri()}?mode=rw"
        raw = sqlite3.connect(uri, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
        raw.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_BYTES)
        raw.set_progress_handler(lambda: time.monotonic() > self.deadline, _STEPS_PER_CHECK)
        return raw

    def _failure(self, error: sqlite3.Error) -> Exception:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(_PASSING_ERRORS):
            return TryLater(f"The connection {self._connection.name} cannot be used now: {error}")
        if code == "SQLITE_INTERRUPT":
            seconds = self._connection.timeout_seconds
            return TaskFailed(f"The statement did not end within its timeout of {seconds} seconds.")
        if code == "SQLITE_AUTH":
            return TaskFailed("A statement may not attach a file, set a pragma or end a transaction.", is_terminal=True)
        return TaskFailed(f"The connection {self._connection.name} gave an error: {error}")


def _execute(raw: sqlite3.Connection, statement: Statement) -> sqlite3.Cursor:
    if statement.schema not in (None, "", "main"):
        raise TaskFailed("schemaName cannot be used with SQLite.", is_terminal=True)
    raw.set_authorizer(_authorize)
    return raw.execute(statement.text, [_bound(each) for each in statement.parameters])


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    is_harmless = action == sqlite3.SQLITE_PRAGMA and subject in _HARMLESS_PRAGMAS
    return sqlite3.SQLITE_DENY if action in _DENIED and not is_harmless else sqlite3.SQLITE_OK


def _bound(value: Json) -> Json:
    is_too_big = isinstance(value, int) and not -(2**63) <= value < 2**63
    return msgspec.json.encode(value).decode() if is_too_big or isinstance(value, list | dict) else value
