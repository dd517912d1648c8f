"""Metrics that are read from the database, and so are the same on every server, whatever its role.

When they cannot be read they are left out, because a stale or zero queue depth would mislead an autoscaler.

A namespace that no server has used since it was read is not read again, unless it had work that the servers do by
themselves, or one of its deadlines has passed. Its counts then stand, and its ages grow with the clock.
"""

import asyncio
import logging
import math
import random
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple
from itertools import islice
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from podium_api.telemetry.activity import OTHER
from podium_api.telemetry.circuits import OpenCircuits, read_circuits
from podium_api.telemetry.shared_call import SharedCall
from podium_engine.bootstrap import Services
from podium_engine.brokers.registry import SCHEMES
from podium_engine.features.human_tasks.model import Filter
from podium_engine.features.human_tasks.queries import open_ids
from podium_engine.features.messaging.pauses import queries as handler_pauses
from podium_engine.features.messaging.pauses.model import HandlerState
from podium_engine.features.queues import backlog_queries
from podium_engine.features.queues.backlog_queries import Backlog, Depth, QueueCounts
from podium_engine.model.errors import Unavailable
from podium_engine.model.messages import FOR_HANDLERS
from podium_engine.model.namespaces.current import current_namespace
from podium_engine.model.pauses import QueuePauses
from podium_engine.runtime.background import Background
from podium_engine.runtime.jobs.handler import job_handlers
from podium_engine.store import pauses, queues

log = logging.getLogger(__name__)

MAX_QUEUES = 500
CACHE_SECONDS = 5.0
WAIT_SECONDS = 3.0
_STALE_SECONDS = 120
# The longest that an unused namespace goes unread. This finds what changed without any server, as by a restore.
_UNUSED_MS = 900_000
# A namespace whose reading takes longer lets the next one begin.
_TURN_SECONDS = 1.0

# A task type and a domain.
QueueKey = tuple[str, str]


class _Paused(NamedTuple):
    now: int
    queues: QueuePauses
    # By paused queue.
    system_tasks: Counter[str]
    handlers: list[HandlerState]


class _Reading(NamedTuple):
    taken_at: float
    queues: list[QueueCounts]
    backlog: Backlog
    overdue_human_tasks: int
    paused: _Paused
    circuits: OpenCircuits
    # The namespace's count of uses before the reading.
    uses: int
    # The database's time until which the reading holds if the namespace is not used.
    holds_until: float

    @property
    def has_work_under_way(self) -> bool:
        backlog = self.backlog
        # Messages for handlers wait until someone registers one.
        outbox = backlog.outbox.keys() - {FOR_HANDLERS.removesuffix(":")}
        held = any(handler.held_messages and not handler.paused for handler in self.paused.handlers)
        return bool(outbox or held or backlog.jobs or backlog.mailbox_messages or self.circuits.oldest)


class DatabaseGauges(Collector):
    def __init__(self, services: Services, calls: Background, turn: asyncio.Lock) -> None:
        """`turn` is shared by the namespaces, so that their readings leave connections for searches."""
        self._services = services
        self._calls, self._turn = calls, turn
        self._reading_again = SharedCall(self._read if services.namespace.is_default else self._read_in_turn, calls)
        self._has_failed = False
        self._last: _Reading | None = None
        self._read_at = float("-inf")
        self._seen: list[QueueKey] = []

    @property
    def needs_reading(self) -> bool:
        return time.monotonic() - self._read_at >= CACHE_SECONDS and not self._is_unchanged

    async def refresh(self) -> None:
        await self._reading_again.join(WAIT_SECONDS)

    @property
    def _is_unchanged(self) -> bool:
        last, standby = self._last, self._services.standby
        return last is not None and last.uses == standby.uses and standby.standbys.now() < last.holds_until

    async def _read_in_turn(self) -> None:
        async with self._turn:
            reading = self._calls.spawn(self._read())
            await asyncio.wait([reading], timeout=_TURN_SECONDS)
        await reading

    async def _read(self) -> None:
        namespace = self._services.namespace
        current_namespace.set(namespace.name)
        try:
            last = await self._take_reading()
        except Exception as error:
            if not self._has_failed:
                is_fault = not isinstance(error, Unavailable)
                log.warning("The metrics of queues and backlogs could not be read: %s", error, exc_info=is_fault)
            self._last, self._has_failed = None, True
        else:
            is_at_rest = not namespace.is_default and not last.has_work_under_way
            self._last, self._has_failed = last if is_at_rest else last._replace(holds_until=0), False
        finally:
            self._read_at = time.monotonic()

    async def _take_reading(self) -> _Reading:
        uses = self._services.standby.uses
        async with backlog_queries.counting(self._services.database) as connection:
            began_at = time.monotonic()
            busy = await backlog_queries.task_queues(connection)
            polls = await queues.last_polls(connection, limit=MAX_QUEUES)
            defined = await queues.defined_task_names(connection, MAX_QUEUES)
            rest = await backlog_queries.read(connection, SCHEMES.broker_names)
            overdue, _ = await open_ids(connection, Filter(is_overdue=True), 0, 0)
            now, queue_pauses = await connection.now(), await pauses.read(connection)
            held = await backlog_queries.held_system_tasks(connection, queue_pauses)
            paused = _Paused(now, queue_pauses, held, await handler_pauses.states(connection))
            circuits = await read_circuits(connection, now)
        known = [*self._seen, *((poll.task_type, poll.domain) for poll in polls), *((name, "") for name in defined)]
        shown = _bounded(busy.values(), known, queue_pauses)
        self._seen = [(queue.task_type, queue.domain) for queue in shown[:MAX_QUEUES]]
        # At random, so that the namespaces that one scrape has read are not all due together.
        holds_until = min(now + _UNUSED_MS * random.uniform(0.5, 1), rest.next_deadline or math.inf)
        return _Reading(began_at, shown, rest, overdue, paused, circuits, uses, holds_until)

    def collect(self) -> Iterator[Metric]:
        if self._last or self._has_failed:
            yield namespace_up(not self._has_failed)
        if not (last := self._last):
            return
        age, passed_ms = time.monotonic() - last.taken_at, 0
        if self._is_unchanged:
            age, passed_ms = 0, max(self._services.standby.standbys.now() - last.paused.now, 0)
        if age < _STALE_SECONDS:
            yield GaugeMetricFamily("podium_reading_age_seconds", "The age of the figures from the database.", age)
            yield from _of_queues(last.queues, last.paused.queues, passed_ms)
            yield from _of_pauses(last.paused, passed_ms)
            yield from _of_backlog(last.backlog, passed_ms)
            yield from last.circuits.metrics()
            overdue = last.overdue_human_tasks
            yield GaugeMetricFamily("podium_human_tasks_overdue", "Open HUMAN tasks past their due time.", overdue)


def namespace_up(is_up: bool) -> Metric:
    return GaugeMetricFamily("podium_namespace_up", "Whether the namespace is served, and could be read.", is_up)


def _seconds(depth: Depth, passed_ms: int) -> float:
    """Return the age of the oldest item, `passed_ms` after it was read."""
    return (depth.oldest_age_ms + passed_ms) / 1000 if depth.size else 0


def _bounded(busy: Iterable[QueueCounts], known: Iterable[QueueKey], paused: QueuePauses) -> list[QueueCounts]:
    """Return up to MAX_QUEUES queues, the deepest first and then empty ones, and the sum of any that did not fit."""
    deepest_first = sorted(busy, key=lambda queue: (-queue.ready, -queue.running, -queue.delayed))
    shown = {(queue.task_type, queue.domain): queue for queue in deepest_first[:MAX_QUEUES]}
    drained = (QueueCounts(*key) for key in dict.fromkeys(known) if key not in shown)
    listed = [*shown.values(), *islice(drained, MAX_QUEUES - len(shown))]
    if rest := deepest_first[MAX_QUEUES:]:
        ready, delayed, running = zip(*(astuple(queue)[2:5] for queue in rest), strict=True)
        ages = [each.oldest_age_ms for each in rest if not paused.of_worker_queue(each.task_type, each.domain)]
        listed.append(QueueCounts(OTHER, OTHER, sum(ready), sum(delayed), sum(running), max(ages, default=0)))
    return listed


def _of_queues(counts: list[QueueCounts], paused: QueuePauses, passed_ms: int) -> Iterator[Metric]:
    ready, delayed, running, age, is_paused = families = [
        GaugeMetricFamily(f"podium_queue_{name}", text, labels=["task_type", "domain"])
        for name, text in (
            ("ready_tasks", "Tasks that wait for a worker."),
            ("delayed_tasks", "Queued tasks that cannot be claimed yet."),
            ("running_tasks", "Tasks that a worker holds."),
            ("oldest_age_seconds", "For how long the oldest ready task has been ready."),
            ("paused", "Whether a pause holds the queue's tasks."),
        )
    ]
    for queue in counts:
        labels = (queue.task_type, queue.domain)
        ready.add_metric(labels, queue.ready)
        delayed.add_metric(labels, queue.delayed)
        running.add_metric(labels, queue.running)
        age.add_metric(labels, _seconds(Depth(queue.ready, queue.oldest_age_ms), passed_ms))
        is_paused.add_metric(labels, paused.of_worker_queue(*labels) is not None)
    yield from families


def _of_pauses(paused: _Paused, passed_ms: int) -> Iterator[Metric]:
    of_queue, of_handler = ["task_type", "domain"], ["handler"]
    age, system_tasks, is_paused, messages, oldest = families = [
        GaugeMetricFamily(f"podium_{name}", text, labels=labels)
        for name, text, labels in (
            ("queue_pause_age_seconds", "For how long a pause has been in force.", of_queue),
            ("queue_held_system_tasks", "System tasks that a pause keeps from starting.", of_queue),
            ("handler_paused", "Whether an event handler is paused.", of_handler),
            ("handler_held_messages", "Messages that a handler has yet to apply because of a pause.", of_handler),
            ("handler_oldest_held_age_seconds", "The age of the oldest of them.", of_handler),
        )
    ]
    for name, pause in paused.queues.in_force.items():
        age.add_metric((pause.name, pause.domain or ""), max(paused.now + passed_ms - pause.paused_at, 0) / 1000)
        system_tasks.add_metric((pause.name, pause.domain or ""), paused.system_tasks[name])
    for handler in (each for each in paused.handlers if each.paused or each.held_messages):
        is_paused.add_metric([handler.name], handler.paused)
        messages.add_metric([handler.name], handler.held_messages)
        oldest.add_metric([handler.name], _seconds(Depth(handler.held_messages, handler.oldest_age_ms), passed_ms))
    yield from families


def _of_backlog(found: Backlog, passed_ms: int) -> Iterator[Metric]:
    for name, text, value in (
        ("timer_lag_seconds", "How overdue the earliest deadline is.", found.timer_lag_ms / 1000),
        ("mailbox_letters", "Unread mailbox messages between runs.", found.mailbox_messages),
        ("dead_letters", "Messages that could not be applied or sent.", found.dead_letters),
        ("runs_rate_limited", "Runs that wait for a permit under a rateLimitConfig.", found.runs_held),
        ("runs_set_aside", "Runs that Podium has paused after a fault of its own.", found.runs_quarantined),
        ("schedule_queue_firings", "Firings that wait in the queues of schedules.", found.schedule_queues.size),
        ("schedule_queue_oldest_age_seconds", "The age of the oldest.", _seconds(found.schedule_queues, passed_ms)),
    ):
        yield GaugeMetricFamily(f"podium_{name}", text, value)
    yield from _of_depths(
        GaugeMetricFamily("podium_outbox_messages", "Messages that have not been sent.", labels=["provider"]),
        GaugeMetricFamily("podium_outbox_oldest_age_seconds", "The age of the oldest of them.", labels=["provider"]),
        dict.fromkeys(backlog_queries.outbox_providers(SCHEMES.broker_names), Depth()) | found.outbox,
        passed_ms,
    )
    yield from _of_depths(
        GaugeMetricFamily("podium_jobs", "HTTP calls and scripts that wait or run.", labels=["kind"]),
        GaugeMetricFamily("podium_job_lag_seconds", "For how long a job has waited to be taken.", labels=["kind"]),
        dict.fromkeys(("scripts", *job_handlers()), Depth()) | found.jobs,
        passed_ms,
    )


def _of_depths(
    sizes: GaugeMetricFamily, ages: GaugeMetricFamily, depths: Mapping[str, Depth], passed_ms: int
) -> Iterator[Metric]:
    for label, depth in depths.items():
        sizes.add_metric([label], depth.size)
        ages.add_metric([label], _seconds(depth, passed_ms))
    yield from (sizes, ages)
