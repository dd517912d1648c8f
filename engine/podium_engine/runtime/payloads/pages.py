"""Reading the pages of blobs, and writing out JSON with large values in place of their pointers."""

import time
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

from podium_engine.model.large.pointers import POINTER_BYTES, POINTER_OPENING_BYTES, LargeValue, Page
from podium_engine.model.large.reading import Unreadable, decoded_page, locate, pages_in
from podium_engine.model.payload import to_text
from podium_engine.runtime.pacing import Slices
from podium_engine.runtime.payloads.writing import BRACKETS

BLOCK_BYTES = 2 * 1024 * 1024
# A value's pages lie between those of the large values inside it, so reading moves back and forth.
KEPT_BLOCKS = 2

_WORK_SECONDS = 0.002

# Takes a blob's key and a range of bytes, which may go past the blob's end.
ReadRange = Callable[[str, int, int], Awaitable[bytes]]
# Changes the JSON of one of a value's pages.
ChangePage = Callable[[LargeValue, bytes], Awaitable[bytes]]


def with_key(json: bytes, key: str) -> bytes:
    """Complete the pointers that a blob has into itself."""
    return json.replace(POINTER_OPENING_BYTES + b":", POINTER_OPENING_BYTES + key.encode() + b":")


def checked(key: str, page: Page, text: bytes) -> bytes:
    if len(text) != page.length or zlib.crc32(text) != page.checksum:
        raise Unreadable(
            f"A large payload is damaged: the blob payloads/{key} is not as it was written, near byte {page.offset}. "
            "Restore it from a backup."
        )
    return with_key(text, key)


def parts_of(json: bytes) -> Iterator[bytes | LargeValue]:
    """Yield the large values in JSON, and the text around them without the made-up names of members."""
    done = 0
    for found in POINTER_BYTES.finditer(json) if POINTER_OPENING_BYTES in json else ():
        value = LargeValue.parse(found[0].decode())
        end = json.rindex(b'"', 0, found.start() - len('":')) if value.kind == "members" else found.start()
        yield json[done:end]
        yield value
        done = found.end()
    yield json[done:]


class PageReader:
    """Reads for one piece of work, a block at a time, and gives way to other work between pages."""

    def __init__(self, read_range: ReadRange) -> None:
        self._read_range = read_range
        self._blocks: dict[tuple[str, int], bytes] = {}
        self._last_index: tuple[str, Page, str] | None = None
        self.pace = Slices(_WORK_SECONDS)

    async def page(self, key: str, page: Page) -> bytes:
        await self.pace.pause()
        pieces, stop = [], page.offset + page.length
        for start in range(page.offset - page.offset % BLOCK_BYTES, stop, BLOCK_BYTES):
            pieces.append((await self._block(key, start))[max(page.offset - start, 0) : stop - start])
        return checked(key, page, b"".join(pieces))

    async def pages(self, value: LargeValue) -> AsyncIterator[bytes]:
        for page in pages_in(await self._index(value)):
            yield await self.page(value.key, page)

    async def expanded(self, json: bytes, change: ChangePage | None = None) -> AsyncIterator[bytes]:
        for part in parts_of(json):
            if isinstance(part, bytes):
                yield part
            else:
                async for piece in self.value(part, change):
                    yield piece

    async def value(self, value: LargeValue, change: ChangePage | None = None) -> AsyncIterator[bytes]:
        """Yield the JSON that a pointer stands for."""
        if value.pointer.item is not None:
            text = await self.item(value, value.pointer.item)
            async for piece in self.expanded((await change(value, text) if change else text)[1:-1], change):
                yield piece
            return
        brackets = b"" if value.kind == "members" else BRACKETS[value.kind]
        before = brackets[:1]
        async for text in self.pages(value):
            async for piece in self.expanded(before + (await change(value, text) if change else text)[1:-1], change):
                yield piece
            before = b"" if value.kind == "string" else b","
        yield brackets[1:]

    async def item(self, value: LargeValue, index: int) -> bytes:
        """Return the JSON of an array that has only this item."""
        page, position = locate(await self._index(value), index)
        return to_text([decoded_page((await self.page(value.key, page)).decode())[position]]).encode()

    async def _index(self, value: LargeValue) -> str:
        key, index = value.key, value.pointer.index
        if not (self._last_index and self._last_index[:2] == (key, index)):
            self._last_index = key, index, (await self.page(key, index)).decode()
        return self._last_index[2]

    async def _block(self, key: str, start: int) -> bytes:
        if (block := self._blocks.pop((key, start), None)) is None:
            if len(self._blocks) == KEPT_BLOCKS:
                del self._blocks[next(iter(self._blocks))]
            waited_from = time.perf_counter()
            block = await self._read_range(key, start, start + BLOCK_BYTES)
            self.pace.discount(time.perf_counter() - waited_from)
        self._blocks[key, start] = block
        return block
