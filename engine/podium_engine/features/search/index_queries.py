"""Searching by a definition's `indexedFields`.

Terms must go through `planned` in the transaction that searches by them. It refuses a search that would miss runs
because the index does not cover them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, func, literal, or_, select, true

from podium_engine.features.search.model import Clause, Group, IndexedFieldView, SearchResult, Term
from podium_engine.features.search.parser import suggestion
from podium_engine.features.search.sql_functions import HasAnyLine, IsAmong
from podium_engine.model import indexing
from podium_engine.model.access.limits import Patterns, allows
from podium_engine.model.errors import Invalid, Unavailable
from podium_engine.model.indexing import FIELD_PATH
from podium_engine.model.payload import iso_time, to_text
from podium_engine.runtime.commands import request_limits
from podium_engine.store.access.conditions import name_within
from podium_engine.store.columns import Name
from podium_engine.store.database import Connection
from podium_engine.store.schema.indexed_fields import field_values, indexed_fields
from podium_engine.store.statements import Lookup, as_text

_field, _value = indexed_fields.c, field_values.c

_MAX_SUGGESTED = 20
# Values that this many runs have count as equally common.
_MAX_COUNTED = 1000

_INDEXING = Lookup(
    lambda field: select(_field.name, _field.backfill, _field.after_time).where(_field.field == field), Name
)
_ANY_VALUE = Lookup(
    lambda digest: select(_value.id).where(_value.digest == digest).order_by(_value.digest).limit(1), Name
)


class Unfinished(NamedTuple):
    """A field whose index does not have all the runs of a workflow yet."""

    field: str
    name: str
    # The start time of the newest run that the backfill has reached.
    after_time: int | None


class _Use(NamedTuple):
    field: str
    # The workflows to which the terms around the clause confine it, or None for any.
    names: frozenset[str] | None


def has_value(run_id: ColumnElement[str], clause: Clause) -> ColumnElement[bool]:
    """With the test "look_up", read all the runs that have the value. With "filter", check one run at a time."""
    assert clause.test in ("look_up", "filter"), "terms with an indexed field must go through `planned`"
    tokens = _tokens(clause)
    # The rows of a field that a workflow has stopped indexing are left in place, and go out of date.
    is_current = _value.workflow.in_(select(_field.name).where(_field.field == clause.field))
    runs = select(_value.execution_id).where(or_(_value.workflow.is_(None), is_current))
    is_in_long_list = HasAnyLine(_value.tokens, literal(to_text(tokens)))
    digests, long_list = _digests(clause), indexing.long_list_digest(clause.field)
    if clause.test == "look_up":
        found = runs.where(_value.digest.in_([*digests, long_list]), or_(_value.tokens.is_(None), is_in_long_list))
        return IsAmong(run_id, found.scalar_subquery())
    source = as_text(run_id) + indexing.source_of("", "input" if clause.field.startswith("input") else "output")
    # An expression, so that no planner uses the index by digest, which would read every run with a common value.
    digest = _value.digest + ""
    matches = or_(digest.in_(digests), and_(digest == long_list, is_in_long_list))
    return runs.where(_value.source == source, matches).correlate_except(field_values).exists()


def _tokens(clause: Clause) -> list[str]:
    return [token for value in clause.values for token in indexing.tokens_matching(str(value))]


def _digests(clause: Clause) -> list[str]:
    return [indexing.digest_of(clause.field, token) for token in _tokens(clause)]


def uses_index(terms: Sequence[Term]) -> bool:
    return any(_uses(terms, None))


async def planned(connection: Connection, terms: Sequence[Term], *, only_filters: bool = False) -> list[Term]:
    """Return terms that must all hold, ready for `conditions`. `only_filters` is for a query of a few given runs.

    Raise `Invalid` for a field that is not indexed, and `Unavailable` for one whose index is not complete yet.
    """
    for field, name, after_time in await unfinished(connection, terms):
        shown = name if allows(request_limits.get().workflows, name) else "another workflow"
        progress = f", and has reached those that started at {iso_time(after_time)}" if after_time else ""
        raise Unavailable(
            f"The search could miss runs, because Podium is still indexing {field} in the existing runs of {shown}"
            f"{progress}. Try again shortly."
        )
    return [*map(_as_filter, terms)] if only_filters else await _with_look_up(connection, terms)


async def _with_look_up(connection: Connection, terms: Sequence[Term]) -> list[Term]:
    """Of terms that must all hold, look up the one that the fewest runs match, and filter by the others."""
    candidates = [term for term in terms if is_by_indexed_fields(term)]
    if len(candidates) > 1:
        counts = [await _estimate(connection, term) for term in candidates]
        candidates = [candidates[counts.index(min(counts))]]
    result: list[Term] = []
    for term in terms:
        if candidates and term is not candidates[0]:
            result.append(_as_filter(term))
        elif isinstance(term, Clause):
            result.append(term._replace(test="look_up") if candidates else term)
        elif term.joint == "AND":
            result.append(Group("AND", await _with_look_up(connection, term.terms)))
        else:
            result.append(Group("OR", [(await _with_look_up(connection, [each]))[0] for each in term.terms]))
    return result


def is_by_indexed_fields(term: Term) -> bool:
    """Whether the index can give every run that matches."""
    if isinstance(term, Group):
        return (any if term.joint == "AND" else all)(map(is_by_indexed_fields, term.terms))
    return term.test != "filter" and FIELD_PATH.fullmatch(term.field) is not None


def _as_filter(term: Term) -> Term:
    if isinstance(term, Group):
        return Group(term.joint, [*map(_as_filter, term.terms)])
    return term._replace(test="filter") if is_by_indexed_fields(term) else term


async def _estimate(connection: Connection, term: Term) -> int:
    if isinstance(term, Group):
        counts = [await _estimate(connection, each) for each in term.terms if is_by_indexed_fields(each)]
        return min(counts) if term.joint == "AND" else sum(counts)
    rows = select(_value.digest).where(_value.digest.in_(_digests(term))).limit(_MAX_COUNTED)
    count: int = (await connection.run(select(func.count()).select_from(rows.subquery())))[0][0]
    return count


async def unfinished(connection: Connection, terms: Sequence[Term]) -> list[Unfinished]:
    """Return the backfills that these terms need. Raise `Invalid` for a field that is not indexed."""
    if not (uses := list(dict.fromkeys(_uses(terms, None)))):
        return []
    found, backfills = await connection.fetch({_INDEXING: [(use.field,) for use in uses]}), []
    for (field, names), rows in zip(uses, found[_INDEXING], strict=True):
        registered = {row[0] for row in rows}
        if lacking := sorted(names - registered) if names else [] if registered else [None]:
            markers = await connection.fetch({_ANY_VALUE: [(indexing.inline_digest(field, each),) for each in lacking]})
            for name, inline in zip(lacking, markers[_ANY_VALUE], strict=True):
                if not inline:
                    raise await _not_indexed(connection, field, name)
        backfills += [
            Unfinished(field, name, after_time)
            for name, backfill, after_time in rows
            if backfill is not None and (names is None or name in names)
        ]
    return backfills


async def page_of_fields(
    connection: Connection, name: str | None, start: int, size: int, workflows: Patterns
) -> SearchResult[IndexedFieldView]:
    wanted = and_(_field.name == name if name else true(), *name_within(_field.name, workflows))
    [(total,)] = await connection.run(select(func.count()).select_from(indexed_fields).where(wanted))
    query = select(_field.name, _field.field, _field.backfill, _field.after_time).where(wanted)
    rows = await connection.run(query.order_by(_field.name, _field.field).offset(start).limit(size))
    return SearchResult(total, [IndexedFieldView(row[0], row[1], row[2] is not None, row[3]) for row in rows])


def _uses(terms: Sequence[Term], names: frozenset[str] | None) -> Iterator[_Use]:
    """Yield the clauses on indexed fields among terms that must all hold."""
    for term in terms:
        if isinstance(term, Clause) and term.field in ("workflowType", "workflowName") and _is_list(term):
            listed = frozenset(map(str, term.values))
            names = listed if names is None else names & listed
    for term in terms:
        if isinstance(term, Group):
            for together in [term.terms] if term.joint == "AND" else ([each] for each in term.terms):
                yield from _uses(together, names)
        elif FIELD_PATH.fullmatch(term.field):
            yield _Use(term.field, names)


def _is_list(clause: Clause) -> bool:
    return clause.test == "in" and not clause.is_negated


async def _not_indexed(connection: Connection, field: str, name: str | None) -> Invalid:
    query = select(_field.field).distinct().order_by(_field.field).limit(_MAX_SUGGESTED)
    others = [each for (each,) in await connection.run(query if name is None else query.where(_field.name == name))]
    whose = "no workflow definition" if name is None else f"no definition of the workflow {name!r}"
    advice = "Add it there to search by it, which indexes the existing runs too."
    return Invalid.at(
        "query",
        f"{whose} lists {field} in its indexedFields. {advice} {suggestion(field, others) if others else ''}".rstrip(),
    )
