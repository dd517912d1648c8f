"""Connecting to Kafka, and converting its errors.

aiokafka retries most failures without end and only logs their causes. So each call has a deadline, and each client
starts with a connection of Podium's own, whose failure gives the cause.

aiokafka also raises CancelledError for tasks of its own that it has cancelled. That would silently end the caller's
loop, so its calls go through `calling` or `finish`.
"""

import asyncio
import contextlib
import logging
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any

from aiokafka import errors
from aiokafka.conn import create_conn

from podium_engine.net.address_guard import AddressRefused
from podium_engine.net.brokers import BrokerError
from podium_engine.net.kafka.cluster import Cluster, Server
from podium_engine.net.kafka.metadata import Topic, TopicRequest, topic_in
from podium_engine.net.kafka.response_limit import ResponseTooLarge

CALL_SECONDS = 15
CLOSE_SECONDS = 3

_CONNECT_SECONDS = 5
# A topic that a request creates is missing from the responses for a moment.
_CREATION_WAITS_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8)

_FINAL = (
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.InvalidTopicError,
)
_REFUSALS = (
    errors.UnknownTopicOrPartitionError,
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.SaslAuthenticationFailed,
    errors.UnsupportedSaslMechanismError,
)

# It would log each of its retries, ten times a second.
logging.getLogger("aiokafka").setLevel(logging.CRITICAL)


def broker_error(error: BaseException, cluster: Cluster, topic: str) -> BrokerError:
    if isinstance(error.__cause__, ResponseTooLarge):
        error = error.__cause__
    code = type(error).__name__.removesuffix("Error")
    if isinstance(error, TimeoutError):
        cause = "It did not answer in time."
    elif isinstance(error, errors.UnknownTopicOrPartitionError):
        cause = "The topic does not exist. Create it, or turn on auto.create.topics.enable in Kafka."
    else:
        cause = f"{error} {getattr(error, 'description', '')}".strip() or code
    return BrokerError(
        f"Kafka at {cluster}, topic {topic}: {cause}",
        code,
        is_final=isinstance(error, _FINAL),
        is_refusal=isinstance(error, (*_REFUSALS, ssl.SSLCertVerificationError, ResponseTooLarge)),
    )


@contextlib.asynccontextmanager
async def calling(cluster: Cluster, topic: str, seconds: float = CALL_SECONDS) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except AddressRefused:
        raise
    except (errors.KafkaError, OSError) as error:
        raise broker_error(error, cluster, topic) from None
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise broker_error(ConnectionError("The client gave up the call."), cluster, topic) from None


async def finish(closing: Awaitable[object]) -> None:
    """Wait for a part of aiokafka to close, and ignore how it ends."""
    await asyncio.gather(closing, return_exceptions=True)


async def client_options(cluster: Cluster) -> dict[str, Any]:
    """The certificates are read again for each client, since they may have been renewed."""
    try:
        context = await asyncio.to_thread(cluster.tls_context) if cluster.uses_tls else None
    except ValueError as error:
        raise BrokerError(f"PODIUM_KAFKA_URL {error}.", "TlsFiles") from None
    return {
        "client_id": "podium",
        "security_protocol": cluster.security_protocol,
        "ssl_context": context,
        "sasl_mechanism": cluster.sasl_mechanism,
        "sasl_plain_username": cluster.user,
        "sasl_plain_password": cluster.password,
    }


async def first_contact(
    servers: Sequence[Server], options: dict[str, Any], topic: str, *, may_create: bool = True
) -> tuple[Server, Topic]:
    """Return the first server to accept a connection, and what it says of the topic."""
    opened = []

    async def connect(server: Server) -> tuple[Server, Any]:
        opened.append(connection := await create_conn(*server, request_timeout_ms=_CONNECT_SECONDS * 1000, **options))
        return server, connection

    # All at once, so that servers that are down cannot use up the deadline.
    attempts = [asyncio.create_task(connect(server)) for server in servers]
    try:
        failures: list[Exception] = []
        for attempt in asyncio.as_completed(attempts):
            try:
                server, connection = await attempt
            except (errors.KafkaError, OSError) as error:
                failures.append(error)
            else:
                return server, await _describe(connection.send, topic, may_create)
        raise next((each for each in failures if isinstance(each, (*_REFUSALS, ssl.SSLError))), failures[0])
    finally:
        for task in attempts:
            task.cancel()
        for each in opened:
            each.close()
        await asyncio.gather(*attempts, return_exceptions=True)


async def _describe(send: Callable[[Any], Awaitable[Any]], topic: str, may_create: bool) -> Topic:
    for seconds in _CREATION_WAITS_SECONDS if may_create else ():
        with contextlib.suppress(errors.UnknownTopicOrPartitionError, errors.LeaderNotAvailableError):
            return topic_in(await send(TopicRequest(topic, may_create=True)))
        await asyncio.sleep(seconds)
    return topic_in(await send(TopicRequest(topic, may_create=may_create)))
