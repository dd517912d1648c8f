"""Receiving from RabbitMQ.

Each destination has a connection of its own. It never publishes, so a memory alarm does not block it, and closing it
returns whatever is unacknowledged to the queue. Until then a nacked batch is held here, since a requeued message
would come after those that are prefetched, and would count against a quorum queue's delivery limit.
"""

import asyncio
import contextlib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import aiormq
from aiormq.abc import AbstractChannel, DeliveredMessage

from podium_engine.brokers.amqp.addresses import Address, Kind
from podium_engine.brokers.amqp.connection import Connection, address_of, calling
from podium_engine.brokers.amqp.decoding import tolerate_undecodable_properties
from podium_engine.brokers.amqp.identities import Identities, Unnamed, may_be_repeat
from podium_engine.brokers.turns import ORDERING_KEY_HEADER, Turns
from podium_engine.model.errors import Unavailable
from podium_engine.net.brokers import LONG_POLL_SECONDS, BrokerError, Delivery, DeliveryIds, Source

_PREFETCH_COUNT = 64
_STANDBY_SECONDS = 1
_CLOSE_SECONDS = 2
_HASH_IN_THREAD_BYTES = 256 * 1024


class _Consumer:
    """One consumer on one channel. Delivery tags mean nothing on another, so it is replaced whole after a failure."""

    def __init__(self, channel: AbstractChannel, identities: Identities) -> None:
        self.identities = identities
        self._channel = channel
        self._arrived: list[DeliveredMessage] = []
        self._batch: list[Delivery] = []
        self._changed = asyncio.Event()
        self._is_cancelled = False
        self._tag = ""

    async def start(self, queue: str) -> None:
        self._channel.on_consumer_cancel_callbacks.add(self._on_cancel)
        self._channel.closing.add_done_callback(lambda _: self._changed.set())
        await self._channel.basic_qos(prefetch_count=_PREFETCH_COUNT)
        self._tag = (await self._channel.basic_consume(queue, self._on_message)).consumer_tag or ""

    async def next_batch(self) -> list[Delivery]:
        self._changed.clear()
        self._check()
        if not (self._batch or self._arrived):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), LONG_POLL_SECONDS)
            self._check()
        if not self._batch:
            if not (messages := self._arrived[:]):
                await self._flush_acks()
                await self.identities.remove_expired()
                return []
            self._batch = await self._deliveries(messages)
            del self._arrived[: len(messages)]
        return self._batch

    async def ack(self) -> None:
        self._check()
        await self.identities.before_ack([each.id for each in self._batch])
        batch, self._batch = self._batch, []
        async with calling():
            await self._channel.basic_ack(batch[-1].handle, multiple=True)

    async def stop(self) -> None:
        """Give ids to the prefetched messages, so that none is taken for a repeat when it is delivered again."""
        async with calling():
            await self._channel.basic_cancel(self._tag)
        await self._flush_acks()
        await self._deliveries(self._arrived[:])

    async def _flush_acks(self) -> None:
        """An acknowledgement gets no answer, so wait for the answer to a later request."""
        async with calling():
            await self._channel.basic_qos(prefetch_count=_PREFETCH_COUNT)

    async def _deliveries(self, messages: Sequence[DeliveredMessage]) -> list[Delivery]:
        digests = [await _digest(each) for each in messages]
        unnamed = [
            Unnamed(digest, bool(each.redelivered))
            for each, digest in zip(messages, digests, strict=True)
            if not each.header.properties.message_id
        ]
        assigned = iter(await self.identities.assign(unnamed))
        deliveries = []
        for message, digest in zip(messages, digests, strict=True):
            given_id, headers = message.header.properties.message_id, message.header.properties.headers or {}
            key = str(headers.get(ORDERING_KEY_HEADER, message.routing_key))
            delivery = Delivery.of_bytes(given_id or next(assigned), message.body, key, message.delivery_tag)
            if given_id:
                deliveries.append(delivery._replace(id_scope=digest))
            else:
                deliveries.append(delivery._replace(may_be_repeat=may_be_repeat(delivery.id)))
        return deliveries

    def _check(self) -> None:
        if self._channel.is_closed:
            raise BrokerError("The connection to RabbitMQ was lost.", "ConnectionFailed")
        if self._is_cancelled:
            raise BrokerError("RabbitMQ cancelled the consumer. Its queue may have been deleted.", "ConsumerCancelled")

    async def _on_message(self, message: DeliveredMessage) -> None:
        self._arrived.append(message)
        self._changed.set()

    def _on_cancel(self, _: object) -> None:
        self._is_cancelled = True
        self._changed.set()


@dataclass
class _Subscription:
    address: Address
    connection: Connection
    turns: Turns = field(default_factory=Turns)
    consumer: _Consumer | None = None
    # aio-pika closes a channel that nothing refers to.
    channel: object = None

    async def close(self) -> None:
        self.consumer = None
        await self.connection.close()


class AmqpSource(Source):
    # RabbitMQ has no leases: a delivery is withheld while its channel is open. This is only the delay after a nack.
    lease_seconds = 2

    def __init__(self, kind: Kind, url: str, stored_ids: DeliveryIds | None) -> None:
        tolerate_undecodable_properties()
        self._kind = kind
        self._url = url
        self._stored_ids = stored_ids
        self._subscriptions: dict[str, _Subscription] = {}
        self._for_depths = Connection(url)

    async def receive(self, destination: str) -> list[Delivery]:
        subscription = self._subscription(destination)

        async def fetch() -> list[Delivery]:
            try:
                subscription.consumer = subscription.consumer or await self._consume(subscription)
                if subscription.consumer:
                    return await subscription.consumer.next_batch()
            except BrokerError:
                await subscription.close()
                raise
            await asyncio.sleep(_STANDBY_SECONDS)
            return []

        return await subscription.turns.take(fetch)

    async def ack(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        subscription = self._subscriptions[destination]
        try:
            assert subscription.consumer
            await subscription.consumer.ack()
        except BrokerError:
            await subscription.close()
            raise
        finally:
            subscription.turns.end()

    async def nack(self, destination: str, deliveries: Sequence[Delivery], delay_seconds: int) -> None:
        self._subscriptions[destination].turns.end(delay_seconds)

    async def extend(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        pass

    async def depth(self, destination: str) -> int | None:
        name = address_of(self._kind, destination).queue
        async with calling(), self._for_depths.channel() as channel:
            return (await channel.declare_queue(name, passive=True)).declaration_result.message_count

    async def release(self, destination: str) -> None:
        if not (subscription := self._subscriptions.pop(destination, None)):
            return
        if subscription.consumer:
            with contextlib.suppress(Unavailable, TimeoutError):
                await asyncio.wait_for(subscription.consumer.stop(), _CLOSE_SECONDS)
        await subscription.close()

    async def close(self) -> None:
        await asyncio.gather(self._for_depths.close(), *map(self.release, list(self._subscriptions)))

    def _subscription(self, destination: str) -> _Subscription:
        if destination not in self._subscriptions:
            address = address_of(self._kind, destination)
            for other, each in self._subscriptions.items():
                if each.address.queue == address.queue:
                    reason = (
                        f"amqp_{self._kind}:{other} already reads the queue {address.queue}, and would get this "
                        "source's messages. Write both alike, or give each a queue of its own, as with bindQueueName."
                    )
                    raise BrokerError(reason, "QueueShared")
            self._subscriptions[destination] = _Subscription(address, Connection(self._url))
        return self._subscriptions[destination]

    async def _consume(self, subscription: _Subscription) -> _Consumer | None:
        """Return None while another of Podium's servers reads the queue."""
        address, connection = subscription.address, subscription.connection
        async with calling():
            if not await _lock(connection, address.queue):
                return None
            if address.exchange:
                await connection.declare_exchange(address)
            await connection.declare_bound_queue(address)
            channel = await (await connection.open()).channel(publisher_confirms=False)
            # aio-pika's own consumer drops a message whose properties it cannot convert.
            consumer = _Consumer(await channel.get_underlay_channel(), Identities(self._stored_ids, address.queue))
            subscription.channel = channel
            await consumer.start(address.queue)
        return consumer


async def _lock(connection: Connection, queue: str) -> bool:
    """Let one server at a time read a queue, which keeps its order. The lock is an exclusive queue that stays empty."""
    name = f"{queue[:200]}.podium-lock-{hashlib.sha256(queue.encode()).hexdigest()[:8]}"
    try:
        async with connection.channel() as channel:
            await channel.declare_queue(name, exclusive=True)
    except aiormq.ChannelLockedResource:
        return False
    except aiormq.ChannelAccessRefused:
        # Without the right to create queues, every server reads.
        pass
    return True


async def _digest(message: DeliveredMessage) -> str:
    properties = message.header.properties
    fields = message.routing_key, properties.correlation_id
    digest = hashlib.sha256(repr(fields).encode())
    if len(message.body) > _HASH_IN_THREAD_BYTES:
        await asyncio.to_thread(digest.update, message.body)
    else:
        digest.update(message.body)
    return digest.hexdigest()[:32]
