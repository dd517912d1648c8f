"""The registry of task types.

A task type is a spec and some parts. Each layer declares the base class of the part that it uses, such as the decider's
`Operator`, and looks it up here. The types import the layers, so the registry loads them by name, on
first use. No module may therefore use the registry while it is being imported.

Definitions are looked up by *name*, and task attempts by *kind*. For a built-in type the two are equal. An added type,
which is only a spec and a function, has the kind `ADDED_KIND` in a run whose snapshot lists it, and is a worker's task
in any other. A look-up by kind thus gives the same result on every server, whichever added types it has.
"""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.metadata import entry_points
from typing import NamedTuple, TypeVar, cast

from podium_engine.definitions.task_spec import TaskSpec
from podium_engine.model.definitions import ADDED_KIND

P = TypeVar("P")

ENTRY_POINT_GROUP = "podium.task_types"
_PACKAGE = "podium_engine.task_types"


class TaskType:
    def __init__(self, spec: TaskSpec, *parts: object, is_added: bool = False) -> None:
        self.spec = spec
        self.is_added = is_added
        self._parts = parts

    def with_parts(self, *parts: object) -> "TaskType":
        return TaskType(self.spec, *self._parts, *parts, is_added=self.is_added)

    def part(self, base: Callable[..., P]) -> P | None:
        """Return the part that is an instance of `base`. It is typed as a callable, since it may be abstract."""
        assert isinstance(base, type)
        return cast("P | None", next((each for each in self._parts if isinstance(each, base)), None))


class Requirements(ABC):
    """The part of an added type that says whether this process can run it."""

    @abstractmethod
    def advice(self) -> str | None:
        """Return what would make this process meet the requirements, as an instruction, or None if it does."""

    @abstractmethod
    def is_left_to_workers(self, name: str) -> bool: ...


@cache
def task_types() -> dict[str, TaskType]:
    """Return every registered type by name, in the order in which editors offer them, whether it can run or not."""
    return _built_in() | _plugins().types


@cache
def _built_in() -> dict[str, TaskType]:
    found: dict[str, TaskType] = {}
    for entry in pkgutil.resolve_name(f"{_PACKAGE}:REGISTERED"):
        task_type = pkgutil.resolve_name(f"{_PACKAGE}.{entry}")
        if task_type.spec.name in found:
            raise ValueError(f"Two task types are named {task_type.spec.name}; the second is {entry}.")
        found[task_type.spec.name] = task_type
    return found


class _Plugins(NamedTuple):
    types: dict[str, TaskType]
    problems: dict[str, str]


@cache
def _plugins() -> _Plugins:
    """Load the types of installed packages. One that is faulty is left out, so that it harms no other."""
    types: dict[str, TaskType] = {}
    problems: dict[str, str] = {}
    sources: dict[str, str] = {}
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda each: (each.name, each.value)):
        source = f"{entry.value} of the package {entry.dist.name}" if entry.dist else entry.value
        try:
            loaded = entry.load()
        except (Exception, SystemExit) as error:
            problems[entry.name] = f"The plugin {source} could not be imported: {type(error).__name__}: {error}"
            continue
        if not (isinstance(loaded, TaskType) and loaded.is_added):
            problems[entry.name] = f"The plugin {source} is not the result of added_type()."
        elif (name := loaded.spec.name) in _built_in():
            problems[name] = f"The plugin {source} is ignored, since {name} is a built-in type."
        elif name in sources:
            # Choosing one could silently change what a definition does.
            problems[name] = f"The plugins {sources[name]} and {source} are ignored, since both add {name}."
            types.pop(name, None)
        else:
            types[name], sources[name] = loaded, source
    return _Plugins(types, problems)


def plugin_problems() -> dict[str, str]:
    """Return why each faulty plugin was left out, by the name of its type or else of its entry point."""
    return _plugins().problems


def is_plugin(name: str) -> bool:
    return name in _plugins().types


def added_type_names() -> list[str]:
    """Return the added types that this process can run for the current namespace."""
    return sorted(name for name, each in task_types().items() if each.is_added and not advice_to_run(name))


def advice_to_run(name: str) -> str | None:
    """For an added type that this process cannot run, or a faulty plugin's, return a sentence on what is lacking."""
    if name not in task_types():
        return plugin_problems().get(name)
    requires = task_types()[name].part(Requirements)
    if requires and requires.is_left_to_workers(name):
        return f"PODIUM_WORKER_TASK_TYPES leaves {name} to workers."
    advice = requires and requires.advice()
    return f"To have the server run {name}, {advice}." if advice else None


def type_named(name: str) -> TaskType:
    """Return the type that a definition names. A name that is not registered is a task for a worker."""
    return task_types().get(name) or task_types()["SIMPLE"]


def spec_named(name: str) -> TaskSpec:
    return type_named(name).spec


def type_of_kind(kind: str) -> TaskType:
    """Return the type whose rules apply to a `Task.kind` or a `Step.kind`."""
    found: TaskType = pkgutil.resolve_name(f"{_PACKAGE}.added:SHARED") if kind == ADDED_KIND else type_named(kind)
    return task_types()["SIMPLE"] if found.is_added else found


# The decider calls this several times for each task. Definitions choose the kinds, so the cache is bounded.
@lru_cache(maxsize=1024)
def spec_of(kind: str) -> TaskSpec:
    return type_of_kind(kind).spec
