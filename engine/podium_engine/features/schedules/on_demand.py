"""Backfills and "run now". Each is stored in the schedule's queue before it is answered, and goes on from there."""

import asyncio
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from podium_engine.definitions.schedules.model import Occurrence, WorkflowSchedule
from podium_engine.features.schedules import queries, queue_queries, started_queries
from podium_engine.features.schedules.model import (
    MAX_BACKFILL,
    Backfill,
    BackfillRequest,
    ClearedQueue,
    PendingStart,
    RunNow,
    start_of_occurrence,
    start_of_request,
)
from podium_engine.features.schedules.occurrences import occurrences_between, schedule_of
from podium_engine.features.schedules.queue import ScheduleQueues, Standing, admit, clear, enqueue, standings
from podium_engine.model.errors import Conflict, Invalid, Violation
from podium_engine.model.http.preconditions import UNCONDITIONAL, Precondition
from podium_engine.model.records import receipt_key
from podium_engine.model.wording import counted
from podium_engine.runtime.threads import in_thread
from podium_engine.store import definitions
from podium_engine.store.database import Connection, Database

# The occurrences in one transaction.
SLICE = 100
# How long a request waits for its runs to start. They still start if this time runs out.
WAIT_SECONDS = 5.0
# The years 2001 to 2286 in epoch seconds. Read as milliseconds, they would start slots of early 1970.
_EPOCH_SECONDS = range(10**9, 10**10)


class OnDemand:
    def __init__(
        self, database: Database, queues: ScheduleQueues, take_start: Callable[[Connection], Awaitable[None]]
    ) -> None:
        self._take_start = take_start
        self._database = database
        self._queues = queues

    async def backfill(
        self, name: str, request: BackfillRequest, actor: str | None, precondition: Precondition = UNCONDITIONAL
    ) -> Backfill:
        async with self._database.reading() as connection:
            stored, now = await queries.get(connection, name), await connection.now()
        # The slots come from this copy, so the check needs no lock.
        precondition.check(f"schedule {name}", stored.body)
        schedule = schedule_of(stored)
        first, last = _range_of(request, schedule, now)
        starts = await in_thread(lambda: _starts_between(schedule, first, last, now, actor))
        found = await self._standings(schedule, starts)
        new = [each for each, standing in zip(starts, found, strict=True) if standing == "new"]
        if new:
            await self._check(schedule, new, request)
        before, after, reason = Counter(found), Counter[Standing](), None
        if not request.dry_run:
            before["new"], added = 0, []
            # A request that changes something responds from a transaction, even if it finds its work done.
            async for part in _slices(new or starts[:1]):
                async with self._database.transaction() as connection:
                    await queries.get_locked(connection, name)
                    if new:
                        added += await _add(connection, schedule, part, before)
            await self._queues.start_and_wait(name, WAIT_SECONDS)
            found = await self._standings(schedule, added)
            after = Counter(found)
            reason = await self._reason([each for each, each_is in zip(added, found, strict=True) if each_is == "new"])
            if added and after["new"] == len(added):
                raise Conflict(f"None of the backfill's {counted(len(added), 'run')} started. {reason or ''}".strip())
        return Backfill(
            dry_run=request.dry_run,
            from_ms=first,
            to_ms=last,
            slots=len(starts),
            already_started=before["started"],
            already_queued=before["queued"],
            added=before["new"],
            started=after["started"],
            queued=after["queued"],
            failed=after["new"],
            reason=reason,
        )

    async def run_now(self, name: str, idempotency_key: str | None, actor: str | None) -> RunNow:
        async with self._database.transaction() as connection:
            stored = await queries.get_locked(connection, name)
            schedule, skipped = schedule_of(stored), None
            occurrence = Occurrence(await connection.now(), *schedule.timings[0])
            start = start_of_request(name, stored.workflow_name, occurrence, idempotency_key or uuid.uuid4().hex, actor)
            if not await _progress_of(connection, start):
                await self._take_start(connection)
                skipped = await admit(connection, stored, schedule, start)
        if skipped:
            raise Conflict(f"No run was started. {skipped}")
        await self._queues.start_and_wait(name, WAIT_SECONDS)
        async with self._database.reading() as connection:
            if progress := await _progress_of(connection, start):
                return progress
        raise Conflict(f"No run was started. {await self._reason([start]) or ''}".strip())

    async def clear_queue(self, name: str, actor: str | None, idempotency_key: str | None = None) -> ClearedQueue:
        """A repeat with the same key leaves the firings that have been queued since."""
        key = idempotency_key and receipt_key("cleared queue", name, idempotency_key)
        async with self._database.transaction() as connection:
            await queries.get_locked(connection, name)
            if key and (earlier := await queue_queries.cleared_count(connection, key)) is not None:
                return ClearedQueue(earlier)
            reason = f"The schedule's queue was cleared{f' by {actor}' if actor else ''}."
            removed = await clear(connection, name, reason)
            if key:
                await queue_queries.record_cleared(connection, key, removed)
            return ClearedQueue(removed)

    async def _standings(self, schedule: WorkflowSchedule, starts: Sequence[PendingStart]) -> list[Standing]:
        found: list[Standing] = []
        async for part in _slices(starts):
            async with self._database.reading() as connection:
                found += await standings(connection, schedule, part)
        return found

    async def _check(self, schedule: WorkflowSchedule, new: Sequence[PendingStart], request: BackfillRequest) -> None:
        """Refuse a backfill before any of it is stored."""
        start = schedule.start_workflow_request
        assert start
        async with self._database.reading() as connection:
            key = (start.name, start.version or None)
            if not start.workflow_def and not await definitions.find_workflows(connection, [key]):
                version = f" version {start.version}" if start.version else ""
                raise Conflict(f"The schedule's workflow, {start.name}{version}, is not registered.")
            await _require_room(connection, schedule.name, len(new))
            period = await started_queries.unrecorded(connection, schedule.name, new[-1].scheduled_at)
            if not period or request.include_unrecorded:
                return
            known = await queries.not_started(connection, schedule.name)
        if unknown := sum(
            period.first_at <= each.scheduled_at <= period.last_at for each in new if each.id not in known
        ):
            raise Conflict(
                f"The schedule may have started {counted(unknown, 'slot')} of this range under an earlier version of "
                f"Podium, whose record of them has expired. Begin the range after {period.last_at}, or set "
                "includeUnrecorded to start them anyway."
            )

    async def _reason(self, unstarted: Sequence[PendingStart]) -> str | None:
        if not unstarted:
            return None
        async with self._database.reading() as connection:
            return await queries.reason_of(connection, unstarted[-1].id)


def _range_of(request: BackfillRequest, schedule: WorkflowSchedule, now: int) -> tuple[int, int]:
    """Return the part of the range that is past and inside the schedule's window. It includes both its ends."""
    first, last = request.from_ms, request.to_ms
    if first is None or last is None or min(first, last) < 0:
        raise Invalid(
            [
                Violation(path, f"{'is required' if at is None else 'is negative'}: give a time in epoch milliseconds")
                for path, at in (("from", first), ("to", last))
                if at is None or at < 0
            ]
        )
    if first in _EPOCH_SECONDS:
        raise Invalid.at("from", f"is {first}, which looks like seconds. Give both times in epoch milliseconds.")
    if last < first:
        raise Invalid.at("to", "is before from")
    if first > now:
        raise Invalid.at("from", f"is in the future, and a backfill starts only past slots. It is now {now}.")
    opens, closes = schedule.schedule_start_time, schedule.schedule_end_time
    if opens is not None and min(last, now) < opens:
        raise Invalid.at("to", f"leaves no past slot, since the schedule's scheduleStartTime is {opens}")
    if closes is not None and first > closes:
        raise Invalid.at("from", f"leaves no slot, since the schedule's scheduleEndTime is {closes}")
    return max(first, opens or 0), min(last, now, now if closes is None else closes)


def _starts_between(
    schedule: WorkflowSchedule, first: int, last: int, now: int, actor: str | None
) -> list[PendingStart]:
    occurrences = occurrences_between(schedule, first, last, MAX_BACKFILL + 1)
    if len(occurrences) > MAX_BACKFILL:
        raise Invalid.at(
            "to",
            f"gives a range with more than {MAX_BACKFILL:,} slots, the limit of one backfill. "
            f"End this one at {occurrences[-1].at - 1}, and backfill the rest after it.",
        )
    name, workflow_name = schedule.name, schedule.workflow_name
    return [start_of_occurrence(name, workflow_name, each, now, "BACKFILL", actor) for each in occurrences]


async def _slices(starts: Sequence[PendingStart]) -> AsyncIterator[Sequence[PendingStart]]:
    for begin in range(0, len(starts), SLICE):
        yield starts[begin : begin + SLICE]
        # On SQLite a transaction may never suspend.
        await asyncio.sleep(0)


async def _add(
    connection: Connection, schedule: WorkflowSchedule, part: Sequence[PendingStart], counts: Counter[Standing]
) -> list[PendingStart]:
    """Queue and return the starts that are still new, and count them all. The caller holds the schedule's lock."""
    found = await standings(connection, schedule, part)
    new = [each for each, standing in zip(part, found, strict=True) if standing == "new"]
    await _require_room(connection, schedule.name, len(new))
    await enqueue(connection, new)
    counts.update(found)
    return new


async def _require_room(connection: Connection, name: str, count: int) -> None:
    if (waiting := await queue_queries.length(connection, name, of_backfills=True)) + count > MAX_BACKFILL:
        raise Conflict(
            f"The schedule's queue holds {counted(waiting, 'slot')} from backfills, and {count:,} more would pass the "
            f"limit of {MAX_BACKFILL:,}. Repeat the request once more of them have started."
        )


async def _progress_of(connection: Connection, start: PendingStart) -> RunNow | None:
    """Return None if the start has neither a run nor a place in the queue."""
    if runs := await queue_queries.started_runs(connection, [start.once_key]):
        return RunNow(execution_id=start.id, outcome="EXECUTED", workflow_id=runs[start.once_key])
    if await queue_queries.queued_keys(connection, [start.once_key]):
        return RunNow(execution_id=start.id, outcome="QUEUED")
    return None
