"""Dapr's publish and subscribe API, over HTTP. Podium posts to its sidecar, and the sidecar posts to Podium."""

import asyncio
import base64
import binascii
import hmac
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from podium_engine.model.errors import Forbidden, Invalid
from podium_engine.model.payload import MAX_PAYLOAD_BYTES, JsonObject
from podium_engine.net.brokers import (
    Broker,
    BrokerClient,
    BrokerContext,
    BrokerError,
    Delivery,
    Failure,
    Message,
    Sink,
    hide_password,
)

if TYPE_CHECKING:
    from aiohttp import ClientSession

_ROUTE = "/api/podium/dapr"
# No segment may be "." or "..", which would lead to another of the sidecar's APIs.
_ADDRESS = re.compile(r"(?!.*(?:^|/)\.\.?(?:/|$))[\w.-]+(?:/[^\s/?\\]+)+")
# The sidecar decodes a path only if it is escaped as Go would escape it.
_UNESCAPED = "/$&+,:;=@"
_TOKEN_HEADER = "dapr-api-token"
_PUBLISH_SECONDS = 15
_METADATA_SECONDS = 2
_MAX_ERROR_BYTES = 2000
_TOO_LARGE = 413
# A missing component gets a 400 or a 404, a wrong token a 401, and a topic that is not allowed a 403.
_REFUSALS = (400, 401, 403, 404)
_NEEDS_TOKEN = (
    "Authentication is on, so Podium accepts Dapr's messages only with a token. Set APP_API_TOKEN to the same value "
    "for Podium and for its sidecar, and restart both."
)


@dataclass(frozen=True)
class DaprSettings:
    dapr_http_endpoint: str = field(
        default="", metadata={"validation_alias": "DAPR_HTTP_ENDPOINT", "pattern": r"^$|^https?://\S+$"}
    )
    dapr_http_port: int = field(default=0, metadata={"validation_alias": "DAPR_HTTP_PORT", "ge": 0, "le": 65535})
    dapr_api_token: str = field(default="", metadata={"validation_alias": "DAPR_API_TOKEN"})
    dapr_app_token: str = field(default="", metadata={"validation_alias": "APP_API_TOKEN"})
    # The sidecar's own default.
    dapr_max_bytes: int = field(default=4 * 1024 * 1024, metadata={"ge": 1, "le": MAX_PAYLOAD_BYTES})
    dapr_raw_topics: list[str] = field(default_factory=list)


class Sidecar(Sink):
    def __init__(self, settings: DaprSettings, is_auth_enabled: bool) -> None:
        self._settings = settings
        self._url = settings.dapr_http_endpoint.rstrip("/") or f"http://127.0.0.1:{settings.dapr_http_port}"
        self._lacks_token = is_auth_enabled and not settings.dapr_app_token
        self._session: ClientSession | None = None
        # The sidecar's subscriptions, or why they are unknown, and when they were read.
        self._subscribed: set[tuple[str, str]] | BrokerError = set()
        self._subscribed_at = float("-inf")
        self._reading = asyncio.Lock()

    async def max_bytes(self, destination: str) -> int:
        return self._settings.dapr_max_bytes

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        by_key: defaultdict[str, list[Message]] = defaultdict(list)
        for message in messages:
            by_key[message.ordering_key].append(message)
        failures: dict[str, Failure] = {}

        async def send_in_order(of_one_key: list[Message]) -> None:
            for index, message in enumerate(of_one_key):
                try:
                    await self._publish(destination, message)
                except BrokerError as error:
                    failed = [message] if error.failure.is_final else of_one_key[index:]
                    failures.update((each.id, error.failure) for each in failed)
                    if not error.failure.is_final:
                        return

        await asyncio.gather(*map(send_in_order, by_key.values()))
        return [failures.get(message.id) for message in messages]

    def admit(self, headers: Mapping[str, str]) -> None:
        """Raise unless a request to Podium was made by the sidecar, on its own behalf."""
        if self._lacks_token:
            raise Forbidden(_NEEDS_TOKEN)
        token, given = self._settings.dapr_app_token, headers.get(_TOKEN_HEADER, "")
        if token and not hmac.compare_digest(token.encode(), given.encode("latin-1")):
            raise Forbidden(f"Only Dapr's sidecar may call this route. {_TOKEN_HEADER} must hold APP_API_TOKEN.")
        # The sidecar also adds its token when it passes on another application's call.
        if "dapr-caller-app-id" in headers:
            raise Forbidden("Only Dapr's sidecar may call this route. Publish the message instead of invoking Podium.")

    def subscription(self, destination: str) -> JsonObject:
        component, _, topic = destination.partition("/")
        route = _route(destination)
        raw = {"metadata": {"rawPayload": "true"}} if destination in self._settings.dapr_raw_topics else {}
        return {"pubsubname": component, "topic": topic, "route": route, "routes": {"default": route}, **raw}

    async def why_not_pushed(self, destination: str) -> str | None:
        if self._lacks_token:
            return _NEEDS_TOKEN
        subscribed = await self._subscriptions()
        if isinstance(subscribed, BrokerError):
            return f"Podium cannot tell whether Dapr's sidecar subscribes to {destination}. {subscribed}"
        component, _, topic = destination.partition("/")
        if (component, topic) in subscribed:
            return None
        return (
            f"Dapr's sidecar does not subscribe to {destination}, since it asks Podium for its topics only when it "
            f"starts. Restart the sidecar, with Podium's port as its app port, or give it a Subscription with the "
            f"pubsubname {component}, the topic {topic} and the default route {_route(destination)}."
        )

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _publish(self, destination: str, message: Message) -> None:
        metadata = {"cloudevent.id": message.id, "partitionKey": message.ordering_key}
        if destination in self._settings.dapr_raw_topics:
            metadata["rawPayload"] = "true"
        query = "&".join(f"metadata.{name}={quote(value, safe='')}" for name, value in metadata.items())
        path = f"publish/{quote(destination, safe=_UNESCAPED)}?{query}"
        await self._call("POST", path, _PUBLISH_SECONDS, message.body.encode())

    async def _subscriptions(self) -> set[tuple[str, str]] | BrokerError:
        async with self._reading:
            if time.monotonic() - self._subscribed_at >= _METADATA_SECONDS:
                try:
                    found = msgspec.json.decode(await self._call("GET", "metadata", _METADATA_SECONDS), type=_Metadata)
                    self._subscribed = {(each.pubsubname, each.topic) for each in found.subscriptions or ()}
                except BrokerError as error:
                    self._subscribed = error
                except msgspec.DecodeError as error:
                    self._subscribed = BrokerError(f"Its metadata is malformed: {error}.", "BadMetadata")
                self._subscribed_at = time.monotonic()
            return self._subscribed

    async def _call(self, method: str, path: str, seconds: int, body: bytes | None = None) -> bytes:
        from aiohttp import ClientSession
        from yarl import URL

        self._session = self._session or ClientSession()
        token = self._settings.dapr_api_token
        headers = {"Content-Type": "application/json"} | ({_TOKEN_HEADER: token} if token else {})
        try:
            url = URL(f"{self._url}/v1.0/{path}", encoded=True)
            request = self._session.request(method, url, data=body, headers=headers, allow_redirects=False)
            async with asyncio.timeout(seconds), request as response:
                status, content = response.status, await response.read()
        except Exception as error:
            code = type(error).__name__
            reason = hide_password(f"Dapr's sidecar at {self._url} did not respond: {code}.", self._url)
            raise BrokerError(reason, code) from None
        if 200 <= status < 300:
            return content
        text = content[:_MAX_ERROR_BYTES].decode(errors="replace").strip()
        raise BrokerError(
            f"Dapr's sidecar returned {status}: {text}",
            f"Status{status}",
            # The sidecar reports a body over its limit as an internal error.
            is_final=status == _TOO_LARGE or "stream too large" in text,
            is_refusal=status in _REFUSALS,
        )


class _Subscription(msgspec.Struct):
    pubsubname: str
    topic: str


class _Metadata(msgspec.Struct):
    subscriptions: list[_Subscription] | None = None


class _Event(msgspec.Struct):
    specversion: str | None = None
    id: str | int = ""
    source: str = ""
    data: msgspec.Raw = msgspec.Raw(b"null")
    data_base64: str | None = None
    # A bulk subscription's envelope has both of these.
    pubsubname: Any = None
    entries: msgspec.Raw = msgspec.Raw()


def delivery_of(body: bytes) -> Delivery:
    """Unwrap a CloudEvent. The sidecar passes other JSON on unchanged, and that has no id."""
    new_id = str(uuid.uuid4())
    try:
        event = msgspec.json.decode(body, type=_Event)
        if event.pubsubname and event.entries:
            raise Invalid.at("", "Podium takes one message at a time. Turn off the subscription's bulkSubscribe.")
        if event.specversion is None:
            return Delivery.of_bytes(new_id, body)
        if event.data_base64 is not None:
            content = base64.b64decode(event.data_base64, validate=True)
        elif (content := bytes(event.data)).startswith(b'"'):
            content = msgspec.json.decode(content, type=str).encode()
    except binascii.Error:
        return Delivery.of_bytes(new_id, body)._replace(problem="The CloudEvent's data_base64 is not base64.")
    except (ValueError, msgspec.DecodeError, RecursionError):
        return Delivery.of_bytes(new_id, body)
    return Delivery.of_bytes(str(event.id) or new_id, content)._replace(id_scope=event.source)


def _route(destination: str) -> str:
    return f"{_ROUTE}/{quote(destination, safe=_UNESCAPED)}"


def _address_problem(destination: str) -> str | None:
    return None if _ADDRESS.fullmatch(destination) else "is not <component>/<topic>"


def _open(settings: DaprSettings, context: BrokerContext) -> BrokerClient:
    sidecar = Sidecar(settings, context.is_auth_enabled)
    return BrokerClient(sink=sidecar, why_not_pushed=sidecar.why_not_pushed, close=sidecar.close)


BROKER = Broker(
    name="dapr",
    destination_kind="component/topic",
    receives=True,
    is_pushed=True,
    is_ordered=lambda destination: True,
    destination_problem=_address_problem,
    sink_problem=_address_problem,
    batch_size=20,
    max_bytes=MAX_PAYLOAD_BYTES,
    settings=DaprSettings,
    enabled_by=("dapr_http_endpoint", "dapr_http_port"),
    open=_open,
)
