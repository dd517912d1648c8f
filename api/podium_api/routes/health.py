"""Probes and metrics, which every role serves at the root."""

from typing import Literal

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.limits import TheLimits
from podium_api.auth.metrics import within_limits
from podium_api.dependencies import TheMonitoring
from podium_api.http.messages import json_response
from podium_api.http.openapi import spec
from podium_engine.model.errors import NotFound
from podium_engine.model.payload import JsonObject
from podium_engine.model.wire.view import View
from podium_engine.runtime.threads import in_thread

router = APIRouter(tags=["health"])

_PROMETHEUS_TEXT = "text/plain; version=0.0.4"


class Health(View):
    health_results: list[JsonObject]
    suppressed_health_results: list[JsonObject]
    healthy: bool


class Probe(View):
    status: Literal["UP", "DOWN"]
    reason: str | None = None


_PROBE = spec(gives=Probe)
_PROBE["responses"][503] = _PROBE["responses"][200] | {"description": "Down"}


@router.get("/health", **spec(gives=Health))
@router.get("/api/health", **spec(gives=Health))
async def health() -> Response:
    """Report that the process is serving. As in Conductor, this does not depend on the database."""
    return json_response(Health([], [], healthy=True))


@router.get("/health/live", **_PROBE)
async def live(monitoring: TheMonitoring) -> Response:
    """Down if only a restart will help. It does not depend on the database."""
    return _verdict(monitoring.probes.why_not_live())


@router.get("/health/ready", **_PROBE)
async def ready(monitoring: TheMonitoring) -> Response:
    """Down if the server is dead, stopping or overloaded. It does not depend on the database."""
    return _verdict(monitoring.probes.why_not_ready())


@router.get("/actuator/health", **_PROBE)
async def overall_health(monitoring: TheMonitoring) -> Response:
    """Down if the server is not ready, or the database does not respond within two seconds."""
    return _verdict(await monitoring.probes.why_not_healthy())


@router.get("/metrics", **spec(gives=str))
@router.get("/actuator/prometheus", **spec(gives=str))
async def metrics(request: Request, monitoring: TheMonitoring, limits: TheLimits) -> Response:
    """Metrics in Prometheus's text format: of the namespace in the path, or else of all that the caller may use."""
    has_prefix = request.scope["raw_path"].lstrip(b"/").startswith(b"ns/")
    scrape = await monitoring.scrape((request.scope["namespace"],) if has_prefix else limits.namespaces)
    shown = await in_thread(lambda: within_limits(scrape, limits)) if limits.is_partial else scrape
    return Response(shown, media_type=_PROMETHEUS_TEXT)


@router.get("/api-docs", **spec(gives=JsonObject))
async def api_docs(request: Request) -> Response:
    """This OpenAPI document, at the path where Conductor serves its own."""
    if request.app.openapi_url is None:
        raise NotFound("A server with the role decider serves no API.")
    return json_response(request.app.openapi())


def _verdict(problem: str | None) -> Response:
    response = json_response(Probe("DOWN" if problem else "UP", problem))
    response.status_code = 503 if problem else 200
    return response
