"""Metrics that are read from the database, and so are the same on every server, whatever its role.

When they cannot be read they are left out, because a stale or zero queue depth would mislead an autoscaler.
"""

import logging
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
from podium_api.telemetry.probes import Probes
from podium_api.telemetry.shared_call import SharedCall
from podium_engine.brokers.registry import SCHEMES
from podium_engine.features.human_tasks.model import Filter
from podium_engine.features.human_tasks.queries import open_ids
from podium_engine.features.messaging.pauses import queries as handler_pauses
from podium_engine.features.messaging.pauses.model import HandlerState
from podium_engine.features.queues import backlog_queries
from podium_engine.features.queues.backlog_queries import Backlog, Depth, QueueCounts
from podium_engine.model.errors import Unavailable
from podium_engine.model.pauses import QueuePauses
from podium_engine.runtime.background import Background
from podium_engine.runtime.jobs.handler import job_handlers
from podium_engine.store import pauses, queues
from podium_engine.store.database import Database

log = logging.getLogger(__name__)

MAX_QUEUES = 500
CACHE_SECONDS = 5.0
WAIT_SECONDS = 3.0
_STALE_SECONDS = 120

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


class DatabaseGauges(Collector):
    def __init__(self, database: Database, probes: Probes, calls: Background) -> None:
        self._database = database
        self._probes = probes
        self._reading_again = SharedCall(self._read, calls)
        self._is_up = False
        self._last: _Reading | None = None
        self._read_at = float("-inf")
        self._seen: list[QueueKey] = []

    async def refresh(self) -> None:
        self._is_up = await self._probes.database_answers()
        if self._is_up and time.monotonic() - self._read_at >= CACHE_SECONDS:
            await self._reading_again.join(WAIT_SECONDS)

    async def _read(self) -> None:
        try:
            async with backlog_queries.counting(self._database) as connection:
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
        except Unavailable as error:
            log.warning("The metrics of queues and backlogs could not be read: %s", error)
            self._last = None
        else:
            known = [*self._seen, *((poll.task_type, poll.domain) for poll in polls), *((name, "") for name in defined)]
            shown = _bounded(busy.values(), known, queue_pauses)
            self._seen = [(queue.task_type, queue.domain) for queue in shown[:MAX_QUEUES]]
            self._last = _Reading(began_at, shown, rest, overdue, paused, circuits)
        finally:
            self._read_at = time.monotonic()

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("podium_database_up", "Whether the database answers.", self._is_up)
        if self._is_up and self._last and (age := time.monotonic() - self._last.taken_at) < _STALE_SECONDS:
            yield GaugeMetricFamily("podium_reading_age_seconds", "The age of the figures from the database.", age)
            yield from _of_queues(self._last.queues, self._last.paused.queues)
            yield from _of_pauses(self._last.paused)
            yield from _of_backlog(self._last.backlog)
            yield from self._last.circuits.metrics()
            overdue = self._last.overdue_human_tasks
            yield GaugeMetricFamily("podium_human_tasks_overdue", "Open HUMAN tasks past their due time.", overdue)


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


def _of_queues(counts: list[QueueCounts], paused: QueuePauses) -> Iterator[Metric]:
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
        age.add_metric(labels, queue.oldest_age_ms / 1000)
        is_paused.add_metric(labels, paused.of_worker_queue(*labels) is not None)
    yield from families


def _of_pauses(paused: _Paused) -> Iterator[Metric]:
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
        age.add_metric((pause.name, pause.domain or ""), max(paused.now - pause.paused_at, 0) / 1000)
        system_tasks.add_metric((pause.name, pause.domain or ""), paused.system_tasks[name])
    for handler in (each for each in paused.handlers if each.paused or each.held_messages):
        is_paused.add_metric([handler.name], handler.paused)
        messages.add_metric([handler.name], handler.held_messages)
        oldest.add_metric([handler.name], handler.oldest_age_ms / 1000)
    yield from families


def _of_backlog(found: Backlog) -> Iterator[Metric]:
    for name, text, value in (
        ("timer_lag_seconds", "How overdue the earliest deadline is.", found.timer_lag_ms / 1000),
        ("mailbox_letters", "Unread mailbox messages between runs.", found.mailbox_messages),
        ("dead_letters", "Messages that could not be applied or sent.", found.dead_letters),
        ("runs_rate_limited", "Runs that wait for a permit under a rateLimitConfig.", found.runs_held),
        ("runs_set_aside", "Runs that Podium has paused after a fault of its own.", found.runs_quarantined),
        ("schedule_queue_firings", "Firings that wait in the queues of schedules.", found.schedule_queues.size),
        ("schedule_queue_oldest_age_seconds", "The age of the oldest.", found.schedule_queues.oldest_age_ms / 1000),
    ):
        yield GaugeMetricFamily(f"podium_{name}", text, value)
    yield from _of_depths(
        GaugeMetricFamily("podium_outbox_messages", "Messages that have not been sent.", labels=["provider"]),
        GaugeMetricFamily("podium_outbox_oldest_age_seconds", "The age of the oldest of them.", labels=["provider"]),
        dict.fromkeys(backlog_queries.outbox_providers(SCHEMES.broker_names), Depth()) | found.outbox,
    )
    yield from _of_depths(
        GaugeMetricFamily("podium_jobs", "HTTP calls and scripts that wait or run.", labels=["kind"]),
        GaugeMetricFamily("podium_job_lag_seconds", "For how long a job has waited to be taken.", labels=["kind"]),
        dict.fromkeys(("scripts", *job_handlers()), Depth()) | found.jobs,
    )


def _of_depths(sizes: GaugeMetricFamily, ages: GaugeMetricFamily, depths: Mapping[str, Depth]) -> Iterator[Metric]:
    for label, depth in depths.items():
        sizes.add_metric([label], depth.size)
        ages.add_metric([label], depth.oldest_age_ms / 1000)
    yield from (sizes, ages)
