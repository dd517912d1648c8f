"""The metrics of the memory budget, the blob store and client connections."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from podium_api.http.connections.limits import ConnectionLimit
from podium_engine.features.blob_store.service import CheckedStore
from podium_engine.runtime.memory import MemoryBudget


class MemoryGauges(Collector):
    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget

    def collect(self) -> Iterator[Metric]:
        held = GaugeMetricFamily("podium_memory_held_bytes", "Bytes held under the memory budget.", labels=["use"])
        for use, size in self._budget.held.items():
            held.add_metric([use], size)
        yield held
        yield GaugeMetricFamily("podium_memory_budget_bytes", "The size of the memory budget.", self._budget.capacity)
        yield GaugeMetricFamily("podium_memory_waiters", "Requests and calls that wait for it.", self._budget.waiting)


class BlobStoreGauge(Collector):
    def __init__(self, store: CheckedStore) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        is_up = GaugeMetricFamily("podium_blob_store_up", "Whether the blob store answers, and is the database's own.")
        if self._store.is_configured or self._store.problem:
            is_up.add_metric([], not self._store.problem)
        yield is_up


class ConnectionMetrics(Collector):
    def __init__(self, limit: ConnectionLimit) -> None:
        self._limit = limit

    def collect(self) -> Iterator[Metric]:
        limit = self._limit
        connections = GaugeMetricFamily("podium_connections", "Open client connections.", labels=["state"])
        connections.add_metric(["busy"], len(limit.busy))
        connections.add_metric(["idle"], len(limit.idle))
        yield connections
        yield GaugeMetricFamily("podium_connections_limit", "How many of them may be open.", limit.capacity)
        turned_away = CounterMetricFamily("podium_clients_turned_away", "Closed by a limit.", labels=["reason"])
        for reason, count in limit.turned_away.items():
            turned_away.add_metric([reason], count)
        yield turned_away
