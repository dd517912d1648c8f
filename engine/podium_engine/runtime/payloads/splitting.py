"""Reading a stream of JSON with a large payload, of which only about a page is in memory at a time.

Each array or object is read in runs of whole items that fit in a page. An item that does not fit is read in the same
way in its turn. Every run is decoded and encoded again, which checks it, and keeps it from forging a pointer or a
reference to a secret. The pages depend only on the text, and not on how it arrives.
"""

import codecs
import functools
import re
import time
from collections.abc import AsyncIterator
from typing import NamedTuple

from podium_engine.model.errors import Invalid, TooLarge
from podium_engine.model.payload import MAX_PAYLOAD_DEPTH, Json, blank_escapes, brackets_in, decode, depth_of, encode
from podium_engine.model.wire import too_deep
from podium_engine.runtime.pacing import Slices
from podium_engine.runtime.payloads.writing import BRACKETS, NewBlob, ValueWriter

MAX_TOKEN_BYTES = 64 * 1024
# The limit on what a request has besides its payload.
MAX_REST_BYTES = 16 * 1024 * 1024

_WORK_SECONDS = 0.002
# An item that nests deeper than this is read on its own, like a large one.
_MATCHED_DEPTH = 24
_STRING = rb'"(?>(?:[^"\\]++|\\.)*)"'


def _nested(depth: int) -> bytes:
    inner = b"|" + _nested(depth - 1) if depth > 1 else b""
    return rb'[\[{](?>(?:[^"\[\]{}]++|' + _STRING + inner + rb")*)[\]}]"


@functools.cache
def _items() -> re.Pattern[bytes]:
    """Match whole items or members, up to the comma or bracket after the last. It is slow to compile."""
    item = rb'(?>(?:[^"\[\]{},]++|' + _STRING + b"|" + _nested(_MATCHED_DEPTH) + rb")*)(?=[,\]}])"
    return re.compile(item + b"(?:," + item + b")*")


# It does not end inside an escape, or between the two escapes of a surrogate pair.
_CHARACTERS = re.compile(rb'(?:[^"\\]++|\\[^u]|\\u[dD][89abAB]..\\u....|\\u(?![dD][89abAB])....)*')
_NAME = re.compile(_STRING)
_SCALAR = re.compile(rb"[-+.\w]*")
_SPACE = re.compile(rb"[ \t\r\n]*")


class Split(NamedTuple):
    # The document with `{}` in place of its payload.
    rest: bytes
    # The payload's JSON, in which pointers lack their key. None if the document has no object at the path.
    payload: bytes | None


class Splitter:
    def __init__(self, chunks: AsyncIterator[bytes], blob: NewBlob | None, page_bytes: int, max_bytes: int) -> None:
        """Once the payload has passed `max_bytes`, it is only measured."""
        self._chunks = chunks
        self._blob = blob
        self._page_bytes = page_bytes
        self._max_bytes = max_bytes
        self._pace = Slices(_WORK_SECONDS)
        self._buffer = b""
        # The position in the buffer, and the buffer's own position in the stream.
        self._at = self._passed = 0
        self._rest = bytearray()
        # Where in the buffer the text begins that is still to be added to `_rest`. None inside the payload.
        self._rest_from: int | None = 0
        self._payload: bytes | None = None
        # The payload's bytes so far, a little fewer than it has in the end.
        self.size = 0
        # The name of the member outside the payload that is being read, and where in `_rest` its value begins.
        self._member: tuple[str, int] | None = None
        # The members outside the payload that were too large to keep, and are null in the rest.
        self.dropped: set[str] = set()

    async def split(self, path: tuple[str, ...]) -> Split:
        """`path` has the names of the members that lead to the payload."""
        await self._fill(len(codecs.BOM_UTF8))
        self._buffer = self._buffer.removeprefix(codecs.BOM_UTF8)
        await self._towards_payload(path, 1)
        if await self._peek():
            raise self._malformed("trailing characters")
        self._keep_rest()
        return Split(bytes(self._rest), self._payload)

    async def _towards_payload(self, path: tuple[str, ...], depth: int) -> None:
        self._payload = None
        if await self._peek() != b"{":
            await self._value(depth)
        elif not path:
            self._keep_rest()
            self._rest_from = None
            self._payload = await self._value(1)
            self._rest += b"{}"
            self._rest_from = self._at
        else:
            has_more = await self._open(b"}")
            while has_more:
                if (name := await self._name()) == path[0]:
                    await self._towards_payload(path[1:], depth + 1)
                else:
                    await self._other_member(name, depth + 1)
                has_more = await self._separator(b"}")

    async def _other_member(self, name: str, depth: int) -> None:
        self._keep_rest()
        self._member = name, len(self._rest)
        await self._value(depth)
        self._keep_rest()
        if name in self.dropped:
            self._rest[self._member[1] :] = b"null"
        self._member = None

    async def _value(self, depth: int) -> bytes:
        first = await self._peek()
        if first == b'"':
            return await self._string()
        if first in (b"[", b"{"):
            return await self._container(first == b"{", depth)
        return self._counted(encode(self._decode(await self._token(_SCALAR, "a value"))))

    async def _container(self, is_object: bool, depth: int) -> bytes:
        if depth > MAX_PAYLOAD_DEPTH:
            raise too_deep()
        brackets = BRACKETS["members" if is_object else "array"]
        writer = ValueWriter(self._target, "members" if is_object else "array", self._page_bytes)
        has_more, boundary = await self._open(brackets[1:]), b""
        while has_more:
            await self._pace.pause()
            await self._fill(self._page_bytes)
            window = self._buffer[self._at : self._at + self._page_bytes]
            values, end = _up_to_boundary(window, boundary, brackets)
            if not values and (found := _items().match(window)):
                if not (values := self._decode(brackets[:1] + found[0] + brackets[1:])):
                    raise self._malformed("expected a value")
                end = found.end()
                boundary = window[end - 1 : end + 4]
            if values:
                text = encode(values)
                if depth + depth_of(brackets_in(blank_escapes(text))) - 1 > MAX_PAYLOAD_DEPTH:
                    raise too_deep()
                self._at += end
                await writer.add(self._counted(text[1:-1]), len(values))
            else:
                name = self._counted(encode(await self._name()) + b":") if is_object else b""
                await writer.add(name + await self._value(depth + 1), 1)
            has_more = await self._separator(brackets[1:])
            self._stop_writing_if_over(writer)
        return await writer.close()

    async def _string(self) -> bytes:
        writer = ValueWriter(self._target, "string", self._page_bytes)
        self._at += 1
        while True:
            await self._pace.pause()
            await self._fill(self._page_bytes + 1)
            buffer, start = self._buffer, self._at
            if buffer[start : start + 1] == b'"':
                self._at += 1
                return await writer.close()
            end = min(start + self._page_bytes, len(buffer))
            if buffer.find(b"\\", start, end) >= 0 or buffer.find(b'"', start, end) >= 0:
                end = found.end() if (found := _CHARACTERS.match(buffer, start, end)) else start
            # Do not cut a character, whose later bytes all begin with the bits 10.
            while start < end < len(buffer) and buffer[end] & 0xC0 == 0x80:
                end -= 1
            if end == start:
                raise self._malformed("a string is invalid or does not end")
            characters = self._decode(b'"' + buffer[start:end] + b'"')
            self._at = end
            await writer.add(self._counted(encode(characters)[1:-1]), len(characters))
            self._stop_writing_if_over(writer)

    async def _name(self) -> str:
        await self._peek()
        name: str = self._decode(await self._token(_NAME, f"a member's name of at most {MAX_TOKEN_BYTES} bytes"))
        if await self._peek() != b":":
            raise self._malformed("expected ':'")
        self._at += 1
        return name

    async def _token(self, pattern: re.Pattern[bytes], expected: str) -> bytes:
        await self._pace.pause()
        await self._fill(MAX_TOKEN_BYTES)
        if not (found := pattern.match(self._buffer, self._at, self._at + MAX_TOKEN_BYTES)) or not found[0]:
            raise self._malformed(f"expected {expected}")
        self._at = found.end()
        return found[0]

    async def _open(self, closing: bytes) -> bool:
        """Pass an opening bracket, and return whether anything comes before the closing one."""
        self._at += 1
        is_empty = await self._peek() == closing
        self._at += is_empty
        return not is_empty

    async def _separator(self, closing: bytes) -> bool:
        """Pass a comma or a closing bracket, and return whether it was a comma."""
        if (found := await self._peek()) not in (b",", closing):
            raise self._malformed(f"expected ',' or '{closing.decode()}'")
        self._at += 1
        return found == b","

    async def _peek(self) -> bytes:
        """Pass white space, and return the byte after it, which is empty at the end."""
        while await self._fill(1):
            self._at = found.end() if (found := _SPACE.match(self._buffer, self._at)) else self._at
            if self._at < len(self._buffer):
                break
            await self._pace.pause()
        return self._buffer[self._at : self._at + 1]

    async def _fill(self, wanted: int) -> bool:
        """Buffer this many bytes past the position, and return whether the stream had them."""
        if len(self._buffer) - self._at >= wanted:
            return True
        self._keep_rest()
        pieces = [self._buffer[self._at :]]
        length = len(pieces[0])
        waited_from = time.perf_counter()
        while length < wanted and (chunk := await anext(self._chunks, None)) is not None:
            pieces.append(chunk)
            length += len(chunk)
        self._pace.discount(time.perf_counter() - waited_from)
        self._buffer, self._passed, self._at = b"".join(pieces), self._passed + self._at, 0
        self._rest_from = None if self._rest_from is None else 0
        return length >= wanted

    def _keep_rest(self) -> None:
        if self._rest_from is not None:
            self._rest += self._buffer[self._rest_from : self._at]
            self._rest_from = self._at
            if len(self._rest) > MAX_REST_BYTES and self._member:
                self.dropped.add(self._member[0])
                del self._rest[self._member[1] :]
            if len(self._rest) > MAX_REST_BYTES:
                raise TooLarge(f"The request has more than {MAX_REST_BYTES} bytes besides its input or output.")

    @property
    def _target(self) -> NewBlob | None:
        return self._blob if self._rest_from is None else None

    def _counted(self, text: bytes) -> bytes:
        self.size += len(text) if self._rest_from is None else 0
        return text

    def _stop_writing_if_over(self, writer: ValueWriter) -> None:
        if self.size > self._max_bytes:
            self._blob = None
            writer.only_measure()

    def _decode(self, text: bytes) -> Json:
        try:
            return decode(text)
        except ValueError as error:
            # The error's own path or position is within the text, and would mislead.
            cause = str(error).removeprefix("JSON is malformed: ").partition(" - at ")[0].partition(" (byte ")[0]
            raise self._malformed("invalid UTF-8" if isinstance(error, UnicodeError) else cause) from None

    def _malformed(self, cause: str) -> Invalid:
        return Invalid.at("", f"The JSON is malformed: {cause}, at or after byte {self._passed + self._at}.")


def _up_to_boundary(window: bytes, boundary: bytes, brackets: bytes) -> tuple[Json, int]:
    """Guess that items end where the text looks as it did between two earlier ones. Only a right guess decodes."""
    if boundary[1:2] == b"," and (end := window.rfind(boundary) + 1):
        try:
            return decode(brackets[:1] + window[:end] + brackets[1:]), end
        except (ValueError, RecursionError):
            pass
    return None, 0
