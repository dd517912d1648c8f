"""Reading request bodies, with limits on the size and duration of each and on their total memory."""

import asyncio
from collections.abc import AsyncIterator, Callable

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from podium_engine.model.errors import TooLarge, TooSlow
from podium_engine.model.payload import MAX_PAYLOAD_BYTES
from podium_engine.runtime.memory import MAX_WAIT_SECONDS, SMALL_BYTES, MemoryBudget, Use, full

_MIB = 1024 * 1024

# Well above the payload limit, since a body may hold several payloads or encode one less compactly.
MAX_BODY_BYTES = 32 * _MIB
# A body may stop for this long, or fall this far behind the minimum rate.
MAX_STALL_SECONDS = 30.0
MIN_BYTES_PER_SECOND = 8 * 1024
# A body that waits for memory holds up to half a MiB of socket buffers that the budget does not count.
MAX_WAITING_BODIES = 128
# A body that may have a large payload waits this long for memory, since those before it can each take many seconds.
LARGE_BODY_WAIT_SECONDS = 600.0
# The most bytes of a streamed body to process before yielding to the event loop.
_SLICE_BYTES = 64 * 1024


def _receive_nowait(receive: Receive) -> Message | None:
    """Return the next ASGI message if it has already arrived. Starlette's way costs an event loop iteration."""
    receiving = receive().__await__()
    try:
        next(receiving)
    except StopIteration as received:
        message: Message = received.value
        return message
    receiving.close()
    return None


class Body:
    """A request's body, read on first use and cached until `release`."""

    __slots__ = (
        "_budget",
        "_buffer",
        "_content",
        "_has_more",
        "_receive",
        "_seconds_left",
        "declared",
        "max_bytes",
        "on_release",
        "reservation",
    )

    def __init__(self, receive: Receive, declared: int, budget: MemoryBudget, use: Use) -> None:
        self._receive = receive
        self.declared = declared
        self._content: bytes | None = None
        self._buffer = bytearray()
        self._has_more = True
        self._seconds_left = MAX_STALL_SECONDS
        self._budget = budget
        self.reservation = budget.reservation(use)
        self.max_bytes = MAX_BODY_BYTES
        self.on_release: Callable[[], None] | None = None

    def mark_urgent(self) -> None:
        """Let the body, which reduces the server's load, take memory ahead of others. Call this before reading it."""
        if not self.reservation.size:
            self.reservation.is_urgent = True

    async def read(self) -> bytes:
        if self._content is None:
            # Check before calling `receive`, which tells a client that sent `Expect: 100-continue` to go ahead.
            self._check_size(self.declared)
            # Most bodies arrive complete with their headers, and need no timer.
            message = _receive_nowait(self._receive)
            content = self._chunk_of(message) if message else b""
            if self._has_more or len(content) > min(SMALL_BYTES, self.max_bytes):
                content = await self._read_rest(content)
            else:
                self.reservation.resize(len(content))
            self._content = content
        return self._content

    async def stream(self, feed: Callable[[bytes], None], *, holding_bytes: int) -> int:
        """Pass the whole body to `feed` in chunks, and return its size. Call this after `read` raises `TooLarge`.

        `feed` may retain at most `holding_bytes`.
        """
        size = 0
        async for chunk in self.chunks(holding_bytes=holding_bytes):
            feed(chunk)
            size += len(chunk)
        return size

    async def chunks(self, *, holding_bytes: int) -> AsyncIterator[bytes]:
        """Like `stream`, for a caller that takes the chunks at its own pace."""
        content = self._content or self._buffer
        self._content, self._buffer = None, bytearray()
        while True:
            for start in range(0, len(content), _SLICE_BYTES):
                yield bytes(content[start : start + _SLICE_BYTES])
                await asyncio.sleep(0)
            content = b""
            if not self._has_more:
                return
            self.reservation.resize(min(holding_bytes, self.reservation.size))
            await self.hold(holding_bytes)
            content = await self._next_chunk()

    def replace(self, receive: Receive, size: int) -> None:
        """Have another body read in place of this one, which has been read."""
        # `read` cancels its first call if that has to wait, which `receive` may not survive.
        first: list[Message] = [{"type": "http.request", "body": b"", "more_body": True}]

        async def receive_after_first() -> Message:
            return first.pop() if first else await receive()

        self._receive, self.declared, self._content = receive_after_first, size, None
        self._has_more, self._seconds_left = True, MAX_STALL_SECONDS

    def discard(self) -> None:
        """Free the text, which cannot be read again. The reservation stays, for what was made from the text."""
        del self._content

    def release(self) -> None:
        self.reservation.release()
        if self.on_release:
            self.on_release()
        self._content = None
        self._buffer.clear()
        # `_receive` refers to the request's scope, a cycle that only the garbage collector would free.
        del self._receive

    async def _read_rest(self, first: bytes) -> bytes:
        self._buffer += first
        while True:
            self._check_size(len(self._buffer))
            await self.hold(len(self._buffer))
            if not self._has_more:
                break
            self._buffer += await self._next_chunk()
        content = bytes(self._buffer)
        self._buffer.clear()
        return content

    async def _next_chunk(self) -> bytes:
        """Only the time spent here counts against the client, and not the time that its body waits for memory."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._seconds_left
        try:
            async with asyncio.timeout_at(deadline):
                chunk = self._chunk_of(await self._receive())
        except TimeoutError:
            pace = f"{MAX_STALL_SECONDS:g} seconds behind {MIN_BYTES_PER_SECOND} bytes a second"
            raise TooSlow(f"The request body stopped arriving, or fell {pace}.") from None
        self._seconds_left = min(deadline - clock() + len(chunk) / MIN_BYTES_PER_SECOND, MAX_STALL_SECONDS)
        return chunk

    def _chunk_of(self, message: Message) -> bytes:
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        self._has_more = message.get("more_body", False)
        chunk: bytes = message["body"]
        return chunk

    async def hold(self, size: int) -> None:
        """Reserve bytes as they arrive. Reserving the declared length would let an idle client exhaust the budget."""
        reservation = self.reservation
        if (more := size - reservation.size) <= 0:
            return
        if reservation.use == "unauthenticated_requests":
            # Callers with no token get only a share, so that they cannot starve the others. Large bodies get less than
            # small ones, such as requests for a token.
            share = self._budget.capacity * (3 if size > SMALL_BYTES else 4) // 8
            if (
                self._budget.held[reservation.use] - reservation.size
                and self._budget.held[reservation.use] + more > share
            ):
                raise full()
        if reservation.try_grow(more):
            return
        if (
            self._budget.waiting >= MAX_WAITING_BODIES * (2 if reservation.is_urgent else 1)
            and not reservation.is_large
        ):
            raise full()
        may_be_large = reservation.use == "requests" and not 0 < self.declared <= MAX_PAYLOAD_BYTES
        await reservation.grow(more, seconds=LARGE_BODY_WAIT_SECONDS if may_be_large else MAX_WAIT_SECONDS)

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise TooLarge(f"The request body is larger than {self.max_bytes} bytes.")
