"""Storing a week of per-minute counts, so that the overview need not read a week of runs.

Every decider does this in the background, with no leader. Runs are counted from their own rows, starting where the last
count ended, so a restart loses nothing. A backlog can only be sampled as it happens, so its samples also show when a
decider was last running.
"""

from collections import Counter

from podium_engine.features.queues import backlog_queries
from podium_engine.features.trends import queries
from podium_engine.features.trends.queries import MINUTE_MS, RunCounts
from podium_engine.runtime.background import Loop
from podium_engine.store import due
from podium_engine.store.database import Connection, Database

RETENTION_MS = 7 * 24 * 60 * MINUTE_MS
RUNS_PER_BATCH = 50_000
# A decision's time is that of its transaction's start, but it is visible only after the commit. So counting stays this
# far behind the clock.
_COMMIT_LAG_MS = MINUTE_MS
_PAUSE_SECONDS = 20.0
_CATCHING_UP_SECONDS = 0.1


def floor(time: int, step: int) -> int:
    return time - time % step


def loops(database: Database) -> list[Loop]:
    return [Loop("Recording trends", lambda: record(database), due=due.TRENDS)]


async def record(database: Database) -> float:
    """Sample the backlog and count the next minutes of runs. Return the seconds to wait before doing so again."""
    async with backlog_queries.counting(database) as connection:
        now = await connection.now()
        minute, complete_until = floor(now, MINUTE_MS), floor(now - _COMMIT_LAG_MS, MINUTE_MS)
        since = max(await queries.counted_until(connection, now), minute - RETENTION_MS)
        if since >= complete_until and await queries.last_sampled(connection, now) == minute:
            return _PAUSE_SECONDS
        ready = await queries.count_ready(connection)
        last = floor(await queries.time_of_nth_event(connection, since, complete_until - 1, RUNS_PER_BATCH), MINUTE_MS)
        # The last minute gets a row even if it is empty, to mark how far counting has reached.
        counted = {
            last: Counter[str](),
            **await queries.count_runs(connection, since, last + MINUTE_MS, MINUTE_MS),
        }
    async with database.transaction() as connection:
        await queries.add_sample(connection, minute, ready)
        await queries.add_counts(connection, counted)
        await queries.forget(connection, minute - RETENTION_MS)
    return _CATCHING_UP_SECONDS if last + MINUTE_MS < complete_until else _PAUSE_SECONDS


async def runs_since(connection: Connection, since: int, now: int, step: int) -> RunCounts:
    """Return the stored counts, plus the runs that no decider has counted yet."""
    until = max(await queries.counted_until(connection, now), since)
    found = await queries.stored_counts(connection, since, until, step)
    for start, counts in (await queries.count_runs(connection, until, now + 1, step)).items():
        found[start].update(counts)
    return found
