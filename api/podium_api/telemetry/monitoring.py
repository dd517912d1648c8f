"""One server's metrics, probes and traces. Nothing here is global, since tests run several servers in a process."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Info, ProcessCollector, generate_latest
from starlette.types import ASGIApp

from podium_api.http.connections.limits import ConnectionLimit
from podium_api.settings import Settings
from podium_api.telemetry import logs
from podium_api.telemetry.activity import Activity, Consumers
from podium_api.telemetry.gauges import DatabaseGauges
from podium_api.telemetry.plan_cache import PlanCacheMetrics
from podium_api.telemetry.probes import Probes
from podium_api.telemetry.requests import RequestTelemetry
from podium_api.telemetry.resources import BlobStoreGauge, ConnectionMetrics, MemoryGauges
from podium_api.telemetry.samples import Report, Samples
from podium_api.telemetry.tokens import TokenMetrics
from podium_engine.bootstrap import Services
from podium_engine.model.errors import CannotStart
from podium_engine.runtime.background import Background
from podium_engine.runtime.commit.pending import Committed

if TYPE_CHECKING:
    from podium_api.telemetry.traces import Traces


class Monitoring:
    def __init__(self, settings: Settings, services: Services, connections: ConnectionLimit) -> None:
        self._calls = Background()
        self._traces = _start_traces() if settings.traces_enabled else None
        self.probes = Probes(services, self._calls)
        self._registry = registry = CollectorRegistry()
        self._activity = Activity(registry, services.commit_loop)
        self._gauges = DatabaseGauges(services.database, self.probes, self._calls)
        registry.register(PlanCacheMetrics(services.plans))
        registry.register(TokenMetrics(services.token_meter))
        registry.register(Consumers(services.messaging.queues))
        registry.register(MemoryGauges(services.memory))
        registry.register(BlobStoreGauge(services.blobs))
        registry.register(ConnectionMetrics(connections))
        ProcessCollector(registry=registry)
        Info("podium", "This server.", registry=registry).info({"version": version("podium"), "role": settings.role})
        services.commit_loop.observers.append(self._observe)
        # In a server of several processes, it returns the sum of all their reports.
        self.read_totals: Callable[[], Awaitable[Samples]] | None = None

    def watch(self, app: ASGIApp) -> ASGIApp:
        return RequestTelemetry(app, self._activity.count_response, self._traces.request if self._traces else None)

    async def scrape(self) -> bytes:
        await self._gauges.refresh()
        samples = await self.read_totals() if self.read_totals else self.report().samples
        samples.add(self._gauges.collect())
        return generate_latest(samples)

    def report(self) -> Report:
        samples = Samples()
        samples.add(self._registry.collect())
        return Report(samples, frozenset())

    async def cancel_database_calls(self) -> None:
        """Call this before the database closes."""
        await self._calls.stop()

    async def flush(self) -> None:
        """Call this after the last commit."""
        if self._traces:
            await asyncio.to_thread(self._traces.close)

    def _observe(self, batch: Committed) -> None:
        self._activity.observe(batch)
        logs.log_events(batch.events)
        if self._traces:
            self._traces.observe(batch)


def _start_traces() -> "Traces":
    try:
        from podium_api.telemetry.traces import Traces
    except ImportError as error:
        raise CannotStart(
            f"PODIUM_TRACES_ENABLED needs {error.name}. Install Podium with its extra, as in: pip install '.[otel]'"
        ) from None
    try:
        return Traces()
    except ValueError as error:
        raise CannotStart(f"The OTEL_* variables cannot be used: {error}") from None
