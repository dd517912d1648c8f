"""Hiding masked values where a text quotes them.

The result is that of replacing each value in turn, longest first, so that hiding a short one cannot leave part of a
longer one. With many values that would be quadratic, so an index first finds the ones that the text holds.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable

from podium_engine.views.incremental import Incremental

HIDDEN = "***"
# The estimated memory for the values of one mask. With more values than fit, a text is hidden entirely.
MAX_INDEX_BYTES = 100_000_000

# A shorter value is hidden only where it is a whole word.
_DISTINCTIVE_LENGTH = 4
# Replacing in turn is faster than the index for this many values, or for this many characters searched in all.
_FEW_VALUES = 32
_FEW_CHARACTERS = 10_000_000
_BYTES_PER_VALUE = 250
# Only values that overlap each other many times over give this many. They are then replaced in turn.
_MAX_OCCURRENCES = 10_000_000

_Occurrences = dict[str, "array[int]"]


class MaskedValues:
    def __init__(self) -> None:
        self._values: set[str] = set()
        self._bytes = 0
        # For each prefix of 1, 4, 16... characters, the lengths of the indexed strings whose longest such prefix it is.
        self._lengths: dict[str, tuple[int, ...]] = {}
        # The values that can match part of an inserted `HIDDEN`, by their longest piece without an asterisk.
        self._with_asterisks: dict[str, list[str]] = {}

    @property
    def is_full(self) -> bool:
        return self._bytes > MAX_INDEX_BYTES

    def fill(self) -> None:
        """Hide every text entirely from now on, since there are masked values that cannot be looked for."""
        self._bytes = MAX_INDEX_BYTES + 1

    def add(self, value: str) -> None:
        if value in self._values or self.is_full or not value.strip():
            return
        self._values.add(value)
        self._bytes += _BYTES_PER_VALUE + 2 * len(value)
        self._index(value)
        if value[0] == "*" or value[-1] == "*" or HIDDEN in value:
            piece = max(value.split("*"), key=len)
            self._with_asterisks.setdefault(piece, []).append(value)
            self._index(piece)

    def hide_in(self, text: str) -> Incremental[str]:
        if self.is_full:
            return HIDDEN
        if len(self._values) <= _FEW_VALUES or (found := (yield from self._find(text))) is None:
            return (yield from _replace_in_turn(text, self._values))
        quoted = [each for each in found if each in self._values]
        possible = {*quoted, *(value for piece in ("", *found) for value in self._with_asterisks.get(piece, ()))}
        if len(possible) <= _FEW_VALUES or len(possible) * len(text) <= _FEW_CHARACTERS:
            return (yield from _replace_in_turn(text, possible))
        return (yield from _replace_occurrences(text, quoted, found))

    def occur_in(self, text: str, min_length: int) -> Incremental[bool]:
        """Return whether the text may hold a value of at least this length."""
        if self.is_full:
            return True
        found = (yield from self._find(text)) if len(self._values) > _FEW_VALUES else None
        candidates = self._values if found is None else self._values.intersection(found)
        return any(len(value) >= min_length and value in text for value in candidates)

    def _index(self, string: str) -> None:
        size = 1
        while size <= len(string):
            lengths = self._lengths.setdefault(string[:size], ())
            if len(string) < size * 4 and len(string) not in lengths:
                self._lengths[string[:size]] = (*lengths, len(string))
            size *= 4

    def _find(self, text: str) -> Incremental[_Occurrences | None]:
        """Return the positions of each indexed string in `text`, or None if there are too many."""
        found: _Occurrences = defaultdict(lambda: array("I"))
        lengths_for, count = self._lengths.get, 0
        for start in range(len(text)):
            size = 1
            while start + size <= len(text) and (lengths := lengths_for(text[start : start + size])) is not None:
                for length in lengths:
                    part = text[start : start + length]
                    if len(part) == length and (part in self._values or part in self._with_asterisks):
                        found[part].append(start)
                        count += 1
                    if size > 16:
                        yield
                size *= 4
            if not start % 128:
                if count > _MAX_OCCURRENCES:
                    return None
                yield
        return found


def _longest_first(values: Iterable[str]) -> list[str]:
    return sorted(sorted(values), key=len, reverse=True)


def _replace_in_turn(text: str, values: Iterable[str]) -> Incremental[str]:
    for value in _longest_first(values):
        if len(value) >= _DISTINCTIVE_LENGTH:
            text = text.replace(value, HIDDEN)
        elif value in text:
            text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", HIDDEN, text)
        yield
    return text


def _replace_occurrences(text: str, values: Iterable[str], found: _Occurrences) -> Incremental[str]:
    """Like `_replace_in_turn`, but copies the text only once. A value never matches an inserted asterisk here."""
    # 1 for the first character of a hidden occurrence, and 2 for its others.
    marks = bytearray(len(text))

    def is_in_word(position: int) -> bool:
        return 0 <= position < len(text) and not marks[position] and text[position].isalnum()

    for value in _longest_first(values):
        starts, free_from = array("I"), 0
        for start in found[value]:
            end = start + len(value)
            # Hidden occurrences are at least as long as this one, so one that overlaps it covers one of its ends.
            is_free = start >= free_from and not marks[start] and not marks[end - 1]
            if is_free and (len(value) >= _DISTINCTIVE_LENGTH or not (is_in_word(start - 1) or is_in_word(end))):
                starts.append(start)
                free_from = end
            yield
        for start in starts:
            marks[start : start + len(value)] = b"\1".ljust(len(value), b"\2")
            yield
    pieces, done = [], 0
    for hidden in re.finditer(rb"\x01\x02*", marks):
        pieces.append(text[done : hidden.start()])
        done = hidden.end()
        yield
    return HIDDEN.join([*pieces, text[done:]])
