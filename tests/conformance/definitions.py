"""Expands the scenarios' short form of a definition into Conductor's JSON."""

from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

TASK_DEF_DEFAULTS = {"retryCount": 0, "retryDelaySeconds": 0}


def workflow_def(name: str, short: Json | list[Any]) -> Json:
    """A list is the definition's tasks; a mapping is the definition itself."""
    fields = {"tasks": short} if isinstance(short, list) else short
    return {"name": f"~{name}", "version": 1, "schemaVersion": 2, **fields, "tasks": _tasks(fields["tasks"])}


def _tasks(shorts: list[Any]) -> list[Json]:
    return [_task({"SIMPLE": short} if isinstance(short, str) else short) for short in shorts]


def _task(short: Json) -> Json:
    (kind,) = (key for key in short if key.isupper())
    task = {"name": f"~{short[kind]}", "taskReferenceName": short[kind], "type": kind}
    for key, value in short.items():
        if key == "input":
            task["inputParameters"] = value
        elif key == "custom":
            task["type"] = f"~{value}"
        elif key == "workflow":
            task["subWorkflowParam"] = {"name": f"~{value}"}
        elif key in ("loopOver", "defaultCase"):
            task[key] = _tasks(value)
        elif key == "forkTasks":
            task[key] = [_tasks(branch) for branch in value]
        elif key == "decisionCases":
            task[key] = {case: _tasks(tasks) for case, tasks in value.items()}
        elif key == "subWorkflowParam" and isinstance(value.get("workflowDefinition"), dict):
            task[key] = {**value, "workflowDefinition": workflow_def("inline", value["workflowDefinition"])}
        elif key != kind:
            task[key] = value
    return task


def nested_tasks(task: Json) -> list[Json]:
    """The tasks written directly inside a task."""
    inline = task.get("subWorkflowParam", {}).get("workflowDefinition")
    lists = [
        task.get("loopOver", []),
        task.get("defaultCase", []),
        *task.get("forkTasks", []),
        *task.get("decisionCases", {}).values(),
        inline["tasks"] if isinstance(inline, dict) else [],
    ]
    return [nested for tasks in lists for nested in tasks]


def walk(tasks: list[Json]) -> Iterator[Json]:
    for task in tasks:
        yield task
        yield from walk(nested_tasks(task))


def task_defs(workflows: list[Json], declared: dict[str, Json | None]) -> list[Json]:
    """One definition for each SIMPLE task and each declared name, except those declared as null."""
    tasks = walk([task for workflow in workflows for task in workflow["tasks"]])
    fields: dict[str, Json | None] = {task["name"]: {} for task in tasks if task["type"] == "SIMPLE"}
    fields.update({f"~{name}": given for name, given in declared.items()})
    return [{"name": name, **TASK_DEF_DEFAULTS, **given} for name, given in fields.items() if given is not None]
