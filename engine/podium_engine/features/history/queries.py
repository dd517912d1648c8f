"""Reading the rows of a run's history. Sizes are read first, so that no statement loads much more than a slice."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Table, case, literal_column, select, union_all

from podium_engine.model.events import FormerPayloads, RecordBeforeHistory
from podium_engine.model.statuses import OPEN_TASK
from podium_engine.store.columns import Id, Number
from podium_engine.store.database import Connection
from podium_engine.store.history import StoredEvent, events_from
from podium_engine.store.schema import tasks
from podium_engine.store.schema.history import history_events, history_payloads, records_before_history
from podium_engine.store.statements import ByteLength, Lookup, Query, as_text, columns_of

ROWS_AT_ONCE = 200
LOWEST_ID = "00000000-0000-0000-0000-000000000000"
# The transitions that a task's record can show, in their order.
SCHEDULED, STARTED, LEFT = range(3)

_row, _former = history_events.c, history_payloads.c


def _by_key(table: Table, id_type: Any) -> Lookup:
    return Lookup(
        lambda run, key: select(*columns_of(table)).where(table.c.execution_id == run, table.c.id == key), Id, id_type
    )


_ROW_SIZES = Lookup(
    lambda run, first, count: (
        select(_row.id, ByteLength(_row.events))
        .where(_row.execution_id == run, _row.id >= first)
        .order_by(_row.id)
        .limit(count)
    ),
    Id,
    Number,
    Number,
)
_EARLIER_ROW_SIZES = Lookup(
    lambda run, last, count: (
        select(_row.id, ByteLength(_row.events))
        .where(_row.execution_id == run, _row.id <= last)
        .order_by(_row.id.desc())
        .limit(count)
    ),
    Id,
    Number,
    Number,
)
_PAYLOAD_SIZES = Lookup(
    lambda run, after: (
        select(
            as_text(_former.id).label("key"),
            ByteLength(_former.input) + ByteLength(_former.output) + ByteLength(_former.variables),
        )
        .where(_former.execution_id == run, _former.id > after)
        .order_by(_former.id)
        .limit(ROWS_AT_ONCE)
    ),
    Id,
    Id,
)
_ROW = _by_key(history_events, Number)
_PAYLOADS = _by_key(history_payloads, Id)
_RECORD = _by_key(records_before_history, Id)


async def row_sizes(connection: Connection, run_id: str, first_id: int) -> list[tuple[int, int]]:
    return sorted((row[0], row[1]) for row in await connection.find(_ROW_SIZES, run_id, first_id, ROWS_AT_ONCE))


async def earlier_row_sizes(connection: Connection, run_id: str, last_id: int) -> list[tuple[int, int]]:
    """Newest first."""
    rows = await connection.find(_EARLIER_ROW_SIZES, run_id, last_id, ROWS_AT_ONCE)
    return sorted(((row[0], row[1]) for row in rows), reverse=True)


async def events(connection: Connection, run_id: str, row_ids: Sequence[int]) -> list[tuple[int, list[StoredEvent]]]:
    found = await connection.fetch({_ROW: [(run_id, each) for each in row_ids]})
    return [(row[0], events_from(row[2])) for rows in found[_ROW] for row in rows]


async def payload_sizes(connection: Connection, run_id: str, after_id: str) -> list[tuple[str, int]]:
    return sorted((row[0], row[1]) for row in await connection.find(_PAYLOAD_SIZES, run_id, after_id))


async def payloads(connection: Connection, run_id: str, ids: Sequence[str]) -> list[FormerPayloads]:
    found = await connection.fetch({_PAYLOADS: [(run_id, each) for each in ids]})
    return [FormerPayloads(*row) for rows in found[_PAYLOADS] for row in rows]


async def run_before_history(connection: Connection, run_id: str) -> RecordBeforeHistory | None:
    return next((RecordBeforeHistory(*row) for row in await connection.find(_RECORD, run_id, run_id)), None)


async def has_many_records(connection: Connection, run_id: str, count: int) -> bool:
    for table in (tasks, records_before_history):
        if await connection.run(select(table.c.seq).where(table.c.execution_id == run_id).offset(count).limit(1)):
            return True
    return False


async def transitions_before_history(
    connection: Connection, run_id: str, skipped: int, count: int
) -> list[tuple[int, int, RecordBeforeHistory]]:
    """Return the time, the stage and the record of the transitions that older task records show, in order.

    Such a record is copied when it first changes, so the result is always the same.
    """
    copies = records_before_history.c
    unchanged = (
        (tasks.c.ref + tasks.c.suffix).label(name) if name == "name" else tasks.c[name]
        for name in RecordBeforeHistory._fields
    )
    records = union_all(
        select(*unchanged).where(tasks.c.execution_id == run_id, ~tasks.c.is_in_history),
        select(*copies).where(copies.execution_id == run_id, copies.id != run_id),
    ).cte("records")
    record = records.c
    is_open = record.status.in_(sorted(OPEN_TASK))
    was_started = (
        (record.poll_count > 0)
        | (record.status == "IN_PROGRESS")
        | ((record.started_at > 0) & (record.ended_at > record.started_at))
    )

    def stage(number: int, at: ColumnElement[int], happened: ColumnElement[bool]) -> Query:
        return select(at.label("at"), literal_column(str(number), Number).label("stage"), *record).where(happened)

    def or_updated(at: ColumnElement[int]) -> ColumnElement[int]:
        return case((at > 0, at), else_=record.updated_at)

    found = union_all(
        stage(SCHEDULED, record.scheduled_at, record.status != "SKIPPED"),
        stage(STARTED, or_updated(record.started_at), was_started),
        stage(LEFT, or_updated(record.ended_at), ~is_open | (was_started & (record.status == "SCHEDULED"))),
    ).subquery()
    query = select(*map(as_text, found.c)).order_by(found.c.at, found.c.seq, found.c.id, found.c.stage)
    rows = await connection.run(query.offset(skipped).limit(count))
    return [(row[0], row[1], RecordBeforeHistory(*row[2:])) for row in rows]
