"""Putting large values in place of their pointers, in JSON that leaves the server.

Every page is read twice: first to check it and to count its bytes, and then to send it. So a missing or damaged blob
gives an ordinary error, the length is known, and neither memory nor a disk has to hold the whole.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection

from podium_engine.expressions.secrets.references import filled
from podium_engine.model.errors import Invalid
from podium_engine.model.large.pointers import (
    POINTER_OPENING_BYTES,
    LargeValue,
    with_pointers_changed,
)
from podium_engine.model.payload import encode
from podium_engine.model.secret_text import STORED_OPENING, read_stored, shown
from podium_engine.runtime.memory import MemoryBudget, Reservation
from podium_engine.runtime.payloads.pages import BLOCK_BYTES, KEPT_BLOCKS, ChangePage, PageReader, parts_of
from podium_engine.runtime.payloads.service import Payloads
from podium_engine.runtime.protocols import SecretSource
from podium_engine.views.masking import Mask

MAX_SHOWN_BYTES = 4 * 1024**3

_CHUNK_BYTES = 256 * 1024
_STORED_OPENING = STORED_OPENING.encode()


def without_large_values(json: bytes) -> bytes:
    """Put a short note in place of each large value. One item of a large array is small, and keeps its pointer."""
    return b"".join(part if isinstance(part, bytes) else _note(part) for part in parts_of(json))


def _note(value: LargeValue) -> bytes:
    if value.pointer.item is not None:
        return value.changed(omits_large_values=True).text.encode()
    return (encode(value.member_name) + b":" if value.kind == "members" else b"") + encode(repr(value))


class Showing:
    def __init__(self, payloads: Payloads, secrets: SecretSource, memory: MemoryBudget) -> None:
        self.payloads = payloads
        self._secrets = secrets
        self._memory = memory

    async def measure(self, pieces: Callable[[], AsyncIterator[bytes]]) -> int:
        """Read every large value, and return the length of what `chunks` gives. `pieces` yields the JSON anew.

        Raise `Unavailable` if the store is, and `Unreadable` for a missing or damaged blob.
        """
        unchecked: Counter[str] = Counter()
        size = expected = 0
        async for json in pieces():
            for part in parts_of(json):
                if isinstance(part, bytes):
                    size += len(part)
                elif part.pointer.checked_size is None:
                    unchecked[part.text] += 1
                    expected += part.pointer.size // (1 if part.pointer.item is None else len(part))
                else:
                    size += part.pointer.checked_size
        if expected > MAX_SHOWN_BYTES:
            advice = "Ask for fewer runs or tasks at a time, or send the header Podium-Large-Values: omit."
            raise Invalid.at("", f"The response would be larger than {MAX_SHOWN_BYTES} bytes. {advice}")
        return size + sum(unchecked[text] * each for text, each in (await self._sizes(unchecked)).items())

    async def for_worker(self, json: bytes) -> bytes:
        """Do the reading of `measure` in advance, and return the JSON with the outcome in its pointers.

        Its secrets are filled in as it is sent. This also raises `MissingSetting`, if one cannot be.
        """
        json = with_pointers_changed(json, lambda each: each.changed(fills_secrets=True))
        sizes = await self._sizes({part.text for part in parts_of(json) if isinstance(part, LargeValue)})
        return with_pointers_changed(json, lambda each: each.changed(checked_size=sizes[each.text]))

    async def _sizes(self, pointers: Collection[str]) -> dict[str, int]:
        if not pointers:
            return {}
        with await self._reservation():
            reader = PageReader(self.payloads.read_range)
            change = self._page_changer(reader)
            return {
                text: sum([len(piece) async for piece in reader.value(LargeValue.parse(text), change)])
                for text in pointers
            }

    async def chunks(self, pieces: AsyncIterator[bytes]) -> AsyncGenerator[bytes]:
        """Yield the JSON with its large values. No pointer may be cut by the end of one of `pieces`."""
        with await self._reservation(seconds=None):
            reader = PageReader(self.payloads.read_range)
            change, chunk = self._page_changer(reader), bytearray()
            async for json in pieces:
                async for piece in reader.expanded(json, change):
                    chunk += piece
                    if len(chunk) >= _CHUNK_BYTES:
                        yield bytes(chunk)
                        chunk.clear()
                        await asyncio.sleep(0)
            yield bytes(chunk)

    async def _reservation(self, seconds: float | None = 120) -> Reservation:
        reservation = self._memory.reservation("blobs")
        await reservation.grow(KEPT_BLOCKS * BLOCK_BYTES, seconds=seconds)
        return reservation

    def _page_changer(self, reader: PageReader) -> ChangePage:
        async def change(value: LargeValue, page: bytes) -> bytes:
            pointer = value.pointer
            if _STORED_OPENING in page and pointer.fills_secrets:
                page = encode(filled(read_stored(page.decode()), self._secrets.secrets))
                page = with_pointers_changed(page, lambda each: each.changed(fills_secrets=True))
            elif _STORED_OPENING in page:
                page = shown(page.decode()).encode()
            if pointer.masked_keys and value.kind != "string":
                page = await reader.pace.finish(Mask.without_values(pointer.masked_keys).hiding_json(page))
            return without_large_values(page) if pointer.omits_large_values and POINTER_OPENING_BYTES in page else page

        return change
