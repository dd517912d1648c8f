"""Probes."""

from fastapi import APIRouter
from starlette.responses import Response

from podium_api.exchange import json_response
from podium_api.openapi import spec
from podium_engine.model.payload import JsonObject
from podium_engine.model.views import View

router = APIRouter(tags=["health"])


class Health(View):
    health_results: list[JsonObject]
    suppressed_health_results: list[JsonObject]
    healthy: bool


@router.get("/health", **spec(gives=Health))
@router.get("/api/health", **spec(gives=Health))
async def health() -> Response:
    """Says that the process is serving. As in Conductor, it does not depend on the database."""
    return json_response(Health([], [], healthy=True))
