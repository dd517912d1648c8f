"""The WAIT operator."""

from podium_engine.decider.deadlines import END_OF_TIME
from podium_engine.decider.inputs import BadInput, without_large_values
from podium_engine.decider.operator import Operator
from podium_engine.decider.records import finish
from podium_engine.decider.secrets.reading import real_value
from podium_engine.decider.state import RunState
from podium_engine.definitions.inputs.waits import duration_ms, until_ms
from podium_engine.definitions.steps import Step
from podium_engine.expressions import java_text
from podium_engine.model.payload import JsonObject
from podium_engine.model.records import Task

# The callbackAfterSeconds that Conductor shows on a WAIT with no end.
_FOR_EVER_SECONDS = 2**31 - 1


class Wait(Operator):
    def start(self, run: RunState, task: Task, step: Step) -> None:
        try:
            ends_at = _end_time(real_value(run, without_large_values(run, _times_in(run.json(task.input)))), run.now)
        except (ValueError, BadInput) as error:
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=str(error))
            return
        task.status, task.updated_at = "IN_PROGRESS", run.now
        if ends_at is None:
            task.callback_seconds = _FOR_EVER_SECONDS
        elif ends_at > run.now:
            task.due_at, task.callback_seconds = ends_at, (ends_at - run.now) // 1000
        else:
            finish(run, task, "COMPLETED")


def _times_in(values: JsonObject) -> JsonObject:
    return {key: values.get(key) for key in ("duration", "until")}


def _end_time(values: JsonObject, now: int) -> int | None:
    duration, until = (
        "" if values.get(key) is None else java_text(values[key]).strip() for key in ("duration", "until")
    )
    if duration and until:
        raise ValueError("Both 'duration' and 'until' specified. Please provide only one input")
    if duration:
        return min(now + duration_ms(duration), END_OF_TIME)
    return until_ms(until) if until else None
