"""The part of an added type that says how its jobs are run."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeAlias

from podium_engine.model.payload import JsonObject
from podium_engine.task_types.added.context import JobContext

# Takes the task's input and returns its output.
Run: TypeAlias = Callable[[JsonObject, JobContext], Awaitable[JsonObject]]


@dataclass(frozen=True)
class Function:
    """`added_type` describes the fields."""

    run: Run | str
    secret_variables: tuple[str, ...]
    at_once: int
    timeout_seconds: float
