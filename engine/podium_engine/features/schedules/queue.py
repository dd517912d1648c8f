"""Each schedule's queue, which applies its overlap policy.

Backfills and "run now" always go through the queue. The schedule's own firings do unless its policy is `allow`. An
entry is released under the schedule's lock, then started with its key, and only then removed. Any server may repeat
the last two steps, so a crash needs no lease. While one entry is released, no other is: its run may exist and not yet
be visible, and a second release would overlap it.
"""

import asyncio
import logging
from collections.abc import Sequence
from typing import Literal, NamedTuple

from podium_engine.definitions.schedules.model import WorkflowSchedule
from podium_engine.features.schedules import queries, queue_queries, started_queries
from podium_engine.features.schedules.model import MAX_QUEUED, PendingStart
from podium_engine.features.schedules.occurrences import schedule_of
from podium_engine.features.schedules.queries import HISTORY_LENGTH, StoredSchedule
from podium_engine.features.schedules.starting import Outcome, outcome_of, record, request_text, start_run
from podium_engine.model.access.limits import NO_LIMITS
from podium_engine.model.errors import Full, Unavailable
from podium_engine.runtime.background import TICK_SECONDS, Background
from podium_engine.runtime.commands import Commands, request_actor, request_limits
from podium_engine.store.database import Connection, Database

log = logging.getLogger(__name__)

# The most starts, and the most bytes of their requests, that one schedule has under way.
STARTS_AT_ONCE = 50
_BYTES_AT_ONCE = 1_000_000
_SCHEDULES_AT_ONCE = 64
_AFTER_FAULT_SECONDS = 5

Standing = Literal["started", "queued", "new"]


class _Next(NamedTuple):
    schedule: WorkflowSchedule
    starts: list[PendingStart]


class ScheduleQueues:
    def __init__(self, database: Database, commands: Commands, background: Background) -> None:
        self._database = database
        self._commands = commands
        self._background = background
        # By schedule, the task that is starting its runs. A slow schedule thus delays no other.
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._cursor = ""

    async def start_ready(self) -> float | None:
        """Look at the next queues in turn, and return the seconds until the next look."""
        async with self._database.reading() as connection:
            for _ in range(_SCHEDULES_AT_ONCE):
                self._cursor = name = await queue_queries.next_name(connection, self._cursor) or ""
                if not name:
                    return None
                if name not in self._tasks and len(self._tasks) < _SCHEDULES_AT_ONCE:
                    [stored] = await queries.find(connection, [name])
                    if await _next(connection, stored):
                        self.begin(name)
        return TICK_SECONDS / 10

    def begin(self, name: str) -> "asyncio.Task[None]":
        """Start whatever the schedule's policy allows, in the background."""
        if name not in self._tasks:
            self._tasks[name] = self._background.spawn(self._start_all(name))
        return self._tasks[name]

    async def start_and_wait(self, name: str, seconds: float) -> None:
        """Like `begin`, but wait until nothing more may start, or for `seconds`."""
        deadline = asyncio.get_running_loop().time() + seconds
        # A task that is under way may have made its last look at the queue.
        for _ in range(2 if name in self._tasks else 1):
            await asyncio.wait([self.begin(name)], timeout=max(deadline - asyncio.get_running_loop().time(), 0))

    async def _start_all(self, name: str) -> None:
        # A task inherits the context of the request that began it, whose caller did not ask for every entry.
        request_actor.set(None)
        request_limits.set(NO_LIMITS)
        try:
            while await self._start_some(name):
                pass
        except (Unavailable, Full) as error:
            log.warning("The queue of schedule %r could not start a run, and will be tried again: %s", name, error)
            await asyncio.sleep(TICK_SECONDS)
        except Exception:
            log.exception("The queue of schedule %r failed, and will be tried again", name)
            await asyncio.sleep(_AFTER_FAULT_SECONDS)
        finally:
            del self._tasks[name]

    async def _start_some(self, name: str) -> bool:
        async with self._database.transaction() as connection:
            stored, now = await queries.lock(connection, name), await connection.now()
            if not stored or not (ready := await _next(connection, stored)):
                return False
            await queue_queries.release(connection, ready.starts, now)
        request = request_text(stored)
        results = await asyncio.gather(
            *(start_run(self._commands, ready.schedule, request, each, now) for each in ready.starts),
            return_exceptions=True,
        )
        outcomes = [each for each in results if isinstance(each, Outcome)]
        async with self._database.transaction() as connection:
            await queries.lock(connection, name)
            await queue_queries.remove(connection, [each.start for each in outcomes])
            await record(connection, outcomes)
        if error := next((each for each in results if isinstance(each, BaseException)), None):
            raise error
        return True


async def _next(connection: Connection, stored: StoredSchedule) -> _Next | None:
    """Return the entries to start now, if there are any."""
    schedule = schedule_of(stored)
    if starts := await queue_queries.released(connection, stored.name):
        return _Next(schedule, starts)
    if schedule.allows_overlap:
        count = max(min(STARTS_AT_ONCE, _BYTES_AT_ONCE // len(stored.body)), 1)
    elif await queue_queries.open_run(connection, stored.name):
        return None
    else:
        count = 1
    starts = await queue_queries.first(connection, stored.name, count, is_paused=await _is_paused(connection, stored))
    return _Next(schedule, starts) if starts else None


async def _is_paused(connection: Connection, stored: StoredSchedule) -> bool:
    return bool(stored.paused) or await queries.are_all_paused(connection)


async def standings(
    connection: Connection, schedule: WorkflowSchedule, starts: Sequence[PendingStart]
) -> list[Standing]:
    """Say how far each of these occurrences has got."""
    current = schedule.timings
    recorded = await started_queries.among(connection, schedule.name, [each.occurrence for each in starts], current)
    runs = await queue_queries.started_runs(connection, [each.once_key for each in starts])
    waiting = await queue_queries.at_times(connection, schedule.name, {each.scheduled_at for each in starts})
    queued_keys = {each.once_key for each in waiting}
    # As in `started_queries.among`, an entry that the schedule no longer has stands for every entry at its instant.
    queued_times = {
        each.scheduled_at for each in waiting if each.origin != "RUN_NOW" and each.occurrence.timing not in current
    }

    def standing(start: PendingStart) -> Standing:
        if start.occurrence in recorded or start.once_key in runs:
            return "started"
        return "queued" if start.once_key in queued_keys or start.scheduled_at in queued_times else "new"

    return list(map(standing, starts))


async def enqueue(connection: Connection, starts: Sequence[PendingStart]) -> None:
    """Add starts that are not in the queue. The caller holds the schedule's lock."""
    # The history shows the queue too, so an earlier failure or skip would appear beside its new entry.
    await queries.forget(connection, [each.id for each in starts])
    await queue_queries.add(connection, starts)


async def admit(
    connection: Connection, stored: StoredSchedule, schedule: WorkflowSchedule, start: PendingStart
) -> str | None:
    """Queue a new firing, or record that it is skipped and return why. The caller holds the schedule's lock."""
    if reason := await _reason_to_skip(connection, stored, schedule):
        await queries.forget(connection, [start.id])
        skipped = outcome_of(start, "SKIPPED", start.queued_at, reason=reason, request=request_text(stored))
        await record(connection, [skipped])
    else:
        await enqueue(connection, [start])
    return reason


async def _reason_to_skip(connection: Connection, stored: StoredSchedule, schedule: WorkflowSchedule) -> str | None:
    if schedule.overlap_policy == "skip":
        if run_id := await queue_queries.open_run(connection, stored.name):
            return f"The overlapPolicy is skip, and the schedule's run {run_id} is still open."
        if await queue_queries.first(connection, stored.name, 1, is_paused=await _is_paused(connection, stored)):
            return "The overlapPolicy is skip, and another of the schedule's runs is about to start."
    if await queue_queries.length(connection, stored.name, of_backfills=False) >= MAX_QUEUED:
        return f"The schedule's queue is full: {MAX_QUEUED:,} firings are waiting."
    return None


async def clear(connection: Connection, name: str, reason: str) -> int:
    """Remove the entries that wait, and return how many there were. The caller holds the schedule's lock."""
    count, first = await queue_queries.remove_waiting(connection, name, HISTORY_LENGTH)
    now = await connection.now()
    await record(connection, [outcome_of(each, "SKIPPED", now, reason=reason) for each in first])
    return count
