"""Counting the requests that are using a namespace, so that its services can outlast them."""

import asyncio
import contextlib


class InFlight:
    def __init__(self) -> None:
        self.count = 0
        self._has_ended = asyncio.Event()

    def add(self) -> None:
        self.count += 1

    def remove(self) -> None:
        self.count -= 1
        self._has_ended.set()

    async def wait_for_none(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.count:
                    self._has_ended.clear()
                    await self._has_ended.wait()
