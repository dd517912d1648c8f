"""Registering and reading definitions."""

import time
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from podium_engine.model.definitions import TaskDef, WorkflowDef, walk
from podium_engine.model.errors import Conflict, Invalid, NotFound, Violation, no_such_definition
from podium_engine.model.findings import Finding, joined, under
from podium_engine.model.payload import Json, decode, to_text
from podium_engine.model.wire import document, name_problem, read
from podium_engine.plan.checks import check_task_def, check_workflow_def, scripts_to_parse
from podium_engine.plan.lint.library import Library
from podium_engine.runtime.libraries import registered_library, registered_task_defs
from podium_engine.runtime.linting import Effort, lint
from podium_engine.runtime.sandbox import Sandbox
from podium_engine.store import definitions, tags
from podium_engine.store.database import Database
from podium_engine.store.definitions import StoredWorkflow

T = TypeVar("T")

MAX_WARNINGS = 10

_MAX_REFUSALS = 100
_MAX_FINDINGS = 500
_SECONDS_FOR_FINDINGS = 10
_SECONDS_FOR_WARNINGS = 1


class Submitted(NamedTuple):
    """One definition of a request, and its path in the body."""

    path: str
    value: Json

    def read(self, shape: type[T]) -> T:
        try:
            return read(self.value, shape)
        except Invalid as error:
            raise Invalid(_under(self.path, error.violations)) from None

    def refuse(self, violations: Iterable[Violation]) -> None:
        """Raise them, if there are any."""
        if found := _under(self.path, violations):
            raise Invalid(found)


class Report(NamedTuple):
    findings: list[Finding]
    refusal: Invalid | None


def _under(path: str, violations: Iterable[Violation]) -> list[Violation]:
    return [Violation(joined(path, each.path), each.message) for each in violations]


class Metadata:
    def __init__(self, database: Database, sandbox: Sandbox) -> None:
        self._database = database
        self._sandbox = sandbox

    async def check(self, definition: WorkflowDef, path: str = "") -> None:
        """Raise what is refused."""
        templated = {task.name for _, task in walk(definition.tasks) if task.type in ("HTTP", "JSON_JQ_TRANSFORM")}
        task_defs = await registered_task_defs(self._database, templated)
        violations = list(islice(check_workflow_def(definition, task_defs), _MAX_REFUSALS))
        for where, source in scripts_to_parse(definition):
            if error := await self._sandbox.syntax_error(source):
                violations.append(Violation(where, f"is not valid JavaScript: {error}"))
        if violations:
            raise Invalid(_under(path, violations))

    async def lint(self, shape: type[WorkflowDef] | type[TaskDef], value: Json) -> Report:
        """What the linter finds, and what registration would say."""
        submitted, refusal = Submitted("", value), None
        try:
            if shape is WorkflowDef:
                await self.check(submitted.read(WorkflowDef))
            else:
                submitted.refuse(check_task_def(submitted.read(TaskDef)))
        except Invalid as error:
            refusal = error
        effort = Effort(_MAX_FINDINGS, _SECONDS_FOR_FINDINGS, is_accepted=refusal is None)
        return Report(await self._findings(shape, value, effort), refusal)

    async def warnings(
        self, shape: type[WorkflowDef] | type[TaskDef], submitted: Sequence[Submitted]
    ) -> list[tuple[str, Finding]]:
        """The first findings in definitions that can be registered, each with its definition's name."""
        found: list[tuple[str, Finding]] = []
        deadline = time.monotonic() + _SECONDS_FOR_WARNINGS
        for path, value in submitted:
            if len(found) >= MAX_WARNINGS or (seconds := deadline - time.monotonic()) <= 0:
                break
            findings = await self._findings(shape, value, Effort(5 * MAX_WARNINGS, seconds, is_accepted=True))
            found += [(str(value["name"]), each) for each in under(path, findings)]
        return found[:MAX_WARNINGS]

    async def _findings(self, shape: type[WorkflowDef] | type[TaskDef], value: Json, effort: Effort) -> list[Finding]:
        library = await registered_library(self._database, value) if shape is WorkflowDef else Library()
        return await lint(shape, value, library, self._sandbox, effort)

    async def register_workflows(self, submitted: list[Submitted], *, overwrite: bool) -> list[str]:
        """Register all of them or none, and give their names."""
        given = []
        for each in submitted:
            given.append(each.read(WorkflowDef))
            await self.check(given[-1], each.path)
        latest = {(one.name, one.version): (one, each.value) for one, each in zip(given, submitted, strict=True)}
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            now, stored = await connection.now(), await definitions.find_workflows(connection, list(latest))
            rows = []
            for key, (definition, source) in latest.items():
                if key in stored and not overwrite:
                    raise Conflict(f"Workflow {key[0]} version {key[1]} already exists. Use PUT or ?overwrite=true.")
                times = (stored[key].created_at, now) if key in stored else (now, 0)
                definition.create_time, definition.update_time = times
                rows.append(StoredWorkflow(*key, *times, to_text(document(definition, source))))
            await definitions.put_workflows(connection, rows)
        return [definition.name for definition in given]

    async def register_tasks(self, submitted: list[Submitted], *, must_exist: bool) -> None:
        given = [each.read(TaskDef) for each in submitted]
        pairs = list(zip(submitted, given, strict=True))
        if violations := [each for (path, _), task in pairs for each in _under(path, check_task_def(task))]:
            raise Invalid(violations)
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            now, stored = (
                await connection.now(),
                await definitions.find_tasks(connection, {task.name for task in given}),
            )
            for task in given:
                if task.name in stored:
                    task.create_time, task.update_time = decode(stored[task.name])["createTime"], now
                elif must_exist:
                    raise _no_such_task_def(task.name)
                else:
                    task.create_time, task.update_time = now, 0
            await definitions.put_tasks(
                connection, {task.name: to_text(document(task, each.value)) for each, task in pairs}
            )

    async def workflow(self, name: str, version: int | None) -> StoredWorkflow:
        async with self._database.reading() as connection:
            found = await definitions.find_workflows(connection, [] if name_problem(name) else [(name, version)])
        if not found:
            raise no_such_definition(name, version)
        return found[name, version]

    async def workflows(self, name: str | None = None) -> list[StoredWorkflow]:
        """Ordered by name, then by version."""
        async with self._database.reading() as connection:
            return [] if name_problem(name or "") else await definitions.all_workflows(connection, name)

    async def task(self, name: str) -> str:
        async with self._database.reading() as connection:
            found = await definitions.find_tasks(connection, [] if name_problem(name) else [name])
        if not found:
            raise _no_such_task_def(name)
        return found[name]

    async def tasks(self) -> list[str]:
        async with self._database.reading() as connection:
            return await definitions.all_tasks(connection)

    async def delete_workflow(self, name: str, version: int) -> None:
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            if name_problem(name) or not await definitions.delete_workflow(connection, name, version):
                raise no_such_definition(name, version)
            await tags.forget(connection, "workflow", name)

    async def delete_task(self, name: str) -> None:
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            if name_problem(name) or not await definitions.delete_task(connection, name):
                raise _no_such_task_def(name)
            await tags.forget(connection, "task", name)


def _no_such_task_def(name: str) -> NotFound:
    return NotFound(f"No such task definition found by name: {name}")
