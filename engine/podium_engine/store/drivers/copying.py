"""The statements of a copy that differ between Postgres and SQLite."""

from collections.abc import Sequence
from typing import Protocol

from podium_engine.model.errors import Unavailable
from podium_engine.store.copying.tables import frozen_tables

# The name of the constraint, and the message of the trigger, by which a frozen table refuses a write.
FROZEN = "podium_frozen"
# The revision that added the record of a freeze, and the test for one.
HAS_FREEZES = "0038"
IS_FROZEN = "SELECT count(*) > 0 FROM frozen"


class Frozen(Unavailable):
    """Like an outage, this delays work and does not fail it."""

    def __init__(self) -> None:
        super().__init__(
            "This namespace is frozen by `podium namespaces copy`, so that its runs go on in only one database. "
            "Use the server of the other one, or run `podium namespaces unfreeze`."
        )


class CopyingSql(Protocol):
    def lock(self, tables: Sequence[str]) -> list[str]:
        """Let nobody else write to the tables until this transaction ends, however long it waits for the source."""

    def continue_after(self, table: str, column: str, last: int) -> list[str]:
        """Make a serial column's next value follow `last`."""

    def freeze(self, table: str) -> list[str]: ...

    def unfreeze(self, table: str) -> list[str]: ...


class _Postgres:
    def lock(self, tables: Sequence[str]) -> list[str]:
        wait = "SELECT set_config('idle_in_transaction_session_timeout', '5min', true)"
        # On Citus, the statement that names a table reaches the worker.
        return [wait, f"{wait} FROM catalog", f"LOCK {', '.join(tables)} IN EXCLUSIVE MODE"]

    def continue_after(self, table: str, column: str, last: int) -> list[str]:
        return [f"SELECT setval(pg_get_serial_sequence('{table}', '{column}'), {last:d})"]

    def freeze(self, table: str) -> list[str]:
        # A trigger would refuse deletions too, but Citus allows none on a distributed table. So the driver does.
        return [f"ALTER TABLE {table} ADD CONSTRAINT {FROZEN} CHECK (false) NOT VALID"]

    def unfreeze(self, table: str) -> list[str]:
        return [f"ALTER TABLE IF EXISTS {table} DROP CONSTRAINT IF EXISTS {FROZEN}"]


class _Sqlite:
    """It has one writer, and continues from a table's highest id by itself."""

    _WRITES = ("insert", "update", "delete")

    def lock(self, tables: Sequence[str]) -> list[str]:
        return []

    def continue_after(self, table: str, column: str, last: int) -> list[str]:
        return []

    def freeze(self, table: str) -> list[str]:
        return [
            f"CREATE TRIGGER {FROZEN}_{table}_{write} BEFORE {write} ON {table} "
            f"BEGIN SELECT RAISE(ABORT, '{FROZEN}'); END"
            for write in self._WRITES
        ]

    def unfreeze(self, table: str) -> list[str]:
        return [f"DROP TRIGGER IF EXISTS {FROZEN}_{table}_{write}" for write in self._WRITES]


def copying_sql(*, is_sqlite: bool) -> CopyingSql:
    return _Sqlite() if is_sqlite else _Postgres()


def while_unfrozen(migration: str, *, is_sqlite: bool, is_default: bool) -> str:
    """Return a frozen namespace's migration, which may change rows. It then freezes the new tables too."""
    sql, tables = copying_sql(is_sqlite=is_sqlite), frozen_tables(is_default=is_default)
    before = "".join(f"{statement};\n" for table in tables for statement in sql.unfreeze(table))
    after = "".join(f"{statement};\n" for table in tables for statement in sql.freeze(table))
    return f"{before}\n{migration}{after}"
