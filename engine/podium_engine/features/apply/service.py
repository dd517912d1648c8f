"""Writing definitions of every kind in one transaction, unless that would undo a change made on the server."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from podium_engine.definitions.checks import check_task_def
from podium_engine.definitions.findings import joined
from podium_engine.definitions.schedules.model import WorkflowSchedule
from podium_engine.definitions.submitted import Submitted
from podium_engine.features.apply import queries
from podium_engine.features.apply.comparison import asks_on, digest_of, plan_change
from podium_engine.features.apply.model import (
    MAX_ITEMS,
    SHAPES,
    DefinitionChange,
    GivenDefinition,
    ItemKey,
    LastApplied,
    Writer,
    describe_conflict,
    key_of,
)
from podium_engine.features.apply.pruning.model import (
    AppliedFiles,
    ApplyFilesRequest,
    CompareFilesRequest,
    FilesComparison,
    FilesRequest,
    Removal,
)
from podium_engine.features.apply.pruning.planning import Planner, check_files, known_from, track
from podium_engine.features.apply.stored import delete, lock_schedules, stored_bodies
from podium_engine.features.messaging.registry import Registry, put_handlers
from podium_engine.features.metadata.service import Metadata, put_tasks, put_workflows
from podium_engine.features.schedules import queries as schedule_queries
from podium_engine.features.schedules.service import Schedules
from podium_engine.features.schemas.service import checked_schema, put_schema
from podium_engine.model.definitions import SchemaDef, TaskDef, WorkflowDef
from podium_engine.model.errors import Conflict, Invalid, Violation
from podium_engine.model.handlers import EventHandler
from podium_engine.model.payload import JsonObject, decode
from podium_engine.model.wire import name_problem, read
from podium_engine.runtime.threads import in_thread
from podium_engine.store import definitions
from podium_engine.store.database import Connection, Database

_CONFLICTS_NAMED = 10


class _Request(NamedTuple):
    items: Sequence[GivenDefinition]
    writer: Writer
    # Both are keyed by the item's index. An item whose name or version cannot be read has no key.
    keys: dict[int, ItemKey]
    problems: dict[int, Sequence[Violation]]


class _Planned(NamedTuple):
    change: DefinitionChange
    document: JsonObject


class Applier:
    def __init__(self, database: Database, metadata: Metadata, registry: Registry, schedules: Schedules) -> None:
        self._database = database
        self._metadata = metadata
        self._registry = registry
        self._schedules = schedules

    async def compare(self, items: Sequence[GivenDefinition], writer: Writer) -> list[DefinitionChange]:
        """Return what `apply` would do. Registration checks are skipped, so only an unreadable item is refused."""
        request = _read_request(await self._redacted(items), writer)
        async with self._database.reading() as connection:
            stored = await stored_bodies(connection, request.keys.values())
            last = await queries.find(connection, writer, request.keys.values())
        return [each.change for each in await asyncio.to_thread(_plan, request, stored, last)]

    async def apply(
        self, items: Sequence[GivenDefinition], writer: Writer, *, force: bool, skip_invalid: bool
    ) -> list[DefinitionChange]:
        request = _read_request(await self._redacted(items), writer)
        await self._check(request)
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            changes = await self._apply(connection, request, force=force, skip_invalid=skip_invalid)
        self._registry.notify_changed()
        return changes

    async def compare_files(self, files: CompareFilesRequest) -> FilesComparison:
        """Return what pruning by these files would remove, once their `definitions` have been written."""
        request = await _read_files_request(replace(files, definitions=await self._redacted(files.definitions)))
        async with self._database.reading() as connection:
            tracking = await track(connection, files)
            comparison = FilesComparison(is_recorded=not tracking.added and not tracking.forgotten, removals=[])
            if files.prune:
                comparison.removals = await _planner(request).plan(connection, tracking.dropped) + tracking.kept
                comparison.known_from = await known_from(connection, files) if tracking.is_first else None
        return comparison

    async def tracked(self, files: FilesRequest) -> set[ItemKey]:
        """Return what was applied from these files before, and is no longer in them."""
        await in_thread(lambda: check_files(files))
        async with self._database.reading() as connection:
            tracking = await track(connection, files)
        keys = {*tracking.dropped, *tracking.deleted}
        return keys | {each.key for each in tracking.forgotten} | {each.key for each in tracking.kept}

    async def apply_files(self, files: ApplyFilesRequest) -> AppliedFiles:
        """Write the definitions, record which file holds what, and make the removals, all in one transaction."""
        request = await _read_files_request(replace(files, definitions=await self._redacted(files.definitions)))
        if len(files.remove) > MAX_ITEMS:
            raise Invalid.at("remove", f"lists {len(files.remove)} definitions; the limit is {MAX_ITEMS}")
        await self._check(request)
        planner, removed = _planner(request), dict.fromkeys(each.key for each in files.remove)
        if removed:
            # Parse the server's definitions before taking the lock that every writer of a definition waits for.
            async with self._database.reading() as connection:
                await planner.plan(connection, (await track(connection, files)).dropped)
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            await lock_schedules(connection, [key for key in removed if not name_problem(key.name)])
            tracking = await track(connection, files)
            dropped = {key: sources for key, sources in tracking.dropped.items() if key in removed}
            _refuse_removals(removed, await planner.plan(connection, dropped), force=files.force)
            changes = await self._apply(connection, request, force=files.force, skip_invalid=False)
            for key in removed:
                await delete(connection, key)
                # On SQLite a transaction may never suspend.
                await asyncio.sleep(0)
            await queries.forget(connection, {*removed, *tracking.deleted})
            gone = [source for sources in dropped.values() for source in sources]
            await queries.change_sources(connection, tracking.added, [*tracking.forgotten, *gone])
        self._registry.notify_changed()
        return AppliedFiles(changes)

    async def _apply(
        self, connection: Connection, request: _Request, *, force: bool, skip_invalid: bool
    ) -> list[DefinitionChange]:
        keys = request.keys.values()
        await lock_schedules(connection, keys)
        last = await queries.find(connection, request.writer, keys)
        plan = _plan(request, await stored_bodies(connection, keys), last)
        if not skip_invalid:
            _refuse_invalid(request, plan)
        if not force:
            _refuse_conflicts(request, plan)
        await self._write(connection, [each for each in plan if each.change.action in ("created", "updated")])
        await _record(connection, request, plan)
        return [each.change for each in plan]

    async def _redacted(self, items: Sequence[GivenDefinition]) -> list[GivenDefinition]:
        if len(items) > MAX_ITEMS:
            # They are about to be refused.
            return list(items)
        return [
            replace(each, definition=await self._schedules.redacted(each.definition))
            if each.kind == "schedule"
            else each
            for each in items
        ]

    async def _check(self, request: _Request) -> None:
        """Collect the problems that registration would find.

        This may call the sandbox, so no transaction may be open.
        """
        task_defs: dict[str, TaskDef] = {}
        for index, key in sorted(request.keys.items(), key=lambda each: list(SHAPES).index(each[1].kind)):
            submitted = Submitted("", request.items[index].definition)
            try:
                match key.kind:
                    case "schema":
                        await checked_schema(submitted, must_be_usable=request.writer == "apply")
                    case "task":
                        submitted.refuse(check_task_def(task := submitted.read(TaskDef)))
                        task_defs[task.name] = task
                    case "workflow":
                        await self._metadata.check(submitted.read(WorkflowDef), pending=task_defs)
                    case "handler":
                        await self._registry.checked(submitted)
                    case "schedule":
                        await self._schedules.checked(submitted.value, task_defs)
            except Invalid as error:
                request.problems[index] = error.violations

    async def _write(self, connection: Connection, plan: Sequence[_Planned]) -> None:
        of = {kind: [document for change, document in plan if change.kind == kind] for kind in SHAPES}
        for each in of["schema"]:
            await put_schema(connection, read(each, SchemaDef))
        await put_tasks(connection, [(read(each, TaskDef), each) for each in of["task"]])
        await put_workflows(connection, [(read(each, WorkflowDef), each) for each in of["workflow"]])
        await put_handlers(connection, [(read(each, EventHandler), each) for each in of["handler"]])
        for each in of["schedule"]:
            schedule = read(each, WorkflowSchedule)
            await self._schedules.put(
                connection, schedule, each, await schedule_queries.lock(connection, schedule.name)
            )


def _read_request(items: Sequence[GivenDefinition], writer: Writer) -> _Request:
    if len(items) > MAX_ITEMS:
        raise Invalid.at("", f"The body lists {len(items)} definitions; the limit is {MAX_ITEMS}.")
    request, seen = _Request(items, writer, {}, {}), set()
    for index, item in enumerate(items):
        try:
            key = key_of(item.kind, item.definition)
        except Invalid as error:
            request.problems[index] = error.violations
            continue
        if key.name != item.name:
            raise Invalid.at(f"[{index}].name", f"is {item.name!r}, but the definition is named {key.name!r}")
        if key in seen:
            raise Invalid.at(f"[{index}].name", f"the {key} is listed twice")
        seen.add(key)
        if problem := name_problem(key.name):
            request.problems[index] = [Violation("name", problem)]
        else:
            request.keys[index] = key
    return request


async def _read_files_request(files: FilesRequest) -> _Request:
    await in_thread(lambda: check_files(files))
    request, held = _read_request(files.definitions, "apply"), {each.key for each in files.items}
    if isinstance(files, ApplyFilesRequest):
        held |= set(request.keys.values())
        if both := next((each.key for each in files.remove if each.key in held), None):
            raise Invalid.at("remove", f"lists the {both}, which the request also applies")
    return request


def _planner(request: _Request) -> Planner:
    return Planner({key: request.items[index].definition for index, key in request.keys.items()})


def _refuse_removals(asked: Collection[ItemKey], planned: Sequence[Removal], *, force: bool) -> None:
    found = {each.key: each for each in planned}
    for key in asked:
        if not (removal := found.get(key)):
            raise Conflict(f"The {key} is not one that only these files held, or has been deleted. Compare again.")
        if removal.action == "kept" or (removal.conflict and not force):
            raise Conflict(f"The {key} {removal.reason}.")


def _plan(request: _Request, stored: Mapping[ItemKey, str], last: Mapping[ItemKey, LastApplied]) -> list[_Planned]:
    """Plan each item. One that the server already has is not refused, even if it fails the current checks."""
    plan = []
    for index, item in enumerate(request.items):
        planned = None
        if key := request.keys.get(index):
            current = decode(stored[key]) if key in stored else None
            try:
                planned = _Planned(*plan_change(key, item.definition, current, last.get(key), request.writer))
            except Invalid as error:
                request.problems[index] = error.violations
        if not planned or (index in request.problems and planned.change.action != "unchanged"):
            problems = list(map(str, request.problems[index]))
            planned = _Planned(
                DefinitionChange(kind=item.kind, name=item.name, action="refused", problems=problems), {}
            )
        plan.append(planned)
    return plan


def _refuse_invalid(request: _Request, plan: Sequence[_Planned]) -> None:
    if violations := [
        Violation(joined(f"[{index}].definition", path), message)
        for index, (change, _) in enumerate(plan)
        if change.action == "refused"
        for path, message in request.problems[index]
    ]:
        raise Invalid(violations)


def _refuse_conflicts(request: _Request, plan: Sequence[_Planned]) -> None:
    if conflicts := [
        f"The {request.keys[index]} {describe_conflict(change.conflict, request.writer)}."
        for index, (change, _) in enumerate(plan)
        if change.conflict
    ]:
        more = len(conflicts) - _CONFLICTS_NAMED
        raise Conflict(" ".join(conflicts[:_CONFLICTS_NAMED]) + (f" {more} more are in conflict." if more > 0 else ""))


async def _record(connection: Connection, request: _Request, plan: Sequence[_Planned]) -> None:
    """Store what was applied. That includes unchanged items, so a writer can adopt one that it did not create."""
    given = {
        key: request.items[index].definition
        for index, key in request.keys.items()
        if plan[index].change.action != "refused"
    }
    records = {
        key: LastApplied(digest_of(key.kind, decode(body)), asks_on(key.kind, given[key], request.writer))
        for key, body in (await stored_bodies(connection, given)).items()
    }
    await queries.put(connection, request.writer, records)
