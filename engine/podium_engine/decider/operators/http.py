"""HTTP. The call is a job; as in Conductor, the record stays SCHEDULED while it is under way."""

import math

from podium_engine.decider.escaping import escaped_input
from podium_engine.decider.inputs import secret_uses
from podium_engine.decider.operators.base import Operator
from podium_engine.decider.retry_after import MAX_RETRY_AFTER_SECONDS, seconds_asked_in
from podium_engine.decider.run import Run
from podium_engine.model.jobs import HttpCall
from podium_engine.model.payload import JsonObject
from podium_engine.model.records import Task
from podium_engine.plan.steps import Step


class Calling(Operator):
    """What HTTP and HTTP_POLL share."""

    waits_to_retry = True
    has_start_delay = True
    uses_input_template = True

    def input(self, run: Run, step: Step, task: Task) -> JsonObject:
        return escaped_input(run, step, task, super().input(run, step, task))

    def least_retry_delay_seconds(self, run: Run, failed: Task) -> int:
        return math.ceil(min(seconds_asked_in(run.json(failed.output), run.now), MAX_RETRY_AFTER_SECONDS))


class Http(Calling):
    def input(self, run: Run, step: Step, task: Task) -> JsonObject:
        return super().input(run, step, task) | {"asyncComplete": step.task.async_complete}

    def start(self, run: Run, task: Task, step: Step) -> None:
        task.job_id = run.add_job("http", HttpCall(run.json(task.input), secret_uses(task)), task.id)
