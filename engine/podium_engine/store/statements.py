"""The hot path's statements, look-ups and writes, and the SQL functions that differ by dialect.

Each statement takes many rows at once, and is compiled only once.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from sqlalchemy import BigInteger, ColumnElement, FromClause, Select, Table, Text, cast
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeEngine

from podium_engine.store.columns import Id, Serial

Row = Sequence[Any]
Query = Select[*tuple[Any, ...]]
Build = Callable[..., Query]


class Lookup:
    """A query that runs once for each of many keys. `build` gets one SQL expression for each part of a key.

    A query with a join needs a separate Postgres form, built with `probe`.
    """

    def __init__(self, build: Build, *key_types: TypeEngine[Any], on_postgres: Build | None = None) -> None:
        self.build = build
        self.build_on_postgres = on_postgres or build
        self.key_types = key_types


def probe(query: Query) -> FromClause:
    """Wrap a query as a LATERAL subquery, which Postgres runs once for each outer row.

    With a plain join, Postgres would scan a table while it is small, and reuse that cached plan when it is large.
    """
    return query.offset(0).lateral()


class Write:
    """A statement that takes many rows. A row has a value for each of `columns`, and the last of those are `payloads`.

    Payloads are long JSON texts. Postgres gets them apart from the other values, so that they need no escaping.
    """

    def __init__(self, table: Table, names: Iterable[str], payloads: Sequence[str] = ()) -> None:
        self.table = table
        self.payloads = payloads
        self.columns = [table.c[name] for name in (*(name for name in names if name not in payloads), *payloads)]

    def assignments(self, values: Iterable[str], unchanged_if_empty: Sequence[str]) -> str:
        """Return a SET list, from the SQL for each column's new value."""

        def assignment(name: str, value: str) -> str:
            if name in unchanged_if_empty:
                value = f"CASE WHEN {value} = '' THEN {self.table.name}.{_quoted(name)} ELSE {value} END"
            return f"{_quoted(name)} = {value}"

        pairs = zip(self.columns, values, strict=True)
        return ", ".join(assignment(column.name, value) for column, value in pairs if not column.primary_key)


class Insert(Write):
    """Each row has a value for every column that is neither serial nor `left_out`.

    With `on_conflict="update"` an existing row is replaced, except for the `payloads` and `unchanged_if_empty` columns
    that are given as "".
    """

    def __init__(
        self,
        table: Table,
        *,
        on_conflict: Literal["fail", "skip", "update"] = "fail",
        payloads: Sequence[str] = (),
        unchanged_if_empty: Sequence[str] = (),
        left_out: Sequence[str] = (),
    ) -> None:
        given = (column.name for column in table.columns if column.type is not Serial and column.name not in left_out)
        super().__init__(table, given, payloads)
        names = [_quoted(column.name) for column in self.columns]
        keys = ", ".join(_quoted(column.name) for column in table.primary_key)
        assignments = self.assignments((f"excluded.{name}" for name in names), (*payloads, *unchanged_if_empty))
        update = f"ON CONFLICT ({keys}) DO UPDATE SET {assignments}"
        self.may_skip = on_conflict == "skip"
        self.head = f"INSERT INTO {table.name} ({', '.join(names)})"
        self.tail = {"fail": "", "skip": "ON CONFLICT DO NOTHING", "update": update}[on_conflict]


class Update(Write):
    """Each row is the `id` of a stored row, and then its new values. A payload that is given as "" stays as it is."""

    def __init__(self, table: Table, names: Sequence[str], payloads: Sequence[str] = ()) -> None:
        super().__init__(table, ["id", *names], payloads)


class Delete(Write):
    """Each row is one value to match in `column`."""

    def __init__(self, table: Table, column: str) -> None:
        super().__init__(table, [column])


def _quoted(name: str) -> str:
    return f'"{name}"'


def as_text(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """Ids are native UUIDs in Postgres and strings everywhere else."""
    return cast(column, Text) if column.type is Id else column


def columns_of(table: Table) -> list[ColumnElement[Any]]:
    return [as_text(column) for column in table.columns]


class DatabaseTime(FunctionElement[int]):
    """Epoch milliseconds. Read it through `Connection.now` or `Database.clock`, which tests replace."""

    type = BigInteger()
    inherit_cache = True


class TryLock(FunctionElement[bool]):
    """Take a named lock until the transaction ends, if it is free. Evaluates to whether it was taken."""

    inherit_cache = True


class ByteLength(FunctionElement[int]):
    type = BigInteger()
    inherit_cache = True


def define_sql(function: type[FunctionElement[Any]], **templates: str) -> None:
    """Register a function's SQL for each dialect. In a template, `{0}`, `{1}` and so on stand for its arguments."""
    for dialect, template in templates.items():

        def render(element: Any, compiler: Any, template: str = template, **options: Any) -> str:
            return template.format(*(compiler.process(argument, **options) for argument in element.clauses))

        compiles(function, dialect)(render)


define_sql(
    DatabaseTime,
    postgresql="CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)",
    sqlite="CAST(round((julianday('now') - 2440587.5) * 86400000) AS integer)",
)
# An advisory lock is database-wide, so the Postgres schema seeds its hash. The default schema's seed must stay 0, or
# servers of different releases would not exclude each other. SQLite has one writer, so its locks always succeed.
define_sql(
    TryLock,
    postgresql="pg_try_advisory_xact_lock(hashtextextended({}, hashtext(current_schema()) # hashtext('podium')))",
    sqlite="({} IS NOT NULL)",
)
define_sql(ByteLength, postgresql="octet_length({})", sqlite="length({})")
