"""Pausing, resuming, validating and trying event handlers, and reading their health."""

import msgspec
from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.authorizer import described_caller, role_of
from podium_api.dependencies import TheActor, TheMessaging, TheServices
from podium_api.http.messages import Segment, json_response, optional_body
from podium_api.http.openapi import spec
from podium_api.http.parameters import pause_reason
from podium_api.http.validation import validate, validation_spec
from podium_engine.definitions.submitted import Submitted
from podium_engine.features.access.model import Role
from podium_engine.features.messaging.dry_runs.model import HandlerTest, HandlerTestRequest
from podium_engine.features.messaging.health.model import HandlerHealth
from podium_engine.features.messaging.pauses.model import HandlerPauseRequest
from podium_engine.model.errors import Forbidden, Invalid
from podium_engine.model.handlers import EventHandler
from podium_engine.model.payload import to_text

router = APIRouter(prefix="/podium/handlers", tags=["events"])


@router.get("", **spec(gives=list[HandlerHealth]))
async def list_handler_states(messaging: TheMessaging) -> Response:
    """Each event handler, with whether it is paused or failing, its last outcome, and the messages that wait for it."""
    return json_response(await messaging.pauses.all())


@router.post("/validate", **validation_spec(EventHandler))
async def validate_handler(request: Request) -> Response:
    """Return 200 if the handler is valid, and otherwise 400. Both have the linter's `findings`."""
    return await validate(request, EventHandler)


@router.post("/test", **spec(takes=HandlerTestRequest, gives=HandlerTest))
async def test_handler(messaging: TheMessaging, request: Request) -> Response:
    """Say what a handler would do with the message in `body`. Nothing is changed.

    Give the `name` of a stored handler, or a whole `handler`.
    """
    asked = await optional_body(request, HandlerTestRequest)
    if (asked.name is None) == (asked.handler is None):
        raise Invalid.at("", "Give either the name of a stored handler, or a handler.")
    if asked.body is None:
        raise Invalid.at("body", "is required. It is the sample message, as text or JSON")
    if asked.name is not None:
        handler = msgspec.json.decode((await messaging.registry.named(asked.name)).body, type=EventHandler)
    elif (role := role_of(request)) in (Role.ADMIN, Role.DEPLOYER):
        handler = await messaging.registry.checked(Submitted("handler", asked.handler))
    else:
        raise Forbidden(
            "Trying a handler that is not stored needs the role admin or deployer, since its condition is a script, "
            f"but {described_caller(request)} has the role {role}. Give the name of a stored handler."
        )
    body = asked.body if isinstance(asked.body, str) else to_text(asked.body)
    return json_response(await messaging.dry_runs.test(handler, body))


@router.get("/{name}", **spec(gives=HandlerHealth))
async def get_handler_state(messaging: TheMessaging, name: Segment) -> Response:
    return json_response(await messaging.pauses.named(name))


@router.put("/{name}/pause", **spec(takes=HandlerPauseRequest | None, gives=HandlerHealth))
async def pause_handler(
    services: TheServices, request: Request, actor: TheActor, name: Segment, reason: str | None = None
) -> Response:
    """Store this handler's messages instead of applying them. Other handlers of the event carry on."""
    body = await optional_body(request, HandlerPauseRequest)
    reason = await services.vault.redacted(pause_reason(reason, body.reason))
    return json_response(await services.messaging.pauses.pause(name, actor, reason))


@router.put("/{name}/resume", **spec(gives=HandlerHealth))
async def resume_handler(messaging: TheMessaging, name: Segment) -> Response:
    """Have the held messages applied, in order and in the background. `heldMessages` falls to 0 as they are."""
    return json_response(await messaging.pauses.resume(name))
