"""Converts runs and task attempts to and from the rows of their tables. This is on the hot path."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any

from podium_engine.model.payload import Payload
from podium_engine.model.records import EXECUTION_STEP_FIELDS, TASK_STEP_FIELDS, Execution, Task

EXECUTION_PAYLOADS = ("variables", "input", "output")
TASK_PAYLOADS = ("input", "output")

_VARIABLES, _INPUT, _OUTPUT = map(Execution.__struct_fields__.index, EXECUTION_PAYLOADS)


def execution_from(row: Sequence[Any]) -> Execution:
    execution = Execution(*row)
    execution.variables = Payload(row[_VARIABLES])
    execution.input, execution.output = Payload(row[_INPUT]), Payload(row[_OUTPUT])
    return execution


def task_from(row: Sequence[Any]) -> Task:
    task = Task(*row)
    task.input, task.output = Payload(row[-2]), Payload(row[-1])
    return task


def _row_maker(fields: Iterable[str], payloads: Sequence[str]) -> Callable[[Any], Sequence[Any]]:
    return attrgetter(*(name for name in fields if name not in payloads), *(f"{name}.column" for name in payloads))


# A row that is written has its payloads last.
execution_row = _row_maker(Execution.__struct_fields__, EXECUTION_PAYLOADS)
task_row = _row_maker(Task.__struct_fields__, TASK_PAYLOADS)
execution_step_row = _row_maker(["id", *EXECUTION_STEP_FIELDS], ["output"])
task_step_row = _row_maker(["id", *TASK_STEP_FIELDS], ["output"])
