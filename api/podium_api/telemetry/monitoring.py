"""One server's metrics, probes and traces. Nothing here is global, since tests run several servers in a process."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Info, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from starlette.types import ASGIApp

from podium_api.http.connections.limits import ConnectionLimit
from podium_api.settings import Settings
from podium_api.telemetry import logs
from podium_api.telemetry.activity import response_counter
from podium_api.telemetry.gauges import namespace_up
from podium_api.telemetry.of_namespace import NamespaceMetrics
from podium_api.telemetry.probes import Probes
from podium_api.telemetry.requests import RequestTelemetry
from podium_api.telemetry.resources import ConnectionMetrics, MemoryGauges
from podium_api.telemetry.samples import Report, Samples
from podium_engine.bootstrap import Namespaces, Services
from podium_engine.model.access.limits import Patterns, allows
from podium_engine.model.errors import CannotStart
from podium_engine.runtime.background import Background
from podium_engine.runtime.commit.pending import Committed

if TYPE_CHECKING:
    from podium_api.telemetry.traces import Traces

_IN_USE = ("ready", "closing")


class Monitoring:
    def __init__(
        self, settings: Settings, services: Services, connections: ConnectionLimit, namespaces: Namespaces | None = None
    ) -> None:
        """`services` are those of the default namespace."""
        self._calls = Background()
        self._traces = _start_traces() if settings.traces_enabled else None
        self.probes = Probes(services, self._calls)
        self._registry = registry = CollectorRegistry()
        registry.register(MemoryGauges(services.memory))
        registry.register(ConnectionMetrics(connections))
        ProcessCollector(registry=registry)
        Info("podium", "This server.", registry=registry).info({"version": version("podium"), "role": settings.role})
        # Callers choose these names, so they get no label.
        self._responses_in_unknown_namespaces = response_counter()
        registry.register(self._responses_in_unknown_namespaces)
        self._namespaces = namespaces
        self._of_namespaces: dict[str, NamespaceMetrics] = {}
        self._turn_to_read = asyncio.Lock()
        self._add_namespace(services)
        if namespaces:
            namespaces.observers.append(self._add_namespace)
        # In a server of several processes, it returns the sum of all their reports.
        self.read_totals: Callable[[], Awaitable[Samples]] | None = None

    def watch(self, app: ASGIApp) -> ASGIApp:
        return RequestTelemetry(app, self._count_response, self._traces.request if self._traces else None)

    async def scrape(self, namespaces: Patterns = None) -> bytes:
        """With patterns, leave out the other namespaces, and the metrics that are of the server as a whole."""
        is_up = await self.probes.database_answers()
        if is_up:
            shown = (self._served(name) for name in self._existing() if allows(namespaces, name))
            await asyncio.gather(*(each.gauges.refresh() for each in shown if each and each.gauges.needs_reading))
        samples = await self.read_totals() if self.read_totals else self.report(namespaces).samples
        samples.add([GaugeMetricFamily("podium_database_up", "Whether the database answers.", is_up)])
        names = {name for name in self._existing() if allows(namespaces, name)}
        samples.keep_namespaces(names, keeps_server=namespaces is None)
        for name in sorted(names):
            of_namespace = self._served(name)
            samples.add(of_namespace.gauges.collect() if of_namespace and is_up else [namespace_up(False)], name)
            await asyncio.sleep(0)
        return await asyncio.to_thread(generate_latest, samples)

    def report(self, namespaces: Patterns = None) -> Report:
        samples, names = Samples(), self._existing()
        samples.add(self._registry.collect())
        for name, of_namespace in self._of_namespaces.items():
            if allows(namespaces, name):
                samples.add(of_namespace.collect(), name)
        return Report(samples, names)

    async def cancel_database_calls(self) -> None:
        """Call this before the database closes."""
        await self._calls.stop()

    async def flush(self) -> None:
        """Call this after the last commit."""
        if self._traces:
            await asyncio.to_thread(self._traces.close)

    def _existing(self) -> frozenset[str]:
        """Forget the metrics of removed namespaces, and return the names of those that should be served."""
        if self._namespaces:
            ids = {each.name: each.id for each in self._namespaces.copy_of_registry() if each.state in _IN_USE}
            known = self._of_namespaces.items()
            self._of_namespaces = {name: each for name, each in known if ids.get(name) == each.services.namespace.id}
            return frozenset(ids)
        return frozenset(self._of_namespaces)

    def _served(self, name: str) -> NamespaceMetrics | None:
        metrics = self._of_namespaces.get(name)
        return (
            metrics
            if metrics and (not self._namespaces or self._namespaces.serving.get(name) is metrics.services)
            else None
        )

    def _add_namespace(self, services: Services) -> None:
        self._existing()
        name = services.namespace.name
        self._of_namespaces[name] = metrics = NamespaceMetrics(services, self._calls, self._turn_to_read)
        activity, traces = metrics.activity, self._traces

        def observe(batch: Committed) -> None:
            activity.observe(batch)
            logs.log_events(batch.events)
            if traces:
                traces.observe(batch, name)

        services.commit_loop.observers.append(observe)

    def _count_response(self, namespace: str, status: int) -> None:
        metrics = self._of_namespaces.get(namespace)
        (metrics.activity.responses if metrics else self._responses_in_unknown_namespaces.counts)[(status,)] += 1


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
