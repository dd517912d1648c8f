"""Saving, pausing, resuming and reading cron schedules."""

from collections.abc import Awaitable, Callable, Mapping

from msgspec import Raw

from podium_engine.definitions.schedules.checks import check_schedule
from podium_engine.definitions.schedules.cron import next_time
from podium_engine.definitions.schedules.cron_fields import BadCron, parse
from podium_engine.definitions.schedules.cron_zones import zone_named
from podium_engine.definitions.schedules.model import CONDUCTOR_STATES, ScheduleExecution, WorkflowSchedule
from podium_engine.features.metadata.service import Metadata
from podium_engine.features.schedules import queries, queue_queries
from podium_engine.features.schedules.firing import Firing
from podium_engine.features.schedules.health import SchedulesHealth
from podium_engine.features.schedules.model import PendingStart, start_of_occurrence
from podium_engine.features.schedules.occurrences import (
    first_occurrences,
    occurrences_of,
    schedule_of,
    with_occurrences,
)
from podium_engine.features.schedules.on_demand import OnDemand
from podium_engine.features.schedules.queries import StoredExecution, StoredSchedule
from podium_engine.features.schedules.queue import ScheduleQueues, clear
from podium_engine.features.schedules.starting import record_interrupted
from podium_engine.features.search.model import Search
from podium_engine.features.secrets.service import Vault
from podium_engine.features.tags import queries as tag_queries
from podium_engine.model.access.limits import allows
from podium_engine.model.definitions import TaskDef
from podium_engine.model.errors import Invalid, NotFound
from podium_engine.model.http.preconditions import UNCONDITIONAL, Precondition
from podium_engine.model.ids import Ids
from podium_engine.model.payload import Json, JsonObject, decode, to_text
from podium_engine.model.wire import document, name_problem, read
from podium_engine.runtime.background import Background, Loop
from podium_engine.runtime.commands import Commands, request_limits
from podium_engine.store import definitions, due
from podium_engine.store.database import Connection, Database

MAX_PREVIEW = 5


class Schedules:
    def __init__(
        self,
        database: Database,
        metadata: Metadata,
        commands: Commands,
        ids: Ids,
        background: Background,
        vault: Vault,
        take_start: Callable[[Connection], Awaitable[None]],
    ) -> None:
        self._database = database
        self._metadata = metadata
        self._ids = ids
        self._vault = vault
        self.queues = ScheduleQueues(database, commands, background)
        self.on_demand = OnDemand(database, self.queues, take_start)
        self.health = SchedulesHealth(database)
        self._firing = Firing(database, commands, self.queues, ids, background)

    def loops(self) -> list[Loop]:
        return [
            Loop("Firing schedules", self.fire_due, due=due.SCHEDULES),
            Loop("Starting the queued runs of schedules", self.queues.start_ready, due=due.SCHEDULE_QUEUES),
        ]

    async def fire_due(self) -> float | None:
        """Fire the schedules that are due, and return the seconds until more may be."""
        return await self._firing.fire_due()

    async def checked(self, source: Json, pending: Mapping[str, TaskDef] | None = None) -> WorkflowSchedule:
        """Parse and check a schedule. `pending` are task definitions being registered with it."""
        schedule = read(source, WorkflowSchedule)
        if violations := list(check_schedule(schedule, await self._now())):
            raise Invalid(violations)
        assert schedule.start_workflow_request
        if inline := schedule.start_workflow_request.workflow_def:
            await self._metadata.check(inline, "startWorkflowRequest.workflowDef", pending)
        return schedule

    async def redacted(self, source: Json) -> Json:
        """Return a schedule as it was given, but for any secret in the reason for its pause."""
        if isinstance(source, dict) and isinstance(reason := source.get("pausedReason"), str):
            return source | {"pausedReason": await self._vault.redacted(reason)}
        return source

    async def save(self, source: Json, precondition: Precondition = UNCONDITIONAL) -> StoredSchedule:
        source = await self.redacted(source)
        schedule = await self.checked(source)
        async with self._database.transaction() as connection:
            # A schedule that does not exist yet has no row to lock.
            await definitions.lock(connection)
            earlier = await queries.lock(connection, schedule.name)
            precondition.check(f"schedule {schedule.name}", earlier.body if earlier else None)
            if earlier and schedule.overlap_policy is None:
                # The SDKs do not know this field, and drop it from a schedule that they read and save again.
                schedule.overlap_policy = decode(earlier.body).get("overlapPolicy")
            return await self.put(connection, schedule, source, earlier)

    async def pause(self, name: str, reason: str | None = None, precondition: Precondition = UNCONDITIONAL) -> None:
        async with self._database.transaction() as connection:
            stored = await queries.get_locked(connection, name)
            precondition.check(f"schedule {name}", stored.body)
            schedule = schedule_of(stored)
            schedule.paused, schedule.paused_reason = True, reason
            await self.put(connection, schedule, decode(stored.body), stored)

    async def resume(self, name: str, precondition: Precondition = UNCONDITIONAL) -> None:
        async with self._database.transaction() as connection:
            stored = await queries.get_locked(connection, name)
            if not stored.paused:
                # Conductor also returns 404 here.
                raise NotFound(f"Schedule {name!r} is not paused, so there is nothing to resume.")
            precondition.check(f"schedule {name}", stored.body)
            schedule = schedule_of(stored)
            schedule.paused, schedule.paused_reason = False, None
            await self.put(connection, schedule, decode(stored.body), stored)

    async def set_all_paused(self, paused: bool) -> None:
        async with self._database.transaction() as connection:
            await queries.set_all_paused(connection, paused)

    async def delete(self, name: str, precondition: Precondition = UNCONDITIONAL) -> None:
        async with self._database.transaction() as connection:
            stored = None if name_problem(name) else await queries.lock(connection, name)
            precondition.check(f"schedule {name}", stored.body if stored else None)
            if stored:
                await remove_schedule(connection, stored)

    async def get(self, name: str) -> StoredSchedule:
        async with self._database.reading() as connection:
            return await queries.get(connection, name)

    async def all(self, workflow_name: str | None) -> list[JsonObject]:
        if name_problem(workflow_name or ""):
            return []
        async with self._database.reading() as connection:
            found = await queries.all_schedules(connection, workflow_name)
        return [shown(each) for each in found if allows(request_limits.get().workflows, each.workflow_name)]

    async def search(self, search: Search) -> tuple[int, list[JsonObject]]:
        async with self._database.searching() as connection:
            total, found = await queries.search_schedules(connection, search)
        return total, list(map(shown, found))

    async def search_executions(self, search: Search) -> tuple[int, list[ScheduleExecution]]:
        async with self._database.searching() as connection:
            total, found = await queries.search_executions(connection, search)
        return total, list(map(_shown_execution, found))

    async def preview(
        self, expression: str, zone_id: str, start_ms: int | None, end_ms: int | None, limit: int
    ) -> list[int]:
        """Return the next times that a cron expression matches."""
        try:
            cron = parse(expression)
        except BadCron as error:
            raise Invalid.at("cronExpression", str(error)) from None
        try:
            zone = zone_named(zone_id)
        except BadCron as error:
            raise Invalid.at("zoneId", str(error)) from None
        times: list[int] = []
        after = await self._now()
        while len(times) < min(limit, MAX_PREVIEW):
            if (found := next_time(cron, zone, after, start_ms, end_ms)) is None:
                break
            times.append(after := found)
        return times

    async def _now(self) -> int:
        async with self._database.reading() as connection:
            return await connection.now()

    async def put(
        self, connection: Connection, schedule: WorkflowSchedule, source: JsonObject, earlier: StoredSchedule | None
    ) -> StoredSchedule:
        """Store a checked schedule over `earlier`, whose row the caller has locked."""
        now = await connection.now()
        if earlier:
            await record_interrupted(connection, earlier, _due_starts(earlier, now), now)
        created_at = earlier.created_at if earlier else now
        schedule.create_time, schedule.updated_time, schedule.next_run_time = created_at, now, None
        schedule.created_by = schedule.created_by or (decode(earlier.body).get("createdBy") if earlier else None) or ""
        schedule.updated_by = schedule.updated_by or ""
        # The start request keeps the fields that Podium does not know.
        body = document(schedule, {"startWorkflowRequest": source["startWorkflowRequest"]})
        idle = StoredSchedule(
            name=schedule.name,
            revision=self._ids.new(now),
            workflow_name=schedule.workflow_name,
            paused=schedule.paused,
            created_at=created_at,
            updated_at=now,
            next_at=None,
            due_at=None,
            slots="[]",
            body=to_text(body),
        )
        stored = with_occurrences(
            idle, first_occurrences(schedule, occurrences_of(earlier) if earlier else [], now), now
        )
        await queries.put(connection, stored)
        return stored


async def remove_schedule(connection: Connection, stored: StoredSchedule) -> None:
    """Delete a schedule, whose row the caller has locked, with its queue and its tags."""
    now, released = await connection.now(), await queue_queries.released(connection, stored.name)
    await record_interrupted(connection, stored, [*released, *_due_starts(stored, now)], now)
    await queue_queries.remove(connection, released)
    await clear(connection, stored.name, "The schedule was deleted.")
    await queries.remove(connection, stored.name)
    await tag_queries.forget(connection, "schedule", stored.name)


def _due_starts(stored: StoredSchedule, now: int) -> list[PendingStart]:
    due = (each for each in occurrences_of(stored) if each.at <= now)
    return [start_of_occurrence(stored.name, stored.workflow_name, each, now) for each in due]


def shown(stored: StoredSchedule) -> JsonObject:
    body: JsonObject = decode(stored.body)
    return body if stored.next_at is None else body | {"nextRunTime": stored.next_at}


def _shown_execution(stored: StoredExecution) -> ScheduleExecution:
    return ScheduleExecution(
        execution_id=stored.id,
        schedule_name=stored.schedule_name,
        scheduled_time=stored.scheduled_at,
        execution_time=stored.executed_at,
        workflow_name=stored.workflow_name,
        state=CONDUCTOR_STATES[stored.state],
        outcome=None if stored.state == CONDUCTOR_STATES[stored.state] else stored.state,
        zone_id=stored.zone_id,
        start_workflow_request=Raw(
            to_text({"name": stored.workflow_name}) if stored.request == queries.NO_REQUEST else stored.request
        ),
        workflow_id=stored.workflow_id,
        reason=stored.reason,
        origin=None if stored.origin == "SCHEDULE" else stored.origin,
        requested_by=stored.requested_by,
    )
