"""Tasks that a worker polls: SIMPLE, DYNAMIC, and any type that Podium does not run itself."""

from msgspec.structs import replace

from podium_engine.decider.inputs import BadInput, CannotMap, resolve_parameters
from podium_engine.decider.limits.callers import why_not_for_a_worker
from podium_engine.decider.operator import Operator
from podium_engine.decider.records import TaskPosition, draft
from podium_engine.decider.secrets.reading import as_names
from podium_engine.decider.state import RunState
from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.steps import Step
from podium_engine.expressions import java_text
from podium_engine.model.payload import JsonObject, to_text
from podium_engine.model.records import Task
from podium_engine.model.wire import name_problem


class Worker(Operator):
    def draft(self, run: RunState, step: Step, place: TaskPosition) -> Task:
        task = draft(run, step, place)
        if task.kind in ("SIMPLE", "DYNAMIC"):
            task.task_type = step.task.name
        if not task.task_type.strip():
            raise CannotMap(f"The task {task.name} has no name, so no worker could poll for it.")
        if run.progress.limits and (why := why_not_for_a_worker(run, step, task.task_type)):
            raise CannotMap(why)
        return task

    def input_to_store(self, run: RunState, step: Step, task: Task) -> JsonObject:
        with_template = spec_of(step.kind).uses_input_template
        return resolve_parameters(run, step, task.id, with_template=with_template, keeps_text=True)


class Dynamic(Worker):
    def map(self, run: RunState, step: Step, place: TaskPosition) -> list[Task]:
        name = _chosen_name(run, step)
        catalog = run.context.catalog.under(run.plan.pinned) if step.pinned_names else run.context.catalog
        definition = catalog.task_def(name) or replace(step.definition, name=name)
        [task] = super().map(run, step.renamed(definition), place)
        task.definition = to_text(definition)
        return [task]


def _chosen_name(run: RunState, step: Step) -> str:
    key = step.task.dynamic_task_name_param or ""
    try:
        chosen = as_names(run, resolve_parameters(run, step, None).get(key), f"The input {key!r}")
    except BadInput as error:
        raise CannotMap(f"Task {step.ref}: {error}") from None
    name = "" if chosen is None else java_text(chosen)
    if problem := name_problem(name) if name else "is missing or null":
        raise CannotMap(
            f"Cannot map a dynamic task: the input {key!r}, which names the task for {step.ref}, {problem}."
        )
    return name
