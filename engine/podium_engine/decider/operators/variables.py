"""SET_VARIABLE and NOOP."""

from podium_engine.decider.operators.base import Operator
from podium_engine.decider.records import finish
from podium_engine.decider.run import Run
from podium_engine.model.payload import JsonObject, encode
from podium_engine.model.records import Task
from podium_engine.plan.steps import Step

MAX_VARIABLES_BYTES = 256 * 1024


class Noop(Operator):
    def input(self, run: Run, step: Step, task: Task) -> JsonObject:
        return {}

    def start(self, run: Run, task: Task, step: Step) -> None:
        finish(run, task, "COMPLETED")


class SetVariable(Operator):
    knows_task_id = False

    def start(self, run: Run, task: Task, step: Step) -> None:
        variables = encode(run.json(run.execution.variables) | run.json(task.input))
        if len(variables) > MAX_VARIABLES_BYTES:
            reason = f"The variables would be {len(variables)} bytes of JSON; the limit is {MAX_VARIABLES_BYTES}."
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=reason)
        else:
            run.execution.variables = variables.decode()
            finish(run, task, "COMPLETED")
