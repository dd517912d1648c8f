"""The overview: recent activity and what needs attention. It reads only open work and stored counts."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from typing import get_args

from podium_engine.features.explain import deciders, pollers
from podium_engine.features.explain.wording import about_refusal, are, in_one_line
from podium_engine.features.human_tasks.model import Filter
from podium_engine.features.human_tasks.queries import open_ids
from podium_engine.features.messaging.health import queries as handler_health
from podium_engine.features.overview import bulk_jobs, circuits, handlers, pauses, queries, schedules
from podium_engine.features.overview.attention import Attention
from podium_engine.features.overview.model import (
    Bucket,
    Concern,
    OpenRuns,
    Overview,
    RunCounts,
    Totals,
    Window,
)
from podium_engine.features.queues import backlog_queries
from podium_engine.features.queues.backlog_queries import Backlog, QueueCounts
from podium_engine.features.search import queries as search_queries
from podium_engine.features.search.model import Clause, Search
from podium_engine.features.trends import service as trends
from podium_engine.features.trends.queries import EVENTS, peak_backlogs
from podium_engine.features.workers.service import Workers
from podium_engine.model.statuses import WorkflowStatus
from podium_engine.model.wording import counted, duration_in_words
from podium_engine.store import pauses as queue_pauses
from podium_engine.store import queues
from podium_engine.store.database import Connection, Database
from podium_engine.store.queues import LastPoll

# For each window, the length of a bucket in seconds and the number of buckets.
_WINDOWS: dict[Window, tuple[int, int]] = {"hour": (60, 60), "day": (15 * 60, 96), "week": (2 * 3600, 84)}


class Overviews:
    def __init__(
        self,
        database: Database,
        workers: Workers,
        blob_store_problem: Callable[[], str | None],
        absence_of_deciders: Callable[[], Awaitable[str | None]],
        *,
        is_default: bool,
    ) -> None:
        self._blob_store_problem = blob_store_problem
        self._database = database
        self._workers = workers
        self._absence_of_deciders = absence_of_deciders
        self._is_default = is_default

    async def read(self, window: Window) -> Overview:
        seconds, bucket_count = _WINDOWS[window]
        await self._workers.save_poll_data()
        absence = await self._absence_of_deciders()
        # Any other namespace is sampled only while it has a backlog.
        unsampled = None if self._is_default or absence else 0
        async with backlog_queries.counting(self._database) as connection:
            now, step = await connection.now(), seconds * 1000
            since = trends.floor(now, step) - (bucket_count - 1) * step
            runs = await trends.runs_since(connection, since, now, step)
            peaks = await peak_backlogs(connection, since, now + 1, step)
            busy = list((await backlog_queries.task_queues(connection)).values())
            backlog = await backlog_queries.read(connection)
            open_runs = await queries.open_by_status(connection)
            human_count, _ = await open_ids(connection, Filter(), 0, 0)
            paused = await queue_pauses.read(connection)
            held = await backlog_queries.held_system_tasks(connection, paused)
            unpaused = [each for each in busy if not paused.of_worker_queue(each.task_type, each.domain)]
            overdue_count, _ = await open_ids(connection, Filter(is_overdue=True), 0, 0)
            all_handlers = await handler_health.of_handlers(connection)
            still_completed, still_failed = await queries.still_ended(connection, since)

            attention = Attention()
            attention.add(_deciding(absence, backlog))
            attention.add(_unpolled(attention, unpaused, await queues.last_polls(connection), now))
            attention.add(await _faults(connection, backlog.runs_quarantined))
            attention.add(_blob_store(self._blob_store_problem()))
            await circuits.add_to(attention, connection, now)
            attention.add(await _undelivered(connection))
            attention.add(await _failures(connection, since, window))
            attention.add(pauses.of_queues(paused, busy, held, now))
            attention.add(pauses.of_handlers(all_handlers, now))
            attention.add(handlers.concerns(all_handlers))
            attention.add(pauses.of_runs(open_runs.get("PAUSED", 0), backlog.runs_quarantined))
            await schedules.add_to(attention, connection, now)
            attention.add(await bulk_jobs.concerns(connection, since))
            attention.add(_awaiting(backlog.dead_letters, human_count, overdue_count))
            has_definitions, has_runs = await queries.what_exists(connection)

        ready, last = sum(queue.ready for queue in busy), trends.floor(now, step)
        peaks[last] = max(peaks.get(last, 0), ready)
        buckets = [
            Bucket(start, backlog=peaks.get(start, unsampled), **{event: runs[start][event] for event in EVENTS})
            for start in range(since, last + 1, step)
        ]
        whole = sum(runs.values(), Counter[str]())
        totals = Totals(
            **{event: whole[event] for event in EVENTS},
            running=open_runs.get("RUNNING", 0),
            paused=open_runs.get("PAUSED", 0),
            ready_tasks=ready,
            running_tasks=sum(queue.running for queue in busy),
            human_tasks=human_count,
            dead_letters=backlog.dead_letters,
            still_completed=still_completed,
            still_failed=still_failed,
        )
        items, omitted = attention.items, dict(attention.omitted)
        return Overview(now, window, seconds, buckets, totals, items, has_definitions, has_runs, omitted)

    async def run_counts(self, search: Search) -> RunCounts:
        counts = {}
        async with self._database.searching() as connection:
            for status in get_args(WorkflowStatus):
                narrowed = search._replace(terms=[*search.terms, Clause("status", "in", (status,))], start=0, size=0)
                counts[status], _ = await search_queries.find_workflows(connection, narrowed)
        return RunCounts(sum(counts.values()), counts)

    async def open_runs(self, name: str | None) -> list[OpenRuns]:
        async with backlog_queries.counting(self._database) as connection:
            return [OpenRuns(*row) for row in await queries.open_by_version(connection, name)]


def _deciding(absence: str | None, backlog: Backlog) -> Iterator[Concern]:
    lag_ms = max([backlog.timer_lag_ms, *(depth.oldest_age_ms for depth in backlog.jobs.values())])
    if absence:
        yield Concern(kind="NO_DECIDER", severity="problem", message=absence, count=1)
    elif lag_ms >= deciders.OVERDUE_MS:
        message = f"A timer, script or HTTP call has been due for {duration_in_words(lag_ms)}. {deciders.BEHIND}"
        yield Concern(kind="OVERDUE", severity="problem", message=message, count=1)


def _unpolled(attention: Attention, busy: list[QueueCounts], polls: list[LastPoll], now: int) -> Iterator[Concern]:
    by_queue = {(poll.task_type, poll.domain): poll for poll in polls}
    idle = [
        each for each in busy if each.ready and not pollers.is_recent(by_queue.get((each.task_type, each.domain)), now)
    ]
    idle.sort(key=lambda each: (-each.ready, each.task_type, each.domain))
    for queue in idle[: attention.limit("NO_WORKER", len(idle))]:
        task_type, domain, own = queue.task_type, queue.domain or None, by_queue.get((queue.task_type, queue.domain))
        why = pollers.why_unpolled(
            task_type, domain, own, polls[: pollers.MAX_POLLS_READ], now, is_busy=queue.running > 0
        )
        waiting = (
            f"{counted(queue.ready, 'task')} {are(queue.ready)} waiting in {pollers.queue_in_words(task_type, domain)}"
        )
        yield Concern(
            kind="NO_WORKER",
            severity="problem",
            message=f"{waiting}. {why}",
            count=queue.ready,
            task_type=task_type,
            domain=domain,
        )


async def _faults(connection: Connection, count: int) -> list[Concern]:
    if not count:
        return []
    message = f"Podium paused {counted(count, 'run')} after a fault of its own. The server's log has the cause."
    newest = await queries.newest_quarantined(connection)
    return [Concern(kind="FAULT", severity="problem", message=message, count=count, workflow_id=newest)]


def _blob_store(problem: str | None) -> Iterator[Concern]:
    if problem:
        message = f"This server cannot read or write files and large payloads. {problem}"
        yield Concern(kind="BLOB_STORE", severity="problem", message=message, count=1)


async def _undelivered(connection: Connection) -> list[Concern]:
    return [
        Concern(
            kind="UNDELIVERED",
            severity="problem",
            message=f"{counted(count, 'message')} to {sink!r} {are(count)} not getting through, "
            f"after {'1 try' if tries == 1 else f'up to {tries} tries'}. "
            f"{about_refusal(in_one_line(error))}",
            count=count,
            workflow_id=run_id,
            sink=sink,
        )
        for sink, count, tries, error, run_id in await queries.failing_sinks(connection)
    ]


async def _failures(connection: Connection, since: int, window: Window) -> list[Concern]:
    found = await queries.recent_failures(connection, since)
    floor = "At least " if sum(each.runs for each in found) >= queries.FAILURE_SAMPLE else ""
    return [
        Concern(
            kind="FAILURES",
            severity="problem",
            message=f"{floor}{counted(count, 'run')} of {name!r} failed or timed out in the last {window}"
            + (f", apart from {counted(replaced, 'sub-workflow')} replaced since." if replaced else "."),
            count=count,
            workflow_type=name,
            workflow_id=newest_id,
        )
        for name, count, newest_id, replaced in found
    ]


def _awaiting(dead_letters: int, human_tasks: int, overdue: int) -> Iterator[Concern]:
    if count := dead_letters:
        message = f"{counted(count, 'message')} could not be applied or sent. Replay or discard each dead letter."
        yield Concern(kind="DEAD_LETTERS", severity="problem", message=message, count=count)
    if count := overdue:
        message = f"{counted(count, 'task')} for a person {are(count)} overdue."
        yield Concern(kind="HUMAN_TASKS_OVERDUE", severity="problem", message=message, count=count)
    if count := human_tasks:
        message = f"{counted(count, 'task')} {are(count)} waiting for a person."
        yield Concern(kind="HUMAN_TASKS", severity="action", message=message, count=count)
