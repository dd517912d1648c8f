"""Polling. The task cycles through three states: calling (`job_id`), checking the response, and waiting (`due_at`)."""

from podium_engine.decider.deadlines import is_going, later
from podium_engine.decider.inputs import members_of_run
from podium_engine.decider.records import finish, store_output, withdraw_work
from podium_engine.decider.scripts import evaluate
from podium_engine.decider.state import RunState
from podium_engine.definitions.inputs.script_members import members_named
from podium_engine.definitions.steps import Step
from podium_engine.expressions.conditions import compile_condition
from podium_engine.model.commands import JobDone
from podium_engine.model.jobs import HttpCall
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.records import Task
from podium_engine.model.scripts import ScriptResult
from podium_engine.task_types.http.inputs import peer_of
from podium_engine.task_types.http.retry_after import seconds_asked_in
from podium_engine.task_types.http.rules import HttpOperator
from podium_engine.task_types.http_poll.settings import Polling, has_computed_condition, read_polling
from podium_engine.views.stored_inputs import secret_uses

# Besides 5xx, the statuses that mean "ask again later".
_TRANSIENT_STATUSES = (408, 425, 429)
# JavaScript's false values. NaN leaves the sandbox as text, and a body that is a bare `false` or `null` is text too.
_NOT_YET = (None, False, "", "NaN", "false", "null")


class HttpPoll(HttpOperator):
    proceeds = True

    def start(self, run: RunState, task: Task, step: Step) -> None:
        try:
            if read_polling(run.json(task.input)).condition is None and has_computed_condition(step.task):
                raise ValueError("terminationCondition is empty once its expression is resolved.")
        except ValueError as error:
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=str(error))
            return
        task.status, task.reason = "IN_PROGRESS", None
        _call(run, task)

    def wake(self, run: RunState, task: Task) -> None:
        if is_going(run):
            _call(run, task)

    def job_done(self, run: RunState, task: Task, outcome: JobDone) -> None:
        """Store a call's result.

        An error means that no call can succeed; a transient failure is an `error` in the output.
        """
        output = (outcome.output or {}) | {"pollCount": task.poll_count}
        if outcome.error is not None:
            finish(run, task, "FAILED", output=output, reason=outcome.error)
        elif store_output(run, task, output):
            withdraw_work(run, task)
            task.updated_at = run.now
            run.progress.agenda.append(("proceed", task.id))

    def proceed(self, run: RunState, task: Task, step: Step) -> None:
        if task.job_id or task.due_at:
            return
        polling, output = read_polling(run.json(task.input)), run.json(task.output)
        response = _response(output)
        status = response["statusCode"] if type(response.get("statusCode")) is int else 200
        if "error" in output:
            _wait_for_next_poll(run, task, polling, str(output["error"]))
        elif polling.statuses.accepts(status):
            _act_on(run, task, polling, _evaluate_condition(run, task, polling.condition))
        else:
            problem = f"The response was {status} {response.get('reasonPhrase') or ''}".strip()
            if polling.statuses.forbids_retry(status):
                reason = f"{problem}, which is in nonRetryableStatusCodes."
                finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=reason)
            elif status >= 500 or status in _TRANSIENT_STATUSES:
                _wait_for_next_poll(run, task, polling, problem)
            else:
                finish(run, task, "FAILED", reason=f"{problem}. To go on polling, list it in acceptedStatusCodes.")


def _call(run: RunState, task: Task) -> None:
    task.poll_count += 1
    task.due_at = task.callback_seconds = 0
    task.updated_at = run.now
    last = {key: value for key, value in run.json(task.output).items() if key != "nextPollTime"}
    if store_output(run, task, last | {"pollCount": task.poll_count}):
        values = run.json(task.input)
        task.job_id = run.add_job(
            "http", HttpCall(values, secret_uses(task), is_poll=True), task.id, peer=peer_of(values)
        )


def _response(output: JsonObject) -> JsonObject:
    response = output.get("response")
    return response if isinstance(response, dict) else {}


def _evaluate_condition(run: RunState, task: Task, condition: str | None) -> ScriptResult:
    if condition is None:
        return ScriptResult(True)
    key = f"{task.id} {task.poll_count}"
    values = {} if key in run.progress.answers else _condition_input(run, task, condition)
    return evaluate(run, key, "javascript", condition, compile_condition(condition), values)


def _condition_input(run: RunState, task: Task, condition: str) -> JsonObject:
    named, output = members_named(condition), run.json(task.output)
    # Orkes's examples read `$.output.body` as well as `$.output.response.body`.
    read = {None} if named is None else named.get("output", set())
    short = {key: value for key, value in _response(output).items() if read & {key, None}}
    own = {"input": run.json(task.input), "output": short | output}
    others = members_of_run(run, None if named is None else {key: named[key] for key in named.keys() - own.keys()})
    return others | {key: value for key, value in own.items() if named is None or key in named}


def _act_on(run: RunState, task: Task, polling: Polling, verdict: ScriptResult) -> None:
    value: Json = verdict.value
    if verdict.error is not None:
        reason = f"The terminationCondition could not be evaluated: {verdict.error}"
        finish(run, task, "FAILED" if verdict.timed_out else "FAILED_WITH_TERMINAL_ERROR", reason=reason)
    elif isinstance(value, int | float) and value < 0:
        finish(run, task, "FAILED", reason=f"The terminationCondition gave {value} at poll {task.poll_count}.")
    elif value == {}:
        reason = "The terminationCondition gave a function, a promise or {}. To call a function, put () after it."
        finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=reason)
    elif value in _NOT_YET:
        _wait_for_next_poll(run, task, polling, None)
    else:
        finish(run, task, "COMPLETED")


def _wait_for_next_poll(run: RunState, task: Task, polling: Polling, problem: str | None) -> None:
    output = run.json(task.output) | ({"error": problem} if problem else {})
    if task.poll_count >= polling.max_count:
        reason = f"The terminationCondition was not met in {task.poll_count} polls, which is the maxPollCount."
        finish(run, task, "FAILED", output=output, reason=f"{reason} Last: {problem}" if problem else reason)
        return
    task.callback_seconds = polling.delay_seconds(task.poll_count, seconds_asked_in(output, run.now))
    task.due_at, task.updated_at = later(run.now, task.callback_seconds), run.now
    store_output(run, task, output | {"nextPollTime": task.due_at})
