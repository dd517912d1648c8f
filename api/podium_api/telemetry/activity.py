"""Metrics of a namespace's activity on this server. They are updated for every batch, so they must be cheap."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from podium_api.telemetry.instruments import FastCounter, FastHistogram
from podium_engine.features.messaging.inbound.queues import Queues
from podium_engine.model.events import RunEvent, task_endings
from podium_engine.model.statuses import OPEN_WORKFLOW, WorkflowStatus
from podium_engine.runtime.commit.loop import CommitLoop
from podium_engine.runtime.commit.pending import Committed

# Users choose the names, and each name adds series that last as long as the process. Further names count as OTHER.
MAX_NAMES = 200
OTHER = "(other)"

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_ENDINGS = [status for status in get_args(WorkflowStatus) if status not in OPEN_WORKFLOW]


class Activity(Collector):
    def __init__(self, commit_loop: CommitLoop, *, is_default: bool) -> None:
        self._commit_loop = commit_loop
        self._is_default = is_default
        self._counters: list[FastCounter] = []

        def counter(name: str, text: str, *labels: str) -> Counter[tuple[object, ...]]:
            self._counters.append(collector := FastCounter(f"podium_{name}", text, *labels))
            return collector.counts

        def histogram(name: str, text: str, buckets: tuple[float, ...]) -> FastHistogram:
            return FastHistogram(f"podium_{name}", text, buckets)

        self._started = counter("runs_started", "Runs started.", "workflow")
        self._ended = counter("runs_ended", "Runs ended.", "workflow", "status")
        self._tasks = counter("tasks_ended", "Attempts at tasks that have ended.", "task_type", "status")
        self._counters.append(responses := response_counter())
        self.responses = responses.counts
        self._step = histogram("step_seconds", "From a command's arrival to its commit.", _SECONDS)
        self._commit = histogram("commit_seconds", "How long a batch's transaction took.", _SECONDS)
        self._batch = histogram("batch_commands", "Commands in a batch.", _SIZES)
        self._workflows: set[str] = set()
        self._task_types: set[str] = set()
        # Prometheus's `increase` misses the first count of a series that does not begin at 0.
        self.responses.update({(status,): 0 for status in (429, 500, 503)})

    def collect(self) -> Iterator[Metric]:
        for counter in self._counters:
            yield from counter.collect()
        # Empty histograms would be half of the series of a namespace that nobody uses.
        if self._is_default or not self._batch.is_empty:
            for histogram in (self._step, self._commit, self._batch):
                yield from histogram.collect()
        in_hand = self._commit_loop.commands_in_flight
        yield GaugeMetricFamily("podium_commands_in_hand", "Commands that wait for their commit.", in_hand)

    def observe(self, batch: Committed) -> None:
        if batch.outcomes:
            self._commit.observe(batch.seconds)
            self._batch.observe(len(batch.outcomes))
        now = time.monotonic()
        self._step.observe(*[now - entry.posted_at for entry, _ in batch.outcomes])
        for event in batch.events:
            if type(event) is RunEvent:
                if event.kind == "started":
                    self._started[(self._workflow(event.name),)] += 1
                elif event.kind == "ended":
                    self._ended[self._workflow(event.name), event.status] += 1
        for ending in task_endings(batch.events):
            self._tasks[_admit(ending.task_type, self._task_types), ending.status] += 1

    def _workflow(self, name: str) -> str:
        if name not in self._workflows:
            name = _admit(name, self._workflows)
            self._ended.update({(name, status): 0 for status in _ENDINGS})
        return name


def response_counter() -> FastCounter:
    return FastCounter("podium_http_responses", "Responses to requests, other than probes and scrapes.", "status")


def _admit(name: str, known: set[str]) -> str:
    if len(known) < MAX_NAMES:
        known.add(name)
    return name if name in known else OTHER


class Consumers(Collector):
    """Each broker that has a source gets its own metrics, such as podium_sqs_consumer_up."""

    def __init__(self, queues: Queues) -> None:
        self._queues = queues

    def collect(self) -> Iterator[Metric]:
        for scheme in self._queues.source_schemes:
            yield from self._of_scheme(scheme)

    def _of_scheme(self, scheme: str) -> Iterator[Metric]:
        prefix = f"podium_{scheme}"
        up = GaugeMetricFamily(f"{prefix}_consumer_up", "0 while a call to the queue is failing.", labels=["queue"])
        failing = GaugeMetricFamily(
            f"{prefix}_consumer_failing", "1 for each call that is failing now.", labels=["queue", "call", "code"]
        )
        errors = CounterMetricFamily(f"{prefix}_consumer_errors", "Calls that failed.", labels=["queue", "code"])
        received = CounterMetricFamily(f"{prefix}_messages_received", "Messages received.", labels=["queue"])
        for queue, consumer in self._queues.active_consumers(scheme).items():
            up.add_metric([queue], not consumer.failures)
            received.add_metric([queue], consumer.received_count)
            for call, code in consumer.failures.items():
                failing.add_metric([queue, call, code], 1)
            for code, count in consumer.error_counts.items():
                errors.add_metric([queue, code], count)
        yield from (up, failing, errors, received)
