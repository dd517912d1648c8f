"""One bound for the whole process on the bytes of data in memory, whichever way they came.

Whoever holds data of a size that a client or a peer chooses has a `Reservation` for it, counted in bytes of text:

    with budget.reservation("calls") as reservation:
        async for chunk in response:
            await reservation.grow(len(chunk))

Large reservations wait in turn, and cannot use the last quarter of the budget. Urgent ones may use half of that
quarter, and small ones all of it. Reservations that grow in steps could each hold a part of the budget and wait for
the others for ever, so one ordinary and one urgent reservation at a time may exceed the budget in order to finish.
So may the only large read, because a request that reads a run may hold its body meanwhile.
"""

import asyncio
from collections import deque
from typing import Literal, NamedTuple, Self, TypeAlias, get_args

from podium_engine.model.errors import Full

# A reservation is small up to this size.
SMALL_BYTES = 64 * 1024
MAX_WAIT_SECONDS = 30.0

# "responses" are unsent bytes, "reads" are rows loaded for a response, "calls" are the responses to HTTP tasks, and
# "blobs" are the pages of large values on their way to a client.
Use: TypeAlias = Literal["requests", "unauthenticated_requests", "responses", "reads", "calls", "blobs"]


class _Waiter(NamedTuple):
    reservation: "Reservation"
    more: int
    granted: "asyncio.Future[None]"


class MemoryBudget:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.held: dict[Use, int] = dict.fromkeys(get_args(Use), 0)
        self.waiting = 0
        self._small_bytes = self._large_bytes = self._large_reads = 0
        self._small: deque[_Waiter] = deque()
        self._urgent: deque[_Waiter] = deque()
        self._ordinary: deque[_Waiter] = deque()
        # By `is_urgent`, the reservation that may exceed the budget.
        self._exceeding: dict[bool, Reservation] = {}

    def reservation(self, use: Use, *, is_urgent: bool = False) -> "Reservation":
        """Return an empty reservation. Urgent ones are for requests that reduce the load, such as task results."""
        return Reservation(self, use, is_urgent)

    def _queue_for(self, reservation: "Reservation", more: int) -> deque[_Waiter]:
        if reservation.size + more <= SMALL_BYTES:
            return self._small
        return self._urgent if reservation.is_urgent else self._ordinary

    def _fits(self, reservation: "Reservation", more: int) -> bool:
        capacity, total = self.capacity, self._small_bytes + self._large_bytes + more
        if reservation.size + more <= SMALL_BYTES:
            return total <= capacity or self._small_bytes + more <= capacity // 4
        large = self._large_bytes + more + (0 if reservation.is_large else reservation.size)
        limit = capacity - capacity // (8 if reservation.is_urgent else 4)
        return not self._large_bytes or (large <= limit and total <= capacity)

    def _try_grant(self, reservation: "Reservation", more: int, *, is_first: bool) -> bool:
        if reservation.is_large:
            # It does not wait behind reservations that have not begun, since those wait for it to finish.
            may_grow = self._fits(reservation, more) or (
                self._exceeding.setdefault(reservation.is_urgent, reservation) is reservation
            )
        else:
            is_only_read = reservation.use == "reads" and not self._large_reads and more > SMALL_BYTES
            may_grow = is_only_read or (is_first and self._fits(reservation, more))
        if may_grow:
            self._resize(reservation, reservation.size + more)
        return may_grow

    def _resize(self, reservation: "Reservation", size: int) -> None:
        before, reservation.size = reservation.size, size
        self.held[reservation.use] += size - before
        if reservation.use == "reads":
            self._large_reads += (size > SMALL_BYTES) - (before > SMALL_BYTES)
        if before > SMALL_BYTES:
            self._large_bytes -= before
            if size <= SMALL_BYTES and self._exceeding.get(reservation.is_urgent) is reservation:
                del self._exceeding[reservation.is_urgent]
        else:
            self._small_bytes -= before
        if size > SMALL_BYTES:
            self._large_bytes += size
        else:
            self._small_bytes += size
        if size < before and self.waiting:
            self._grant_waiters()

    def _grant_waiters(self) -> None:
        for reservation, more, granted in () if self._large_reads else self._ordinary:
            if reservation.use == "reads" and not granted.done() and self._try_grant(reservation, more, is_first=False):
                granted.set_result(None)
                break
        for queue in (self._small, self._urgent, self._ordinary):
            while queue:
                reservation, more, granted = queue[0]
                if not granted.done():
                    if not self._try_grant(reservation, more, is_first=True):
                        break
                    granted.set_result(None)
                queue.popleft()

    async def _wait(self, reservation: "Reservation", more: int, seconds: float | None) -> None:
        waiter = _Waiter(reservation, more, asyncio.get_running_loop().create_future())
        queue = self._queue_for(reservation, more)
        (queue.appendleft if reservation.is_large else queue.append)(waiter)
        self.waiting += 1
        try:
            async with asyncio.timeout(seconds):
                await waiter.granted
        except TimeoutError:
            raise full() from None
        finally:
            self.waiting -= 1
            if waiter.granted.cancelled():
                self._grant_waiters()


class Reservation:
    """The bytes that one holder has in memory. Release it, or use it as a context manager."""

    __slots__ = ("_budget", "is_urgent", "size", "use")

    def __init__(self, budget: MemoryBudget, use: Use, is_urgent: bool) -> None:
        self._budget = budget
        self.use: Use = use
        self.is_urgent = is_urgent
        self.size = 0

    @property
    def is_large(self) -> bool:
        return self.size > SMALL_BYTES

    def try_grow(self, more: int) -> bool:
        """Reserve `more` bytes if that needs no wait. Use this in a transaction, which must not wait for memory."""
        budget = self._budget
        return budget._try_grant(self, more, is_first=not (budget.waiting and budget._queue_for(self, more)))

    async def grow(self, more: int, *, seconds: float | None = MAX_WAIT_SECONDS) -> None:
        """Reserve `more` bytes, waiting in turn. Raise `Full` after `seconds`.

        Do not wait while holding another large reservation, or a database connection.
        """
        if not self.try_grow(more):
            await self._budget._wait(self, more, seconds)

    def resize(self, size: int) -> None:
        """Set the size without waiting: to give bytes back, or to count bytes that are already in memory."""
        self._budget._resize(self, size)

    def release(self) -> None:
        if self.size:
            self._budget._resize(self, 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def full() -> Full:
    return Full("The server's memory for large requests and responses is full. Try again shortly.")
