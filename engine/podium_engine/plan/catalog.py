"""Registered definitions, as far as they have been loaded, and binding them into snapshots."""

import copy
from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from podium_engine.model.definitions import (
    SYSTEM_TYPES,
    Enclosure,
    SchemaDef,
    Snapshot,
    TaskDef,
    WorkflowDef,
    WorkflowTask,
    walk,
)
from podium_engine.model.errors import no_such_definition
from podium_engine.model.needs import Missing, Need
from podium_engine.model.payload import JsonObject
from podium_engine.model.wire import name_problem
from podium_engine.plan.schemas import SchemaKey, enforced_schemas, reference_in
from podium_engine.plan.steps import Plan

_MAX_ENTRIES = 10_000

D = TypeVar("D", WorkflowDef, TaskDef)


class Catalog:
    """Valid for one revision of the metadata. A look-up that has not been loaded raises `Missing`."""

    def __init__(self, revision: int = 0) -> None:
        self.revision = revision
        self.workflow_defs: dict[tuple[str, int | None], WorkflowDef | None] = {}
        self.task_defs: dict[str, TaskDef | None] = {}
        self.schemas: dict[SchemaKey, SchemaDef | None] = {}
        self._plans: dict[tuple[str, int | None], Plan] = {}

    def at_revision(self, revision: int) -> "Catalog":
        overgrown = len(self.workflow_defs) + len(self.task_defs) + len(self.schemas) > _MAX_ENTRIES
        return self if revision == self.revision and not overgrown else Catalog(revision)

    def workflow_def(self, name: str, version: int | None) -> WorkflowDef:
        self._require([(name, version)], [])
        if definition := self.workflow_defs.get((name, version)):
            return definition
        raise no_such_definition(name, version)

    def task_def(self, name: str) -> TaskDef | None:
        self._require([], [name])
        if definition := self.task_defs.get(name):
            self._require_schemas([definition])
        return definition and self._with_schemas(definition)

    def registered_plan(self, name: str, version: int | None) -> Plan:
        if (name, version) not in self._plans:
            self._plans[name, version] = self.plan(self.workflow_def(name, version), trusted=True)
        return self._plans[name, version]

    def plan(self, definition: WorkflowDef, *, trusted: bool) -> Plan:
        tasks = [task for _, task in walk(definition.tasks)]
        unpinned = filter(None, map(_unpinned_child, tasks))
        self._require([(name, None) for name in unpinned], [task.name for task in tasks])
        self._require_schemas([definition, *map(self._given_def, tasks)])
        bound = [self._bind(task, forked=False) for task in definition.tasks]
        return Plan(Snapshot(replace(self._with_schemas(definition), tasks=bound), trusted))

    def fragments(self, children: list[WorkflowTask], inside: Enclosure | None) -> list[Snapshot]:
        """Bind the children of a dynamic fork. Only a worker may get the secrets of a registered TaskDef."""
        tasks = [task for _, task in walk(children)]
        self._require([], [task.name for task in tasks])
        self._require_schemas(map(self._given_def, tasks))
        return [
            Snapshot(
                WorkflowDef(tasks=[self._bind(child, forked=True)]),
                trusted=False,
                trusted_task_defs=[
                    task.task_reference_name
                    for _, task in walk([child])
                    if task.type == "SIMPLE" and task.task_definition is None
                ],
                inside=inside,
            )
            for child in children
        ]

    def _require(self, workflows: Iterable[tuple[str, int | None]], task_names: Iterable[str]) -> None:
        # A name that could not have been registered is never looked up.
        needs = {
            *(Need("workflow_def", key) for key in workflows if key not in self.workflow_defs),
            *(Need("task_def", (name,)) for name in task_names if name not in self.task_defs),
        }
        if valid := [need for need in needs if not name_problem(need.key[0])]:
            raise Missing(valid)

    def _require_schemas(self, definitions: Iterable[WorkflowDef | TaskDef | None]) -> None:
        keys = {reference_in(given) for each in definitions if each for _, given in enforced_schemas(each)}
        if needs := [
            Need("schema", key) for key in keys if key and key not in self.schemas and not name_problem(key[0])
        ]:
            raise Missing(needs)

    def _with_schemas(self, definition: D) -> D:
        if not (definition.enforce_schema and (definition.input_schema or definition.output_schema)):
            return definition
        given, output = map(self._with_data, (definition.input_schema, definition.output_schema))
        return replace(definition, input_schema=given, output_schema=output)

    def _with_data(self, given: JsonObject | None) -> JsonObject | None:
        """A reference that leads nowhere gets no data, which each check then reports."""
        if not given or not (key := reference_in(given)):
            return given
        if not (found := self.schemas.get(key)):
            return given | {"data": None}
        data = found.data if found.type == "JSON" else None
        return {"name": found.name, "version": found.version, "type": found.type, "data": data}

    def _given_def(self, task: WorkflowTask) -> TaskDef | None:
        return task.task_definition or self.task_defs.get(task.name)

    def _bind(self, task: WorkflowTask, *, forked: bool) -> WorkflowTask:
        def bind_all(tasks: list[WorkflowTask]) -> list[WorkflowTask]:
            return [self._bind(each, forked=forked) for each in tasks]

        bound = copy.copy(task)
        bound.task_definition = self._with_schemas(self._given_def(task) or _made_up(task))
        if task.type in ("SWITCH", "DECISION"):
            bound.decision_cases = {value: bind_all(tasks) for value, tasks in task.decision_cases.items()}
            bound.default_case = bind_all(task.default_case)
        elif task.type == "FORK_JOIN":
            bound.fork_tasks = [bind_all(tasks) for tasks in task.fork_tasks]
        elif task.type == "DO_WHILE":
            bound.loop_over = bind_all(task.loop_over)
        elif task.type == "TRY_CATCH":
            bound.try_tasks, bound.catch_tasks, bound.finally_tasks = map(bind_all, task.phases().values())
        elif not forked and task.sub_workflow_param and (child := _unpinned_child(task)):
            bound.sub_workflow_param = replace(task.sub_workflow_param, version=self.workflow_def(child, None).version)
        return bound


def _unpinned_child(task: WorkflowTask) -> str | None:
    """The child whose version must be fixed now. One that an expression names is found when it is scheduled."""
    params = task.sub_workflow_param
    if task.type != "SUB_WORKFLOW" or not params or params.version is not None or params.workflow_definition:
        return None
    return params.name if params.name and "${" not in params.name else None


def _made_up(task: WorkflowTask) -> TaskDef:
    if task.type not in SYSTEM_TYPES:
        return TaskDef(name=task.name)
    return TaskDef(name=task.name, retry_count=0, response_timeout_seconds=0)
