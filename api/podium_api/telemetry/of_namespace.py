"""The metrics of one namespace in one process. They get their `namespace` label only when they are collected."""

import asyncio
from collections.abc import Iterator

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from podium_api.telemetry.activity import Activity, Consumers
from podium_api.telemetry.gauges import DatabaseGauges
from podium_api.telemetry.plan_cache import PlanCacheMetrics
from podium_api.telemetry.resources import BlobStoreGauge
from podium_api.telemetry.tokens import TokenMetrics
from podium_engine.bootstrap import Services
from podium_engine.runtime.background import Background


class NamespaceMetrics(Collector):
    """`collect` gives what this process has counted or holds. `gauges` has what is read from the database."""

    def __init__(self, services: Services, calls: Background, turn_to_read: asyncio.Lock) -> None:
        self.services = services
        self.activity = Activity(services.commit_loop, is_default=services.namespace.is_default)
        self.gauges = DatabaseGauges(services, calls, turn_to_read)
        self._collectors = (
            self.activity,
            PlanCacheMetrics(services.plans),
            TokenMetrics(services.token_meter),
            Consumers(services.messaging.queues),
            BlobStoreGauge(services.blobs),
        )

    def collect(self) -> Iterator[Metric]:
        for collector in self._collectors:
            yield from collector.collect()
