"""The lint rules that an added type brings."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from typing import TypeAlias

from podium_engine.definitions.findings import Finding, error, warning
from podium_engine.lint.task_linter import TaskLinter
from podium_engine.model.definitions import WorkflowTask
from podium_engine.model.payload import JsonObject

# Takes a task's inputs as they are written. Yields the name of each wrong one, what is wrong, and what to do.
Lint: TypeAlias = Callable[[JsonObject], Iterable[tuple[str, str, str]]]


class AddedLinter(TaskLinter):
    def __init__(self, lint: Lint | None) -> None:
        self._lint = lint

    def check_inputs(self, task: WorkflowTask, inputs: JsonObject) -> Iterator[Finding]:
        try:
            for name, cause, fix in self._lint(deepcopy(inputs)) if self._lint else ():
                yield error("bad-input", f"inputParameters.{name}", str(cause), str(fix))
        except Exception as raised:
            cause = f"The lint function of {task.type} raised {type(raised).__name__}: {raised}"
            yield warning("plugin-error", "type", cause, "Report this to the plugin's authors.")
