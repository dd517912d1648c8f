"""Parsing JSON bodies. One with many values is checked in slices, with other requests served in between."""

import codecs
from collections.abc import Generator
from typing import TypeVar

from starlette.requests import Request

from podium_api.http.bodies import Body
from podium_engine.model.errors import Invalid
from podium_engine.model.wire.large_bodies import check_decodable, read_in_slices
from podium_engine.model.wire.slicing import count_values
from podium_engine.runtime.pacing import Slices

T = TypeVar("T")

# Decoding this many values takes about a millisecond.
FEW_VALUES = 20_000

_WORK_SECONDS = 0.001
_COUNTED_AT_ONCE_BYTES = 512 * 1024
_NOT_BEFORE_A_VALUE = bytes(set(range(256)) - set(b",[{"))


def utf8_text(content: bytes) -> str:
    try:
        return content.removeprefix(codecs.BOM_UTF8).decode()
    except UnicodeDecodeError as error:
        raise Invalid.at("", f"The body is not UTF-8: byte {error.start} is invalid. Save it as UTF-8.") from None


async def admit_decoding(request: Request) -> None:
    """Call this before decoding a body whole. It refuses too many values, and reserves memory for the others."""
    body: Body = request.scope["body"]
    if len(content := await body.read()) > FEW_VALUES:
        await in_turns(body, len(content), check_decodable(content))


async def read_if_many_values(request: Request, shape: type[T]) -> T | None:
    """Read the body with its payload kept as text, or return None if it has few enough values to decode whole."""
    body: Body = request.scope["body"]
    content = await body.read()
    # This also counts the marks inside strings, and is several times as fast as leaving them out.
    if len(content) <= _COUNTED_AT_ONCE_BYTES and len(content.translate(None, _NOT_BEFORE_A_VALUE)) <= FEW_VALUES:
        return None
    return await in_turns(body, len(content), _read(content, shape))


def _read(content: bytes, shape: type[T]) -> Generator[int, None, T | None]:
    for counts in count_values(content):
        if counts.values > FEW_VALUES:
            utf8_text(content)
            yield 0
            return (yield from read_in_slices(content.removeprefix(codecs.BOM_UTF8), shape))
        yield 0
    return None


async def in_turns(body: Body, size: int, slices: Generator[int, None, T]) -> T:
    """Run `slices`, which yields the bytes that it needs besides the `size` of its text."""
    needed, pace = 0, Slices(_WORK_SECONDS)
    while True:
        try:
            while not pace.is_due:
                needed = max(needed, next(slices))
        except StopIteration as finished:
            await body.hold(size + needed)
            result: T = finished.value
            return result
        await body.hold(size + needed)
        await pace.pause()
