"""Which definitions name which. Names that a run computes are not known here."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from podium_engine.definitions.uses import uses_in
from podium_engine.features.apply.model import SHAPES, DefinitionKind, ItemKey
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import JsonObject
from podium_engine.model.wire import read


class Use(NamedTuple):
    # A workflow's version is None for the latest.
    used: ItemKey
    # When a run looks the name up: as it starts, as the run that will start this one starts, or as the task is reached.
    how: Literal["pinned", "started", "live"]


def uses_of(kind: DefinitionKind, document: JsonObject) -> set[Use]:
    try:
        definition = read(document, SHAPES[kind])
    except Invalid:
        return set()
    return {
        Use(
            ItemKey(each.kind, each.name, each.version if isinstance(each.version, int) else None),
            "live" if each.takes == "live" or each.starts > 1 else "started" if each.starts else "pinned",
        )
        for each in uses_in(definition)
        if each.kind in ("task", "workflow") and each.name is not None and each.takes != "limits"
    }


class Uses:
    """The uses among a server's definitions."""

    def __init__(self, by_user: Mapping[ItemKey, Collection[Use]]) -> None:
        self._by_name: dict[tuple[DefinitionKind, str], list[tuple[ItemKey, Use]]] = defaultdict(list)
        self._versions: dict[str, set[ItemKey]] = defaultdict(set)
        for user, uses in by_user.items():
            if user.kind == "workflow":
                self._versions[user.name].add(user)
            for use in uses:
                self._by_name[use.used.kind, use.used.name].append((user, use))

    def has_other_version(self, key: ItemKey, leaving: Collection[ItemKey]) -> bool:
        return key.kind == "workflow" and any(each not in leaving for each in self._versions[key.name])

    def of(self, key: ItemKey, *, has_other_version: bool) -> Iterator[tuple[ItemKey, Use]]:
        """Yield the uses that would find nothing without `key`, each with its user."""
        for user, use in self._by_name[key.kind, key.name]:
            if use.used == key or (use.used.version is None and not has_other_version):
                yield user, use

    def workflows_that_look_up(self, key: ItemKey, *, has_other_version: bool) -> set[str]:
        """Return the workflows whose open runs may still read `key` from the server, and not from their snapshots.

        For a task definition that is every user, since its limits are read live.
        """
        uses = [each for each in self.of(key, has_other_version=has_other_version) if each[0].kind == "workflow"]
        live = {user.name for user, use in uses if key.kind == "task" or use.how == "live"}
        starting = self._with_users(user.name for user, use in uses if use.how == "started")
        starters = {user.name for name in starting for user, use in self._workflow_users(name) if use.how != "pinned"}
        return self._with_users(live | starters)

    def _workflow_users(self, name: str) -> list[tuple[ItemKey, Use]]:
        return [each for each in self._by_name["workflow", name] if each[0].kind == "workflow"]

    def _with_users(self, names: Iterable[str]) -> set[str]:
        found = set(names)
        pending = list(found)
        while pending:
            users = {user.name for user, _ in self._workflow_users(pending.pop())} - found
            found |= users
            pending += users
        return found
