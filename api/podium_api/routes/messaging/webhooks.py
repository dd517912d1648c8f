"""Webhooks: those that Podium calls, and those that call it."""

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from podium_api.dependencies import TheMessaging
from podium_api.http.conditions import ThePrecondition, with_etag
from podium_api.http.messages import Segment, body_bytes, empty_response, json_response, optional_body
from podium_api.http.namespaces import is_absent
from podium_api.http.openapi import spec
from podium_engine.features.messaging.health.model import WebhookHealth
from podium_engine.features.messaging.webhooks import WebhookRequest, tagged_text, takes_no_calls
from podium_engine.model.payload import JsonObject
from podium_engine.model.wire.view import View

router = APIRouter(prefix="/podium/webhooks", tags=["webhooks"])


class WebhookView(View):
    name: str
    scheme: str
    url: str | None = None
    secret: str | None = None
    health: WebhookHealth | None = None


class Accepted(View):
    message_id: str
    duplicate: bool


@router.get("", **spec(gives=list[WebhookView]))
async def list_webhooks(messaging: TheMessaging, health: bool = False) -> Response:
    """With `health`, each also says what waits for it and what has failed."""
    found = (
        await messaging.webhooks.with_health() if health else [(each, None) for each in await messaging.webhooks.all()]
    )
    return json_response([WebhookView(each.name, each.scheme, each.url, health=own) for each, own in found])


@router.get("/{name}", **spec(gives=WebhookView))
async def get_webhook(messaging: TheMessaging, name: Segment) -> Response:
    """The webhook without its secret. Its ETag also changes when the secret does."""
    stored = await messaging.webhooks.named(name)
    return with_etag(json_response(WebhookView(stored.name, stored.scheme, stored.url)), [tagged_text(stored)])


@router.put("/{name}", **spec(takes=WebhookRequest, gives=WebhookView))
async def put_webhook(
    messaging: TheMessaging, request: Request, name: Segment, precondition: ThePrecondition
) -> Response:
    """With a `url` it is the sink `webhook:<name>`; without, it receives calls. A generated secret is shown once.

    The secret is stored encrypted, which needs PODIUM_SECRET_KEYS.
    """
    stored, new_secret = await messaging.webhooks.put(name, await optional_body(request, WebhookRequest), precondition)
    return with_etag(
        json_response(WebhookView(stored.name, stored.scheme, stored.url, new_secret)), [tagged_text(stored)]
    )


@router.delete("/{name}", **spec())
async def delete_webhook(messaging: TheMessaging, name: Segment, precondition: ThePrecondition) -> Response:
    await messaging.webhooks.delete(name, precondition)
    return empty_response()


@router.post("/{name}", **spec(takes=JsonObject, gives=Accepted))
async def call_webhook(messaging: TheMessaging, request: Request, name: Segment) -> Response:
    """Receive a signed call for the handlers of the event `webhook:<name>`. It is stored before the response."""
    body = await body_bytes(request)
    if is_absent(request):
        raise takes_no_calls(name)
    return json_response(Accepted(*await messaging.webhooks.receive(name, request.headers, body)))
