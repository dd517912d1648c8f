"""A cache of registered definitions, and the binding of a definition into a snapshot."""

from collections import ChainMap
from collections.abc import Hashable, Iterable, MutableMapping
from functools import cached_property
from typing import TypeVar

from msgspec.structs import replace

from podium_engine.definitions.caching import may_lead_to_caching
from podium_engine.definitions.pins import Bodies, Definition, Pinned, to_pins
from podium_engine.definitions.registry import added_type_names, spec_of
from podium_engine.definitions.schemas import SchemaKey, enforced_schemas, reference_in
from podium_engine.definitions.steps import Plan, Step
from podium_engine.definitions.written_names import (
    Name,
    failure_workflow_of,
    names_in_workflow,
    names_reached_by,
    schemas_of,
)
from podium_engine.model.definitions import SchemaDef, Snapshot, TaskDef, WorkflowDef, WorkflowTask, walk
from podium_engine.model.errors import no_such_definition
from podium_engine.model.namespaces.current import context_of, current_namespace
from podium_engine.model.needs import Missing, Need
from podium_engine.model.payload import JsonObject
from podium_engine.model.wire import name_problem

_MAX_ENTRIES = 10_000
_MAX_PLAN_BYTES = 64_000_000
# Each level costs a query. Deeper definitions are pinned later, by the first child that is near enough to them.
_MAX_LEVELS = 200

D = TypeVar("D", WorkflowDef, TaskDef)


class Catalog:
    """Valid for one revision of the metadata. A look-up that has not been loaded raises `Missing`."""

    def __init__(self, revision: int = 0) -> None:
        self.revision = revision
        # A message for several namespaces is applied by one task, so the caller may be working for another.
        self._namespace = current_namespace.get()
        self.workflow_defs: MutableMapping[tuple[str, int | None], WorkflowDef | None] = {}
        self.task_defs: MutableMapping[str, TaskDef | None] = {}
        self.schemas: MutableMapping[SchemaKey, SchemaDef | None] = {}
        self._plans: dict[Hashable, Plan] = {}
        self._plan_bytes = 0
        self._tasks: dict[tuple[str, int], dict[str, WorkflowTask]] = {}
        self._bodies: Bodies = {}
        # By the `id` of a definition, which is held so that the id stays unique. The search is repeated for each level
        # that is loaded.
        self._names: dict[int, tuple[WorkflowDef, set[Name]]] = {}

    @cached_property
    def _added_types(self) -> list[str]:
        return context_of(self._namespace).run(added_type_names)

    def at_revision(self, revision: int) -> "Catalog":
        entries = len(self.workflow_defs) + len(self.task_defs) + len(self.schemas)
        overgrown = max(entries, len(self._bodies)) > _MAX_ENTRIES or self._plan_bytes > _MAX_PLAN_BYTES
        if revision == self.revision and not overgrown:
            return self
        return context_of(self._namespace).run(Catalog, revision)

    def under(self, pinned: Pinned) -> "Catalog":
        """Return the catalog as a run sees it: its pinned copies first, and the current definitions for the rest."""
        view = Catalog(self.revision)
        view.workflow_defs = ChainMap(pinned.workflow_defs, self.workflow_defs)
        view.task_defs = ChainMap(pinned.task_defs, self.task_defs)
        view.schemas = ChainMap(pinned.schemas, self.schemas)
        view._bodies, view._names, view._added_types = self._bodies, self._names, self._added_types
        return view

    def find_workflow(self, name: str, version: int | None) -> WorkflowDef | None:
        if (name, version) not in self.workflow_defs:
            self._require([(name, version)], [])
        return self.workflow_defs.get((name, version))

    def find_task(self, name: str) -> TaskDef | None:
        if name not in self.task_defs:
            self._require([], [name])
        return self.task_defs.get(name)

    def workflow_def(self, name: str, version: int | None) -> WorkflowDef:
        if definition := self.find_workflow(name, version):
            return definition
        raise no_such_definition(name, version)

    def workflow_tasks(self, name: str, version: int) -> dict[str, WorkflowTask]:
        """Return a workflow's tasks by reference. A workflow that is not registered has none."""
        if (name, version) not in self._tasks:
            definition = self.find_workflow(name, version)
            tasks = walk(definition.tasks) if definition else ()
            self._tasks[name, version] = {task.task_reference_name: task for _, task in tasks}
        return self._tasks[name, version]

    def task_def(self, name: str) -> TaskDef | None:
        if definition := self.find_task(name):
            self._require_schemas([definition])
        return definition and self._with_schemas(definition)

    def registered_plan(self, name: str, version: int | None) -> Plan:
        if plan := self._plans.get((name, version)):
            return plan
        definition = self.workflow_def(name, version)
        # Limits are looked up by the version's number.
        self.workflow_defs.setdefault((name, definition.version), definition)
        return self._remember((name, version), self._plan(definition, self, trusted=True))

    def pinned_plan(self, parent: Plan, name: Name) -> Plan:
        """The plan of a workflow as it was when a run of `parent` began."""
        if plan := self._plans.get((parent.hash, name)):
            return plan
        own, for_starts = self._views(parent, is_started=name.is_started)
        plan = own._plan(own.workflow_def(name.name, name.version), for_starts, trusted=True)
        return self._remember((parent.hash, name), plan)

    def plan(self, definition: WorkflowDef, *, trusted: bool) -> Plan:
        return self._plan(_as_inline(definition), self, trusted=trusted)

    def inline_plan(self, parent: Plan, definition: WorkflowDef, *, is_started: bool, trusted: bool) -> Plan:
        """The plan of a workflow that is written out in `parent`."""
        own, for_starts = self._views(parent, is_started=is_started)
        return own._plan(_as_inline(definition), for_starts, trusted=trusted)

    def fragments(self, children: list[WorkflowTask], fork: Step, plan: Plan) -> list[Snapshot]:
        """Bind the children of a dynamic fork. Only a worker may get the secrets of a registered TaskDef."""
        written, pinned = {each.name for each in fork.pinned_names}, plan.pinned
        view = self.under(
            Pinned(
                {key: each for key, each in pinned.workflow_defs.items() if key[0] in written},
                {name: each for name, each in pinned.task_defs.items() if name in written},
                pinned.schemas if written else {},
            )
        )
        view._added_types = plan.snapshot.added_types
        tasks = [task for _, task in walk(children)]
        view._require([], [task.name for task in tasks])
        view._require_schemas(map(view._given_def, tasks))
        latest = {name for name, version in pinned.workflow_defs if version is None and name in written}
        return [
            Snapshot(
                WorkflowDef(tasks=[view._bind(child, versioned=latest)]),
                trusted=False,
                trusted_task_defs=[
                    task.task_reference_name
                    for _, task in walk([child])
                    if task.type == "SIMPLE" and task.task_definition is None
                ],
                inside=fork.inside,
                written_names=sorted(written & {each.name for each in _reached_by([child])}),
                added_types=view._added_types,
            )
            for child in children
        ]

    def _views(self, parent: Plan, *, is_started: bool) -> "tuple[Catalog, Catalog]":
        """Return two catalogs for a run that `parent` starts: for its own definitions, and for workflows that it
        starts.

        A run from a START_WORKFLOW takes the second from the current definitions. Otherwise a workflow that starts
        itself would never pick up a change.
        """
        for_starts = self.under(parent.pinned_for_starts)
        if is_started:
            return for_starts, self
        own = self.under(parent.pinned)
        own._added_types = parent.snapshot.added_types
        return own, for_starts

    def _remember(self, key: Hashable, plan: Plan) -> Plan:
        self._plans[key] = plan
        self._plan_bytes += len(plan.text)
        return plan

    def _plan(self, definition: WorkflowDef, for_starts: "Catalog", *, trusted: bool) -> Plan:
        tasks = [task for _, task in walk(definition.tasks)]
        unversioned = set(filter(None, map(_unversioned_child, tasks)))
        self._require([(name, None) for name in unversioned], [task.name for task in tasks])
        self._require_schemas([definition, *map(self._given_def, tasks)])
        bound = [self._bind(task, versioned=unversioned) for task in definition.tasks]
        needed, started = self._reachable([*failure_workflow_of(definition), *_reached_by(bound)])
        return Plan(
            Snapshot(
                replace(self._with_schemas(definition), tasks=bound),
                trusted,
                pins=to_pins(needed, self._bodies),
                started_pins=to_pins(for_starts._reachable(started)[0], self._bodies),
                added_types=self._added_types,
                caches=may_lead_to_caching(definition),
            )
        )

    def _reachable(self, names: list[Name]) -> tuple[dict[Name, Definition | None], list[Name]]:
        """Return the definitions reachable from these names, and the START_WORKFLOW targets at which the search
        stopped.

        An unregistered workflow or schema is left out, so that it can still be registered before it is needed.
        """
        found: dict[Name, Definition | None] = {}
        started: list[Name] = []
        for _ in range(_MAX_LEVELS):
            started += [name._replace(is_started=False) for name in names if name.is_started]
            if not (level := {name for name in names if not name.is_started} - found.keys()):
                break
            names = []
            for name, definition in self._find(level).items():
                found[name] = definition
                if isinstance(definition, WorkflowDef):
                    names += self._names_in(definition)
                elif isinstance(definition, TaskDef):
                    names += schemas_of(definition)
        return {name: each for name, each in found.items() if each or name.kind == "task_def"}, started

    def _names_in(self, definition: WorkflowDef) -> set[Name]:
        if id(definition) not in self._names:
            self._names[id(definition)] = definition, set(names_in_workflow(definition))
        return self._names[id(definition)][1]

    def _find(self, names: Iterable[Name]) -> dict[Name, Definition | None]:
        found: dict[Name, Definition | None] = {}
        needs = []
        for each in names:
            kind, name, version, _ = each
            try:
                if kind == "task_def":
                    found[each] = self.task_defs[name]
                else:
                    found[each] = (self.schemas if kind == "schema" else self.workflow_defs)[name, version]
            except KeyError:
                needs.append(Need(kind, (name,) if kind == "task_def" else (name, version)))
        if needs:
            raise Missing(needs)
        return found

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
        """Fill in the data of a schema reference. An unknown reference gets none, which each check then reports."""
        if not given or not (key := reference_in(given)):
            return given
        if not (found := self.schemas.get(key)):
            return given | {"data": None}
        data = found.data if found.type == "JSON" else None
        return {"name": found.name, "version": found.version, "type": found.type, "data": data}

    def _given_def(self, task: WorkflowTask) -> TaskDef | None:
        if own := task.task_definition:
            return _as_inline(own) if own.is_limited else own
        return self.task_defs.get(task.name)

    def _default_def(self, task: WorkflowTask) -> TaskDef:
        if spec_of(task.type).is_system or task.type in self._added_types:
            return TaskDef(name=task.name, retry_count=0, response_timeout_seconds=0)
        return TaskDef(name=task.name)

    def _bind(self, task: WorkflowTask, *, versioned: set[str]) -> WorkflowTask:
        """The sub-workflows named in `versioned` get their latest version, if they have none."""

        bound = task.with_nested(lambda each: self._bind(each, versioned=versioned))
        bound.task_definition = self._with_schemas(self._given_def(task) or self._default_def(task))
        if task.sub_workflow_param and (child := _unversioned_child(task)) and child in versioned:
            bound.sub_workflow_param = replace(task.sub_workflow_param, version=self.workflow_def(child, None).version)
        return bound


def _as_inline(definition: D) -> D:
    """Clear `createTime`. An inline copy of a registered definition would otherwise follow the original's limits."""
    return definition if definition.create_time is None else replace(definition, create_time=None)


def _reached_by(tasks: list[WorkflowTask]) -> list[Name]:
    return [name for _, task in walk(tasks) for name in names_reached_by(task)]


def _unversioned_child(task: WorkflowTask) -> str | None:
    """Return the name of the child whose version must be pinned now.

    A computed name is resolved when it is scheduled.
    """
    params = task.sub_workflow_param
    if task.type != "SUB_WORKFLOW" or not params or params.version is not None or params.workflow_definition:
        return None
    return params.name if params.name and "${" not in params.name else None
