"""For a source that has one batch of a destination out at a time, which keeps its messages in order after a nack."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from podium_engine.net.brokers import LONG_POLL_SECONDS, Delivery

# The header in which Podium sends a message's ordering key, on brokers that have no field for one.
ORDERING_KEY_HEADER = "Podium-Ordering-Key"


class Turns:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._not_before = 0.0

    async def take(self, fetch: Callable[[], Awaitable[list[Delivery]]]) -> list[Delivery]:
        """Fetch a batch once the previous one has ended. If there is one, the turn lasts until `end`."""
        try:
            async with asyncio.timeout(LONG_POLL_SECONDS):
                await self._lock.acquire()
        except TimeoutError:
            return []
        batch = []
        try:
            await asyncio.sleep(self._not_before - time.monotonic())
            batch = await fetch()
        finally:
            if not batch:
                self._lock.release()
        return batch

    def end(self, delay_seconds: float = 0) -> None:
        self._not_before = time.monotonic() + delay_seconds
        self._lock.release()
