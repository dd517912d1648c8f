"""Translating search terms to SQL. A field name only selects a column, and every value is a bound parameter."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from sqlalchemy import ColumnElement, and_, false, func, literal_column, not_, or_, select, true

from podium_engine.features.search.index_queries import has_value, is_by_indexed_fields
from podium_engine.features.search.model import Clause, Field, Group, Search, Term
from podium_engine.features.search.sql_functions import Like, OnlyFilters
from podium_engine.model.indexing import FIELD_PATH
from podium_engine.model.records import is_id
from podium_engine.model.wire import MAX_NAME_LENGTH
from podium_engine.store.access.conditions import matches_any
from podium_engine.store.database import Connection
from podium_engine.store.statements import Query, Row, as_text

Condition: TypeAlias = ColumnElement[bool]

_COMPARISONS: dict[str, Callable[[Any, Any], Condition]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True, eq=False)
class StoredField(Field):
    column: ColumnElement[Any]
    # The condition of the column's index, if that is partial. Every row satisfies it.
    indexed_where: Condition | None = None
    # For a field of another table, converts a condition on that table to one on the table being searched.
    reach: Callable[[Condition], Condition] | None = None


Fields: TypeAlias = Mapping[str, StoredField]


class WithIndexedFields(Mapping[str, StoredField]):
    """Fixed fields, and every path that `indexedFields` could list. Iterating gives only the fixed ones."""

    def __init__(self, fixed: Fields, run_id: ColumnElement[str]) -> None:
        self._fixed = fixed
        self._indexed = StoredField(run_id, kind="indexed")

    def __getitem__(self, name: str) -> StoredField:
        return self._indexed if len(name) <= MAX_NAME_LENGTH and FIELD_PATH.fullmatch(name) else self._fixed[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fixed)

    def __len__(self) -> int:
        return len(self._fixed)


def conditions(terms: Sequence[Term], fields: Fields) -> list[Condition]:
    """Translate terms that must all hold. Any with an indexed field must come from `index_queries.planned`."""
    by_key = [is_by_indexed_fields(term) for term in terms]
    # SQLite has no statistics, so it would rather read every run of a type or a status than look up one key.
    return [
        OnlyFilters(_condition(term, fields)) if any(by_key) and not is_by_key else _condition(term, fields)
        for term, is_by_key in zip(terms, by_key, strict=True)
    ]


def fields_in(terms: Sequence[Term]) -> set[str]:
    return {name for term in terms for name in (fields_in(term.terms) if isinstance(term, Group) else [term.field])}


def ordering(order: Mapping[str, bool], fields: Fields) -> list[ColumnElement[Any]]:
    return [_ordered(fields[name].column, descends) for name, descends in order.items() if not fields[name].reach]


def is_set(time: ColumnElement[int]) -> Condition:
    """Test that a time is set.

    The 0 is a literal, so that both planners can use a partial index with this condition.
    """
    return time > literal_column("0")


def like(column: ColumnElement[Any], pattern: str) -> Condition:
    return Like(as_text(column), like_pattern(pattern))


def like_pattern(pattern: str) -> str:
    """Convert to a LIKE pattern whose escape character is "/". Only `*` is a wildcard."""
    return pattern.replace("/", "//").replace("%", "/%").replace("_", "/_").replace("*", "%")


async def page(
    connection: Connection,
    query: Query,
    order: Sequence[ColumnElement[Any]],
    search: Search,
    *bounds: Condition,
    most_counted: int | None = None,
) -> tuple[int, list[Row]]:
    """Return the total number of rows and one page. `bounds` must hold for every row up to the end of the page."""
    paged = query.where(*bounds).order_by(*order).offset(search.start).limit(search.size)
    rows = await connection.run(paged) if search.size else []
    # A page that is not full gives the total, which saves a second scan when there are few hits.
    if len(rows) < search.size and (rows or not search.start):
        return search.start + len(rows), rows
    counting = query.with_only_columns(func.count(), maintain_column_froms=True)
    if most_counted:
        hits: Query = query.with_only_columns(literal_column("1"), maintain_column_froms=True)
        counting = select(func.count()).select_from(hits.limit(min(search.start + most_counted, 2**31 - 1)).subquery())
    [(total,)] = await connection.run(counting)
    return total, rows


def _condition(term: Term, fields: Fields) -> Condition:
    if isinstance(term, Group):
        if term.joint == "AND":
            return and_(*conditions(term.terms, fields))
        return or_(*(_condition(each, fields) for each in term.terms))
    field = fields[term.field]
    if field.kind == "indexed":
        return has_value(field.column, term)
    condition = _test(term, field)
    if term.is_negated:
        condition = not_(condition) if term.test == "null" else or_(not_(condition), field.column.is_(None))
    elif term.test == "in" and field.indexed_where is not None:
        condition = and_(condition, field.indexed_where)
    return field.reach(condition) if field.reach else condition


def _test(clause: Clause, field: StoredField) -> Condition:
    column, values = field.column, clause.values
    match clause.test:
        case "null":
            blank = {"time": 0, "text": ""}.get(field.kind)
            return or_(column.is_(None), false() if blank is None else column == blank)
        case "in":
            # Postgres would refuse to compare an id with other text.
            possible = [value for value in values if field.kind != "id" or is_id(str(value))]
            return column.in_(possible) if possible else false()
        case "like":
            return like(column, str(values[0]))
        case "matches":
            return matches_any(column, tuple(map(str, values)))
        case "starts_with":
            return func.substr(as_text(column), 1, len(str(values[0]))) == values[0]
        case comparison:
            return and_(_COMPARISONS[comparison](column, values[0]), is_set(column) if field.kind == "time" else true())


def _ordered(column: ColumnElement[Any], descends: bool) -> ColumnElement[Any]:
    ordered = column.desc() if descends else column.asc()
    # The two databases put nulls at opposite ends. But NULLS LAST stops an index from giving the order, so use it only
    # on nullable columns.
    return ordered.nulls_last() if getattr(column, "nullable", True) else ordered
