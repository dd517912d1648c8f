"""Apache Pulsar. A topic is given by its short name, or as `persistent://tenant/namespace/name`.

The subscription is a Failover one. Key_Shared would keep a key's order only if every producer batched by key.
"""

import asyncio
import contextlib
import itertools
import os
import re
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from podium_engine.brokers.fetched import Fetched
from podium_engine.model.errors import CannotStart
from podium_engine.net.brokers import (
    Broker,
    BrokerClient,
    BrokerContext,
    BrokerError,
    Delivery,
    Failure,
    Message,
    Sink,
    Source,
    hide_password,
)
from podium_engine.net.id_headers import id_headers, id_in

_BATCH_SIZE = 100
_POLL_SECONDS = 1
_OPERATION_SECONDS = 10
_CLOSE_SECONDS = 3
_MAX_PRODUCERS = 256

_NAME = r"[\w=:.-]{1,255}"
_TOPIC = re.compile(rf"((persistent://)?{_NAME}/{_NAME}/)?{_NAME}", re.ASCII)
_SERVER = r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?"
_URL = re.compile(rf"pulsar(\+ssl)?://{_SERVER}(,{_SERVER})*", re.ASCII)
_FILE_OPTIONS = ("token_file", "ca_file", "cert_file", "key_file")
_OPTIONS = ("token", *_FILE_OPTIONS)

_FINAL = ("MessageTooBig", "InvalidTopicName", "TopicTerminated")
_REFUSALS = ("TopicNotFound", "AuthenticationError", "AuthorizationError", "IncompatibleSchema", "NotAllowedError")


@dataclass(frozen=True)
class PulsarSettings:
    pulsar_url: str = field(default="", repr=False)
    pulsar_subscription: str = field(default="podium", metadata={"pattern": r"^[\w=:.-]+$"})


def _topic_problem(topic: str) -> str | None:
    if _TOPIC.fullmatch(topic):
        return None
    return "is not a persistent Pulsar topic, such as orders or persistent://tenant/namespace/orders"


def parse_url(url: str) -> tuple[str, dict[str, str]]:
    """Return the address and the options. An error is a predicate, and never quotes the URL."""
    address, _, query = url.strip().partition("?")
    if not _URL.fullmatch(address := address.removesuffix("/")):
        raise ValueError("must be pulsar://host:port or pulsar+ssl://host:port, with any token in ?token=")
    options = {name: unquote(value) for name, _, value in (each.partition("=") for each in query.split("&") if each)}
    if options.keys() - _OPTIONS:
        raise ValueError(f"has an unknown option. The options are {', '.join(_OPTIONS)}")
    if options.keys() & {"ca_file", "cert_file"} and not address.startswith("pulsar+ssl:"):
        raise ValueError("has an option for TLS, so it must start with pulsar+ssl://")
    if ("cert_file" in options) != ("key_file" in options):
        raise ValueError("needs both a cert_file and a key_file")
    if options.keys() >= {"token", "token_file"}:
        raise ValueError("has both a token and a token_file")
    for name in _FILE_OPTIONS:
        if name in options and not os.access(options[name], os.R_OK):
            raise ValueError(f"has a {name} that cannot be read")
    return address, options


class _Handle(NamedTuple):
    number: int
    message: Any
    subscription: "_Subscription"


class _Subscription:
    """Many receives are kept open, since each gives one message. The client answers them in order."""

    def __init__(self, consumer: Any) -> None:
        self.consumer = consumer
        self.fetched = Fetched()
        self._numbers = itertools.count()
        self._receives: deque[asyncio.Task[Any]] = deque()

    async def receive(self) -> list[Delivery]:
        if self.fetched:
            await self.fetched.wait(_POLL_SECONDS)
            return self.fetched.take()
        while len(self._receives) < _BATCH_SIZE:
            self._receives.append(asyncio.create_task(self.consumer.receive()))
        await asyncio.wait([self._receives[0]], timeout=_POLL_SECONDS)
        while self._receives and self._receives[0].done():
            self.fetched.add([_delivery(self._receives.popleft().result(), next(self._numbers), self)])
        return self.fetched.take()

    async def close(self) -> None:
        for each in self._receives:
            each.cancel()
        await asyncio.gather(*self._receives, return_exceptions=True)
        await _close(self.consumer)


class Pulsar(Sink, Source):
    # Pulsar keeps a message from other consumers for as long as the connection lasts.
    lease_seconds = 5

    def __init__(self, settings: PulsarSettings) -> None:
        self._settings = settings
        self._address, self._options = parse_url(settings.pulsar_url)
        self._client: Any = None
        # The least recently used comes first.
        self._producers: dict[str, Any] = {}
        self._subscriptions: dict[str, _Subscription] = {}
        self._sending: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._receiving: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        if problem := _topic_problem(destination):
            raise BrokerError(f"{destination!r} {problem}.", "InvalidTopicName", is_final=True)
        async with self._calling(destination), self._sending[destination]:
            producer = self._producers.pop(destination, None) or await self._connected().create_producer(
                destination, send_timeout_millis=_OPERATION_SECONDS * 1000, batching_enabled=False
            )
            self._producers[destination] = producer
        results = await asyncio.gather(*(_send(producer, each) for each in messages), return_exceptions=True)
        failures = [self._error(each, destination).failure if each else None for each in results]
        # A producer whose topic was deleted, or whose rights were revoked, does not recover.
        if any(each and not each.is_final for each in failures) and self._producers.get(destination) is producer:
            await _close(self._producers.pop(destination))
        if len(self._producers) > _MAX_PRODUCERS:
            await _close(self._producers.pop(next(iter(self._producers))))
        return failures

    async def receive(self, destination: str) -> list[Delivery]:
        async with self._receiving[destination]:
            try:
                async with self._calling(destination):
                    if destination not in self._subscriptions:
                        self._subscriptions[destination] = _Subscription(await self._subscribe(destination))
                    subscription = self._subscriptions[destination]
                    deliveries = await subscription.receive()
                    # The client reconnects without reporting the outage, and waits up to a minute between tries.
                    if not deliveries and not subscription.consumer._consumer.is_connected():
                        raise BrokerError(f"The connection to Pulsar at {self._address} was lost.", "NotConnected")
                    return deliveries
            except BrokerError:
                await self.release(destination)
                raise

    async def ack(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        if subscription := self._subscriptions.get(destination):
            async with self._calling(destination):
                await asyncio.gather(*(subscription.consumer.acknowledge(each.handle.message) for each in deliveries))

    async def nack(self, destination: str, deliveries: Sequence[Delivery], delay_seconds: int) -> None:
        """Pulsar's own negative acknowledgement would let later messages overtake these."""
        # If their subscription has been closed since, Pulsar sends them to the next one.
        deliveries[0].handle.subscription.fetched.add(deliveries, delay_seconds)

    async def extend(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        """There is no lease to renew."""

    async def release(self, destination: str) -> None:
        if subscription := self._subscriptions.pop(destination, None):
            await subscription.close()

    async def close(self) -> None:
        await asyncio.gather(*map(self.release, list(self._subscriptions)))
        if self._client:
            await _close(self._client)

    async def _subscribe(self, topic: str) -> Any:
        import pulsar

        return await self._connected().subscribe(
            topic,
            self._settings.pulsar_subscription,
            consumer_type=pulsar.ConsumerType.Failover,
            initial_position=pulsar.InitialPosition.Earliest,
            receiver_queue_size=_BATCH_SIZE,
            max_total_receiver_queue_size_across_partitions=10 * _BATCH_SIZE,
        )

    def _connected(self) -> Any:
        import pulsar.asyncio

        if not self._client:
            options, authentication = self._options, None
            if "token" in options:
                authentication = pulsar.AuthenticationToken(options["token"])
            elif "token_file" in options:
                authentication = pulsar.AuthenticationToken(lambda: _token_in(options["token_file"]))
            elif "cert_file" in options:
                authentication = pulsar.AuthenticationTLS(options["cert_file"], options["key_file"])
            self._client = pulsar.asyncio.Client(
                self._address,
                authentication=authentication,
                operation_timeout_seconds=_OPERATION_SECONDS,
                tls_trust_certs_file_path=options.get("ca_file"),
                tls_certificate_file_path=options.get("cert_file"),
                tls_private_key_file_path=options.get("key_file"),
                tls_validate_hostname=True,
                # It would write each of its retries to the standard output.
                logger=pulsar.FileLogger(pulsar.LoggerLevel.Error, os.devnull),
            )
        return self._client

    @contextlib.asynccontextmanager
    async def _calling(self, topic: str) -> AsyncIterator[None]:
        from pulsar.asyncio import PulsarException

        try:
            yield
        except PulsarException as error:
            raise self._error(error, topic) from None

    def _error(self, error: Any, topic: str) -> BrokerError:
        from pulsar.asyncio import PulsarException

        if not isinstance(error, PulsarException):
            raise error
        code, cause = error.error().name, hide_password(str(error).lstrip("0123456789 "), self._settings.pulsar_url)
        reason = f"Pulsar at {self._address}, topic {topic}: {cause}"
        if code == "Timeout":
            reason += ". Pulsar's client also reports an invalid token or certificate in this way."
        return BrokerError(reason, code, is_final=code in _FINAL, is_refusal=code in _REFUSALS)


def _token_in(path: str) -> str:
    """The client calls this in its own thread for each connection, so a renewed token is used. It must not raise."""
    try:
        return Path(path).read_text().strip()
    except (OSError, ValueError):
        return ""


async def _send(producer: Any, message: Message) -> None:
    body, key = message.body.encode(), message.ordering_key
    await producer.send(body, id_headers(message.id, key.encode(), body), partition_key=key)


async def _close(closable: Any) -> None:
    from pulsar.asyncio import PulsarException

    with contextlib.suppress(PulsarException, TimeoutError):
        async with asyncio.timeout(_CLOSE_SECONDS):
            await closable.close()


def _delivery(message: Any, number: int, subscription: _Subscription) -> Delivery:
    place, sent_at, body = message.message_id(), message.publish_timestamp(), message.data()
    try:
        key: str = message.ordering_key() or message.partition_key()
    except UnicodeDecodeError as error:
        key = error.object.hex()
    try:
        given_id = id_in(message.properties(), key.encode(), body)
    except UnicodeDecodeError:
        given_id = None
    own_id = f"{place.ledger_id()}-{place.entry_id()}-{place.partition()}-{place.batch_index()}-{sent_at}"
    age_ms = max(round(time.time() * 1000) - sent_at, 0) if sent_at else 0
    ordering_key = f"key {key}" if key else f"partition {place.partition()}"
    return Delivery.of_bytes(given_id or own_id, body, ordering_key, _Handle(number, message, subscription), age_ms)


def _open(settings: PulsarSettings, context: BrokerContext) -> BrokerClient:
    try:
        client = Pulsar(replace(settings, pulsar_subscription=context.own_group(settings.pulsar_subscription, "=")))
    except ValueError as error:
        raise CannotStart(f"PODIUM_PULSAR_URL {error}.") from None
    return BrokerClient(sink=client, source=client, close=client.close)


BROKER = Broker(
    name="pulsar",
    destination_kind="topic",
    receives=True,
    is_ordered=lambda topic: True,
    destination_problem=_topic_problem,
    sink_problem=_topic_problem,
    batch_size=_BATCH_SIZE,
    # Pulsar's default limit is 5 MiB, which includes the key and the properties.
    max_bytes=5_000_000,
    settings=PulsarSettings,
    enabled_by="pulsar_url",
    extra="pulsar",
    library="pulsar",
    open=_open,
)
