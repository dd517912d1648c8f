"""Escaping the values in a task's script, URI or body, so that they cannot be read as syntax.

Where each value begins and ends is known only while the author's text is resolved. So the input is stored with its
values escaped, and means the same in a retry or a rerun. Secrets are escaped later, when they are filled in.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from podium_engine.decider.inputs import resolve
from podium_engine.decider.state import RunState
from podium_engine.definitions.registry import spec_of, type_named
from podium_engine.definitions.steps import Step
from podium_engine.expressions import SecretText, Template, compile_template
from podium_engine.expressions.braces import split_expressions, unescape
from podium_engine.expressions.escaping.script_text import fill_script
from podium_engine.expressions.positions import Position, Stencil, value_at
from podium_engine.expressions.settings import TASK_ID
from podium_engine.model.definitions import ADDED_KIND, type_of
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.records import Task
from podium_engine.model.secret_text import parts_of, text_of


class Written(NamedTuple):
    """An input as its author wrote it, and how to resolve it."""

    parameters: Json
    trusted: bool
    task_id: str | None


class Pieces(NamedTuple):
    texts: list[str]
    # One value between each pair of texts. A value's parts alternate between text and references to secrets.
    values: list[Sequence[str]]


class Escaper(ABC):
    """The part of a task type that escapes the values in texts other than scripts."""

    @abstractmethod
    def escape(self, run: RunState, written: Written, values: JsonObject) -> JsonObject: ...


def escaped_input(run: RunState, step: Step, task: Task, values: JsonObject) -> JsonObject:
    """Return `values` escaped. They are the task's resolved input, including that of its definition's template."""
    given = step.task.input_parameters
    defaults = {key: value for key, value in step.definition.input_template.items() if given.get(key) is None}
    for written in (Written(given, step.trusted, task.id), Written(defaults, step.trusts_definition, task.id)):
        values = _escaped(run, task.task_type if task.kind == ADDED_KIND else task.kind, written, values)
    return values


def escaped_fork_input(run: RunState, step: Step, values: JsonObject) -> JsonObject:
    """Escape the inputs of a dynamic fork's children, where they are written out in the fork's definition."""
    fork, written = step.task, step.task.input_parameters
    kinds: dict[Position, Json] = {}
    if isinstance(items := written.get("forkTaskInputs"), list):
        kinds = {("forkTaskInputs", index): values.get("forkTaskType") for index in range(len(items))}
    elif isinstance(tasks := values.get(key := fork.dynamic_fork_tasks_param or ""), list):
        for index, task in enumerate(tasks):
            kind = kinds[key, index, "inputParameters"] = type_of(task)
            if isinstance(ref := value_at(task, ("taskReferenceName",)), str):
                kinds[fork.dynamic_fork_tasks_input_param_name or "", ref] = kind
    inputs = {
        position: _escaped(run, str(kind), Written(parameters, step.trusted, None), value_at(values, position))
        for position, kind in kinds.items()
        if isinstance(parameters := value_at(written, position), dict)
    }
    escaped: JsonObject = Stencil(values, inputs).fill(list(inputs.values()))
    return escaped


def _escaped(run: RunState, kind: str, written: Written, values: JsonObject) -> JsonObject:
    for position, language in spec_of(kind).scripts(values).items():
        if pieces := pieces_at(run, written, position):
            values = Stencil(values, [position]).fill([text_of(fill_script(language, *pieces))])
    task_type = type_named(kind)
    # In a run that leaves an added type to workers, they get its input as it is.
    is_for_worker = task_type.is_added and kind not in run.plan.snapshot.added_types
    escaper = None if is_for_worker else task_type.part(Escaper)
    return escaper.escape(run, written, values) if escaper else values


def originals_at(run: RunState, written: Written, position: Position) -> Sequence[Json]:
    """Return the values in the text at this position, as JSON values and not as text."""
    _, expressions = _compiled(value_at(written.parameters, position), prefix="")
    return list(resolve(run, expressions, trusted=written.trusted, task_id=written.task_id, secrets=True))


def pieces_at(run: RunState, written: Written, position: Position) -> Pieces | None:
    """Split the text at this position into its literal texts and its values. Return None if it has no values."""
    text = value_at(written.parameters, position)
    if not isinstance(text, str) or isinstance(text, SecretText) or "${" not in text:
        return None
    # A fork leaves these expressions for its child to resolve, and escaping would break them.
    if written.task_id is None and (TASK_ID in text or "$${" in text):
        return None
    texts, expressions = _compiled(text)
    if len(texts) == 1 or texts == ["", ""]:
        return None
    values = resolve(run, expressions, trusted=written.trusted, task_id=written.task_id, secrets=True)
    return Pieces(texts, list(map(_parts, values)))


def _parts(in_text: str) -> Sequence[str]:
    first, *rest = parts_of(in_text)
    return first[1:], *rest


@lru_cache(maxsize=256)
def _compiled(text: str, prefix: str = " ") -> tuple[list[str], Template]:
    """Return the literal texts, and a template for the values between them.

    The template gives each value as text after `prefix`. With an empty prefix, each value keeps its JSON type.
    """
    parts = split_expressions(text)
    expressions = [f"{prefix}${{{body}}}" for body in parts[1::2]]
    return [unescape(each) for each in parts[::2]], compile_template(expressions)
