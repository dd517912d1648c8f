"""The channels of all namespaces, which one connection listens to."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from podium_engine.store.drivers.postgres.connecting import Raw


class Channels:
    def __init__(self) -> None:
        self._receivers: dict[str, Callable[[str], None]] = {}
        self._wakeup = asyncio.Event()

    @contextmanager
    def subscribed(self, channel: str, receive: Callable[[str], None]) -> Iterator[None]:
        self._receivers[channel] = receive
        self._wakeup.set()
        try:
            yield
        finally:
            del self._receivers[channel]
            self._wakeup.set()

    async def listen_on(self, raw: Raw, send_heartbeat: Callable[[], Awaitable[object]], seconds: float) -> None:
        """Deliver notifications, and send a heartbeat every `seconds`, until the connection is lost."""
        raw.add_termination_listener(lambda _: self._wakeup.set())
        listening: set[str] = set()
        heartbeat_at = 0.0
        while not raw.is_closed():
            self._wakeup.clear()
            wanted = set(self._receivers)
            for channel in wanted - listening:
                await raw.add_listener(channel, self._deliver)
            for channel in listening - wanted:
                await raw.remove_listener(channel, self._deliver)
            listening = wanted
            if time.monotonic() >= heartbeat_at:
                await send_heartbeat()
                heartbeat_at = time.monotonic() + seconds
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wakeup.wait(), heartbeat_at - time.monotonic())

    def _deliver(self, _connection: object, _pid: int, channel: str, notification: object) -> None:
        if receive := self._receivers.get(channel):
            receive(str(notification))
