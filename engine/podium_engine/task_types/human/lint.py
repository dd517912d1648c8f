"""Lint rules for HUMAN."""

from collections.abc import Iterator

from podium_engine.definitions.findings import Finding, warning
from podium_engine.definitions.human.settings import FIELD, is_restricted, written_settings
from podium_engine.definitions.schemes import Schemes
from podium_engine.expressions.positions import value_at
from podium_engine.lint.rules.addresses import check_sink
from podium_engine.lint.task_linter import TaskLinter
from podium_engine.model.definitions import WorkflowTask
from podium_engine.model.payload import Json, JsonObject

_NO_ASSIGNMENT = f"Give the task a {FIELD} with assignees."
# Inputs of these names look like rules, but are only data.
_RULES = ("assignees", "excludeStarter", FIELD)


class HumanLinter(TaskLinter):
    stored_only_inputs = {
        "__humanTaskDefinition.assignments": _NO_ASSIGNMENT,
        "__humanTaskDefinition.assignee": _NO_ASSIGNMENT,
        "__humanTaskDefinition.autoClaim": _NO_ASSIGNMENT,
        "__humanTaskDefinition.userFormTemplate": f"Give the task a {FIELD} with a form.",
        "__humanTaskDefinition.taskTriggers": "Use a START_WORKFLOW task.",
    }

    def templates(self, task: WorkflowTask) -> dict[str, Json]:
        return {FIELD: written_settings(task)}

    def output_schema(self, task: WorkflowTask) -> Json:
        return value_at(written_settings(task), ("form",))

    def check_sinks(self, task: WorkflowTask, schemes: Schemes) -> Iterator[Finding]:
        if isinstance(sink := value_at(written_settings(task), ("escalation", "sink")), str):
            yield from check_sink(f"{FIELD}.escalation.sink", sink, schemes)

    def check_inputs(self, task: WorkflowTask, inputs: JsonObject) -> Iterator[Finding]:
        if task.optional and is_restricted(task):
            cause = "If this task times out or its settings cannot be resolved, the run continues without an answer."
            yield warning("optional-approval", "optional", cause, "Remove it, or catch the failure with a TRY_CATCH.")

    def check_misplaced(self, task: WorkflowTask, inputs: JsonObject) -> Iterator[Finding]:
        for key in _RULES if not is_restricted(task) else ():
            if key in task.input_parameters:
                cause = f"As an input, {key} is only data, and does not limit who may answer."
                fix = "Move it beside inputParameters." if key == FIELD else f"To enforce it, move it into {FIELD}."
                yield warning("unused-field", f"inputParameters.{key}", cause, fix)
