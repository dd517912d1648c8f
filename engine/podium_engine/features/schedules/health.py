"""Schedules with their health: whether each is firing, and how its latest firing went."""

from typing import Literal, TypeAlias

from podium_engine.definitions.schedules.model import OccurrenceState, WorkflowSchedule
from podium_engine.features.schedules import health_queries, queries, queue_queries
from podium_engine.features.schedules.health_queries import OVERDUE_MS, Health, Subset
from podium_engine.features.schedules.occurrences import occurrences_between, occurrences_of, schedule_of
from podium_engine.features.schedules.queries import StoredSchedule
from podium_engine.features.search.model import Search
from podium_engine.model.http.preconditions import etag_of
from podium_engine.model.statuses import WorkflowStatus
from podium_engine.model.wire.view import View
from podium_engine.runtime.threads import in_thread
from podium_engine.store import definitions
from podium_engine.store.database import Connection, Database

MAX_PAGE_SIZE = 100
NEXT_TIMES = 5
_NO_END_MS = 2**62

# The first that applies.
ScheduleState: TypeAlias = Literal[
    "PAUSED", "ALL_PAUSED", "FAILING", "ENDED", "OVERDUE", "NO_WORKFLOW", "SKIPPING", "QUEUEING", "ACTIVE"
]


class ScheduleTiming(View):
    cron_expression: str
    zone_id: str


class ZonedTime(View):
    time: int
    zone_id: str


class LastFiring(View, kw_only=True):
    outcome: OccurrenceState
    scheduled_time: int
    zone_id: str
    reason: str | None = None
    workflow_id: str | None = None
    # Absent once the run has been removed.
    workflow_status: WorkflowStatus | None = None


class ScheduleHealth(View, kw_only=True):
    name: str
    # The ETag of `GET /api/scheduler/schedules/{name}`.
    etag: str
    state: ScheduleState
    description: str | None = None
    paused_reason: str | None = None
    workflow_name: str
    # Absent for a schedule that holds its own definition.
    workflow_registered: bool | None = None
    timings: list[ScheduleTiming]
    overlap_policy: str
    # Only the first in a list. None while the schedule is paused, or once it has ended.
    next_times: list[ZonedTime]
    last_firing: LastFiring | None = None
    queued: int
    # One open run that the schedule started.
    open_workflow_id: str | None = None


class ScheduleHealthPage(View):
    total_hits: int
    results: list[ScheduleHealth]
    all_paused: bool
    # The schedules whose next time has passed, whatever the filter.
    due: int


class SchedulesHealth:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def page(self, only: Subset | None, search: Search) -> ScheduleHealthPage:
        async with self._database.searching() as connection:
            total, names = await health_queries.names(connection, only, search)
            now, all_paused = await connection.now(), await queries.are_all_paused(connection)
            found = [
                await _view(connection, stored, health, now, all_paused=all_paused)
                for health in await health_queries.of_schedules(connection, names)
                # One at a time, since a schedule's input may be large.
                for stored in await queries.find(connection, [health.name])
            ]
            return ScheduleHealthPage(total, found, all_paused, await health_queries.count_due(connection, now))

    async def one(self, name: str) -> ScheduleHealth:
        async with self._database.searching() as connection:
            stored = await queries.get(connection, name)
            if not (healths := await health_queries.of_schedules(connection, [name])):
                raise queries.no_such_schedule(name)
            now, all_paused = await connection.now(), await queries.are_all_paused(connection)
            found = await _view(connection, stored, healths[0], now, all_paused=all_paused)
        if stored.next_at is not None:
            first = max(stored.next_at, now)
            found.next_times = await in_thread(lambda: _times_from(schedule_of(stored), first))
        return found


def _times_from(schedule: WorkflowSchedule, first: int) -> list[ZonedTime]:
    last = _NO_END_MS if schedule.schedule_end_time is None else schedule.schedule_end_time
    return [ZonedTime(each.at, each.zone_id) for each in occurrences_between(schedule, first, last, NEXT_TIMES)]


async def _view(
    connection: Connection, stored: StoredSchedule, health: Health, now: int, *, all_paused: bool
) -> ScheduleHealth:
    schedule = schedule_of(stored)
    found = ScheduleHealth(
        name=stored.name,
        etag=etag_of(stored.body),
        state="ACTIVE",
        description=schedule.description,
        paused_reason=schedule.paused_reason if schedule.paused else None,
        workflow_name=stored.workflow_name,
        workflow_registered=await _is_registered(connection, schedule),
        timings=[ScheduleTiming(*each) for each in schedule.timings],
        overlap_policy=schedule.overlap_policy or "allow",
        next_times=[ZonedTime(each.at, each.zone_id) for each in occurrences_of(stored)[:1]],
        last_firing=_last_firing(health),
        queued=health.queued,
        open_workflow_id=await queue_queries.open_run(connection, stored.name),
    )
    is_skipped = health.last is not None and health.last.state == "SKIPPED"
    states: dict[ScheduleState, object] = {
        "PAUSED": stored.paused,
        "ALL_PAUSED": stored.next_at is not None and all_paused,
        "FAILING": health.is_failing,
        "ENDED": stored.next_at is None,
        "OVERDUE": stored.next_at is not None and stored.next_at <= now - OVERDUE_MS,
        "NO_WORKFLOW": found.workflow_registered is False,
        "SKIPPING": is_skipped and found.overlap_policy == "skip" and found.open_workflow_id,
        "QUEUEING": health.queued,
    }
    found.state = next((state for state, applies in states.items() if applies), "ACTIVE")
    return found


async def _is_registered(connection: Connection, schedule: WorkflowSchedule) -> bool | None:
    start = schedule.start_workflow_request
    assert start
    if start.workflow_def:
        return None
    return bool(await definitions.find_workflows(connection, [(start.name, start.version or None)]))


def _last_firing(health: Health) -> LastFiring | None:
    # A skipped firing must not hide why the schedule is failing.
    if not (firing := health.tried if health.is_failing else health.last):
        return None
    return LastFiring(
        outcome=firing.state,
        scheduled_time=firing.scheduled_at,
        zone_id=firing.zone_id,
        reason=firing.reason,
        workflow_id=firing.workflow_id,
        workflow_status=health.run_status if firing.workflow_id else None,
    )
