"""Copying the rows of tables, a page at a time, between two open transactions."""

import functools
import operator
import sqlite3
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

import asyncpg
from sqlalchemy import Column, MetaData, Table, case, delete, func, literal, select, text, tuple_, update

from podium_engine.model.errors import Conflict
from podium_engine.store import definitions
from podium_engine.store.columns import LongText, Number, Serial
from podium_engine.store.copying.tables import MERGED, REPLACED, copied_tables, data_tables
from podium_engine.store.database import Connection
from podium_engine.store.drivers.copying import CopyingSql
from podium_engine.store.schema import catalog
from podium_engine.store.statements import ByteLength, Insert, Row, as_text, columns_of

PAGE_ROWS = 2000
# A page is larger only if it is a single row.
PAGE_BYTES = 4 * 2**20


async def has_rows(connection: Connection, table: Table) -> bool:
    return bool(await connection.run(select(literal(1)).select_from(table).limit(1)))


async def first_table_with_data(connection: Connection) -> str | None:
    for table in data_tables():
        if await has_rows(connection, table):
            return table.name
    return None


async def count(connection: Connection, table: Table) -> int:
    return int((await connection.run(select(func.count()).select_from(table)))[0][0])


async def prepare_target(source: Connection, target: Connection, sql: CopyingSql) -> None:
    """Keep the target's servers from writing until the commit, and make them drop what they have cached."""
    # Former secrets are keyed by revision, so the target's must not start below the source's.
    [(revision,)] = await source.find(definitions.REVISION)
    await target.run(
        update(catalog).values(revision=case((catalog.c.revision < revision, revision), else_=catalog.c.revision))
    )
    await definitions.begin_change(target)
    for statement in sql.lock([table.name for table in copied_tables() if table.name not in MERGED]):
        await target.run(text(statement))


async def copy_all(source: Connection, target: Connection, sql: CopyingSql, report: Callable[[str, int], None]) -> int:
    """Copy every table of a namespace into a target that has no data, and return the number of rows."""
    total = 0
    for table in copied_tables():
        if table.name in REPLACED:
            await target.run(delete(table))
        copied = await copy_table(source, target, table, merges=table.name in MERGED)
        for column in table.columns:
            if column.type is Serial and (last := (await target.run(select(func.max(column))))[0][0]):
                for statement in sql.continue_after(table.name, column.name, last):
                    await target.run(text(statement))
        if copied:
            report(table.name, copied)
        total += copied
    return total


async def copy_table(source: Connection, target: Connection, table: Table, *, merges: bool) -> int:
    """With `merges`, a row whose key the target already has is left as it is there."""
    # An `Insert` leaves a serial column to the database, and the copy must keep its values.
    columns = (Column(each.name, Number if each.type is Serial else each.type) for each in table.columns)
    insert = Insert(Table(table.name, MetaData(), *columns), on_conflict="skip" if merges else "fail")
    copied = 0
    async for rows in _pages(source, table):
        try:
            await target.write([(insert, rows)])
        except (asyncpg.DataError, asyncpg.ProgramLimitExceededError, sqlite3.DataError) as error:
            raise Conflict(f"The target cannot store a row of the table {table.name}: {error.args[0]}") from None
        copied += len(rows)
    expected, stored = await count(source, table), await count(target, table)
    if copied != expected or stored < expected or (stored > expected and not merges):
        raise Conflict(
            f"The table {table.name} has {expected} rows, but {copied} were read and the target has {stored}."
        )
    return copied


def _order_of(table: Table) -> Sequence[Column[Any]]:
    """Return unique columns that an index has in order. On Postgres, not every primary key has an index."""
    key = list(table.primary_key)
    covering = (list(index.columns) for index in table.indexes if index.unique and set(key) <= set(index.columns))
    return next((columns for columns in covering if not any(each.nullable for each in columns)), key)


async def _pages(source: Connection, table: Table) -> AsyncIterator[list[Row]]:
    order = _order_of(table)
    lengths = [func.coalesce(ByteLength(column), 0) for column in table.columns if column.type is LongText]
    size = functools.reduce(operator.add, lengths, literal(0, Number))

    def position(key: Row) -> Any:
        return tuple_(*(literal(value, column.type) for value, column in zip(key, order, strict=True)))

    after: list[Any] = []
    while sized := await source.run(select(size, *map(as_text, order)).where(*after).order_by(*order).limit(PAGE_ROWS)):
        page_bytes = 0
        for row, following in zip(sized, [*sized[1:], None], strict=True):
            page_bytes += row[0]
            if following is None or page_bytes + following[0] > PAGE_BYTES:
                last = position(row[1:])
                yield await source.run(select(*columns_of(table)).where(*after, tuple_(*order) <= last))
                after, page_bytes = [tuple_(*order) > last], 0
