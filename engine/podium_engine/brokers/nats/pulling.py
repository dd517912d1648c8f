"""Pulling from a durable JetStream consumer, in the stream's order.

Podium's servers share the consumer, and a dead server's messages come again only after their lease. So a message is
held back while an earlier one is unacknowledged elsewhere.
"""

import asyncio
import contextlib
import itertools
import json
import time
from collections.abc import Sequence
from typing import NamedTuple

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import NotFoundError

from podium_engine.brokers.nats.connection import TIMEOUT_SECONDS, delivery_of
from podium_engine.brokers.nats.streams import Stream
from podium_engine.net.brokers import Delivery

_BATCH_SIZE = 64
_PULL_SECONDS = 2
_RECHECK_SECONDS = 0.05


class _Held(NamedTuple):
    message: Msg
    renewed_at: float


class Puller:
    """It lasts as long as its connection and its consumer."""

    def __init__(self, client: Client, stream: Stream, consumer: api.ConsumerInfo) -> None:
        self.client = client
        self.lease_seconds = consumer.config.ack_wait or 30
        self._jetstream = client.jetstream(timeout=TIMEOUT_SECONDS)
        self._stream = stream
        self._consumer = consumer
        self._batch_size = min(_BATCH_SIZE, getattr(consumer.config, "max_batch", None) or _BATCH_SIZE)
        self._inbox = client.new_inbox()
        # What has arrived and is not acknowledged, by its sequence number in the stream.
        self._held: dict[int, _Held] = {}
        self._has_arrived = asyncio.Event()
        # How many more messages the open pull request may bring, and when it expires.
        self._awaited_count, self._pull_ends_at = 0, 0.0
        # The acknowledgement floor that has been holding messages back, and since when.
        self._stalled: tuple[int, float] | None = None

    async def start(self) -> None:
        self._subscription = await self.client.subscribe(self._inbox, cb=self._on_message)

    async def stop(self) -> None:
        """Give back what is held, so that the next consumer need not wait for the leases."""
        await self._subscription.unsubscribe()
        for _, (message, _) in sorted(self._held.items()):
            await self.client.publish(message.reply, Msg.Ack.Nak)

    async def next_batch(self) -> list[Delivery]:
        """Return nothing after a short wait if no message is ready. Raise `NotFoundError` if the consumer is gone."""
        await self.renew()
        await self._pull()
        if not self._held:
            self._has_arrived.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._has_arrived.wait(), self._pull_ends_at - time.monotonic())
        consumer = await self._jetstream.consumer_info(self._stream.name, self._consumer.name)
        if consumer.created != self._consumer.created:
            raise NotFoundError
        ready = await self._ready(consumer) if self._held else []
        if self._held and not ready:
            await asyncio.sleep(_RECHECK_SECONDS)
        return [_delivery(each) for each in ready[:_BATCH_SIZE]]

    async def ack(self, deliveries: Sequence[Delivery]) -> None:
        messages: list[Msg] = [each.handle for each in deliveries]
        for message in messages[:-1]:
            await self.client.publish(message.reply)
        await self.client.request(messages[-1].reply, timeout=TIMEOUT_SECONDS)
        for message in messages:
            self._held.pop(message.metadata.sequence.stream, None)

    async def renew(self) -> None:
        now = time.monotonic()
        for sequence, (message, renewed_at) in list(self._held.items()):
            if now - renewed_at > self.lease_seconds:
                # It will be delivered again, perhaps to another server.
                del self._held[sequence]
            elif now - renewed_at > self.lease_seconds / 4:
                self._held[sequence] = _Held(message, now)
                await message.in_progress()

    async def _pull(self) -> None:
        is_open = self._awaited_count > 0 and time.monotonic() < self._pull_ends_at
        if not is_open and (self._stalled or len(self._held) < _BATCH_SIZE):
            self._awaited_count, self._pull_ends_at = self._batch_size, time.monotonic() + _PULL_SECONDS
            # The library's own `fetch` waits for a full batch, which would delay a single message.
            await self.client.publish(
                f"{api.DEFAULT_PREFIX}.CONSUMER.MSG.NEXT.{self._stream.name}.{self._consumer.name}",
                json.dumps({"batch": self._batch_size, "expires": _PULL_SECONDS * 10**9}).encode(),
                reply=self._inbox,
            )

    async def _ready(self, consumer: api.ConsumerInfo) -> list[Msg]:
        """Return the held messages that no other server's message comes before."""
        held = [message for _, (message, _) in sorted(self._held.items())]
        if (consumer.num_ack_pending or 0) <= len(held):
            self._stalled = None
            return held
        floor = consumer.ack_floor.stream_seq if consumer.ack_floor else 0
        floor = max(floor, (consumer.config.opt_start_seq or 1) - 1)
        if await self._has_message_between(floor, held[0].metadata.sequence.stream):
            if not self._stalled or self._stalled[0] != floor:
                self._stalled = floor, time.monotonic()
            # The earlier message may never come, as when the consumer has a limit of deliveries.
            if time.monotonic() - self._stalled[1] < 2 * self.lease_seconds:
                return []
        else:
            self._stalled = None
        following = itertools.takewhile(lambda pair: _are_adjacent(*pair), itertools.pairwise(held))
        return [held[0], *(later for _, later in following)]

    async def _has_message_between(self, after: int, before: int) -> bool:
        if before <= after + 1:
            return False
        try:
            found = await self._jetstream.get_msg(self._stream.name, after + 1, self._stream.subject, next=True)
        except NotFoundError:
            return False
        return (found.seq or before) < before

    async def _on_message(self, message: Msg) -> None:
        # A status, such as that the request has expired, has nothing to acknowledge.
        if message.reply:
            self._held[message.metadata.sequence.stream] = _Held(message, time.monotonic())
            self._awaited_count -= 1
            self._has_arrived.set()


def _delivery(message: Msg) -> Delivery:
    metadata = message.metadata
    # A stream that is created again counts from 1 again, so the time is part of the id.
    return delivery_of(message, f"{metadata.sequence.stream}-{metadata.timestamp.timestamp():.6f}", message)


def _are_adjacent(earlier: Msg, later: Msg) -> bool:
    first, second = earlier.metadata, later.metadata
    if second.sequence.stream == first.sequence.stream + 1:
        return True
    # The stream's other subjects leave gaps in its numbers, but not in the consumer's.
    return second.sequence.consumer == first.sequence.consumer + 1 and first.num_delivered == second.num_delivered
