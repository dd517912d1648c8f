"""A connection to RabbitMQ, the declaring of queues and exchanges, and the library's errors as `BrokerError`."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from urllib.parse import urlencode

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractConnection
from aiormq import exceptions

from podium_engine.brokers.amqp.addresses import Address, Kind, parse_address
from podium_engine.brokers.urls import bad_setting, split_url
from podium_engine.net.brokers import BrokerError

TIMEOUT_SECONDS = 10
_VARIABLE = "PODIUM_AMQP_URL"
_TLS_OPTIONS = ("ca_file", "cert_file", "key_file")
# RabbitMQ frees the messages of a server that has vanished after about two of these.
_HEARTBEAT_SECONDS = "10"
_CLOSE_SECONDS = 3
_REFUSALS: dict[type[BaseException], str] = {
    exceptions.ChannelAccessRefused: "AccessRefused",
    exceptions.ChannelNotFoundEntity: "NotFound",
    exceptions.ChannelLockedResource: "ResourceLocked",
    exceptions.ChannelPreconditionFailed: "PreconditionFailed",
}


def address_of(kind: Kind, destination: str) -> Address:
    try:
        return parse_address(kind, destination)
    except ValueError as error:
        raise BrokerError(f"The {kind} {error}.", "BadAddress", is_final=True) from None


def broker_error(error: BaseException) -> BrokerError:
    if isinstance(error, BrokerError):
        return error
    if isinstance(error, exceptions.PublishError):
        reason = "No queue took the message. Bind one to the exchange for this routing key, or set bindQueueName."
        return BrokerError(reason, "Unroutable", is_refusal=True)
    if isinstance(error, exceptions.DeliveryError):
        return BrokerError("RabbitMQ did not accept the message. A queue may be full.", "Rejected")
    if isinstance(error, TimeoutError):
        return BrokerError(f"RabbitMQ did not answer in {TIMEOUT_SECONDS} seconds.", "Timeout")
    if isinstance(error, exceptions.AuthenticationError | exceptions.ProbableAuthenticationError):
        return BrokerError(f"RabbitMQ refused the credentials in {_VARIABLE}: {error}", "AuthenticationFailed")
    if code := _REFUSALS.get(type(error)):
        # RabbitMQ also says NOT_FOUND of a queue whose node is down.
        return BrokerError(f"RabbitMQ said: {error}", code, is_refusal=" is down or inaccessible" not in str(error))
    return BrokerError(f"The connection to RabbitMQ failed: {str(error) or type(error).__name__}", "ConnectionFailed")


@contextlib.asynccontextmanager
async def calling(seconds: float | None = TIMEOUT_SECONDS) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except asyncio.CancelledError as error:
        # The library also ends a call with this error when its connection closes.
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise broker_error(error) from None
    except Exception as error:
        raise broker_error(error) from None


class Connection:
    """Connects on first use, and again once the connection has been lost."""

    def __init__(self, url: str) -> None:
        # The library logs each failed attempt to connect, while Podium logs an outage once.
        logging.getLogger("aiormq").setLevel(logging.CRITICAL)
        self._url = url
        self._connection: AbstractConnection | None = None
        self._connecting = asyncio.Lock()
        self._idle_channels: list[AbstractChannel] = []

    @property
    def is_open(self) -> bool:
        transport = self._connection and self._connection.transport
        return bool(transport and transport.connection.is_opened)

    async def open(self) -> AbstractConnection:
        async with self._connecting:
            if not (self._connection and self.is_open):
                await self.close()
                self._connection = await aio_pika.connect(_client_url(self._url))
            return self._connection

    async def close(self) -> None:
        connection, self._connection, self._idle_channels = self._connection, None, []
        if connection:
            with contextlib.suppress(BrokerError):
                async with calling(_CLOSE_SECONDS):
                    await connection.close()

    @contextlib.asynccontextmanager
    async def channel(self) -> AsyncIterator[AbstractChannel]:
        """Lend a channel with publisher confirms. An error closes a channel, so two callers never share one."""
        connection, idle = await self.open(), self._idle_channels
        while idle and idle[-1].is_closed:
            idle.pop()
        channel = idle.pop() if idle else await connection.channel(on_return_raises=True)
        yield channel
        idle.append(channel)

    async def declare_exchange(self, address: Address) -> None:
        await self._declare(
            lambda channel, passive: channel.declare_exchange(
                address.exchange,
                address.exchange_type,
                passive=passive,
                durable=address.is_durable,
                auto_delete=address.is_auto_deleted,
            )
        )

    async def declare_queue(self, address: Address) -> bool:
        return await self._declare(
            lambda channel, passive: channel.declare_queue(
                address.queue,
                passive=passive,
                durable=address.is_durable,
                auto_delete=address.is_auto_deleted,
                arguments={"x-max-priority": address.max_priority} if address.max_priority else None,
            )
        )

    async def declare_bound_queue(self, address: Address) -> None:
        is_new = await self.declare_queue(address)
        if not address.exchange:
            return
        try:
            async with self.channel() as channel:
                queue = await channel.get_queue(address.queue, ensure=False)
                await queue.bind(address.exchange, address.routing_key)
        except exceptions.ChannelAccessRefused:
            # Whoever made the queue may have bound it, and have given Podium no right to change that.
            if is_new:
                raise

    async def _declare(self, declare: Callable[[AbstractChannel, bool], Awaitable[object]]) -> bool:
        """Create a queue or an exchange only if it is missing, so that its own arguments stand. Return whether so."""
        with contextlib.suppress(exceptions.ChannelNotFoundEntity):
            async with self.channel() as channel:
                await declare(channel, True)
            return False
        async with self.channel() as channel:
            await declare(channel, False)
        return True


def _client_url(url: str) -> str:
    parts, options = split_url(_VARIABLE, url, ("amqp", "amqps"), (*_TLS_OPTIONS, "auth", "heartbeat"))
    if parts.scheme == "amqp" and options.keys() & _TLS_OPTIONS:
        raise bad_setting(_VARIABLE, "names a certificate, so it must start with amqps://")
    # The library spells ca_file as cafile, and so on.
    options = {name.replace("_", ""): value for name, value in options.items()}
    return parts._replace(query=urlencode({"heartbeat": _HEARTBEAT_SECONDS, "name": "podium"} | options)).geturl()
