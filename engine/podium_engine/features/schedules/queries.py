"""Cron schedules and their history. A schedule's row lock guards both."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import FromClause, case, delete, literal_column, null, or_, select, union_all, update

from podium_engine.definitions.schedules.model import CONDUCTOR_STATES, OccurrenceState, Origin
from podium_engine.features.search.model import Search
from podium_engine.features.search.sql_terms import Fields, StoredField, conditions, like, ordering, page
from podium_engine.model.errors import NotFound
from podium_engine.model.wire import name_problem
from podium_engine.store.columns import Name, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema.schedules import schedule_executions as history
from podium_engine.store.schema.schedules import schedule_queue as queue
from podium_engine.store.schema.schedules import scheduler, schedules
from podium_engine.store.statements import Delete, Insert, Lookup, Row

HISTORY_LENGTH = 100

SCHEDULE_FIELDS: Fields = {
    "name": StoredField(schedules.c.name),
    "workflowName": StoredField(schedules.c.workflow_name),
    "startWorkflowRequest": StoredField(schedules.c.workflow_name),
    "paused": StoredField(schedules.c.paused, kind="number"),
    "createTime": StoredField(schedules.c.created_at, kind="time"),
    "updatedTime": StoredField(schedules.c.updated_at, kind="time"),
    "nextRunTime": StoredField(schedules.c.next_at, kind="time"),
}
# The stored request of a firing that never came to a start.
NO_REQUEST = "{}"
_AS_EXECUTION = {
    "state": literal_column("'QUEUED'"),
    "executed_at": queue.c.queued_at,
    "workflow_id": null(),
    "reason": null(),
    "request": literal_column(f"'{NO_REQUEST}'"),
}
# What the history shows: the outcomes, and the firings that are still queued.
_FIRINGS = union_all(
    select(*history.c),
    select(*(_AS_EXECUTION[name] if name in _AS_EXECUTION else queue.c[name] for name in history.c.keys())),  # noqa: SIM118
).subquery()
_CONDUCTOR_STATE = case(
    *((_FIRINGS.c.state == own, literal_column(f"'{theirs}'", Name)) for own, theirs in CONDUCTOR_STATES.items())
)
# Conductor's two consoles have different names for some fields.
EXECUTION_FIELDS: Fields = {
    "scheduleName": StoredField(_FIRINGS.c.schedule_name),
    "workflowName": StoredField(_FIRINGS.c.workflow_name, matches_part=True),
    "workflowType": StoredField(_FIRINGS.c.workflow_name),
    "outcome": StoredField(_FIRINGS.c.state),
    "state": StoredField(_CONDUCTOR_STATE),
    "status": StoredField(_CONDUCTOR_STATE),
    "executionId": StoredField(_FIRINGS.c.id),
    "workflowId": StoredField(_FIRINGS.c.workflow_id),
    "scheduledTime": StoredField(_FIRINGS.c.scheduled_at, kind="time"),
    "startTime": StoredField(_FIRINGS.c.scheduled_at, kind="time"),
    "executionTime": StoredField(_FIRINGS.c.executed_at, kind="time"),
}

_SCHEDULE = Lookup(lambda name: select(*schedules.c).where(schedules.c.name == name), Name)
_LOCK = Lookup(lambda name: select(*schedules.c).where(schedules.c.name == name).with_for_update(), Name)
_EXISTS = Lookup(lambda name: select(schedules.c.name).where(schedules.c.name == name), Name)
_TRY_LOCK = Lookup(
    lambda name: select(schedules.c.revision).where(schedules.c.name == name).with_for_update(skip_locked=True), Name
)
_ALL_PAUSED = Lookup(lambda: select(scheduler.c.paused).where(scheduler.c.id == 1))
_DUE = Lookup(
    lambda until, count: (
        select(schedules.c.name, schedules.c.due_at)
        .where(schedules.c.due_at <= until)
        .order_by(schedules.c.due_at)
        .limit(count)
    ),
    Number,
    Number,
)
_STATE = Lookup(
    lambda execution_id: select(history.c.state, history.c.reason).where(history.c.id == execution_id), Name
)
_SURPLUS = Lookup(
    lambda name: select(
        select(history.c.id)
        .where(history.c.schedule_name == name)
        .order_by(history.c.executed_at.desc(), history.c.scheduled_at.desc())
        .offset(HISTORY_LENGTH)
        .limit(HISTORY_LENGTH)
        .subquery()
    ),
    Name,
)
_PUT = Insert(schedules, on_conflict="update", unchanged_if_empty=("body",))
_RECORD = Insert(history, on_conflict="update")
_FORGET = Delete(history, "id")


class StoredSchedule(NamedTuple):
    name: str
    # Changes at every write and is never reused, even by a later schedule of the same name.
    revision: str
    workflow_name: str
    paused: bool
    created_at: int
    updated_at: int
    # The time of the earliest occurrence in `slots`.
    next_at: int | None
    # When to fire it next: `next_at`, or later for a schedule that is catching up or failing.
    due_at: int | None
    # The next occurrence of each cron entry that has one, as JSON, earliest first.
    slots: str
    body: str


class StoredExecution(NamedTuple):
    id: str
    schedule_name: str
    workflow_name: str
    state: OccurrenceState
    zone_id: str
    scheduled_at: int
    executed_at: int
    workflow_id: str | None
    reason: str | None
    request: str
    origin: Origin | None
    requested_by: str | None


class Advance(NamedTuple):
    """The schedule row to store after a firing, if the row is still at `from_revision`."""

    from_revision: str
    schedule: StoredSchedule


async def find(connection: Connection, names: Collection[str]) -> list[StoredSchedule]:
    found = await connection.fetch({_SCHEDULE: [(name,) for name in names]})
    return [StoredSchedule(*row) for rows in found[_SCHEDULE] for row in rows]


async def lock(connection: Connection, name: str) -> StoredSchedule | None:
    rows = await connection.find(_LOCK, name)
    return StoredSchedule(*rows[0]) if rows else None


async def get(connection: Connection, name: str) -> StoredSchedule:
    if name_problem(name) or not (found := await find(connection, [name])):
        raise no_such_schedule(name)
    return found[0]


async def get_locked(connection: Connection, name: str) -> StoredSchedule:
    if name_problem(name) or not (stored := await lock(connection, name)):
        raise no_such_schedule(name)
    return stored


def no_such_schedule(name: str) -> NotFound:
    return NotFound(f"Schedule {name!r} not found")


async def put(connection: Connection, schedule: StoredSchedule) -> None:
    await connection.write([(_PUT, [schedule])])


async def remove(connection: Connection, name: str) -> None:
    await connection.run(delete(schedules).where(schedules.c.name == name))


async def all_schedules(connection: Connection, workflow_name: str | None) -> list[StoredSchedule]:
    query = select(*schedules.c).order_by(schedules.c.name)
    rows = await connection.run(query.where(schedules.c.workflow_name == workflow_name) if workflow_name else query)
    return [StoredSchedule(*row) for row in rows]


async def set_all_paused(connection: Connection, paused: bool) -> None:
    await connection.run(update(scheduler).where(scheduler.c.id == 1).values(paused=paused))


async def are_all_paused(connection: Connection) -> bool:
    return bool((await connection.find(_ALL_PAUSED))[0][0])


async def due(connection: Connection, until: int, count: int) -> dict[str, int]:
    """Return the due times of the next schedules by name, earliest first."""
    found = await connection.fetch({_ALL_PAUSED: [()], _DUE: [(until, count)]})
    [[(all_paused,)]] = found[_ALL_PAUSED]
    return {} if all_paused else {row[0]: row[1] for row in found[_DUE][0]}


async def advance(connection: Connection, advances: Sequence[Advance]) -> set[str]:
    """Apply the advances whose schedules are not locked, and return those schedules' names."""
    names = [(each.schedule.name,) for each in advances]
    found = await connection.fetch({_TRY_LOCK: names, _EXISTS: names})
    free, moved = [], []
    for each, locked, exists in zip(advances, found[_TRY_LOCK], found[_EXISTS], strict=True):
        if locked or not exists:
            free.append(each)
        if locked and locked[0][0] == each.from_revision:
            moved.append(each.schedule._replace(body=""))
    await connection.write([(_PUT, moved)])
    return {each.schedule.name for each in free}


async def record(connection: Connection, executions: Sequence[StoredExecution]) -> None:
    if not executions:
        return
    found = await connection.fetch({_STATE: [(each.id,) for each in executions]})
    # An occurrence's first outcome is final, unless a run was started for it after all.
    to_write = [
        each
        for each, earlier in zip(executions, found[_STATE], strict=True)
        if not earlier or (each.state == "EXECUTED" and earlier[0][0] != "EXECUTED")
    ]
    await connection.write([(_RECORD, to_write)])
    surplus = await connection.fetch({_SURPLUS: list({(each.schedule_name,) for each in to_write})})
    await connection.write([(_FORGET, [row for rows in surplus[_SURPLUS] for row in rows])])


async def forget(connection: Connection, execution_ids: Collection[str]) -> None:
    await connection.write([(_FORGET, [(each,) for each in execution_ids])])


async def reason_of(connection: Connection, execution_id: str) -> str | None:
    return next((reason for _, reason in await connection.find(_STATE, execution_id)), None)


async def not_started(connection: Connection, name: str) -> set[str]:
    """Return the ids of the firings that the history shows as failed or skipped."""
    query = select(history.c.id).where(history.c.schedule_name == name, history.c.state != "EXECUTED")
    return {execution_id for (execution_id,) in await connection.run(query)}


async def search_schedules(connection: Connection, search: Search) -> tuple[int, list[StoredSchedule]]:
    total, rows = await _search(connection, schedules, SCHEDULE_FIELDS, search, ("name", "workflow_name"))
    return total, [StoredSchedule(*row) for row in rows]


async def search_executions(connection: Connection, search: Search) -> tuple[int, list[StoredExecution]]:
    text_columns = ("schedule_name", "workflow_name", "id", "workflow_id", "reason")
    total, rows = await _search(connection, _FIRINGS, EXECUTION_FIELDS, search, text_columns)
    return total, [StoredExecution(*row) for row in rows]


async def _search(
    connection: Connection, table: FromClause, fields: Fields, search: Search, text_columns: Sequence[str]
) -> tuple[int, list[Row]]:
    query = select(*table.c).where(*conditions(search.terms, fields))
    if search.free_text:
        query = query.where(or_(*(like(table.c[name], f"*{search.free_text}*") for name in text_columns)))
    # The first column is unique.
    return await page(connection, query, [*ordering(search.order, fields), table.c[0]], search)
