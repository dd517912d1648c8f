"""The scenarios cover every task type and every recovery operation in each kind of container."""

import re
from collections.abc import Iterator
from itertools import product

from tests.conformance.definitions import Json, nested_tasks
from tests.conformance.runner import Scenario, load_scenarios

SCENARIOS = load_scenarios()

CONTAINERS = {"FORK_JOIN", "DO_WHILE", "SWITCH", "SUB_WORKFLOW"}
TASK_FORMS = {
    "SIMPLE",
    "DYNAMIC",
    "custom",
    "SWITCH value-param",
    "SWITCH javascript",
    "DECISION",
    "FORK_JOIN",
    "JOIN",
    "EXCLUSIVE_JOIN",
    "FORK_JOIN_DYNAMIC forkTaskInputs",
    "FORK_JOIN_DYNAMIC dynamicForkTasksParam",
    "FORK_JOIN_DYNAMIC dynamicForkJoinTasksParam",
    "DO_WHILE",
    "DO_WHILE items",
    "DO_WHILE _items",
    "DO_WHILE keepLastN",
    "SUB_WORKFLOW",
    "SUB_WORKFLOW inline",
    "SUB_WORKFLOW computed",
    "START_WORKFLOW",
    "WAIT",
    "HUMAN",
    "INLINE",
    "LAMBDA",
    "JSON_JQ_TRANSFORM",
    "HTTP",
    "NOOP",
    "SET_VARIABLE",
    "TERMINATE",
    "EVENT",
    "PULL_WORKFLOW_MESSAGES",
}
OPERATION_FORMS = {
    "retry",
    "retry resumeSubworkflowTasks",
    "restart",
    "restart useLatestDefinitions",
    "rerun",
    "rerun from",
    "skip",
    "resetCallbacks",
    "pause",
    "resume",
    "terminate",
}


def form(kind: str, keys: set[str], known: set[str]) -> str:
    return next((f"{kind} {key}" for key in sorted(keys) if f"{kind} {key}" in known), kind)


def task_form(task: Json) -> str:
    if task["type"].startswith("~"):
        return "custom"
    keys = {*task, *task.get("inputParameters", {}), task.get("evaluatorType", "")}
    if definition := task.get("subWorkflowParam", {}).get("workflowDefinition"):
        keys.add("computed" if isinstance(definition, str) else "inline")
    return form(task["type"], keys, TASK_FORMS)


def placements(scenario: Scenario) -> Iterator[tuple[str, str]]:
    """Each task that the main workflow reaches, with the container directly around it."""
    registered = {workflow["name"]: workflow["tasks"] for workflow in scenario.workflows}
    pending = list(registered.get("~main", []))
    while pending:
        parent = pending.pop()
        inside = nested_tasks(parent) or registered.get(parent.get("subWorkflowParam", {}).get("name"), [])
        yield from ((task_form(task), parent["type"]) for task in inside)
        pending += inside


def accepted_operations(scenario: Scenario) -> Iterator[str]:
    for step in scenario.steps:
        verb, argument = next(iter(step.items()))
        if "answer" not in step:
            yield form(verb, set(argument) if isinstance(argument, dict) else set(), OPERATION_FORMS)


def test_every_task_type_runs_in_every_container():
    covered = {placement for scenario in SCENARIOS for placement in placements(scenario)}
    assert set(product(TASK_FORMS, CONTAINERS)) - covered == set()


def test_every_operation_is_applied_to_every_container_in_a_scenario_that_conductor_passes():
    covered = {
        (operation, container)
        for scenario in SCENARIOS
        if not scenario.differs
        for operation, (_, container) in product(accepted_operations(scenario), placements(scenario))
    }
    assert set(product(OPERATION_FORMS, CONTAINERS)) - covered == set()


def test_every_scenario_asserts_something():
    checks = {"expect", "elapse", "polled", "answer"}
    assert [s.name for s in SCENARIOS if not any(checks & step.keys() for step in s.steps)] == []


def test_names_are_unique():
    assert len({scenario.name for scenario in SCENARIOS}) == len(SCENARIOS)


def test_differences_have_slugs():
    slugs = {scenario.differs for scenario in SCENARIOS if scenario.differs or scenario.harms}
    assert [slug for slug in slugs if not re.fullmatch(r"[a-z]+(-[a-z]+)*", slug or "")] == []
