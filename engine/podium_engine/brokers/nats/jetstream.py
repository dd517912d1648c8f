"""JetStream. A message counts as sent once its stream has stored it."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Sequence

from nats.js import JetStreamContext
from nats.js.errors import NoStreamResponseError, NotFoundError

from podium_engine.brokers.nats.addresses import address_problem, sink_problem
from podium_engine.brokers.nats.connection import HEADER_BYTES, TIMEOUT_SECONDS, Connection, address_of, headers_of
from podium_engine.brokers.nats.pulling import Puller
from podium_engine.brokers.nats.streams import Stream, find_consumer, find_stream
from podium_engine.brokers.turns import Turns
from podium_engine.net.brokers import BrokerError, Delivery, Failure, Message, Sink, Source

_MAX_CACHED_STREAMS = 10_000


class JetStream(Sink, Source):
    def __init__(self, url: str, subject_prefix: str, ack_wait_seconds: int) -> None:
        self.lease_seconds = self._ack_wait_seconds = ack_wait_seconds
        self._connection = Connection(url)
        self._subject_prefix = subject_prefix
        # By subject.
        self._streams: dict[str, Stream] = {}
        # These two are by destination.
        self._pullers: dict[str, Puller] = {}
        self._turns: defaultdict[str, Turns] = defaultdict(Turns)

    async def max_bytes(self, destination: str) -> int:
        return (await self._connection.open()).max_payload - HEADER_BYTES

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        subject, jetstream = address_of(destination, sink_problem).subject, await self._context()
        stream = await self._stream(subject)

        async def publish(message: Message) -> Failure | None:
            try:
                async with self._connection.calling(stream.subject):
                    try:
                        await jetstream.publish(stream.subject, message.body.encode(), headers=headers_of(message))
                    except (NoStreamResponseError, TimeoutError):
                        # The stream may have been deleted. If the subject has a subscriber, that shows as a timeout.
                        self._streams.pop(subject, None)
                        raise
            except BrokerError as error:
                return error.failure
            return None

        # The first request on a connection subscribes to the answers, and others would overtake it meanwhile.
        first = await publish(messages[0])
        return [first, *await asyncio.gather(*map(publish, messages[1:]))]

    async def receive(self, destination: str) -> list[Delivery]:
        async def fetch() -> list[Delivery]:
            puller = await self._puller(destination)
            async with self._connection.calling():
                try:
                    return await puller.next_batch()
                except NotFoundError:
                    await self.release(destination)
                    return []

        return await self._turns[destination].take(fetch)

    async def ack(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        try:
            async with self._connection.calling():
                await self._pullers[destination].ack(deliveries)
        finally:
            self._turns[destination].end()

    async def nack(self, destination: str, deliveries: Sequence[Delivery], delay_seconds: int) -> None:
        # The puller still holds them. If their lease ends first, the server delivers them again.
        self._turns[destination].end(delay_seconds)

    async def extend(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        async with self._connection.calling():
            await self._pullers[destination].renew()

    async def depth(self, destination: str) -> int | None:
        address, jetstream = address_of(destination, address_problem), await self._context()
        stream = await self._stream(address.subject)
        async with self._connection.calling():
            consumer = await find_consumer(jetstream, stream, address, self._ack_wait_seconds)
        return consumer.num_pending

    async def release(self, destination: str) -> None:
        if puller := self._pullers.pop(destination, None):
            with contextlib.suppress(BrokerError):
                async with self._connection.calling():
                    await puller.stop()

    async def close(self) -> None:
        for destination in list(self._pullers):
            await self.release(destination)
        await self._connection.close()

    async def _context(self) -> JetStreamContext:
        return (await self._connection.open()).jetstream(timeout=TIMEOUT_SECONDS)

    async def _stream(self, subject: str) -> Stream:
        if stream := self._streams.get(subject):
            return stream
        if len(self._streams) >= _MAX_CACHED_STREAMS:
            self._streams.clear()
        async with self._connection.calling():
            stream = self._streams[subject] = await find_stream(await self._context(), subject, self._subject_prefix)
        return stream

    async def _puller(self, destination: str) -> Puller:
        address, client = address_of(destination, address_problem), await self._connection.open()
        if (puller := self._pullers.get(destination)) and puller.client is client:
            return puller
        self._streams.pop(address.subject, None)
        stream = await self._stream(address.subject)
        async with self._connection.calling():
            consumer = await find_consumer(await self._context(), stream, address, self._ack_wait_seconds)
            puller = Puller(client, stream, consumer)
            await puller.start()
        self._pullers[destination] = puller
        # An existing consumer may have a shorter lease than the setting.
        self.lease_seconds = max(min(self.lease_seconds, int(puller.lease_seconds)), 1)
        return puller
