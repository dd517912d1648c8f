"""The inputs of a FOR_EACH, and their limits."""

import re
from fractions import Fraction

from podium_engine.definitions.editor_schema.fields import note
from podium_engine.definitions.task_spec import Problems, TaskSpec, placeholder_tasks
from podium_engine.model.definitions import TaskDef, WorkflowTask
from podium_engine.model.large.pointers import is_large_array
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.wire.scalars import as_whole_number

DEFAULT_CONCURRENCY = 10
# Each step rewrites the state of every open item.
MAX_CONCURRENCY = 1000

_PERCENTAGE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,9})?) ?%")
_KINDS = {type(None): "null", dict: "an object", bool: "a boolean", int: "a number", float: "a number"}


def max_concurrency(values: JsonObject) -> int | None:
    """Return None if the input is invalid."""
    given = values.get("maxConcurrency")
    number = DEFAULT_CONCURRENCY if given is None else _whole_number(given)
    return number if number and number <= MAX_CONCURRENCY else None


def tolerated_failures(values: JsonObject, item_count: int) -> int | None:
    """Return None if the input is invalid. A percentage is rounded down."""
    given = values.get("toleratedFailures")
    if isinstance(given, str) and (found := _PERCENTAGE.fullmatch(given)):
        percent = Fraction(found[1])
        return item_count * percent // 100 if percent <= 100 else None
    return 0 if given is None else _whole_number(given)


def _whole_number(value: Json) -> int | None:
    if isinstance(value, bool) or (isinstance(value, float) and not value.is_integer()):
        return None
    number = as_whole_number(value)
    return number if type(number) is int and number >= 0 else None


def input_problems(values: JsonObject) -> Problems:
    if not (isinstance(items := values.get("items"), list) or is_large_array(items)):
        yield "items", f"must be a list, but is {_KINDS.get(type(items), 'a string')}"
    if max_concurrency(values) is None:
        yield "maxConcurrency", f"must be a whole number from 1 to {MAX_CONCURRENCY}"
    if tolerated_failures(values, 0) is None:
        yield "toleratedFailures", 'must be a whole number from 0, or a percentage from "0%" to "100%"'


def _check(task: WorkflowTask, _: TaskDef) -> Problems:
    written = task.input_parameters
    for key, problem in input_problems(written):
        if key not in written:
            yield f"inputParameters.{key}", "is required in a FOR_EACH task"
        elif not (isinstance(written[key], str) and "${" in written[key]):
            yield f"inputParameters.{key}", problem


FOR_EACH = TaskSpec(
    "FOR_EACH",
    "Runs tasks for each item of a list, several items at a time.",
    fields=("loopOver",),
    required=("loopOver",),
    inputs={
        "items": note("The list."),
        "maxConcurrency": note(f"How many items may be open at once; by default {DEFAULT_CONCURRENCY}."),
        "toleratedFailures": note('How many items may fail: a count, or a percentage such as "5%". By default none.'),
    },
    has_fixed_input=True,
    takes_large_values=True,
    outputs=("loopItem", "loopIndex", "results", "failures", "itemCount", "completedCount", "failedCount"),
    other_outputs=("startedCount", "error"),
    has_fixed_output=True,
    skeleton={"inputParameters": {"items": []}, "loopOver": placeholder_tasks(2, "step")},
    check=_check,
    checks_schemas=False,
    is_retriable=False,
)
