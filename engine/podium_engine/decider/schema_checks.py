"""Checking inputs and outputs against their JSON Schemas.

A value that cannot be checked counts as violating its schema. A function that returns a problem does so only when
schemas are enforced. Otherwise it logs a warning and returns None.
"""

import hashlib
from collections.abc import Iterable, Iterator

from podium_engine.decider.context import DecisionContext
from podium_engine.decider.state import STEP_BUDGET, RunState
from podium_engine.definitions import json_schema
from podium_engine.definitions.human.state import ANSWER_MEMBER
from podium_engine.definitions.json_schema.meter import MAX_STEPS, Meter
from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.schemas import describe, is_json_schema, reference_in
from podium_engine.definitions.steps import Plan, Step
from podium_engine.expressions import SecretText
from podium_engine.expressions.positions import Stencil, value_at
from podium_engine.model.errors import Invalid, Violation
from podium_engine.model.large.reading import Unreadable, inlined
from podium_engine.model.payload import Json, JsonObject, encode, storable, to_text, with_members_decoded
from podium_engine.model.records import LogLine, Task
from podium_engine.views.stored_inputs import secret_uses

# Tasks that are created together share one budget, plus this much for each, so that a wide fork is bounded too.
_STEPS_PER_TASK = 200
# Members that the engine adds to an input, and that a closed schema would refuse.
_EVENT_MARKS = ("conductor.event.messageId", "conductor.event.name")
_SCHEDULE_MARKS = ("_startedByScheduler", "_scheduledTime", "_executedTime", "_executionId", "_schedulerCron")
_ADDED_TO_ANY = ("__index", "_systemMetadata")
# The members that a handler adds to the output of a task that it ends.
_HANDLER_MARKS = (*_EVENT_MARKS, "workflowId", "taskId", "taskRefName", "reasonForIncompletion")


def admit_run_input(plan: Plan, given: JsonObject, context: DecisionContext, meter: Meter | None = None) -> None:
    """Raise `Invalid` if a new run's input violates an enforced schema."""
    schema = plan.definition.input_schema
    if schema and plan.definition.enforce_schema and context.schema_checks == "enforce":
        found = _verdict(context, schema, _run_input(schema, with_members_decoded(given)), meter or Meter())
        if found:
            raise Invalid([Violation(f"input.{path}".removesuffix("."), message) for path, message in found])


def warn_of_run_input(run: RunState) -> None:
    definition = run.plan.definition
    if definition.input_schema and definition.enforce_schema and run.context.schema_checks == "warn":
        given = _run_input(definition.input_schema, run.json(run.input))
        _check(run, None, "input", definition.input_schema, given, Meter())


def run_output_problem(run: RunState) -> str | None:
    definition = run.plan.definition
    if definition.output_schema and definition.enforce_schema and run.context.schema_checks != "off":
        output = _as_answered(definition.output_schema, run.json(run.execution.output))
        return _check(run, None, "output", definition.output_schema, output, Meter())
    return None


def task_input_problems(run: RunState, tasks: Iterable[Task]) -> Iterator[tuple[Task, str]]:
    meter = None
    for task in tasks if run.context.schema_checks != "off" else ():
        if task.is_open and _may_have(task, '"inputSchema":{'):
            definition = run.step(task).definition
            if definition.input_schema and definition.enforce_schema:
                meter = meter or Meter(MAX_STEPS - _STEPS_PER_TASK)
                meter.allowed += _STEPS_PER_TASK
                if problem := _check(run, task, "input", definition.input_schema, _task_input(run, task), meter):
                    yield task, problem


def task_output_problem(run: RunState, task: Task) -> str | None:
    if run.context.schema_checks == "off" or not _may_have(task, '"outputSchema":{'):
        return None
    definition = run.step(task).definition
    if not (definition.output_schema and definition.enforce_schema):
        return None
    output = _as_answered(definition.output_schema, run.json(task.output))
    if task.kind == "SUB_WORKFLOW":
        output = {key: value for key, value in output.items() if key != "subWorkflowId"}
    return _check(run, task, "output", definition.output_schema, output, Meter())


def answer_violations(run: RunState, step: Step, output: JsonObject) -> list[Violation]:
    """Return the violations of an enforced schema in an output that is offered for a task."""
    schema = step.definition.output_schema
    if not (schema and step.definition.enforce_schema and run.context.schema_checks == "enforce"):
        return []
    if not spec_of(step.kind).checks_schemas:
        return []
    if step.task.type == "SUB_WORKFLOW":
        output = _without(("subWorkflowId",), schema, output)
    return _output_violations(run, schema, _as_answered(schema, with_members_decoded(output)))


def form_violations(run: RunState, form: JsonObject, output: JsonObject) -> list[Violation]:
    """Check an answer against its task's form. Unlike other schemas, a form is enforced under any setting."""
    return _output_violations(run, {"data": form}, output)


def _output_violations(run: RunState, schema: JsonObject, output: JsonObject) -> list[Violation]:
    meter = Meter()
    found = _verdict(run.context, schema, output, meter)
    charge(run, meter.spent)
    return [Violation(f"output.{path}".removesuffix("."), message) for path, message in found]


def charge(run: RunState, steps: float) -> None:
    """Charge the cost of a schema check to the run's step budget for the transaction."""
    run.steps_left -= min(int(steps * STEP_BUDGET / MAX_STEPS), max(run.steps_left, 0))


def _may_have(task: Task, member: str) -> bool:
    """Whether the task may have this schema. Searching a forked child's text saves compiling each child again."""
    return spec_of(task.kind).checks_schemas and (not task.fragment or member in (task.definition or task.fragment))


def _task_input(run: RunState, task: Task) -> Json:
    """Return the input as its author wrote it. Secrets' values are unknown here, so placeholders stand for them."""
    stored = run.json(task.input)
    if task.kind == "SUB_WORKFLOW":
        given = stored.get("workflowInput")
        return _as_written(given) if isinstance(given, dict) else given
    marks = {use.position: SecretText(use.parts) for use in secret_uses(task)}
    marks = {position: mark for position, mark in marks.items() if value_at(stored, position) == mark}
    return _as_written(Stencil(stored, marks).fill(list(marks.values())), spec_of(task.kind).added_inputs)


def _as_written(given: JsonObject, added: tuple[str, ...] = ()) -> JsonObject:
    return {key: value for key, value in given.items() if key not in _ADDED_TO_ANY and key not in added}


def _run_input(schema: JsonObject, given: JsonObject) -> JsonObject:
    return _without((*_EVENT_MARKS, *_SCHEDULE_MARKS), schema, _as_written(given))


def _as_answered(schema: JsonObject, output: JsonObject) -> JsonObject:
    """Return the output without the members that only addressed the message that it came from, or say who sent it."""
    output = _without((ANSWER_MEMBER,), schema, output)
    if _EVENT_MARKS[0] in output:
        return _without(_HANDLER_MARKS, schema, output)
    return _without(("externalId",), schema, output) if "workflowId" in str(output.get("externalId")) else output


def _without(added: tuple[str, ...], schema: JsonObject, value: JsonObject) -> JsonObject:
    """Remove members that the engine added, except those that the schema names: the author relies on them."""
    if value.keys().isdisjoint(added):
        return value
    text = to_text(schema.get("data"))
    return {key: item for key, item in value.items() if key not in added or f'"{key}"' in text}


def _check(run: RunState, task: Task | None, side: str, schema: JsonObject, value: Json, meter: Meter) -> str | None:
    spent_before = meter.spent
    # Placeholders for secrets cannot be encoded, so a value that has any bypasses the cache.
    has_marks = task and task.secret_uses
    found = _violations(schema, value, meter) if has_marks else _verdict(run.context, schema, value, meter)
    charge(run, meter.spent - spent_before)
    if not found:
        return None
    owner = f"task {task.name}" if task else "the workflow"
    reason = storable(f"The {side} of {owner} breaks its schema: {'; '.join(map(str, found))}.")
    if run.context.schema_checks == "enforce":
        return reason
    run.changes.warnings.append((run.execution.id, reason))
    if task:
        run.changes.logs.append(LogLine(task.id, task.execution_id, run.now, reason))
    return None


def _verdict(context: DecisionContext, schema: JsonObject, value: Json, meter: Meter) -> list[Violation]:
    before = meter.spent
    key = (meter.allowed - before, hashlib.sha256(encode([schema, value])).digest())
    if key in context.verdicts:
        found, steps = context.verdicts[key]
        meter.spent += steps
        return found
    found = _violations(schema, value, meter)
    if meter.spent - before > _STEPS_PER_TASK:
        context.verdicts[key] = found, meter.spent - before
    return found


def _violations(schema: JsonObject, value: Json, meter: Meter) -> list[Violation]:
    data = schema.get("data")
    try:
        if data is None and (key := reference_in(schema)):
            raise json_schema.Unusable(f"the schema {describe(key)} is not registered with any data")
        if not data or not is_json_schema(schema):
            return []
        if not isinstance(data, dict):
            raise json_schema.Unusable("the schema's data is not an object")
        return json_schema.violations(data, inlined(value), meter)
    except Unreadable as error:
        return [Violation("", f"cannot be checked: {error}".removesuffix("."))]
    except json_schema.Unusable as error:
        return [Violation("", f"cannot be checked, since {error}")]
