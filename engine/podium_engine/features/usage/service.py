"""Finding the users of an item. Definitions are parsed in a thread, and only again once they have changed."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import cast, get_args

import msgspec

from podium_engine.definitions.checks import check_name
from podium_engine.definitions.uses import Use, uses_in, webhook_of
from podium_engine.features.apply.model import SHAPES, ItemKey
from podium_engine.features.apply.stored import all_that_use_others
from podium_engine.features.usage import queries
from podium_engine.features.usage.model import (
    MAX_PLACES,
    MAX_RUNS_PER_EFFECT,
    MAX_USERS,
    Effect,
    Item,
    Usage,
    UsagePlace,
    UserKind,
    UsingDefinition,
    UsingRuns,
)
from podium_engine.features.usage.registered import Registered
from podium_engine.features.usage.snapshots import Dependencies, dependencies_of, effect_on
from podium_engine.model.definitions import TaskDef
from podium_engine.model.errors import Invalid
from podium_engine.model.messages import Listeners
from podium_engine.model.payload import decode
from podium_engine.model.wire import read
from podium_engine.runtime.threads import in_thread
from podium_engine.store import definitions
from podium_engine.store.database import Database

MAX_SNAPSHOTS = 2000

_SNAPSHOTS_PER_READ = 20


class Usages:
    def __init__(self, database: Database, listeners: Listeners) -> None:
        self._database = database
        self._sinks = {
            "PODIUM_WORKFLOW_STATUS_SINK": listeners.workflow_sink,
            "PODIUM_TASK_STATUS_SINK": listeners.task_sink,
        }
        self._default_listener = webhook_of(listeners.workflow_sink)
        self._task_listener = webhook_of(listeners.task_sink)
        # Both hold only what the last request needed. Each definition's uses are kept with the hash of its text.
        self._uses: dict[ItemKey, tuple[int, Sequence[Use]]] = {}
        self._dependencies: dict[str, Dependencies] = {}

    async def of(self, item: Item) -> Usage:
        """The item need not be stored, so this also finds what still names a deleted one."""
        if violations := list(check_name("name", item.name)):
            raise Invalid(violations)
        async with self._database.reading() as connection:
            bodies, task_bodies = await all_that_use_others(connection), await definitions.all_tasks(connection)
        uses, limited = await in_thread(lambda: self._parse(bodies, task_bodies))
        has_limits = item.kind == "task" and item.name in limited
        is_default = item.kind == "webhook" and item.name == self._default_listener
        registered = await in_thread(
            lambda: Registered(item, uses, has_limits=has_limits, is_default_listener=is_default)
        )
        used_by = self._settings_using(item) + await in_thread(lambda: _users(uses, registered, registered.names_item))
        by_data = await in_thread(lambda: _users(uses, registered, registered.may_choose_item))
        hears_every_run = item.kind == "webhook" and item.name == self._task_listener

        def effect_of(runs: Dependencies) -> Effect | None:
            return "affected" if hears_every_run else effect_on(runs, item, registered, has_limits=has_limits)

        usage = Usage(
            kind=item.kind,
            name=item.name,
            version=item.version,
            used_by=used_by[:MAX_USERS],
            used_by_count=len(used_by),
            named_by_data=by_data[:MAX_USERS],
            named_by_data_count=len(by_data),
            open_runs=await self._open_runs(item, effect_of),
        )
        if item.kind == "webhook":
            async with self._database.searching() as connection:
                usage.unsent_messages = await queries.count_unsent(connection, f"webhook:{item.name}")
        return usage

    def _parse(
        self, bodies: Mapping[ItemKey, str], task_bodies: Collection[str]
    ) -> tuple[dict[ItemKey, Sequence[Use]], set[str]]:
        """Return the uses of every stored definition, and the names of the task definitions that have limits."""
        parsed = {}
        for key, body in bodies.items():
            known = self._uses.get(key)
            parsed[key] = known if known and known[0] == hash(body) else (hash(body), _uses_of(key, body))
        self._uses = parsed
        tasks = [msgspec.json.decode(body, type=TaskDef) for body in task_bodies]
        uses = {key: found for key, (_, found) in parsed.items()}
        uses |= {ItemKey("task", each.name, None): list(dict.fromkeys(uses_in(each))) for each in tasks}
        return uses, {each.name for each in tasks if each.is_limited}

    def _settings_using(self, item: Item) -> list[UsingDefinition]:
        return [
            UsingDefinition(kind="server", name=setting, places=[UsagePlace(way="statusListener")])
            for setting, sink in self._sinks.items()
            if item.kind == "webhook" and webhook_of(sink) == item.name
        ]

    async def _open_runs(self, item: Item, effect_of: Callable[[Dependencies], Effect | None]) -> UsingRuns:
        holds = queries.holds_reference(item)
        async with self._database.searching() as connection:
            counts, unexamined = await queries.open_runs_by_snapshot(connection, holds, MAX_SNAPSHOTS)
            holders = await queries.count_holders(connection, holds) if item.kind == "secret" else 0
        dependencies = await self._dependencies_of(counts)
        hashes: dict[Effect | None, list[str]] = defaultdict(list)
        effects = await in_thread(lambda: list(map(effect_of, dependencies.values())))
        for key, effect in zip(dependencies, effects, strict=True):
            hashes[effect].append(key)
        totals = {effect: sum(counts[key] for key in hashes[effect]) for effect in get_args(Effect)}
        totals["affected"] += holders
        runs = []
        for effect in filter(totals.get, totals):
            async with self._database.searching() as connection:
                runs += await queries.newest_open_runs(connection, hashes[effect], holds, effect, MAX_RUNS_PER_EFFECT)
        return UsingRuns(
            count=sum(totals.values()),
            affected=totals["affected"],
            unknown=totals["unknown"],
            limits_only=totals["limitsOnly"],
            own_copy=totals["ownCopy"],
            unexamined=unexamined + sum(counts[key] for key in counts.keys() - dependencies.keys()),
            runs=runs,
        )

    async def _dependencies_of(self, hashes: Collection[str]) -> dict[str, Dependencies]:
        found = {key: self._dependencies[key] for key in hashes if key in self._dependencies}
        missing = [key for key in hashes if key not in found]
        for start in range(0, len(missing), _SNAPSHOTS_PER_READ):
            async with self._database.reading() as connection:
                texts = await queries.snapshot_texts(connection, missing[start : start + _SNAPSHOTS_PER_READ])
            found |= await in_thread(partial(_readable_dependencies, texts))
        self._dependencies = found
        return found


def _readable_dependencies(texts: Mapping[str, str]) -> dict[str, Dependencies]:
    """Leave out a snapshot that cannot be decoded. Its runs are quarantined, and must not hide the others."""
    found = {}
    for key, text in texts.items():
        with contextlib.suppress(msgspec.DecodeError):
            found[key] = dependencies_of(text)
    return found


def _uses_of(key: ItemKey, body: str) -> Sequence[Use]:
    try:
        return list(dict.fromkeys(uses_in(read(decode(body), SHAPES[key.kind]))))
    except Invalid:
        return []


def _users(
    uses: Mapping[ItemKey, Sequence[Use]], registered: Registered, is_wanted: Callable[[Use], bool]
) -> list[UsingDefinition]:
    """Return the older versions of workflows last, so that a list which is cut short loses those first."""
    users = []
    for key, found in uses.items():
        if wanted := list(filter(is_wanted, found)):
            places = {(place.way, place.task_reference_name, place.version): place for place in map(_place, wanted)}
            users.append(
                UsingDefinition(
                    kind=cast(UserKind, key.kind),
                    name=key.name,
                    version=key.version,
                    is_latest=registered.is_latest(key) if key.kind == "workflow" else None,
                    places=list(places.values())[:MAX_PLACES],
                )
            )
    kinds = get_args(UserKind)
    return sorted(users, key=lambda it: (it.is_latest is False, kinds.index(it.kind), it.name, -(it.version or 0)))


def _place(use: Use) -> UsagePlace:
    version = use.version if use.kind == "workflow" and use.name else None
    return UsagePlace(way=use.way, task_reference_name=use.task, version=version, is_limits_only=use.takes == "limits")
