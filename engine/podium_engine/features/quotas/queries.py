"""Adding up the bytes that a namespace stores.

The rows are measured, and not the files that hold them, which do not shrink when runs are removed.
"""

import functools
from typing import Any

from sqlalchemy import ColumnElement, Table, func, literal_column, select, text

from podium_engine.store.columns import LongText, Name, metadata
from podium_engine.store.database import Connection
from podium_engine.store.statements import as_text

# What a row counts for, apart from its text.
ROW_BYTES = 100
ROWS_PER_PAGE = 5000
# Their `size` is that of a blob.
_OF_BLOBS = ("blobs", "file_parts")
# These are server-wide, or are written whatever the namespace's users do.
_NOT_COUNTED = {
    "access_keys",
    "backlog_samples",
    "namespace_uses",
    "namespaces",
    "quota_use",
    "run_tallies",
    "sign_in_sessions",
}


def _size_sql(table: Table, *, is_postgres: bool) -> str:
    length = 'octet_length("{}")' if is_postgres else 'length(CAST("{}" AS blob))'
    texts = [f"coalesce({length.format(each.name)}, 0)" for each in table.c if each.type in (LongText, Name)]
    return " + ".join([f"CAST({ROW_BYTES} AS bigint)", *texts, *(["size"] if table.name in _OF_BLOBS else [])])


@functools.cache
def _first_pages_sql(rows: int, *, is_postgres: bool) -> str:
    """Written as text, since compiling a query on every table would hold the event loop."""
    return " UNION ALL ".join(
        f"SELECT '{name}', count(*), coalesce(sum(bytes), 0) "
        f"FROM (SELECT {_size_sql(table, is_postgres=is_postgres)} AS bytes FROM {name} LIMIT {rows}) AS page"
        for name, table in metadata.tables.items()
        if name not in _NOT_COUNTED
    )


async def of_small_tables(connection: Connection, *, is_postgres: bool) -> tuple[int, list[str]]:
    """Return the bytes of the tables that have less than a page of rows, and the names of the others."""
    found = await connection.run(text(_first_pages_sql(ROWS_PER_PAGE, is_postgres=is_postgres)))
    small = sum(int(size) for _, rows, size in found if rows < ROWS_PER_PAGE)
    return small, [name for name, rows, _ in found if rows >= ROWS_PER_PAGE]


async def of_page(connection: Connection, name: str, after: Any, *, is_postgres: bool) -> tuple[int, Any]:
    """Return the bytes of the page that follows the key `after`, and its last key, or None at the table's end."""
    table = metadata.tables[name]
    key = next(iter(table.primary_key))
    bounds: list[ColumnElement[bool]] = [] if after is None else [key > after]
    ends = await connection.run(select(as_text(key)).where(*bounds).order_by(key).offset(ROWS_PER_PAGE - 1).limit(1))
    bounds += [key <= last for (last,) in ends]
    total: ColumnElement[int] = func.sum(literal_column(_size_sql(table, is_postgres=is_postgres)))
    [(size,)] = await connection.run(select(total).select_from(table).where(*bounds))
    return int(size or 0), ends[0][0] if ends else None
