"""Pausing and resuming event handlers, and reading their health."""

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from podium_api.dependencies import TheActor, TheMessaging
from podium_api.http.messages import Segment, json_response, optional_body
from podium_api.http.openapi import spec
from podium_api.http.parameters import pause_reason
from podium_engine.features.messaging.health.model import HandlerHealth
from podium_engine.features.messaging.pauses.model import HandlerPauseRequest

router = APIRouter(prefix="/podium/handlers", tags=["events"])


@router.get("", **spec(gives=list[HandlerHealth]))
async def list_handler_states(messaging: TheMessaging) -> Response:
    """Each event handler, with whether it is paused or failing, its last outcome, and the messages that wait for it."""
    return json_response(await messaging.pauses.all())


@router.get("/{name}", **spec(gives=HandlerHealth))
async def get_handler_state(messaging: TheMessaging, name: Segment) -> Response:
    return json_response(await messaging.pauses.named(name))


@router.put("/{name}/pause", **spec(takes=HandlerPauseRequest | None, gives=HandlerHealth))
async def pause_handler(
    messaging: TheMessaging, request: Request, actor: TheActor, name: Segment, reason: str | None = None
) -> Response:
    """Store this handler's messages instead of applying them. Other handlers of the event carry on."""
    body = await optional_body(request, HandlerPauseRequest)
    return json_response(await messaging.pauses.pause(name, actor, pause_reason(reason, body.reason)))


@router.put("/{name}/resume", **spec(gives=HandlerHealth))
async def resume_handler(messaging: TheMessaging, name: Segment) -> Response:
    """Have the held messages applied, in order and in the background. `heldMessages` falls to 0 as they are."""
    return json_response(await messaging.pauses.resume(name))
