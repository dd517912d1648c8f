"""Writing a new blob to a temporary file. It is uploaded only if a decision turns out to keep a value in it."""

import asyncio
import contextlib
import os
import tempfile
import threading
import uuid
import weakref
import zlib
from typing import IO

from podium_engine.model.errors import Full, Unavailable
from podium_engine.model.large.pointers import Kind, LargeValue, Page, Pointer, size_in_blobs
from podium_engine.model.payload import encode
from podium_engine.model.secret_text import STORED_OPENING, stored_references_in
from podium_engine.net.blobs import BlobStore
from podium_engine.net.blobs.syncing import append

# For all of a server's new blobs.
MAX_BYTES_ON_DISK = 4 * 1024**3
BRACKETS: dict[Kind, bytes] = {"array": b"[]", "members": b"{}", "string": b'""'}

_FLUSH_BYTES = 1024 * 1024


class _TemporaryFile:
    """It is closed once nothing refers to it, so never under a thread that is using it."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(prefix="podium-")  # noqa: SIM115
        weakref.finalize(self, _close_later, self.file).atexit = False

    def append(self, pieces: list[bytes]) -> None:
        append(self.file, b"".join(pieces))

    def read(self, start: int, stop: int) -> bytes:
        return os.pread(self.file.fileno(), stop - start, start)


def _close_later(file: IO[bytes]) -> None:
    def close() -> None:
        # After a failed write, closing tries to write the rest again.
        with contextlib.suppress(OSError):
            file.close()

    # Freeing a large file's blocks takes long enough to stall other requests.
    threading.Thread(target=close, daemon=True).start()


class NewBlob:
    """It lasts while a `LargeValue` that was made from it does. `discard` frees its file sooner."""

    def __init__(self, others: "weakref.WeakValueDictionary[str, NewBlob]") -> None:
        self.key = uuid.uuid4().hex
        self.size = 0
        self.is_uploaded = False
        self._others = others
        self._file: _TemporaryFile | None = None
        self._pending: list[bytes] = []
        self._flushed = 0
        others[self.key] = self

    async def add(self, text: bytes, elements: int) -> Page:
        page = Page(self.size, len(text), zlib.crc32(text), elements)
        self._pending += text, b"\n"
        self.size += len(text) + 1
        if self.size - self._flushed > _FLUSH_BYTES:
            await self.flush()
        return page

    async def flush(self) -> None:
        if not self._pending:
            return
        if sum(each.size for each in self._others.values() if each._file) > MAX_BYTES_ON_DISK:
            raise Full("The server is receiving too many large payloads. Try again shortly.")
        pending, self._pending, self._flushed = self._pending, [], self.size
        try:
            self._file = self._file or _TemporaryFile()
            await asyncio.to_thread(self._file.append, pending)
        except OSError as error:
            raise Unavailable(f"A large payload cannot be written to the folder that TMPDIR names: {error}") from None

    async def read(self, start: int, stop: int) -> bytes:
        return await asyncio.to_thread(self._kept_file().read, start, stop)

    async def upload(self, store: BlobStore, path: str) -> None:
        kept = self._kept_file()
        await store.put(path, kept.file)
        self.is_uploaded = True
        self.discard()

    def discard(self) -> None:
        self._file, self._pending = None, []

    def _kept_file(self) -> _TemporaryFile:
        if not self._file:
            raise Unavailable("The request that brought a large payload has ended. Send it again.")
        return self._file


class ValueWriter:
    """Collects the parts of one array, object or string into pages. With no `blob`, it only measures them."""

    def __init__(self, blob: NewBlob | None, kind: Kind, page_bytes: int) -> None:
        self._blob = blob
        self._kind = kind
        self._page_bytes = page_bytes
        self._separator = b"" if kind == "string" else b","
        self._parts: list[bytes] = []
        self._length = self._elements = 0
        self._pages: list[Page] = []
        self._references: set[str] = set()
        self._size = 0

    async def add(self, text: bytes, elements: int) -> None:
        """`text` is encoded items, members or characters, without the brackets or quotes around them."""
        if self._parts and self._length + len(text) > self._page_bytes:
            await self._end_page()
        self._parts.append(text)
        self._length += len(text) + len(self._separator)
        self._elements += elements

    def only_measure(self) -> None:
        self._blob = None

    async def close(self) -> bytes:
        """Return the value's own JSON if it fits in one page, and otherwise JSON that points to it."""
        if not self._pages:
            return self._page_text()
        return encode((await self.close_in_blob()).as_json)

    async def close_in_blob(self) -> LargeValue:
        if self._parts:
            await self._end_page()
        index = await self._write(encode(self._pages), sum(page.elements for page in self._pages))
        size = self._size - len(self._separator) + (0 if self._kind == "members" else 2)
        return LargeValue("", Pointer(self._kind, size, index), "".join(sorted(self._references)))

    def _page_text(self) -> bytes:
        brackets = BRACKETS[self._kind]
        return brackets[:1] + self._separator.join(self._parts) + brackets[1:]

    async def _end_page(self) -> None:
        text = self._page_text()
        self._size += self._length
        # A pointer and a reference to a secret both begin with this.
        if STORED_OPENING[:5].encode() in text:
            self._size += size_in_blobs(stored := text.decode())
            self._references.update(stored_references_in(stored))
        self._pages.append(await self._write(text, self._elements))
        self._parts, self._length, self._elements = [], 0, 0

    async def _write(self, text: bytes, elements: int) -> Page:
        return await self._blob.add(text, elements) if self._blob else Page(0, 0, 0, elements)
