"""OpenTelemetry traces. This module is imported only when they are enabled.

The server that ends a run or a task sends its span, with the times in its row. The span's ids are hashes of the run's
and the task's ids. So spans from all servers form one trace, with no trace context stored or passed between them.
"""

import contextlib
import hashlib
from collections.abc import Iterator, Mapping, Sequence

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace import (
    Link,
    NonRecordingSpan,
    SpanContext,
    SpanKind,
    StatusCode,
    TraceFlags,
    set_span_in_context,
)
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from starlette.datastructures import Headers
from starlette.types import Scope

from podium_api.telemetry.requests import StatusRecorder
from podium_engine.model.events import RunEvent, TaskEvent, task_endings
from podium_engine.model.records import Execution, Task
from podium_engine.model.statuses import UNSUCCESSFUL_TASK
from podium_engine.runtime.commit.pending import Committed

_NS_PER_MS = 1_000_000

_Attributes = Mapping[str, str | int | None]


class _GivenIds(IdGenerator):
    """The SDK takes a span's ids only from a generator. Set these fields just before starting each span."""

    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


def _hash(text: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:size])


def _trace_id(run_id: str) -> int:
    """Hash the run's id, whose own low bits are too regular for a ratio-based sampler."""
    return _hash(run_id, 16)


def _span_id(record_id: str, generation: int) -> int:
    return _hash(f"{record_id}/{generation}", 8)


def _root_of(run_id: str) -> SpanContext:
    return SpanContext(_trace_id(run_id), _span_id(run_id, 0), False, TraceFlags(TraceFlags.SAMPLED))


class Traces:
    def __init__(self) -> None:
        resource = Resource.create()
        if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
            resource = resource.merge(Resource({SERVICE_NAME: "podium"}))
        self._ids = _GivenIds()
        self._processor = BatchSpanProcessor(OTLPSpanExporter())
        of_requests = TracerProvider(resource=resource, shutdown_on_exit=False)
        of_runs = TracerProvider(resource=resource, shutdown_on_exit=False, id_generator=self._ids)
        for provider in (of_requests, of_runs):
            provider.add_span_processor(self._processor)
        self._requests, self._runs = of_requests.get_tracer("podium"), of_runs.get_tracer("podium")
        self._sampler = of_runs.sampler
        self._propagator = TraceContextTextMapPropagator()

    def close(self) -> None:
        """Blocks while the last spans are sent."""
        self._processor.shutdown()  # type: ignore[no-untyped-call]

    @contextlib.contextmanager
    def request(self, scope: Scope, response: StatusRecorder) -> Iterator[None]:
        """The query string is left out, since it may hold a caller's data."""
        method, caller = scope["method"], self._propagator.extract(Headers(scope=scope))
        span = self._requests.start_span(method, caller, SpanKind.SERVER)
        try:
            yield
        finally:
            span.set_attributes({"http.request.method": method, "url.path": scope["path"]})
            span.set_attribute("podium.namespace", scope["namespace"])
            if route := scope.get("route_name"):
                span.update_name(route)
                span.set_attribute("http.route", route.partition(" ")[2])
            if response.status:
                span.set_attribute("http.response.status_code", response.status)
            if not 0 < response.status < 500:
                span.set_status(StatusCode.ERROR)
            span.end()

    def observe(self, batch: Committed, namespace: str) -> None:
        """Send a span for each ending. The batch's rows give the attributes that events do not carry."""
        tasks = {task.id: task for task in (*batch.changes.tasks, *batch.changes.forgotten_tasks)}
        for ending in task_endings(batch.events):
            self._of_task(ending, tasks.get(ending.task_id), namespace)
        runs = {run.id: run for run in batch.changes.executions}
        for event in batch.events:
            if isinstance(event, RunEvent) and event.kind == "ended":
                self._of_run(event, runs[event.run_id], namespace)

    def _of_task(self, ending: TaskEvent, task: Task | None, namespace: str) -> None:
        # A recovery in the same batch has deleted or reopened the attempt, so its times are lost.
        if task is None or task.generation != ending.generation:
            return
        attributes: _Attributes = {
            "namespace": namespace,
            "workflow.id": task.execution_id,
            "task.id": task.id,
            "task.type": task.task_type,
            "task.reference": task.name,
            "task.retry_count": task.retry_count,
            "task.queue_wait_ms": max(task.started_at - task.scheduled_at, 0),
            "task.domain": task.domain,
            "task.worker_id": task.worker_id,
            "status": ending.status,
        }
        self._send(
            f"task {task.def_name}",
            task.execution_id,
            _span_id(task.id, task.generation),
            (task.scheduled_at or ending.at, ending.at),
            attributes,
            has_failed=ending.status in UNSUCCESSFUL_TASK,
            related_run_id=task.child_id,
        )

    def _of_run(self, ending: RunEvent, run: Execution, namespace: str) -> None:
        """A run's first ending is the root span. Each later one, after a retry or a rerun, is a child of it."""
        attributes: _Attributes = {
            "namespace": namespace,
            "workflow.id": run.id,
            "workflow.name": run.name,
            "workflow.version": run.version,
            "workflow.correlation_id": run.correlation_id,
            "status": ending.status,
        }
        self._send(
            f"workflow {run.name}",
            run.id,
            _span_id(run.id, ending.generation),
            (max(run.created_at, run.retried_at) if ending.generation else run.created_at, ending.at),
            attributes,
            has_failed=ending.status != "COMPLETED",
            related_run_id=run.parent_id,
        )

    def _send(
        self,
        name: str,
        run_id: str,
        span_id: int,
        times_ms: Sequence[int],
        attributes: _Attributes,
        *,
        has_failed: bool,
        related_run_id: str | None,
    ) -> None:
        root = _root_of(run_id)
        # Each server samples as if for the root span, so that a trace is kept or dropped as a whole.
        if self._sampler.should_sample(Context(), root.trace_id, name).decision is not Decision.RECORD_AND_SAMPLE:
            return
        self._ids.trace_id, self._ids.span_id = root.trace_id, span_id
        span = self._runs.start_span(
            name,
            Context() if span_id == root.span_id else set_span_in_context(NonRecordingSpan(root), Context()),
            attributes={f"podium.{key}": value for key, value in attributes.items() if value is not None},
            links=[Link(_root_of(related_run_id))] if related_run_id else [],
            start_time=times_ms[0] * _NS_PER_MS,
        )
        if has_failed:
            span.set_status(StatusCode.ERROR)
        span.end(times_ms[1] * _NS_PER_MS)
