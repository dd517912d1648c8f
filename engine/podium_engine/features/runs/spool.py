"""A response that is written completely before it is sent: in memory while it is small, and then in a temporary file.

The database's snapshot is thus held only while the response is built, however slowly the client reads. A failure
during that time is an ordinary error response, and the length is known, so a client notices a transfer that ends early.
"""

import asyncio
import contextlib
import io
import os
import tempfile
from bisect import bisect_left
from collections.abc import AsyncIterator
from typing import IO, Self

from podium_engine.model.errors import Invalid, Unavailable
from podium_engine.model.large.pointers import POINTER_OPENING_BYTES
from podium_engine.net.blobs.syncing import append

MAX_BYTES_IN_MEMORY = 1024 * 1024
# For all of a server's responses. One alone may exceed it, or the archive could not take the largest runs.
MAX_BYTES_ON_DISK = 2 * 1024**3
_CHUNK_BYTES = 256 * 1024


class DiskUse:
    def __init__(self) -> None:
        self.bytes = 0


class Spool:
    """Clear it, or use it as a context manager. `advice` ends the error for a response larger than `max_bytes`."""

    def __init__(self, disk: DiskUse, max_bytes: int | None, advice: str) -> None:
        self._disk = disk
        self._max_bytes = max_bytes
        self.advice = advice
        self._pending: list[bytes] = []
        self._file: IO[bytes] | None = None
        self._bytes_on_disk = 0
        self.size = 0
        # Where each write begins and ends that points to large values.
        self._with_pointers: list[tuple[int, int]] = []

    @property
    def has_large_values(self) -> bool:
        return bool(self._with_pointers)

    @property
    def has_limit(self) -> bool:
        return self._max_bytes is not None

    def require_room(self, size: int) -> None:
        if self._max_bytes is not None and self.size + size > self._max_bytes:
            raise Invalid.at("", f"The response would be larger than {self._max_bytes} bytes. {self.advice}")

    async def write(self, data: bytes) -> None:
        self.require_room(len(data))
        if POINTER_OPENING_BYTES in data:
            self._with_pointers.append((self.size, self.size + len(data)))
        self._pending.append(data)
        self.size += len(data)
        if self.size - self._bytes_on_disk > MAX_BYTES_IN_MEMORY:
            await self._flush()

    async def finish(self) -> None:
        if self._file:
            await self._flush()

    @property
    def in_memory(self) -> bytes | None:
        """The whole response, unless it is in a file."""
        return None if self._file else b"".join(self._pending)

    async def chunks(self) -> AsyncIterator[bytes]:
        """Yield what was written, in pieces that cut no pointer."""
        if not self._file:
            yield b"".join(self._pending)
            return
        offset = 0
        while offset < self.size:
            end = offset + _CHUNK_BYTES
            if before := bisect_left(self._with_pointers, (end, 0)):
                end = max(end, self._with_pointers[before - 1][1])
            yield await asyncio.to_thread(os.pread, self._file.fileno(), end - offset, offset)
            offset = end

    def as_file(self) -> IO[bytes]:
        """Return the whole response as a file, positioned at its start."""
        if not self._file:
            return io.BytesIO(b"".join(self._pending))
        self._file.seek(0)
        return self._file

    def clear(self) -> None:
        self._disk.bytes -= self._bytes_on_disk
        file, self._file, self._pending = self._file, None, []
        self.size = self._bytes_on_disk = 0
        self._with_pointers = []
        if file:
            # Freeing a large file's blocks takes long enough to stall other requests.
            asyncio.get_running_loop().run_in_executor(None, _discard, file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    async def _flush(self) -> None:
        more = self.size - self._bytes_on_disk
        if self._disk.bytes > self._bytes_on_disk and self._disk.bytes + more > MAX_BYTES_ON_DISK:
            raise Unavailable("The server is sending too many large responses. Try again shortly.")
        self._disk.bytes += more
        self._bytes_on_disk += more
        pending, self._pending = self._pending, []
        try:
            self._file = self._file or tempfile.TemporaryFile(prefix="podium-")  # noqa: SIM115
            await asyncio.to_thread(append, self._file, b"".join(pending))
        except OSError as error:
            raise Unavailable(f"A large response cannot be written to the folder that TMPDIR names: {error}") from None


def _discard(file: IO[bytes]) -> None:
    # After a failed write, closing tries to write the rest again.
    with contextlib.suppress(OSError):
        file.close()
