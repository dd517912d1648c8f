"""Heavy work gives way to light work.

A small run takes tens of turns of the event loop. If each of them ran a slice of heavy work, the run would wait for
tens of slices. So after a slice, heavy work rests while light work is going on, for at most as long as the slice took.
It thus has about half of the time on a busy server, and all of it on an idle one.
"""

import asyncio
import math
import threading
import time
from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")

# Light work counts as going on for this long after its commit, which is time for its client's next request to arrive.
LINGER_SECONDS = 0.005
# For this long after light work, more of it is expected.
RECENT_SECONDS = 1.0
MAX_REST_SECONDS = 0.1
# The event loop's timers are no finer than this.
_TICK_SECONDS = 0.001


class Pacer:
    """The light work of one event loop, and the rests that heavy work takes for it."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._light_count = 0
        self._light_ended_at = -math.inf
        self._turn = asyncio.Lock()
        self._rest_until = 0.0

    def begin_light_work(self) -> None:
        self._light_count += 1

    def end_light_work(self) -> None:
        self._light_count -= 1
        self._light_ended_at = time.monotonic()

    def has_had_light_work(self, seconds: float) -> bool:
        return self._light_count > 0 or time.monotonic() < self._light_ended_at + seconds

    def note_heavy_work(self, seconds: float) -> None:
        """All heavy work shares one rest. Otherwise one kind would run during the other's rest."""
        now = time.monotonic()
        self._rest_until = min(max(self._rest_until, now) + seconds, now + MAX_REST_SECONDS)

    async def rest(self) -> None:
        """Rest for the heavy work so far, while light work goes on. The first tick lets waiting requests begin."""
        until = self._rest_until
        while time.monotonic() < until:
            await asyncio.sleep(_TICK_SECONDS)
            if not self.has_had_light_work(LINGER_SECONDS):
                return

    async def give_way(self, worked_seconds: float) -> None:
        """Rest after a slice of a computation. Computations take turns, or one would work during another's rest."""
        self.note_heavy_work(worked_seconds)
        async with self._turn:
            await asyncio.sleep(_TICK_SECONDS)
            if self.has_had_light_work(LINGER_SECONDS):
                await self.rest()


_of_thread = threading.local()


def current_pacer() -> Pacer:
    """Return the running event loop's pacer. Everything on that loop competes for it, whichever server it is of."""
    pacer: Pacer | None = getattr(_of_thread, "pacer", None)
    if not pacer or pacer.loop is not asyncio.get_running_loop():
        pacer = _of_thread.pacer = Pacer()
    return pacer


class CpuClock:
    """This thread's processor time, to within a millisecond.

    Reading it exactly is a system call, at which a busy machine often switches to another process.
    """

    def __init__(self) -> None:
        self._read_at, self._seconds = -math.inf, 0.0

    def seconds(self) -> float:
        if (now := time.perf_counter()) > self._read_at + _TICK_SECONDS:
            self._read_at, self._seconds = now, time.thread_time()
        return self._seconds + now - self._read_at


class Slices:
    """Divides one long computation into slices of `seconds`. Call `pause` wherever it may be interrupted."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._began_at = time.perf_counter()

    @property
    def is_due(self) -> bool:
        return time.perf_counter() >= self._began_at + self._seconds

    def discount(self, seconds: float) -> None:
        """Leave out time that the computation spent waiting, which needs no rest."""
        self._began_at += seconds

    async def pause(self) -> None:
        if (worked_seconds := time.perf_counter() - self._began_at) >= self._seconds:
            await current_pacer().give_way(worked_seconds)
            self._began_at = time.perf_counter()

    async def finish(self, work: Generator[None, None, T]) -> T:
        """Run `work` to its end. It yields wherever it may be interrupted."""
        try:
            while True:
                next(work)
                if self.is_due:
                    await self.pause()
        except StopIteration as done:
            result: T = done.value
            return result
