"""How each schedule's latest firings went. These queries visit every schedule, so run them on a search connection."""

from collections.abc import Collection
from typing import Literal, NamedTuple, TypeAlias

from sqlalchemy import ColumnElement, cast, func, or_, select, true

from podium_engine.definitions.schedules.model import OccurrenceState
from podium_engine.features.schedules.queries import SCHEDULE_FIELDS
from podium_engine.features.search.model import Search
from podium_engine.features.search.sql_terms import conditions, like, page
from podium_engine.model.statuses import WorkflowStatus
from podium_engine.store.columns import Id
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions
from podium_engine.store.schema.schedules import schedule_executions, schedule_queue, schedules

# A schedule whose next time passed this long ago is overdue.
OVERDUE_MS = 60_000

Subset: TypeAlias = Literal["paused", "failing"]

_schedule = schedules.c
_last, _tried = schedule_executions.alias(), schedule_executions.alias()


class Firing(NamedTuple):
    state: OccurrenceState
    scheduled_at: int
    zone_id: str
    reason: str | None
    workflow_id: str | None


class Health(NamedTuple):
    name: str
    is_failing: bool
    queued: int
    # None if the run has been removed, or if `tried` started none.
    run_status: WorkflowStatus | None
    last: Firing | None
    # The latest firing that was not skipped.
    tried: Firing | None


def _latest_id(*, with_skipped: bool) -> ColumnElement[str]:
    each = schedule_executions.alias().c
    return (
        select(each.id)
        # The history outlives a schedule, so older entries belong to a deleted one with the same name.
        .where(each.schedule_name == _schedule.name, each.executed_at >= _schedule.created_at)
        .where(true() if with_skipped else each.state != "SKIPPED")
        .order_by(each.executed_at.desc(), each.scheduled_at.desc())
        .limit(1)
        .correlate(schedules)
        .scalar_subquery()
    )


# Subqueries, because for a join the planner might scan the whole table of runs.
_RUN_STATUS = (
    select(executions.c.status).where(executions.c.id == cast(_tried.c.workflow_id, Id)).correlate(_tried)
).scalar_subquery()
_QUEUED = (
    select(func.count()).where(schedule_queue.c.schedule_name == _schedule.name).correlate(schedules).scalar_subquery()
)
_IS_FAILING = ~_schedule.paused & ((_tried.c.state == "FAILED") | _RUN_STATUS.in_(("FAILED", "TIMED_OUT")))
_WITH_FIRINGS = schedules.outerjoin(_last, _last.c.id == _latest_id(with_skipped=True)).outerjoin(
    _tried, _tried.c.id == _latest_id(with_skipped=False)
)
_HEALTH = select(
    _schedule.name, _IS_FAILING, _QUEUED, _RUN_STATUS, *_last.c[Firing._fields], *_tried.c[Firing._fields]
).select_from(_WITH_FIRINGS)


async def names(connection: Connection, only: Subset | None, search: Search) -> tuple[int, list[str]]:
    """Return the number of matching schedules, and one page of their names in order."""
    query = select(_schedule.name).where(*conditions(search.terms, SCHEDULE_FIELDS))
    if only:
        query = (
            query.select_from(_WITH_FIRINGS).where(_IS_FAILING) if only == "failing" else query.where(_schedule.paused)
        )
    if text := search.free_text:
        query = query.where(or_(*(like(column, f"*{text}*") for column in _schedule["name", "workflow_name"])))
    total, rows = await page(connection, query, [_schedule.name], search)
    return total, [name for (name,) in rows]


async def of_schedules(connection: Connection, wanted: Collection[str]) -> list[Health]:
    return await _read(connection, _schedule.name.in_(wanted), len(wanted)) if wanted else []


async def queueing_or_skipping(connection: Connection, limit: int) -> list[Health]:
    return await _read(connection, (_QUEUED > 0) | (~_schedule.paused & (_last.c.state == "SKIPPED")), limit)


async def count_due(connection: Connection, by: int) -> int:
    """Count the schedules whose next time is no later than `by`."""
    [(count,)] = await connection.run(select(func.count()).where(_schedule.next_at <= by))
    return int(count)


async def _read(connection: Connection, condition: ColumnElement[bool], limit: int) -> list[Health]:
    rows = await connection.run(_HEALTH.where(condition).order_by(_schedule.name).limit(limit))
    found, width = [], len(Firing._fields)
    for name, is_failing, queued, run_status, *columns in rows:
        last, tried = (Firing(*each) if each[0] else None for each in (columns[:width], columns[width:]))
        found.append(Health(name, bool(is_failing), queued, run_status, last, tried))
    return found
