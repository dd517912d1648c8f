"""Lower bounds on the indexes that are read from their head, for use while an old snapshot is open.

Postgres keeps every deleted row that such a snapshot could see, and a read from the head of an index visits them all.
So each server remembers a value below which it last saw no live row, and its reads start there. With no old snapshot
there are no bounds, and every read starts at `START`.

A row can appear below a bound. If this server writes it, the bound is lowered at once. If another does, it is found by
the next probe when it is within `LOOK_BACK` of the bound, and otherwise by the next sweep, which starts at `START`.
Never use a bound for a read that must be exact, such as a count for a limit.
"""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, select

from podium_engine.store.columns import Number
from podium_engine.store.statements import Lookup, Query

START = -(2**62)
# These two are milliseconds, or ids for an index of serial numbers. A bound stays `MARGIN` behind the present, since a
# row carries the time at which its transaction began.
MARGIN = 250
LOOK_BACK = 5000
SWEEP_SECONDS = 5.0
_FORGET_SECONDS = 60

Key = tuple[Any, ...]


class BoundedIndex:
    """An index that is ordered by `column` within each value of `key_columns`. Each such value has its own bound."""

    def __init__(
        self, column: ColumnElement[int], *key_columns: ColumnElement[Any], where: Iterable[ColumnElement[bool]] = ()
    ) -> None:
        def first(low: ColumnElement[int], high: ColumnElement[int], *key: ColumnElement[Any]) -> Query:
            of_key = (each == value for each, value in zip(key_columns, key, strict=True))
            found = select(column).where(*of_key, column >= low, column < high, *where)
            return found.order_by(*key_columns, column).limit(1)

        self.first = Lookup(first, Number, Number, *(each.type for each in key_columns))


Place = tuple[BoundedIndex, Key]


@dataclass(slots=True)
class _Bound:
    used_at: float
    value: int = START


class Bounds:
    def __init__(self) -> None:
        self.are_in_use = False
        self._bounds: dict[Place, _Bound] = {}
        # The lowest values that each open transaction has written, which a probe cannot see.
        self._uncommitted: dict[object, dict[Place, int]] = {}
        # The same for the transactions that have ended since the latest probe began.
        self._ended: dict[Place, int] = {}
        # For an index of serial numbers, the highest that this server has seen. It stands for the present.
        self.highest: dict[BoundedIndex, int] = {}
        self._groups: dict[tuple[BoundedIndex, Any], set[Key]] = {}
        self._listed_at: dict[BoundedIndex, float] = {}

    def use(self, are_in_use: bool) -> None:
        self.are_in_use = are_in_use
        if not are_in_use:
            for each in (self._bounds, self._ended, self.highest, self._groups, self._listed_at):
                each.clear()

    def of(self, index: BoundedIndex, *key: Any) -> int:
        """Return where a read starts. From now on, probes keep this bound up to date."""
        return self._bound((index, key)).value if self.are_in_use else START

    def keys(self, index: BoundedIndex, first_part: Any) -> list[Key]:
        """Return, in order, the keys that have a bound and begin with this part."""
        return sorted(self._groups.get((index, first_part), ()))

    def first_parts(self, index: BoundedIndex) -> list[Any]:
        return sorted(part for each, part in self._groups if each is index)

    def may_list_keys(self, index: BoundedIndex) -> bool:
        """Whether to look for an index's keys in the table, which reads past the dead rows of them all."""
        if self.are_in_use:
            if time.monotonic() < self._listed_at.get(index, -math.inf) + SWEEP_SECONDS:
                return False
            self._listed_at[index] = time.monotonic()
        return True

    def note_written(self, transaction: object, index: BoundedIndex, key: Key, value: int | None) -> None:
        if value is not None and self.are_in_use:
            bound = self._bound((index, key))
            bound.value = min(bound.value, value)
            _lower(self._uncommitted.setdefault(transaction, {}), {(index, key): value})

    def end_transaction(self, transaction: object) -> None:
        if written := self._uncommitted.pop(transaction, None):
            _lower(self._ended, written)

    def begin_probe(self, *, is_sweep: bool) -> dict[Place, int]:
        """Return where the probe of each bound starts. Call this before the probe takes its snapshot."""
        self._ended.clear()
        unused_since = time.monotonic() - _FORGET_SECONDS
        kept = {place: bound for place, bound in self._bounds.items() if bound.used_at > unused_since}
        if len(kept) < len(self._bounds):
            self._bounds, self._groups = kept, {}
            for place in kept:
                self._group(place)
        return {place: START if is_sweep else max(bound.value - LOOK_BACK, START) for place, bound in kept.items()}

    def end_probe(self, found: dict[Place, int]) -> None:
        for written in (self._ended, *self._uncommitted.values()):
            _lower(found, {place: value for place, value in written.items() if place in found})
        for place, value in found.items():
            if bound := self._bounds.get(place):
                bound.value = value

    def _bound(self, place: Place) -> _Bound:
        if bound := self._bounds.get(place):
            bound.used_at = time.monotonic()
        else:
            bound = self._bounds[place] = _Bound(time.monotonic())
            self._group(place)
        return bound

    def _group(self, place: Place) -> None:
        index, key = place
        if key:
            self._groups.setdefault((index, key[0]), set()).add(key)


def _lower(lowest: dict[Place, int], values: Mapping[Place, int]) -> None:
    for place, value in values.items():
        lowest[place] = min(value, lowest.get(place, value))
