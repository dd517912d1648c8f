"""Publishing to RabbitMQ. A message counts as sent once a queue has taken it and the broker has confirmed that."""

import asyncio
from collections.abc import Sequence

import aio_pika

from podium_engine.brokers.amqp.addresses import Address, Kind
from podium_engine.brokers.amqp.connection import TIMEOUT_SECONDS, Connection, address_of, broker_error, calling
from podium_engine.brokers.turns import ORDERING_KEY_HEADER
from podium_engine.net.brokers import BrokerError, Failure, Message, Sink

_UNCONFIRMED = (
    f"RabbitMQ has not confirmed the message in {TIMEOUT_SECONDS} seconds. "
    "It blocks publishers while it is short of memory or disk space."
)
# How long a late confirmation waits for the message's retry, which may have gone to another server.
_KEEP_OUTCOME_SECONDS = 600

_Publishing = asyncio.Task[dict[str, Failure | None]]


class AmqpSink(Sink):
    def __init__(self, kind: Kind, url: str) -> None:
        self._kind = kind
        self._connection = Connection(url)
        # By message id. A blocked broker takes these once it recovers, so a retry waits for them and sends no copy.
        self._unconfirmed: dict[str, _Publishing] = {}

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        address = address_of(self._kind, destination)
        batches = {each.id: self._unconfirmed[each.id] for each in messages if each.id in self._unconfirmed}
        if new := [each for each in messages if each.id not in batches]:
            await self._prepare(address)
            batches |= self._start(address, new)
        await asyncio.wait(batches.values(), timeout=TIMEOUT_SECONDS)
        outcomes: dict[str, Failure | None] = {}
        for message_id, batch in batches.items():
            if batch.done():
                self._unconfirmed.pop(message_id, None)
                outcomes[message_id] = batch.result()[message_id]
        return [outcomes.get(each.id, Failure(_UNCONFIRMED)) for each in messages]

    async def close(self) -> None:
        for batch in self._unconfirmed.values():
            batch.cancel()
        await self._connection.close()

    async def _prepare(self, address: Address) -> None:
        async with calling():
            connection = await self._connection.open()
        async with calling(None):
            assert connection.transport
            try:
                await asyncio.wait_for(connection.transport.ready(), TIMEOUT_SECONDS)
            except TimeoutError:
                raise BrokerError(
                    "RabbitMQ is short of memory or disk space, and blocks publishers.", "Blocked"
                ) from None
        async with calling():
            if address.exchange:
                await self._connection.declare_exchange(address)
            if address.names_queue:
                await self._connection.declare_bound_queue(address)

    def _start(self, address: Address, messages: Sequence[Message]) -> dict[str, _Publishing]:
        batch = asyncio.create_task(self._publish(address, messages))
        started = {each.id: batch for each in messages}
        self._unconfirmed |= started

        def forget() -> None:
            for message_id in started:
                if self._unconfirmed.get(message_id) is batch:
                    del self._unconfirmed[message_id]

        def forget_if_late(_: object) -> None:
            if loop.time() - began_at >= TIMEOUT_SECONDS:
                loop.call_later(_KEEP_OUTCOME_SECONDS, forget)
            else:
                forget()

        loop = asyncio.get_running_loop()
        began_at = loop.time()
        batch.add_done_callback(forget_if_late)
        return started

    async def _publish(self, address: Address, messages: Sequence[Message]) -> dict[str, Failure | None]:
        try:
            async with calling(None), self._connection.channel() as channel:
                exchange = await channel.get_exchange(address.exchange, ensure=False)
                publishing = (
                    exchange.publish(_to_amqp(each, address), address.routing_key, mandatory=True) for each in messages
                )
                results = await asyncio.gather(*publishing, return_exceptions=True)
        except BrokerError as error:
            return {each.id: error.failure for each in messages}
        return {
            each.id: broker_error(result).failure if isinstance(result, BaseException) else None
            for each, result in zip(messages, results, strict=True)
        }


def _to_amqp(message: Message, address: Address) -> aio_pika.Message:
    return aio_pika.Message(
        message.body.encode(),
        message_id=message.id,
        type=message.kind,
        headers={ORDERING_KEY_HEADER: message.ordering_key},
        content_type="application/json",
        content_encoding="UTF-8",
        delivery_mode=address.delivery_mode,
    )
