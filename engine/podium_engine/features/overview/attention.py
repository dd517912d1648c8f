"""The list of what needs attention, which holds a limited number of items of each kind."""

from collections import Counter
from collections.abc import Iterable

from podium_engine.features.overview.model import Concern, ConcernKind

MAX_PER_KIND = 10
_MOST_SEVERE_FIRST = ("problem", "action", "info")


class Attention:
    def __init__(self) -> None:
        self._items: list[Concern] = []
        self._listed = Counter[ConcernKind]()
        self.omitted = Counter[ConcernKind]()

    @property
    def items(self) -> list[Concern]:
        """In order of severity, and otherwise in the order in which they were added."""
        return sorted(self._items, key=lambda each: _MOST_SEVERE_FIRST.index(each.severity))

    def add(self, concerns: Iterable[Concern]) -> None:
        for each in concerns:
            if self._listed[each.kind] < MAX_PER_KIND:
                self._listed[each.kind] += 1
                self._items.append(each)
            else:
                self.omitted[each.kind] += 1

    def limit(self, kind: ConcernKind, total: int) -> int:
        """For items that are costly to describe: return how many of `total` to add, and count the rest as omitted."""
        if total > MAX_PER_KIND:
            self.omitted[kind] += total - MAX_PER_KIND
        return min(total, MAX_PER_KIND)
