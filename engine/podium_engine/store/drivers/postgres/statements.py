"""Look-ups and writes as Postgres statements, and the connection that runs them."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy
from sqlalchemy import ClauseElement, literal_column
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.types import TypeEngine

from podium_engine.model.payload import to_text
from podium_engine.store.copying.tables import holds_data
from podium_engine.store.database import Clock, Connection, compile_positional
from podium_engine.store.drivers.postgres.connecting import Raw
from podium_engine.store.statements import Delete, Insert, Lookup, Row, Write

DIALECT = PGDialect_asyncpg(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
# In characters. A jsonb value holds at most 256 MB.
MAX_PARAMETER_LENGTH = 32_000_000
_OTHER_READERS = """
SELECT virtualtransaction FROM pg_locks WHERE relation = to_regclass($1) AND pid <> pg_backend_pid()
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


def _type(kind: TypeEngine[Any]) -> str:
    return kind.compile(DIALECT).split()[0]


def rows_sql(position: int, kinds: Iterable[TypeEngine[Any]]) -> tuple[list[str], str]:
    """Return the columns and the FROM item that unpack rows from one JSON parameter, which is cheaper than arrays."""
    columns = [f"(r->>{index})::{_type(kind)}" for index, kind in enumerate(kinds)]
    return columns, f"jsonb_array_elements(${position}::jsonb) WITH ORDINALITY rows(r, n)"


def lookup_sql(lookup: Lookup, positions: Iterator[int]) -> str:
    names = [f"k{index}" for index in range(len(lookup.key_types))]
    keys = (literal_column(f"k.{name}", kind) for name, kind in zip(names, lookup.key_types, strict=True))
    # OFFSET 0 keeps the query from being merged with the list of keys, so it runs once for each, by index.
    query = lookup.build_on_postgres(*keys).offset(0).compile(dialect=DIALECT, compile_kwargs={"literal_binds": True})
    source = "SELECT 1"
    if names:
        columns, rows = rows_sql(next(positions), lookup.key_types)
        source = f"SELECT n, {', '.join(columns)} FROM {rows} OFFSET 0"
    return f"ARRAY(SELECT ROW(k.n, r.*) FROM ({source}) k({', '.join(['n', *names])}), LATERAL ({query}) r)"


@functools.cache
def fetch_sql(lookups: tuple[Lookup, ...]) -> str:
    positions = itertools.count(1)
    return "SELECT " + ", ".join(lookup_sql(lookup, positions) for lookup in lookups)


def given_sql(write: Write, positions: Iterator[int]) -> tuple[list[str], str]:
    """Like `rows_sql`, for the parameters that `parameters_of` makes."""
    position, scalars = next(positions), write.columns[: len(write.columns) - len(write.payloads)]
    values, rows = rows_sql(position, (column.type for column in scalars))
    if names := [f"p{index}" for index in range(len(write.payloads))]:
        arrays = ", ".join(f"unnest(${next(positions)}::text[])" for _ in names)
        rows = f"ROWS FROM (jsonb_array_elements(${position}::jsonb), {arrays}) rows(r, {', '.join(names)})"
    return values + names, rows


def one_write_sql(write: Write, positions: Iterator[int]) -> str:
    table, key = write.table.name, write.columns[0].name
    values, rows = given_sql(write, positions)
    if isinstance(write, Insert):
        return f"{write.head} SELECT {', '.join(values)} FROM {rows} {write.tail}"
    if isinstance(write, Delete):
        return f"DELETE FROM {table} WHERE {key} = ANY(ARRAY(SELECT {values[0]} FROM {rows}))"
    assignments = write.assignments(values, write.payloads)
    # With a plain `=`, the planner could read a small table in the order of its key, and cache that plan.
    return f"UPDATE {table} SET {assignments} FROM {rows} WHERE {key} = ANY(ARRAY[{values[0]}])"


@functools.cache
def write_sql(writes: tuple[Write, ...], channel: str | None) -> str:
    positions = itertools.count(1)
    parts = [f"w{number} AS ({one_write_sql(write, positions)})" for number, write in enumerate(writes, 1)]
    last = f"SELECT pg_notify('{channel}', ${next(positions)})" if channel else "SELECT 1"
    return f"WITH {', '.join(parts)} {last}" if parts else last


def parameters_of(write: Write, rows: Sequence[Row]) -> list[list[Any]]:
    """Return the parameters of each statement that the rows need. Those of one statement have a limit on length."""
    split = len(write.columns) - len(write.payloads)
    encoded = to_text([row[:split] for row in rows] if write.payloads else rows)
    payloads = [[row[index] for row in rows] for index in range(split, len(write.columns))]
    if len(encoded) + sum(map(len, itertools.chain(*payloads))) <= MAX_PARAMETER_LENGTH or len(rows) == 1:
        return [[encoded, *payloads]]
    middle = len(rows) // 2
    return parameters_of(write, rows[:middle]) + parameters_of(write, rows[middle:])


def is_sure_to_write(write: Write) -> bool:
    return isinstance(write, Insert) and not write.may_skip


class PostgresConnection(Connection):
    def __init__(self, raw: Raw, clock: Clock, channel: str, label: str) -> None:
        self._raw = raw
        self._label = label
        self._channel = channel
        self.clock = clock
        self.has_written = False
        self._has_deleted_data = self._has_stored_data = False

    @property
    def has_only_deleted(self) -> bool:
        """Whether the transaction would change a frozen namespace's data, since no constraint would refuse it."""
        return self._has_deleted_data and not self._has_stored_data

    def _note(self, write: Write) -> None:
        self.has_written |= is_sure_to_write(write)
        if holds_data(write.table.name):
            if isinstance(write, Delete):
                self._has_deleted_data = True
            else:
                # A constraint is checked before a conflict, and a row is updated only after it has been read.
                self._has_stored_data = True

    def share_plans(self) -> None:
        self._label = ""

    async def fetch(self, wanted: Mapping[Lookup, Sequence[Row]]) -> dict[Lookup, list[list[Row]]]:
        found: dict[Lookup, list[list[Row]]] = {lookup: [[] for _ in keys] for lookup, keys in wanted.items()}
        # A fixed order keeps the number of distinct statements small.
        if lookups := tuple(sorted((lookup for lookup, keys in wanted.items() if keys), key=id)):
            keys = [to_text(wanted[lookup]) for lookup in lookups if lookup.key_types]
            for lookup, rows in zip(lookups, await self._fetch(lookups, keys), strict=True):
                by_key = found[lookup]
                for row in rows:
                    by_key[row[0] - 1].append(row[1:])
        return found

    async def _fetch(self, lookups: tuple[Lookup, ...], keys: Sequence[str]) -> Iterable[Sequence[Row]]:
        """Return each look-up's rows, each with the number of its key first."""
        [record] = await self._raw.fetch(self._label + fetch_sql(lookups), *keys)
        return record

    async def write(self, writes: Sequence[tuple[Write, Sequence[Row]]], notification: str | None = None) -> None:
        parts = {write: parameters_of(write, rows) for write, rows in writes if rows}
        while parts or notification:
            # If a write's rows were split to fit a parameter, each part goes in a separate statement.
            values = [value for own in parts.values() for value in own[0]] + ([notification] if notification else [])
            sql = write_sql(tuple(parts), self._channel if notification else None)
            await self._raw.fetch(self._label + sql, *values)
            for write in parts:
                self._note(write)
            parts, notification = {write: own[1:] for write, own in parts.items() if len(own) > 1}, None

    async def run(self, statement: ClauseElement) -> list[Row]:
        sql, values = compile_positional(statement, DIALECT)
        if isinstance(statement, sqlalchemy.Delete) and holds_data(statement.table.description):
            self._has_deleted_data = True
        return [tuple(record) for record in await self._raw.fetch(self._label + sql, *values)]

    async def other_readers(self, table: str) -> set[str]:
        return {each for (each,) in await self._raw.fetch(_OTHER_READERS, table)}
