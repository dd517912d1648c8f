"""The interface that each database driver implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import ClauseElement, select
from sqlalchemy.engine import Dialect
from sqlalchemy.sql.compiler import SQLCompiler

from podium_engine.model.errors import CannotStart, Conflict, Invalid, Unavailable
from podium_engine.store.bounds import Bounds
from podium_engine.store.statements import DatabaseTime, Lookup, Row, Write

NOW = Lookup(lambda: select(DatabaseTime()))
# On Citus, the node of a namespace that is not on a worker.
COORDINATOR = "coordinator"

# Maps the database's time to the engine's. Tests pass a clock that ignores its argument.
Clock = Callable[[int], int]


def real_time(database_ms: int) -> int:
    return database_ms


@dataclass(frozen=True)
class DatabaseOptions:
    pool_size: int = 8
    # Where to LISTEN for notifications, when the main URL points to a pooler that does not support it.
    listen_url: str | None = None
    # Whether opening the database may migrate its schema.
    migrates: bool = True
    # False for a CLI command, which may run alongside the single server that a SQLite file allows.
    is_server: bool = True
    search_seconds: float = 10


def search_took_too_long(seconds: float) -> Invalid:
    advice = "Narrow it, for example to one workflowType or a range of startTime."
    return Invalid.at("query", f"The search was stopped after {seconds:g} seconds. {advice}")


class NotPermitted(CannotStart):
    """The database's role lacks a privilege."""


class RolledBack(Unavailable):
    """The transaction certainly did not commit, so it is safe to run it again."""


class LockTimedOut(RolledBack):
    """The transaction waited too long for a lock, which another transaction may still hold."""


class RowLockTimedOut(LockTimedOut):
    """The lock is known to be that of one row, and not of a whole table."""


class Connection(ABC):
    """A connection that is valid for one transaction."""

    clock: Clock
    # Its database's. SQLite has no dead rows, so its connections share these, which are never in use.
    bounds = Bounds()

    @abstractmethod
    async def fetch(self, wanted: Mapping[Lookup, Sequence[Row]]) -> dict[Lookup, list[list[Row]]]:
        """Run each look-up for each of its keys, in one statement. Return the rows found for each key."""

    @abstractmethod
    async def write(self, writes: Sequence[tuple[Write, Sequence[Row]]], notification: str | None = None) -> None:
        """Write in one statement, which must not touch a row twice. Other servers get `notification` on commit."""

    @abstractmethod
    async def run(self, statement: ClauseElement) -> list[Row]:
        """Compile and run any statement. Compiling is slow, so this is not for the hot path."""

    async def other_readers(self, table: str) -> set[str]:
        """Return the other open transactions that have used a table. With one writer, there are none that matter."""
        return set()

    def share_plans(self) -> None:  # noqa: B027
        """Keep no plans of this namespace's own for the transaction's statements, which it runs seldom."""

    async def find(self, lookup: Lookup, *key: Any) -> list[Row]:
        return (await self.fetch({lookup: [key]}))[lookup][0]

    async def now(self) -> int:
        return self.clock((await self.find(NOW))[0][0])


class Database(ABC):
    # Whether several servers can use the database at once.
    is_shared: bool
    # The schema or the file that holds the tables, for operators. On Postgres it is known once the database is open.
    storage: str
    # The file of a SQLite database.
    file: Path | None = None
    # Where blobs go unless PODIUM_BLOB_URL is set.
    default_blob_folder: str | None = None

    def __init__(self, clock: Clock, options: DatabaseOptions) -> None:
        self.clock = clock
        self.options = options
        self.bounds = Bounds()

    @abstractmethod
    async def open(self) -> None:
        """Connect, and migrate the schema. If the options forbid migrating, raise `CannotStart` for an old schema."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def revision(self) -> str | None:
        """Return the schema's revision, or None if there is no schema. Like `upgrade`, call it without `open`."""

    @abstractmethod
    async def upgrade(self) -> str | None:
        """Migrate the schema in one transaction, and return its previous revision."""

    @abstractmethod
    async def upgrade_sql(self) -> str:
        """Return the SQL that `upgrade` would run on an outdated schema."""

    @abstractmethod
    def for_namespace(self, location: str) -> "Database":
        """Return the database of a namespace. Open it after this one, and close it before.

        Only its `upgrade` creates it. If it is missing, `open` raises `CannotStart`, since its data has been lost.
        """

    @abstractmethod
    async def stored_namespaces(self) -> list[tuple[str, str]]:
        """Return the name and the location of each namespace but the default one. Call it without `open`."""

    @abstractmethod
    async def drop_namespace(self, location: str) -> None:
        """Delete a namespace's schema or files, as far as they exist. Its database must be closed."""

    @abstractmethod
    def transaction(self, *, has_short_lock_timeout: bool = False) -> AbstractAsyncContextManager[Connection]:
        """Open a transaction that commits on exit. It raises `RolledBack` or, if the outcome is unknown, `Unavailable`.

        Batch transactions set `has_short_lock_timeout`, so that one locked row cannot stall the commit loop.
        """

    @abstractmethod
    def reading(self) -> AbstractAsyncContextManager[Connection]:
        """Open a read-only transaction that sees a consistent snapshot."""

    @abstractmethod
    def searching(self) -> AbstractAsyncContextManager[Connection]:
        """Like `reading`, for expensive queries. They have a time limit, and do not block other reads or writes."""

    async def nodes_of_namespaces(self, locations: Collection[str]) -> dict[str, str]:
        """On Citus, return each location's worker as `host:port`, or `COORDINATOR`. The default's location is ""."""
        return {}

    async def move_namespace(self, location: str, node: str) -> None:
        """Move a namespace to the Citus worker at `host:port`, while it is in use. Return when it is there."""
        raise Conflict("A namespace can be moved only on Postgres with Citus. This database is a SQLite file.")

    async def listen(self, on_notification: Callable[[str], None], heartbeat: str) -> None:  # noqa: B027
        """Deliver every server's notifications until cancelled or disconnected, and send `heartbeat` periodically."""

    async def wait_for_row_lockers(self, table: str, seconds: float) -> bool:
        """Wait for the end of the transactions that have run a locking read of a table. Return False on a timeout.

        A database with one writer has none, once a later transaction has committed.
        """
        return True

    async def vacuum_queues(self) -> None:  # noqa: B027
        """Vacuum the queue tables, so that dead rows do not pile up at the head of their indexes."""


def compile_positional(statement: ClauseElement, dialect: Dialect) -> tuple[str, list[Any]]:
    compiled = statement.compile(dialect=dialect, compile_kwargs={"render_postcompile": True})
    assert isinstance(compiled, SQLCompiler)
    values = compiled.params
    return compiled.string, [values[name] for name in compiled.positiontup or ()]
