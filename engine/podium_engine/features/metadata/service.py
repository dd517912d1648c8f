"""Registering and reading definitions."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

from podium_engine.definitions.checks import check_task_def, check_workflow_def, is_large, scripts_to_parse
from podium_engine.definitions.findings import Finding, under
from podium_engine.definitions.registry import spec_named
from podium_engine.definitions.schemes import Schemes
from podium_engine.definitions.submitted import Submitted, violations_under
from podium_engine.features.metadata.libraries import registered_library, registered_task_defs
from podium_engine.features.metadata.model import VersionSummary
from podium_engine.features.run_limits.service import RunLimits, record_changes
from podium_engine.features.tags import queries as tag_queries
from podium_engine.lint.linter import Effort, Shape, lint
from podium_engine.model.definitions import TaskDef, WorkflowDef, walk
from podium_engine.model.errors import Conflict, Invalid, NotFound, Violation, no_such_definition
from podium_engine.model.http.preconditions import UNCONDITIONAL, Precondition
from podium_engine.model.payload import Json, decode, to_text
from podium_engine.model.wire import document, name_problem
from podium_engine.model.wire.json_members import coerce_json_members
from podium_engine.runtime.threads import in_thread
from podium_engine.sandbox import Sandbox
from podium_engine.store import definitions, indexing
from podium_engine.store.database import Connection, Database
from podium_engine.store.definitions import StoredWorkflow

T = TypeVar("T")

MAX_WARNINGS = 10

_MAX_REFUSALS = 100
_MAX_FINDINGS = 500
_SECONDS_FOR_FINDINGS = 10
_SECONDS_FOR_WARNINGS = 1


class Report(NamedTuple):
    findings: list[Finding]
    refusal: Invalid | None


class Metadata:
    def __init__(
        self,
        database: Database,
        sandbox: Sandbox,
        run_limits: RunLimits,
        schemes: Schemes,
        index_runs: Callable[[Collection[str]], Awaitable[None]],
    ) -> None:
        self._index_runs = index_runs
        self._schemes = schemes
        self._run_limits = run_limits
        self._database = database
        self._sandbox = sandbox

    async def check(
        self, definition: WorkflowDef, path: str = "", pending: Mapping[str, TaskDef] | None = None
    ) -> None:
        """Raise `Invalid` if registration would refuse this.

        `pending` are task definitions being registered with it.
        """
        specs = ((task, spec_named(task.type)) for _, task in walk(definition.tasks))
        templated = {task.name for task, spec in specs if spec.check and spec.uses_input_template}
        task_defs = await registered_task_defs(self._database, templated) | dict(pending or {})
        refusals = islice(check_workflow_def(definition, task_defs), _MAX_REFUSALS)
        violations, scripts = await _computed(definition, lambda: (list(refusals), list(scripts_to_parse(definition))))
        for where, source in scripts:
            if error := await self._sandbox.syntax_error(source):
                violations.append(Violation(where, f"is not valid JavaScript: {error}"))
        if violations:
            raise Invalid(violations_under(path, violations))

    async def lint(self, shape: type[WorkflowDef] | type[TaskDef], value: Json) -> Report:
        """Return the linter's findings, and the error that registration would raise."""
        submitted, refusal = Submitted("", value), None
        try:
            if shape is WorkflowDef:
                await self.check(await asyncio.to_thread(submitted.read, WorkflowDef))
            else:
                submitted.refuse(check_task_def(submitted.read(TaskDef)))
        except Invalid as error:
            refusal = error
        return await self.report(shape, value, refusal)

    async def report(self, shape: Shape, value: Json, refusal: Invalid | None) -> Report:
        """Lint a definition that has been through registration's checks, which raised `refusal`."""
        effort = Effort(_MAX_FINDINGS, _SECONDS_FOR_FINDINGS, is_accepted=refusal is None)
        return Report(await self._findings(shape, value, effort), refusal)

    async def warnings(self, shape: Shape, submitted: Sequence[Submitted]) -> list[tuple[str, Finding]]:
        """Return the first few findings in accepted definitions, each with its definition's name."""
        found: list[tuple[str, Finding]] = []
        deadline = time.monotonic() + _SECONDS_FOR_WARNINGS
        for path, value in submitted:
            if len(found) >= MAX_WARNINGS or (seconds := deadline - time.monotonic()) <= 0:
                break
            findings = await self._findings(shape, value, Effort(5 * MAX_WARNINGS, seconds, is_accepted=True))
            found += [(str(value["name"]), each) for each in under(path, findings)]
        return found[:MAX_WARNINGS]

    async def _findings(self, shape: Shape, value: Json, effort: Effort) -> list[Finding]:
        library = await registered_library(self._database, self._schemes, value, shape)
        return await lint(shape, value, library, self._sandbox, effort)

    async def register_workflows(
        self, submitted: list[Submitted], *, overwrite: bool, precondition: Precondition = UNCONDITIONAL
    ) -> tuple[list[str], list[str]]:
        """Register all of the workflows or none. Return their names and their stored JSON."""
        given = []
        for each in submitted:
            given.append((definition := await asyncio.to_thread(each.read, WorkflowDef), each.value))
            await self.check(definition, each.path)
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            bodies = await put_workflows(connection, given, overwrite=overwrite, precondition=precondition)
        await self._run_limits.catch_up()
        await self._index_runs({definition.name for definition, _ in given if definition.indexed_fields})
        return [definition.name for definition, _ in given], bodies

    async def register_tasks(
        self, submitted: list[Submitted], *, must_exist: bool, precondition: Precondition = UNCONDITIONAL
    ) -> list[str]:
        """Register all of the task definitions or none, and return their stored JSON."""
        pairs = [(each, each.read(TaskDef)) for each in submitted]
        if violations := [each for (path, _), task in pairs for each in violations_under(path, check_task_def(task))]:
            raise Invalid(violations)
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            given = [(task, each.value) for each, task in pairs]
            return await put_tasks(connection, given, must_exist=must_exist, precondition=precondition)

    async def workflow(self, name: str, version: int | None) -> StoredWorkflow:
        async with self._database.reading() as connection:
            found = await definitions.find_workflows(connection, [] if name_problem(name) else [(name, version)])
        if not found:
            raise no_such_definition(name, version)
        return found[name, version]

    async def workflows(self, name: str | None = None) -> list[StoredWorkflow]:
        """Return the stored workflows, ordered by name and then by version."""
        async with self._database.reading() as connection:
            return [] if name_problem(name or "") else await definitions.all_workflows(connection, name)

    async def versions(self, name: str | None = None) -> list[VersionSummary]:
        found = await self.workflows(name)
        return [VersionSummary(each.name, each.version, each.created_at, each.updated_at) for each in found]

    async def task(self, name: str) -> str:
        async with self._database.reading() as connection:
            found = await definitions.find_tasks(connection, [] if name_problem(name) else [name])
        if not found:
            raise _no_such_task_def(name)
        return found[name]

    async def tasks(self) -> list[str]:
        async with self._database.reading() as connection:
            return await definitions.all_tasks(connection)

    async def delete_workflow(self, name: str, version: int, precondition: Precondition = UNCONDITIONAL) -> None:
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            if name_problem(name) or not (found := await definitions.find_workflows(connection, [(name, version)])):
                raise no_such_definition(name, version)
            precondition.check(f"workflow {name} version {version}", found[name, version].body)
            await definitions.delete_workflow(connection, name, version)
            await indexing.declare(connection, {(name, version): ()})
            await tag_queries.forget(connection, "workflow", name)

    async def delete_task(self, name: str, precondition: Precondition = UNCONDITIONAL) -> None:
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            if name_problem(name) or not (found := await definitions.find_tasks(connection, [name])):
                raise _no_such_task_def(name)
            precondition.check(f"task definition {name}", found[name])
            await definitions.delete_task(connection, name)
            await tag_queries.forget(connection, "task", name)


async def put_workflows(
    connection: Connection,
    given: Sequence[tuple[WorkflowDef, Json]],
    *,
    overwrite: bool = True,
    precondition: Precondition = UNCONDITIONAL,
) -> list[str]:
    """Store checked workflows, each paired with its source JSON, and return the stored JSON.

    Call `begin_change` first.
    """
    latest = {(definition.name, definition.version): (definition, source) for definition, source in given}
    now, stored = await connection.now(), await definitions.find_workflows(connection, list(latest))
    rows = []
    for (name, version), (definition, source) in latest.items():
        old = stored.get((name, version))
        if old and not overwrite:
            raise Conflict(f"Workflow {name} version {version} already exists. Use PUT or ?overwrite=true.")
        precondition.check(f"workflow {name} version {version}", old.body if old else None)
        times = (old.created_at, now) if old else (now, 0)
        definition.create_time, definition.update_time = times
        if old and not definition.created_by:
            definition.created_by = decode(old.body).get("createdBy", definition.created_by)
        body = await _computed(definition, partial(_stored_text, definition, source))
        rows.append(StoredWorkflow(name, version, *times, body))
    await definitions.put_workflows(connection, rows)
    await indexing.declare(connection, {key: each.indexed_fields or () for key, (each, _) in latest.items()})
    await record_changes(connection, [definition for definition, _ in latest.values()], stored)
    return [row.body for row in rows]


async def put_tasks(
    connection: Connection,
    given: Sequence[tuple[TaskDef, Json]],
    *,
    must_exist: bool = False,
    precondition: Precondition = UNCONDITIONAL,
) -> list[str]:
    """Like `put_workflows`, for task definitions."""
    now, stored = await connection.now(), await definitions.find_tasks(connection, {task.name for task, _ in given})
    bodies = {}
    for task, source in given:
        old = stored.get(task.name)
        if must_exist and not old:
            raise _no_such_task_def(task.name)
        precondition.check(f"task definition {task.name}", old)
        task.create_time, task.update_time = (decode(old)["createTime"], now) if old else (now, 0)
        # Conductor's PUT, which is what sets `must_exist`, keeps the stored creator even if another is given.
        if old and (must_exist or not task.created_by):
            task.created_by = decode(old).get("createdBy") or task.created_by
        coerce_json_members(task)
        bodies[task.name] = to_text(document(task, source))
    await definitions.put_tasks(connection, bodies)
    return list(bodies.values())


def _stored_text(definition: WorkflowDef, source: Json) -> str:
    coerce_json_members(definition)
    return to_text(document(definition, source))


async def _computed(definition: WorkflowDef, compute: Callable[[], T]) -> T:
    return await in_thread(compute) if is_large(definition) else compute()


def _no_such_task_def(name: str) -> NotFound:
    return NotFound(f"No such task definition found by name: {name}")
