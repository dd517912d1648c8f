"""The hot path's statements for a distributed schema.

Citus sends a statement to the worker as a whole only if it names one of the schema's tables, and inserts in no CTE.
It runs any other on the coordinator, and copies rows to the worker with a two-phase commit. So each statement here also
reads the version table, which always has one row, and each write is a statement of its own.
"""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from podium_engine.store.columns import Serial
from podium_engine.store.drivers.migrate import VERSION_TABLE
from podium_engine.store.drivers.postgres.schema import use_sql
from podium_engine.store.drivers.postgres.statements import (
    PostgresConnection,
    given_sql,
    lookup_sql,
    one_write_sql,
    parameters_of,
)
from podium_engine.store.statements import Insert, Lookup, Row, Write

ON_THE_WORKER = f"FROM {VERSION_TABLE}"

# Citus switches a schema to its new node under an exclusive lock on each shard, taken in the order of their ids. It
# lets reads and row locks go on meanwhile, so a transaction could lock a run on one node and then write it on the
# other. With a shared lock (mode 5) on the first shard, a transaction is wholly before the switch or wholly after it.
_HOLD_PLACEMENT = """SELECT lock_shard_metadata(5, ARRAY[min(shardid)])
FROM pg_dist_schema JOIN pg_dist_partition USING (colocationid) JOIN pg_dist_shard USING (logicalrelid)
WHERE schemaid = to_regnamespace(quote_ident(current_schema())) HAVING count(*) > 0"""
# These are for reads. That of a frozen server would otherwise hold up a move, and the move its namespace, for ever.
_DEFAULT_TIMEOUTS = {"lock_timeout": "2s", "idle_in_transaction_session_timeout": "60s"}
_SETTING = re.compile(r"SET LOCAL (\w+) = '?([^';]+)'?")
_NEXT_IDS = "SELECT nextval(pg_get_serial_sequence($1, $2)) FROM generate_series(1, $3)"
_read_rows = msgspec.json.Decoder(list[dict[str, Any]]).decode


@functools.lru_cache(maxsize=4096)
def begin_sql(begin: str, schema: str) -> str:
    """Return the statements that begin a transaction, with the settings in `begin`, on the coordinator and the worker.

    They fail with a lock timeout while the schema is being switched to another node.
    """
    start, _, own_settings = begin.partition(";")
    settings = _DEFAULT_TIMEOUTS | dict(_SETTING.findall(begin))
    on_worker = ", ".join(f"set_config('{name}', '{value}', true)" for name, value in settings.items())
    return ";".join(
        [
            start,
            # Citus would send this whole text to the worker, once for each SET in it.
            "SET LOCAL citus.propagate_set_commands = none",
            "SET LOCAL citus.select_opens_transaction_block = on",
            own_settings,
            use_sql(schema),
            "SET LOCAL lock_timeout = '20ms'",
            _HOLD_PLACEMENT,
            *(f"SET LOCAL {name} = '{settings[name]}'" for name in _DEFAULT_TIMEOUTS),
            # Citus has no generic plan for INSERT ... SELECT.
            "SET LOCAL plan_cache_mode = auto",
            f"SELECT {on_worker}, set_config('search_path', quote_ident({literal(schema)}), true) {ON_THE_WORKER}",
        ]
    )


def literal(text: str) -> str:
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


@functools.cache
def fetch_sql(lookups: tuple[Lookup, ...]) -> str:
    """The coordinator cannot read anonymous records, so rows come as JSON objects, each with its key's number first."""
    positions = itertools.count(1)
    results = (f"to_json({lookup_sql(lookup, positions)})::text" for lookup in lookups)
    return f"SELECT {', '.join(results)} {ON_THE_WORKER}"


@functools.cache
def write_sql(write: Write) -> str:
    """If the table has a serial column, each row of an insert has its value just before the payloads."""
    if not isinstance(write, Insert):
        return one_write_sql(write, itertools.count(1))
    columns = _with_serial(write).columns
    values, rows = given_sql(_with_serial(write), itertools.count(1))
    names = ", ".join(f'"{column.name}"' for column in columns)
    return f"INSERT INTO {write.table.name} ({names}) SELECT {', '.join(values)} {ON_THE_WORKER}, {rows} {write.tail}"


def _serial_columns(write: Write) -> list[str]:
    return [column.name for column in write.table.columns if column.type is Serial and isinstance(write, Insert)]


@functools.cache
def _with_serial(write: Write) -> Write:
    return Write(write.table, [*(column.name for column in write.columns), *_serial_columns(write)], write.payloads)


class RoutedConnection(PostgresConnection):
    """Advisory locks are thus taken on the worker, where the commit releases them, and the time is the worker's."""

    async def _fetch(self, lookups: tuple[Lookup, ...], keys: Sequence[str]) -> Iterable[Sequence[Row]]:
        [record] = await self._raw.fetch(self._label + fetch_sql(lookups), *keys)
        return [[tuple(row.values()) for row in _read_rows(text)] for text in record]

    async def write(self, writes: Sequence[tuple[Write, Sequence[Row]]], notification: str | None = None) -> None:
        for write, rows in writes:
            if rows:
                for part in parameters_of(_with_serial(write), await self._with_ids(write, rows)):
                    await self._raw.fetch(self._label + write_sql(write), *part)
                self._note(write)
        if notification:
            # Servers listen on the coordinator, which notifies them after the worker has committed.
            await self._raw.fetch("SELECT pg_notify($1, $2)", self._channel, notification)

    async def _with_ids(self, write: Write, rows: Sequence[Row]) -> Sequence[Row]:
        """Ids come from the coordinator. Each worker's sequence has its own range, so they could fall after a move."""
        if not (serial := _serial_columns(write)):
            return rows
        ids = await self._raw.fetch(self._label + _NEXT_IDS, write.table.name, serial[0], len(rows))
        split = len(write.columns) - len(write.payloads)
        return [(*row[:split], row_id, *row[split:]) for row, (row_id,) in zip(rows, ids, strict=True)]
