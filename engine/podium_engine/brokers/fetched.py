"""For a source whose broker cannot take one message back and keep its place in the order."""

import asyncio
import time
from collections.abc import Sequence

from podium_engine.net.brokers import Delivery


class Fetched:
    """The deliveries that `receive` has yet to return, for the first time or after a `nack`.

    The first item of each delivery's handle must give its place in the order. Fetch more only while this is empty.
    """

    def __init__(self) -> None:
        self._deliveries: list[Delivery] = []
        self._due_at = 0.0

    def __bool__(self) -> bool:
        return bool(self._deliveries)

    def add(self, deliveries: Sequence[Delivery], delay_seconds: float = 0) -> None:
        """A delay holds back all the deliveries, so that none overtakes these."""
        if deliveries:
            self._deliveries = sorted([*self._deliveries, *deliveries], key=lambda each: each.handle[0])
            self._due_at = max(self._due_at, time.monotonic() + delay_seconds)

    async def wait(self, max_seconds: float) -> None:
        await asyncio.sleep(min(self._due_at - time.monotonic(), max_seconds))

    def take(self) -> list[Delivery]:
        """Remove and return the deliveries, or return none if they are delayed."""
        if self._due_at > time.monotonic():
            return []
        taken, self._deliveries = self._deliveries, []
        return taken
