"""Reading one SQS queue. A message is deleted only once what came of it is committed."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence

from podium_engine.events.brokers.aws import AwsError
from podium_engine.events.brokers.sqs import Received, Sqs
from podium_engine.runtime.background import TICK_SECONDS, until_available

# Deals with a message, and returns once that is durable.
Take = Callable[[Received], Awaitable[object]]


class Consumer:
    def __init__(
        self, sqs: Sqs, queue: str, visibility_seconds: int, taker: Callable[[], Awaitable[Take | None]]
    ) -> None:
        """`taker` asks the database who wants the queue's messages now. It gives None if nobody does."""
        self._sqs = sqs
        self._queue = queue
        self._visibility_seconds = visibility_seconds
        self._taker = taker

    async def receive_once(self) -> float:
        # Each receive counts towards the queue's maxReceiveCount, so none is made while the database is down.
        if not await self._taker():
            return TICK_SECONDS
        if messages := await self._sqs.receive(self._queue, self._visibility_seconds):
            hiding = asyncio.create_task(self._keep_hidden(messages))
            try:
                # The poll was long, and handlers may have changed meanwhile.
                if take := await until_available(self._taker):
                    await self._take_all(take, messages)
            finally:
                hiding.cancel()
            await (self._sqs.delete(self._queue, messages) if take else self._sqs.hide(self._queue, messages, 0))
        return 0

    async def _take_all(self, take: Take, messages: Sequence[Received]) -> None:
        if self._queue.endswith(".fifo"):
            for message in messages:
                await take(message)
        else:
            await asyncio.gather(*map(take, messages))

    async def _keep_hidden(self, messages: Sequence[Received]) -> None:
        while True:
            await asyncio.sleep(self._visibility_seconds / 3)
            # At worst the messages come again, and are recognised.
            with contextlib.suppress(AwsError):
                await self._sqs.hide(self._queue, messages, self._visibility_seconds)
