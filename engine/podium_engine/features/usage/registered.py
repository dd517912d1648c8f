"""The uses among a server's stored definitions, and what they mean for one item."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeAlias

from podium_engine.definitions.uses import DEFAULT_LISTENER, Use
from podium_engine.features.apply.model import ItemKey
from podium_engine.features.usage.model import Item

_ByName: TypeAlias = dict[tuple[str, str | None], set[ItemKey]]


class Registered:
    def __init__(
        self, item: Item, uses: Mapping[ItemKey, Collection[Use]], *, has_limits: bool, is_default_listener: bool
    ) -> None:
        self._item = item
        self._has_limits = has_limits
        self._names = {item.name, DEFAULT_LISTENER} if is_default_listener else {item.name}
        self._latest: dict[str, int] = {}
        # Only workflows and task definitions are read by runs, so only they pass a use on.
        self._readers: dict[tuple[str, str | None], list[tuple[ItemKey, Use]]] = defaultdict(list)
        for key, found in uses.items():
            if key.kind == "workflow" and key.version is not None:
                self._latest[key.name] = max(key.version, self._latest.get(key.name, key.version))
            for use in found if key.kind in ("workflow", "task") else ():
                if use.takes != "limits":
                    self._readers[use.kind, use.name].append((key, use))
        self._leading = self._with_readers(self._readers_where(self.names_item))
        # A name from data may be the item's, or that of a definition which leads to it.
        self._chosen_kinds = {item.kind, *(key.kind for each in self._leading.values() for key in each)}
        self._perhaps_leading = self._with_readers(self._readers_where(self.may_choose_item))

    def is_latest(self, key: ItemKey) -> bool:
        return self._latest.get(key.name) == key.version

    def names_item(self, use: Use) -> bool:
        if use.kind != self._item.kind or use.name not in self._names:
            return False
        return self._has_limits if use.takes == "limits" else self._asks_for(use, self._item.version)

    def may_choose_item(self, use: Use) -> bool:
        return use.name is None and use.kind in self._chosen_kinds

    def leads_to_item(self, use: Use) -> bool:
        """Whether a run that reads this from the server then reads the item too."""
        return self.names_item(use) or self._is_among(use, self._leading)

    def may_lead_to_item(self, use: Use) -> bool:
        return self.may_choose_item(use) or self._is_among(use, self._perhaps_leading)

    def _asks_for(self, use: Use, version: int | None) -> bool:
        if version is None or use.version == "any":
            return True
        return version == (self._latest.get(use.name or "") if use.version == "latest" else use.version)

    def _is_among(self, use: Use, keys: _ByName) -> bool:
        return any(self._asks_for(use, key.version) for key in keys.get((use.kind, use.name), ()))

    def _readers_where(self, is_wanted: Callable[[Use], bool]) -> set[ItemKey]:
        return {key for readers in self._readers.values() for key, use in readers if is_wanted(use)}

    def _with_readers(self, keys: Iterable[ItemKey]) -> _ByName:
        """Add the definitions that use these, at any depth."""
        found: _ByName = defaultdict(set)
        pending = list(keys)
        while pending:
            key = pending.pop()
            if key not in (same_name := found[key.kind, key.name]):
                same_name.add(key)
                readers = self._readers.get((key.kind, key.name), ())
                pending += (reader for reader, use in readers if self._asks_for(use, key.version))
        return found
