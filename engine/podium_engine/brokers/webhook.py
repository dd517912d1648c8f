"""Outgoing webhooks: a POST to a stored URL, signed as the Standard Webhooks specification describes."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from podium_engine.model.http.retry_after import seconds_asked
from podium_engine.model.payload import MAX_PAYLOAD_BYTES
from podium_engine.net.address_guard import AddressRefused, guarded_session
from podium_engine.net.brokers import Broker, BrokerClient, BrokerContext, BrokerError, Failure, Message, Sink
from podium_engine.net.signatures import standard_headers

if TYPE_CHECKING:
    from aiohttp import ClientSession

_TIMEOUT_SECONDS = 15
# In Standard Webhooks, a receiver unsubscribes with this status.
_GONE = 410
_TOO_LARGE = 413
_TOO_MANY_REQUESTS = 429


class WebhookSink(Sink):
    def __init__(self, context: BrokerContext) -> None:
        self._context = context

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        if not (target := await self._context.find_webhook(destination)):
            reason = f"No webhook named {destination} has a URL. PUT one to /api/podium/webhooks/{destination}."
            raise BrokerError(reason, "NotFound", is_refusal=True)
        url, secret, now = target
        async with guarded_session(self._context.guard) as session:
            calls = (
                _post(session, url, message.body, standard_headers(secret, message.id, now, message.body), now)
                for message in messages
            )
            return await asyncio.gather(*calls)


async def _post(session: "ClientSession", url: str, body: str, headers: dict[str, str], now: int) -> Failure | None:
    from yarl import URL

    # A URL may hold a token, so no error message includes it. Standard Webhooks advises against following redirects.
    request = session.post(
        URL(url, encoded=True),
        data=body.encode(),
        headers=headers | {"Content-Type": "application/json"},
        allow_redirects=False,
    )
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS), request as response:
            status, retry_after = response.status, response.headers.get("Retry-After", "")
    except AddressRefused as error:
        return Failure(str(error), is_final=True)
    except Exception as error:
        return Failure(f"The call failed with {type(error).__name__}.")
    if 200 <= status < 300:
        return None
    # Any other status, even 404, may come from a proxy while the receiver behind it is down, so it is retried.
    is_final = status in (_GONE, _TOO_LARGE)
    # A webhook has one URL, so unlike a host's, its 500s for several messages in a row show that it is failing.
    is_declined = status < 500 and status != _TOO_MANY_REQUESTS
    asked = seconds_asked(retry_after, now)
    return Failure(f"It returned {status}.", is_final, retry_after_seconds=asked, is_declined=is_declined)


BROKER = Broker(
    name="webhook",
    destination_kind="name",
    receives=True,
    is_pushed=True,
    needs_grant=False,
    carries_replies=False,
    batch_size=10,
    max_bytes=MAX_PAYLOAD_BYTES,
    open=lambda settings, context: BrokerClient(WebhookSink(context)),
)
