"""SET_VARIABLE: copies its input into the run's variables."""

from podium_engine.decider.operator import Operator
from podium_engine.decider.records import finish
from podium_engine.decider.state import RunState
from podium_engine.decider.variables import set_variables
from podium_engine.definitions.registry import TaskType
from podium_engine.definitions.steps import Step
from podium_engine.definitions.task_spec import TaskSpec, no_destination
from podium_engine.model.records import Task


class SetVariable(Operator):
    knows_task_id = False

    def start(self, run: RunState, task: Task, step: Step) -> None:
        problem = set_variables(run, run.json(task.input))
        finish(run, task, "FAILED_WITH_TERMINAL_ERROR" if problem else "COMPLETED", reason=problem)


_SPEC = TaskSpec(
    "SET_VARIABLE",
    "Each input replaces the variable of its name.",
    skeleton={"inputParameters": {}},
    sets_variables=True,
    destination=no_destination,
    takes_large_values=True,
)


SET_VARIABLE = TaskType(_SPEC, SetVariable())
