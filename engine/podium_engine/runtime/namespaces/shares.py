"""A fair share of the event loop for each namespace.

A namespace's load is the most requests, commands and jobs that it has had under way at once in the last second. It
*gives way* while that is more than twice the load of another namespace that has had a request in that second. Its
requests and jobs then begin one at a time, and its batches are short. While the lighter namespace is being served, it
also rests for as long as it has worked. Namespaces with similar loads, and one that is alone, run at full speed.
"""

import asyncio
import contextlib
import math
import time
import types
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from typing import Any, TypeVar

from podium_engine.runtime.pacing import MAX_REST_SECONDS, RECENT_SECONDS

T = TypeVar("T")

# A namespace with no more load than this never gives way.
MAX_LIGHT_LOAD = 3
# A heavy batch counts as this much, and a request as one more for each of these many bytes, up to as much.
HEAVY_LOAD = 16
_BYTES_PER_LOAD = 16 * 1024
# The processor time that a batch should take while its namespace gives way.
BATCH_SECONDS = 0.004
# A lighter namespace counts as being served for this long after one of its requests began or ended.
_SERVED_SECONDS = 0.02
_COMPARE_SECONDS = 0.02
_TICK_SECONDS = 0.001
_READS_AT_ONCE = 2
# A slower read is waiting for something, and lets the next begin.
_READ_SLOT_SECONDS = 0.05
_LARGE_REQUESTS_AT_ONCE = 2
_MAX_WAIT_FOR_SLOT_SECONDS = 5


class Stopwatch:
    seconds = 0.0


class FairShares:
    """What the shares of one server have in common."""

    def __init__(self) -> None:
        # When each namespace last had a request.
        self._requested_at: dict[Share, float] = {}
        self._lightest = math.inf
        self._compared_at = -math.inf
        self._light_served_at = -math.inf
        self._rest_until = 0.0

    def lightest_load(self) -> float:
        if (now := time.monotonic()) > self._compared_at + _COMPARE_SECONDS:
            self._requested_at = {each: at for each, at in self._requested_at.items() if at > now - RECENT_SECONDS}
            self._lightest = min((each.load for each in self._requested_at), default=math.inf)
            self._compared_at = now
        return self._lightest

    def has_other_than(self, share: "Share") -> bool:
        return len(self._requested_at) > (share in self._requested_at)

    def note_request(self, share: "Share", *, is_light: bool) -> None:
        if share not in self._requested_at:
            self._compared_at = -math.inf
        self._requested_at[share] = now = time.monotonic()
        if is_light:
            self._light_served_at = now

    def note_work(self, seconds: float) -> None:
        now = time.monotonic()
        self._rest_until = min(max(self._rest_until, now) + seconds, now + MAX_REST_SECONDS)

    async def rest(self) -> None:
        until = self._rest_until
        await asyncio.sleep(0)
        while time.monotonic() < min(until, self._light_served_at + _SERVED_SECONDS):  # noqa: ASYNC110
            await asyncio.sleep(_TICK_SECONDS)


class Share:
    def __init__(self, shares: FairShares) -> None:
        self._shares = shares
        self._under_way = 0
        self._peak = 0
        self._peak_at = 0.0
        self._turn = asyncio.Lock()
        self._reads = asyncio.Semaphore(_READS_AT_ONCE)
        self._large_requests = asyncio.Semaphore(_LARGE_REQUESTS_AT_ONCE)

    @property
    def load(self) -> int:
        return max(self._under_way, self._peak if time.monotonic() < self._peak_at + RECENT_SECONDS else 0)

    @property
    def gives_way(self) -> bool:
        if self._peak <= MAX_LIGHT_LOAD or not self._shares.has_other_than(self):
            return False
        return (load := self.load) > MAX_LIGHT_LOAD and load > 2 * self._shares.lightest_load()

    def note_load(self, load: int) -> None:
        now = time.monotonic()
        if load >= self._peak or now >= self._peak_at + RECENT_SECONDS:
            self._peak, self._peak_at = max(load, self._under_way), now

    async def serve(self, respond: Callable[[], Awaitable[T]], size: int, *, is_read: bool = False) -> T:
        """Serve a request whose body has `size` bytes."""
        weight = 1 + min(size // _BYTES_PER_LOAD, HEAVY_LOAD)
        self._under_way += weight
        self.note_load(self._under_way)
        gives_way = self.gives_way
        self._shares.note_request(self, is_light=not gives_way)
        try:
            if not gives_way:
                return await respond()
            if is_read:
                return await self._read_in_turn(respond)
            # Large bodies wait here, and not in the memory budget's queue, where they would be ahead of others'.
            async with self.few_at_once(self._large_requests) if weight > 4 else contextlib.nullcontext():
                return await self.in_turn(respond)
        finally:
            self._under_way -= weight
            self._shares.note_request(self, is_light=not gives_way)

    async def _read_in_turn(self, respond: Callable[[], Awaitable[T]]) -> T:
        """A read does most of its work after its query, so many could begin before the first had earned a rest."""
        with contextlib.ExitStack() as slot:
            await self._reads.acquire()
            slot.callback(self._reads.release)
            async with self._turn:
                await self.rest()
            slot.callback(asyncio.get_running_loop().call_later(_READ_SLOT_SECONDS, slot.close).cancel)
            return await self.measured(respond(), Stopwatch())

    async def perform(self, job: Callable[[], Awaitable[T]]) -> T:
        self._under_way += 1
        self.note_load(self._under_way)
        try:
            return await (self.in_turn(job) if self.gives_way else job())
        finally:
            self._under_way -= 1

    async def in_turn(self, work: Callable[[], Awaitable[T]]) -> T:
        async with self._turn:
            await self.rest()
        return await self.measured(work(), Stopwatch())

    async def rest(self) -> None:
        await self._shares.rest()

    @contextlib.asynccontextmanager
    async def few_at_once(self, slots: asyncio.Semaphore) -> AsyncIterator[None]:
        """Hold one of the slots while giving way. The wait is bounded, since their holders may be slow clients."""
        has_slot = False
        if self.gives_way:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_MAX_WAIT_FOR_SLOT_SECONDS):
                    has_slot = await slots.acquire()
        try:
            yield
        finally:
            if has_slot:
                slots.release()

    @types.coroutine
    def measured(self, work: Awaitable[T], stopwatch: Stopwatch) -> Generator[Any, None, T]:
        """Await `work`, and count the time for which it holds the event loop, leaving out its waits."""
        steps, error = work.__await__(), None
        while True:
            began_at = time.perf_counter()
            try:
                awaited = steps.throw(error) if error else steps.send(None)
            except StopIteration as done:
                result: T = done.value
                return result
            finally:
                seconds, error = time.perf_counter() - began_at, None
                stopwatch.seconds += seconds
                self._shares.note_work(seconds)
            try:
                yield awaited
            except BaseException as thrown:
                error = thrown
