"""Registered definitions, as far as they have been loaded, and binding them into snapshots."""

import copy
from collections.abc import Iterable

from msgspec.structs import replace

from podium_engine.model.definitions import Snapshot, TaskDef, WorkflowDef, WorkflowTask, walk
from podium_engine.model.errors import no_such_definition
from podium_engine.model.needs import Missing, Need
from podium_engine.model.wire import name_problem
from podium_engine.plan.steps import Plan

_MAX_ENTRIES = 10_000


class Catalog:
    """Valid for one revision of the metadata. A look-up that has not been loaded raises `Missing`."""

    def __init__(self, revision: int = 0) -> None:
        self.revision = revision
        self.workflow_defs: dict[tuple[str, int | None], WorkflowDef | None] = {}
        self.task_defs: dict[str, TaskDef | None] = {}
        self._plans: dict[tuple[str, int | None], Plan] = {}

    def at_revision(self, revision: int) -> "Catalog":
        overgrown = len(self.workflow_defs) + len(self.task_defs) > _MAX_ENTRIES
        return self if revision == self.revision and not overgrown else Catalog(revision)

    def workflow_def(self, name: str, version: int | None) -> WorkflowDef:
        self._require([(name, version)], [])
        if definition := self.workflow_defs.get((name, version)):
            return definition
        raise no_such_definition(name, version)

    def task_def(self, name: str) -> TaskDef | None:
        self._require([], [name])
        return self.task_defs.get(name)

    def registered_plan(self, name: str, version: int | None) -> Plan:
        if (name, version) not in self._plans:
            self._plans[name, version] = self.plan(self.workflow_def(name, version), trusted=True)
        return self._plans[name, version]

    def plan(self, definition: WorkflowDef, *, trusted: bool) -> Plan:
        tasks = [task for _, task in walk(definition.tasks)]
        unpinned = filter(None, map(_unpinned_child, tasks))
        self._require([(name, None) for name in unpinned], [task.name for task in tasks])
        bound = [self._bind(task, forked=False) for task in definition.tasks]
        return Plan(Snapshot(replace(definition, tasks=bound), trusted))

    def fragments(self, children: list[WorkflowTask]) -> list[Snapshot]:
        """Bind the children of a dynamic fork. Only a worker may get the secrets of a registered TaskDef."""
        self._require([], [task.name for _, task in walk(children)])
        return [
            Snapshot(
                WorkflowDef(tasks=[self._bind(child, forked=True)]),
                trusted=False,
                trusted_task_defs=[
                    task.task_reference_name
                    for _, task in walk([child])
                    if task.type == "SIMPLE" and task.task_definition is None
                ],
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

    def _bind(self, task: WorkflowTask, *, forked: bool) -> WorkflowTask:
        def bind_all(tasks: list[WorkflowTask]) -> list[WorkflowTask]:
            return [self._bind(each, forked=forked) for each in tasks]

        bound = copy.copy(task)
        bound.task_definition = task.task_definition or self.task_defs.get(task.name) or _made_up(task, forked)
        if task.type in ("SWITCH", "DECISION"):
            bound.decision_cases = {value: bind_all(tasks) for value, tasks in task.decision_cases.items()}
            bound.default_case = bind_all(task.default_case)
        elif task.type == "FORK_JOIN":
            bound.fork_tasks = [bind_all(tasks) for tasks in task.fork_tasks]
        elif task.type == "DO_WHILE":
            bound.loop_over = bind_all(task.loop_over)
        elif not forked and task.sub_workflow_param and (child := _unpinned_child(task)):
            bound.sub_workflow_param = replace(task.sub_workflow_param, version=self.workflow_def(child, None).version)
        return bound


def _unpinned_child(task: WorkflowTask) -> str | None:
    """The child whose version must be fixed now. One that an expression names is found when it is scheduled."""
    params = task.sub_workflow_param
    if task.type != "SUB_WORKFLOW" or not params or params.version is not None or params.workflow_definition:
        return None
    return params.name if params.name and "${" not in params.name else None


def _made_up(task: WorkflowTask, forked: bool) -> TaskDef:
    if task.type == "SIMPLE" and not forked:
        return TaskDef(name=task.name)
    return TaskDef(name=task.name, retry_count=0, response_timeout_seconds=0)
