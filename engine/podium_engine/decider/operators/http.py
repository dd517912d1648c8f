"""HTTP. The call is a job; as in Conductor, the record stays SCHEDULED while it is under way."""

from podium_engine.decider.inputs import secret_uses
from podium_engine.decider.operators.base import Operator
from podium_engine.decider.run import Run
from podium_engine.model.jobs import HttpCall
from podium_engine.model.payload import JsonObject
from podium_engine.model.records import Task
from podium_engine.plan.steps import Step


class Http(Operator):
    waits_to_retry = True
    has_start_delay = True
    uses_input_template = True

    def input(self, run: Run, step: Step, task: Task) -> JsonObject:
        return super().input(run, step, task) | {"asyncComplete": step.task.async_complete}

    def start(self, run: Run, task: Task, step: Step) -> None:
        task.job_id = run.add_job("http", HttpCall(run.json(task.input), secret_uses(task)), task.id)
