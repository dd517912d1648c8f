"""Mistakes that Conductor registers without a word. Podium registers them too, and says so."""

from collections.abc import Iterable, Iterator, Mapping

from podium_engine.expressions import expression_problem, find_expressions
from podium_engine.model.definitions import TaskDef, WorkflowDef, WorkflowTask, walk
from podium_engine.model.errors import Violation
from podium_engine.model.payload import JsonObject
from podium_engine.plan.checks import check_task
from podium_engine.plan.json_schema import schema_problem
from podium_engine.plan.schemas import all_enforced_schemas

# Conductor runs these itself, in optional modules. Here they wait for a worker, like any unknown type.
_NOT_BUILT_IN = ("KAFKA_PUBLISH", "JDBC", "HTTP_POLL", "LLM_", "GENERATE_", "CALL_MCP_TOOL", "LIST_MCP_TOOLS")


def warnings(definition: WorkflowDef, task_defs: Mapping[str, TaskDef | None]) -> Iterator[Violation]:
    """For a definition that has passed the checks."""
    tasks = list(walk(definition.tasks))
    refs = {task.task_reference_name for _, task in tasks}
    templates = [(f"{path}.inputParameters", task.input_parameters) for path, task in tasks]
    for path, template in [*templates, ("outputParameters", definition.output_parameters)]:
        for location, text in find_expressions(template):
            if problem := expression_problem(text, refs):
                yield Violation(path + location, problem[0])
    forks_dynamically = any(task.type == "FORK_JOIN_DYNAMIC" for _, task in tasks)
    for path, task in tasks:
        yield from check_task(path, task, task_defs)
        if task.type.startswith(_NOT_BUILT_IN):
            yield Violation(f"{path}.type", f"Podium does not run {task.type} itself; a worker must poll that queue")
        if task.type == "JOIN" and not forks_dynamically:
            for index, ref in enumerate(task.join_on):
                if ref not in refs:
                    yield Violation(
                        f"{path}.joinOn[{index}]", f"no task has the reference {ref!r}, so it waits for ever"
                    )
    yield from _forks_without_joins("tasks", definition.tasks, is_joined=False)
    yield from schema_warnings(all_enforced_schemas(definition))


def schema_warnings(schemas: Iterable[tuple[str, JsonObject]]) -> Iterator[Violation]:
    for path, given in schemas:
        data = given.get("data")
        if data and (problem := schema_problem(data) if isinstance(data, dict) else "is not an object"):
            yield Violation(f"{path}.data", problem)
        elif not data and not given.get("name"):
            yield Violation(path, "has neither data nor a name, so it checks nothing. The JSON Schema goes in data")


def _forks_without_joins(path: str, tasks: list[WorkflowTask], *, is_joined: bool) -> Iterator[Violation]:
    """`is_joined` says whether a JOIN comes after this whole list."""
    for index, task in enumerate(tasks):
        join_follows = tasks[index + 1].type == "JOIN" if index + 1 < len(tasks) else is_joined
        if task.type in ("FORK_JOIN", "FORK_JOIN_DYNAMIC") and not join_follows:
            yield Violation(f"{path}[{index}]", "is a fork with no JOIN after it, which fails the run")
        for name, nested in task.task_lists():
            inherits = task.type == "FORK_JOIN" or (join_follows and task.type != "DO_WHILE")
            yield from _forks_without_joins(f"{path}[{index}].{name}", nested, is_joined=inherits)
