"""Reads the scenario files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from tests.conformance.definitions import Json, task_defs, workflow_def
from tests.conformance.nesting import nest

HERE = Path(__file__).parent
KEYS = {"tasks", "definition", "workflows", "taskDefs", "start", "steps", "expect", "differs", "harms"}


@dataclass(frozen=True)
class Scenario:
    name: str
    workflows: list[Json]
    task_defs: list[Json]
    steps: list[Json]
    differs: str | None
    harms: str | None

    def __str__(self) -> str:
        return self.name


def load_scenarios() -> list[Scenario]:
    """Every scenario, named `<file>/<key>`."""
    return [_scenario(name, data) for name, data in _entries()]


def _entries() -> Iterator[tuple[str, Json]]:
    containers = _read(HERE / "containers.yaml")
    for path in sorted((HERE / "scenarios").glob("*.yaml")):
        for key, data in _read(path).items():
            name = f"{path.stem}/{key}"
            if "records" not in data:
                yield name, data
                continue
            for place, container in containers.items():
                if place not in data.get("except", []):
                    yield f"{name}_{place}", nest(data, container)


def _read(path: Path) -> Json:
    """Keys that start with a dot only hold YAML anchors."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    with path.open(encoding="utf-8") as file:
        return {key: value for key, value in yaml.load(file, loader).items() if not key.startswith(".")}


def _scenario(name: str, data: Json) -> Scenario:
    if unknown := data.keys() - KEYS:
        raise ValueError(f"{name}: unknown keys {sorted(unknown)}; a scenario takes {sorted(KEYS)}")
    shorts: dict[str, Any] = dict(data.get("workflows", {}))
    steps = [{step: None} if isinstance(step, str) else step for step in _flatten(data.get("steps", []))]
    if "tasks" in data:
        shorts["main"] = {**data.get("definition", {}), "tasks": data["tasks"]}
        if data.get("start") is not False:
            steps.insert(0, {"start": data.get("start")})
    if "expect" in data:
        steps.append({"expect": data["expect"]})
    workflows = [workflow_def(key, short) for key, short in shorts.items()]
    tasks = task_defs(workflows, data.get("taskDefs", {}))
    return Scenario(name, workflows, tasks, steps, data.get("differs"), data.get("harms"))


def _flatten(steps: list[Any]) -> Iterator[Any]:
    for step in steps:
        yield from _flatten(step) if isinstance(step, list) else [step]
