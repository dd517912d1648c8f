"""Plain NATS, which stores nothing. A received message exists only in this server's memory until it is applied."""

import asyncio
import contextlib
import itertools
import uuid
from collections import deque
from collections.abc import Sequence

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from podium_engine.brokers.nats.addresses import Address, address_problem, sink_problem
from podium_engine.brokers.nats.connection import HEADER_BYTES, Connection, address_of, delivery_of, headers_of
from podium_engine.brokers.turns import Turns
from podium_engine.net.brokers import BrokerError, Delivery, Failure, Message, Sink, Source

MAX_HELD_COUNT = 50_000
MAX_HELD_BYTES = 64 * 1024 * 1024
_BATCH_SIZE = 100
# A lost connection is noticed, and opened again, after at most this long.
_POLL_SECONDS = 0.5


class _Listener:
    def __init__(self, address: Address, connection: Connection) -> None:
        self.turns = Turns()
        self._address = address
        self._connection = connection
        self._client: Client | None = None
        self._subscription: Subscription | None = None
        # Each delivery's handle is its size.
        self._held: deque[Delivery] = deque()
        self._held_bytes = 0
        self._dropped_count = 0
        self._has_arrived = asyncio.Event()

    async def next_batch(self) -> list[Delivery]:
        if dropped_count := self._dropped_count:
            self._dropped_count = 0
            reason = f"{dropped_count} messages were dropped, since too many were waiting. Use jsm: instead."
            raise BrokerError(reason, "MessagesDropped")
        try:
            await self._subscribe()
        except BrokerError:
            if not self._held:
                raise
        if not self._held:
            self._has_arrived.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._has_arrived.wait(), _POLL_SECONDS)
        return list(itertools.islice(self._held, _BATCH_SIZE))

    def remove(self, count: int) -> None:
        for _ in range(count):
            self._held_bytes -= self._held.popleft().handle

    async def stop(self) -> None:
        with contextlib.suppress(BrokerError):
            async with self._connection.calling():
                if self._subscription:
                    await self._subscription.unsubscribe()

    async def _subscribe(self) -> None:
        client, since = await self._connection.open(), asyncio.get_running_loop().time()
        if client is self._client:
            return
        async with self._connection.calling():
            subscription = await client.subscribe(self._address.subject, self._address.group, self._on_message)
            try:
                await self._connection.flush(client, self._address.subject, since)
            except Exception:
                await subscription.unsubscribe()
                raise
        self._client, self._subscription = client, subscription

    async def _on_message(self, message: Msg) -> None:
        size = len(message.data)
        if len(self._held) >= MAX_HELD_COUNT or self._held_bytes + size > MAX_HELD_BYTES:
            self._dropped_count += 1
            return
        self._held.append(delivery_of(message, str(uuid.uuid4()), size))
        self._held_bytes += size
        self._has_arrived.set()


class CoreNats(Sink, Source):
    # Nothing is ever redelivered by the server. This is only the delay after a nack.
    lease_seconds = 2

    def __init__(self, url: str) -> None:
        self._connection = Connection(url)
        self._listeners: dict[str, _Listener] = {}

    async def max_bytes(self, destination: str) -> int:
        return (await self._connection.open()).max_payload - HEADER_BYTES

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        subject = address_of(destination, sink_problem).subject
        client, since = await self._connection.open(), asyncio.get_running_loop().time()
        async with self._connection.calling():
            for message in messages:
                await client.publish(subject, message.body.encode(), headers=headers_of(message))
            await self._connection.flush(client, subject, since)
        return [None] * len(messages)

    async def receive(self, destination: str) -> list[Delivery]:
        if destination not in self._listeners:
            self._listeners[destination] = _Listener(address_of(destination, address_problem), self._connection)
        listener = self._listeners[destination]
        return await listener.turns.take(listener.next_batch)

    async def ack(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        self._listeners[destination].remove(len(deliveries))
        self._listeners[destination].turns.end()

    async def nack(self, destination: str, deliveries: Sequence[Delivery], delay_seconds: int) -> None:
        self._listeners[destination].turns.end(delay_seconds)

    async def extend(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        pass

    async def release(self, destination: str) -> None:
        if listener := self._listeners.pop(destination, None):
            await listener.stop()

    async def close(self) -> None:
        await self._connection.close()
