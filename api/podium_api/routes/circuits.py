"""The circuit breakers of destinations and peers."""

from fastapi import APIRouter
from starlette.responses import Response

from podium_api.dependencies import TheServices
from podium_api.http.messages import Segment, json_response
from podium_api.http.openapi import spec
from podium_engine.features.circuits.model import CircuitView, OpenCircuits

router = APIRouter(prefix="/podium/circuits", tags=["circuits"])


@router.get("", **spec(gives=OpenCircuits))
async def open_circuits(services: TheServices) -> Response:
    """The 100 circuits that have been open for longest, and the number of all that are open."""
    return json_response(await services.circuits.list_open())


@router.post("/{peer}/probe", **spec(gives=list[CircuitView]))
async def probe_circuit(services: TheServices, peer: Segment) -> Response:
    """End an open circuit's pause, so that one waiting call or message is tried now."""
    return json_response(await services.circuits.probe(peer))
