"""The HTTP operator. The call is a job; as in Conductor, the task stays SCHEDULED while it is in flight."""

import math

from podium_engine.decider.escaping import escaped_input
from podium_engine.decider.operator import Operator
from podium_engine.decider.records import finish
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Step
from podium_engine.expressions.positions import value_at
from podium_engine.model.commands import JobDone
from podium_engine.model.jobs import HttpCall
from podium_engine.model.payload import JsonObject
from podium_engine.model.records import Task
from podium_engine.task_types.http.inputs import NOT_IDEMPOTENT, peer_of, request_in
from podium_engine.task_types.http.retry_after import MAX_RETRY_AFTER_SECONDS, seconds_asked_in
from podium_engine.task_types.http.statuses import read_status_rules
from podium_engine.views.stored_inputs import secret_uses


class HttpOperator(Operator):
    """The base of the operators that make HTTP calls."""

    def input(self, run: RunState, step: Step, task: Task) -> JsonObject:
        values = escaped_input(run, step, task, super().input(run, step, task))
        # A retry's input is merged over the previous attempt's, whose uri may have been encoded.
        previous = run.task(task.retried_id) if task.retried_id and "encode" not in values else None
        return values | {"encode": True} if previous and "encode" in run.json(previous.input) else values

    def least_retry_delay_seconds(self, run: RunState, failed: Task) -> int:
        return math.ceil(min(seconds_asked_in(run.json(failed.output), run.now), MAX_RETRY_AFTER_SECONDS))


class Http(HttpOperator):
    def input(self, run: RunState, step: Step, task: Task) -> JsonObject:
        return super().input(run, step, task) | {"asyncComplete": step.task.async_complete}

    def start(self, run: RunState, task: Task, step: Step) -> None:
        values = run.json(task.input)
        try:
            read_status_rules(values)
        except ValueError as error:
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=str(error))
            return
        task.job_id = run.add_job("http", HttpCall(values, secret_uses(task)), task.id, peer=peer_of(values))

    def job_done(self, run: RunState, task: Task, outcome: JobDone) -> None:
        status = value_at(outcome.output, ("statusCode",))
        if outcome.error is not None and status and (why := _why_not_retried(run.json(task.input), status)):
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", output=outcome.output, reason=f"{why} {outcome.error}")
        else:
            super().job_done(run, task, outcome)


def _why_not_retried(task_input: JsonObject, status: int) -> str | None:
    """Return why a failed call that got a response must not be retried.

    A call fails despite an accepted status only when its body cannot be read.
    """
    rules, method = read_status_rules(task_input), str(value_at(request_in(task_input), ("method",))).upper()
    if rules.forbids_retry(status):
        return f"{status} is in nonRetryableStatusCodes."
    if rules.accepts(status) and method in NOT_IDEMPOTENT:
        return f"The {method} got the status {status}, so a retry would do it twice."
    return None
