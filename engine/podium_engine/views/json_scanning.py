"""Finding members in valid JSON text without decoding it.

Decoding a large payload cannot be interrupted, and can take many times the text's size in memory. The iterators here
yield None wherever the caller may be interrupted.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from podium_engine.model.payload import decode, encode
from podium_engine.views.incremental import Incremental

_KEY = re.compile(rb'("[^"]*+")\s*:\s*')
_SCALAR = re.compile(rb'"[^"]*+"|[^,\]}\s]++')
_STRING_OR_BRACKET = re.compile(rb'"[^"]*+"|([\[{])|([\]}])|[^"\[\]{}]{1,10000}')
_TOKEN = re.compile(rb'"[^"]*+"\s*+:|("[^"]*+"|[-\d][^,\]}\s]*+)|[^"\d-]{1,10000}')


class Member(NamedTuple):
    key: str
    # Where its value is in the text.
    start: int
    end: int


@lru_cache(maxsize=256)
def _up_to_key(keys: frozenset[str]) -> re.Pattern[bytes]:
    """Match a limited stretch of text, which ends before any key that is one of `keys` or has an escape."""
    wanted = b"".join(re.escape(encode(key)[1:-1]) + b"|" for key in keys)
    return re.compile(rb'(?:[^"]{1,1000}|"(?!(?:%s[^"\\]*+\\[^"]*+)"\s*:)[^"]*+"){1,500}' % wanted)


class JsonText:
    def __init__(self, text: bytes) -> None:
        self.text = text
        # The same length as `text`, but every quote in it opens or closes a string.
        self._plain = text.replace(b"\\\\", b"\\_").replace(b'\\"', b"\\_") if b"\\" in text else text

    def members(self, keys: frozenset[str], string_keys: frozenset[str] = frozenset()) -> Iterator[Member | None]:
        """Yield the outermost members that have one of `keys`, or one of `string_keys` and a string as their value."""
        plain, skip, position = self._plain, _up_to_key(keys | string_keys).match, 0
        while position < len(plain):
            if skipped := skip(plain, position):
                position = skipped.end()
                yield None
            elif found := _KEY.match(plain, position):
                key, position = decode(self.text[position : found.end(1)]), found.end()
                if key in keys or (key in string_keys and plain.startswith(b'"', position)):
                    start, position = position, (yield from self._end_of_value(position))
                    yield Member(key, start, position)
            else:
                raise ValueError(f"The stored JSON has an unclosed string at byte {position}.")

    def strings_and_numbers(self, member: Member) -> Iterator[bytes | None]:
        """Yield the JSON of each string and number in a member's value, at any depth. Keys are left out."""
        for token in _TOKEN.finditer(self._plain, member.start, member.end):
            yield self.text[token.start() : token.end()] if token.lastindex else None

    def spans_of_strings_and_numbers(self) -> Iterator[tuple[int, int]]:
        """Yield where each string and number is in the whole text. A key gives an empty span."""
        for token in _TOKEN.finditer(self._plain):
            yield token.span() if token.lastindex else (0, 0)

    def _end_of_value(self, start: int) -> Incremental[int]:
        if not self._plain.startswith((b"{", b"["), start) and (scalar := _SCALAR.match(self._plain, start)):
            return scalar.end()
        depth = 0
        for token in _STRING_OR_BRACKET.finditer(self._plain, start):
            if token.lastindex and not (depth := depth + (1 if token.lastindex == 1 else -1)):
                return token.end()
            yield None
        raise ValueError(f"The stored JSON has an unclosed value at byte {start}.")
