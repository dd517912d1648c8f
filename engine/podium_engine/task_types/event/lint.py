"""Lint rules for EVENT."""

from collections.abc import Iterator

from podium_engine.definitions.findings import Finding
from podium_engine.definitions.schemes import Schemes
from podium_engine.lint.common import unused
from podium_engine.lint.rules.addresses import check_sink
from podium_engine.lint.task_linter import TaskLinter
from podium_engine.model.definitions import WorkflowTask
from podium_engine.model.payload import Json, JsonObject


class EventLinter(TaskLinter):
    def templates(self, task: WorkflowTask) -> dict[str, Json]:
        return {"sink": task.sink}

    def check_sinks(self, task: WorkflowTask, schemes: Schemes) -> Iterator[Finding]:
        if task.sink:
            yield from check_sink("sink", task.sink, schemes)

    def check_misplaced(self, task: WorkflowTask, inputs: JsonObject) -> Iterator[Finding]:
        if (sink := task.input_parameters.get("sink")) and sink != task.sink:
            yield unused("inputParameters.sink", "beside the task's own sink", "Remove it, or give it another name.")
