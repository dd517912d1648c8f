"""Google Cloud Pub/Sub. Podium publishes to topics and pulls from subscriptions, and creates neither."""

import asyncio
import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from podium_engine.net.brokers import (
    LONG_POLL_SECONDS,
    Broker,
    BrokerClient,
    BrokerContext,
    BrokerError,
    Delivery,
    Failure,
    Message,
    Sink,
    Source,
)

_ADDRESS = re.compile(r"(?:projects/[a-z0-9][\w.:-]*/(?P<kind>topics|subscriptions)/)?[A-Za-z][\w.~+%-]*", re.ASCII)
_ID_ATTRIBUTE = "podium-message-id"
_BATCH_SIZE = 100
# A request may have 10 MB, which includes each message's attribute and ordering key.
_MAX_BYTES = 9_950_000
_CALL_SECONDS = 15
_LONGEST_ACK_DEADLINE_SECONDS = 600
_EMPTY_PULL_PAUSE_SECONDS = 0.1
_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.keepalive_time_ms", 30_000),
    # By default, gRPC waits up to two minutes before it notices the end of an outage.
    ("grpc.max_reconnect_backoff_ms", 5_000),
)


@dataclass(frozen=True)
class PubSubSettings:
    google_cloud_project: str = field(default="", metadata={"validation_alias": "GOOGLE_CLOUD_PROJECT"})
    google_credentials: str = field(default="", metadata={"validation_alias": "GOOGLE_APPLICATION_CREDENTIALS"})
    pubsub_emulator_host: str = field(default="", metadata={"validation_alias": "PUBSUB_EMULATOR_HOST"})
    # The emulator's guide sets this one instead of GOOGLE_CLOUD_PROJECT.
    pubsub_project_id: str = field(default="", metadata={"validation_alias": "PUBSUB_PROJECT_ID"})


class _Clients(NamedTuple):
    publisher: Any
    subscriber: Any
    project: str | None


class PubSub(Sink, Source):
    # The shortest ack deadline that a subscription can have, so the first extension is in time for any of them.
    lease_seconds = 10

    def __init__(self, settings: PubSubSettings) -> None:
        self._settings = settings
        self._clients: _Clients | None = None
        self._connecting = asyncio.Lock()

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        # All the messages of one request must have the same ordering key.
        by_key: defaultdict[str, list[Message]] = defaultdict(list)
        for message in messages:
            by_key[message.ordering_key].append(message)

        async def outcome(of_one_key: list[Message]) -> Failure | None:
            try:
                await self._publish(destination, of_one_key)
            except BrokerError as error:
                return error.failure
            return None

        await self._connected()
        outcomes = dict(zip(by_key, await asyncio.gather(*map(outcome, by_key.values())), strict=True))
        return [outcomes[message.ordering_key] for message in messages]

    async def receive(self, destination: str) -> list[Delivery]:
        try:
            response = await self._on_subscription(destination, "pull", LONG_POLL_SECONDS, max_messages=_BATCH_SIZE)
        except BrokerError as error:
            if error.code != "DeadlineExceeded":
                raise
            return []
        if not response.received_messages:
            await asyncio.sleep(_EMPTY_PULL_PAUSE_SECONDS)
        return [self._delivery(each) for each in response.received_messages]

    async def ack(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        await self._on_subscription(destination, "acknowledge", ack_ids=[each.handle for each in deliveries])

    async def nack(self, destination: str, deliveries: Sequence[Delivery], delay_seconds: int) -> None:
        await self._on_subscription(
            destination,
            "modify_ack_deadline",
            ack_ids=[each.handle for each in deliveries],
            ack_deadline_seconds=min(delay_seconds, _LONGEST_ACK_DEADLINE_SECONDS),
        )

    async def extend(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        await self.nack(destination, deliveries, self.lease_seconds)

    async def close(self) -> None:
        if self._clients:
            await self._clients.publisher.transport.close()

    async def _publish(self, destination: str, messages: Sequence[Message]) -> None:
        """A source of replies is also sent to, so a subscription stands for its topic."""
        clients = await self._connected()
        encoded = [
            {"data": each.body.encode(), "ordering_key": each.ordering_key, "attributes": {_ID_ATTRIBUTE: each.id}}
            for each in messages
        ]

        async def publish_to(topic: str) -> None:
            with _as_broker_error(topic):
                request = {"topic": topic, "messages": encoded}
                await clients.publisher.publish(request, retry=None, timeout=_CALL_SECONDS)

        if "/subscriptions/" in destination:
            await publish_to((await self._on_subscription(destination, "get_subscription")).topic)
            return
        try:
            await publish_to(_path(clients, "topics", destination))
        except BrokerError as no_topic:
            if no_topic.code != "NotFound" or "/" in destination:
                raise
            try:
                subscription = await self._on_subscription(destination, "get_subscription")
            except BrokerError:
                raise no_topic from None
            await publish_to(subscription.topic)

    async def _on_subscription(self, destination: str, method: str, seconds: int = _CALL_SECONDS, **fields: Any) -> Any:
        clients = await self._connected()
        path = _path(clients, "subscriptions", destination)
        with _as_broker_error(path):
            return await getattr(clients.subscriber, method)(
                {"subscription": path, **fields}, retry=None, timeout=seconds
            )

    def _delivery(self, received: Any) -> Delivery:
        message = received.message
        own_id = message.attributes.get(_ID_ATTRIBUTE)
        key = message.ordering_key or None
        delivery = Delivery.of_bytes(own_id or message.message_id, message.data, key, received.ack_id)
        # An emulator numbers its messages from the beginning each time that it starts.
        is_reused = self._settings.pubsub_emulator_host and not own_id
        return delivery._replace(id_scope=str(message.publish_time)) if is_reused else delivery

    async def _connected(self) -> _Clients:
        async with self._connecting:
            if not self._clients:
                with _as_broker_error("Loading Google's credentials"):
                    self._clients = _connect(self._settings, *await asyncio.to_thread(_load, self._settings))
            return self._clients


def _load(settings: PubSubSettings) -> tuple[Any, str | None]:
    """Do what blocks: import the library, and find the credentials and their project."""
    # Podium forks only to run another program. gRPC would otherwise try to stop its threads each time.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    import google.auth
    import google.pubsub_v1

    return (None, None) if settings.pubsub_emulator_host else google.auth.default()


def _connect(settings: PubSubSettings, credentials: Any, own_project: str | None) -> _Clients:
    import grpc
    from google.pubsub_v1 import PublisherAsyncClient, SubscriberAsyncClient
    from google.pubsub_v1.services.publisher.transports import PublisherGrpcAsyncIOTransport
    from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcAsyncIOTransport

    if settings.pubsub_emulator_host:
        channel = grpc.aio.insecure_channel(settings.pubsub_emulator_host, _CHANNEL_OPTIONS)
    else:
        channel = PublisherGrpcAsyncIOTransport.create_channel(credentials=credentials, options=_CHANNEL_OPTIONS)
    return _Clients(
        PublisherAsyncClient(transport=PublisherGrpcAsyncIOTransport(channel=channel)),
        SubscriberAsyncClient(transport=SubscriberGrpcAsyncIOTransport(channel=channel)),
        settings.google_cloud_project or settings.pubsub_project_id or own_project,
    )


def _path(clients: _Clients, kind: Literal["topics", "subscriptions"], destination: str) -> str:
    if "/" in destination:
        return destination
    if not clients.project:
        reason = f"{destination} has no project. Set GOOGLE_CLOUD_PROJECT, or write projects/<project>/{kind}/<name>."
        raise BrokerError(reason, "NoProject", is_final=True)
    return f"projects/{clients.project}/{kind}/{destination}"


@contextlib.contextmanager
def _as_broker_error(subject: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The library has a class for each gRPC status.
        code = type(error).__name__
        raise BrokerError(
            f"{subject}: {code}: {getattr(error, 'message', error)}",
            code,
            is_final=code == "InvalidArgument",
            is_refusal=code in ("NotFound", "PermissionDenied"),
        ) from None


def _sink_problem(destination: str) -> str | None:
    if _ADDRESS.fullmatch(destination):
        return None
    return "is not a name, projects/<project>/topics/<name> or projects/<project>/subscriptions/<name>"


def _source_problem(destination: str) -> str | None:
    found = _ADDRESS.fullmatch(destination)
    if found and found["kind"] == "topics":
        return "is a topic, whereas messages are read from a subscription"
    return _sink_problem(destination)


def _open(settings: PubSubSettings, context: BrokerContext) -> BrokerClient:
    pubsub = PubSub(settings)
    return BrokerClient(sink=pubsub, source=pubsub, close=pubsub.close)


BROKER = Broker(
    name="pubsub",
    destination_kind="topic or subscription",
    receives=True,
    is_ordered=lambda destination: True,
    destination_problem=_source_problem,
    sink_problem=_sink_problem,
    batch_size=_BATCH_SIZE,
    max_bytes=_MAX_BYTES,
    settings=PubSubSettings,
    enabled_by=("google_cloud_project", "google_credentials", "pubsub_emulator_host"),
    extra="pubsub",
    library="google.pubsub_v1",
    open=_open,
)
