"""The routes that Dapr's sidecar calls. They take the sidecar's own token, and no key of Podium's."""

import asyncio
import contextlib
import logging
from typing import Literal
from urllib.parse import unquote

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from podium_api.dependencies import AppContext, TheMessaging
from podium_api.http.messages import Segment, body_bytes, json_response
from podium_api.http.namespaces import is_absent
from podium_api.http.openapi import spec
from podium_engine.brokers.dapr import BROKER, Sidecar, delivery_of
from podium_engine.features.messaging.inbound.queues import Queues
from podium_engine.features.messaging.service import Messaging
from podium_engine.model.errors import Conflict, NotFound, Unavailable
from podium_engine.model.payload import JsonObject
from podium_engine.model.wire import name_problem
from podium_engine.model.wire.view import View
from podium_engine.net.brokers import Delivery
from podium_engine.runtime.background import until_available

log = logging.getLogger(__name__)

router = APIRouter(prefix="/podium/dapr", tags=["events"])
# Dapr fixes this path, which is outside /api.
root_router = APIRouter(tags=["events"])

_APPLY_SECONDS = 20
_SUBSCRIBE_SECONDS = 60


class DaprOutcome(View):
    status: Literal["SUCCESS", "RETRY"]


@root_router.get("/dapr/subscribe", **spec(gives=list[JsonObject]))
async def list_dapr_subscriptions(messaging: TheMessaging, request: Request) -> Response:
    """The topics of the reply sources and of the active handlers. The sidecar reads them when it starts."""
    sidecar = _admitted(messaging, request)
    # The sidecar does not ask again after an error, so wait for a short outage of the database to end.
    try:
        async with asyncio.timeout(_SUBSCRIBE_SECONDS):
            destinations = await until_available(lambda: _topics(request))
    except TimeoutError:
        raise Unavailable("The database is unavailable, so the topics are unknown.") from None
    return json_response([sidecar.subscription(each) for each in destinations])


@router.post("/{component}/{topic:path}", **spec(takes=JsonObject, gives=DaprOutcome))
async def receive_from_dapr(messaging: TheMessaging, request: Request, component: Segment, topic: str) -> Response:
    """Apply a message. The status is SUCCESS once that is committed, and RETRY in an outage or if nothing listens."""
    _admitted(messaging, request)
    address, delivery = f"{BROKER.name}:{component}/{unquote(topic)}", delivery_of(await body_bytes(request))
    try:
        async with asyncio.timeout(_APPLY_SECONDS):
            is_applied = not name_problem(address) and await _push(request, address, delivery)
    except (Unavailable, TimeoutError):
        is_applied = False
    return json_response(DaprOutcome("SUCCESS" if is_applied else "RETRY"))


async def _topics(request: Request) -> list[str]:
    topics: set[str] = set()
    for name in await _listeners(request):
        try:
            topics.update(await (await _queues_of(request, name)).listened_to(BROKER.name))
        except (NotFound, Unavailable) as error:
            if name == request.scope["namespace"]:
                raise
            log.warning("Dapr's sidecar is not told the topics of the namespace %s: %s", name, error)
    return sorted(topics)


async def _push(request: Request, address: str, delivery: Delivery) -> bool:
    """If one namespace fails, the message comes again, and the others recognise it by its id."""
    is_applied = has_failed = False
    for name in await _listeners(request, address):
        try:
            with contextlib.suppress(NotFound):
                is_applied |= await (await _queues_of(request, name)).push(address, delivery)
        except Unavailable:
            has_failed = True
    return is_applied and not has_failed


async def _listeners(request: Request, address: str | None = None) -> list[str]:
    """A sidecar has one route for a topic. So the routes with no prefix serve every namespace that may read it."""
    context: AppContext = request.scope["context"]
    if is_absent(request):
        return []
    if context.namespaces and context.services.namespace.is_default:
        return await context.namespaces.readers_of(BROKER.name, address)
    return [context.services.namespace.name]


async def _queues_of(request: Request, name: str) -> Queues:
    context: AppContext = request.scope["context"]
    return (await context.namespaces.services_of(name) if context.namespaces else context.services).messaging.queues


def _admitted(messaging: Messaging, request: Request) -> Sidecar:
    # Never a 404, for which the sidecar would drop the message.
    if not (client := messaging.brokers.enabled.get(BROKER.name)):
        raise Conflict(f"The dapr broker is off. Set {BROKER.how_to_enable}.")
    assert isinstance(client.sink, Sidecar)
    client.sink.admit(request.headers)
    return client.sink
