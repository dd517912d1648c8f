"""When a task becomes claimable or times out. Its queue row is derived from these rules."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import msgspec

from podium_engine.decider.limits.task_limits import counts_against_limit, queue_of
from podium_engine.decider.records import is_polled
from podium_engine.decider.state import RunState
from podium_engine.definitions.limits.response_timeouts import response_timeout_seconds
from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.steps import Step
from podium_engine.model.pauses import PausedTime, postponed, suspended
from podium_engine.model.payload import JsonObject, decode
from podium_engine.model.records import OpenTask, Task

# Timeouts may be any 64-bit number of seconds, but a stored time has to fit in 64 bits of milliseconds.
END_OF_TIME = 2**62
_AT = attrgetter("at")


class Deadline(msgspec.Struct, frozen=True):
    at: int
    setting: str
    seconds: int


def later(moment: int, seconds: int) -> int:
    at = moment + seconds * 1000 if seconds > 0 else moment
    return at if at < END_OF_TIME else END_OF_TIME


def is_going(run: RunState) -> bool:
    return run.execution.status == "RUNNING" and not run.execution.is_held


def deadline_after(since: int, seconds: int, paused_times: Sequence[PausedTime]) -> int:
    """Like `later`, without counting the paused times. While one lasts, the result is that of a suspended timer."""
    return postponed(later(since, seconds), since, paused_times) if paused_times else later(since, seconds)


def deadlines(task: Task, step: Step, paused_times: Sequence[PausedTime] = ()) -> Iterator[Deadline]:
    """Yield the timeouts of an open task that would have an effect, in the order in which they are checked.

    The response timeout ignores `paused_times`, so that a dead worker's task is ready again when its queue is resumed.
    """
    definition, polled = step.definition, is_polled(task)
    # A TRY_CATCH's timeouts apply only to its try list, so that they never interrupt its catch or finally list.
    # Those of a FOR_EACH stop likewise once it is cancelling its items.
    if task.kind in ("TRY_CATCH", "FOR_EACH") and not _is_trying(decode(task.output.text)):
        return
    if definition.timeout_policy != "ALERT_ONLY":
        if (seconds := definition.total_timeout_seconds) > 0:
            yield Deadline(
                deadline_after(task.first_scheduled_at, seconds, paused_times), "totalTimeoutSeconds", seconds
            )
        started_at = task.started_at if polled else task.scheduled_at
        if (seconds := definition.timeout_seconds) > 0 and started_at:
            at = deadline_after(started_at, task.delay_seconds + seconds, paused_times)
            yield Deadline(at, "timeoutSeconds", seconds)
        if (seconds := definition.poll_timeout_seconds or 0) > 0 and polled and task.status == "SCHEDULED":
            yield Deadline(deadline_after(task.due_at, seconds, paused_times), "pollTimeoutSeconds", seconds)
    if task.status == "IN_PROGRESS" and (seconds := response_timeout_seconds(task.kind, step.task, definition)) > 0:
        yield Deadline(later(task.updated_at, task.callback_seconds + seconds), "responseTimeoutSeconds", seconds)


def _is_trying(output: JsonObject) -> bool:
    return output.get("phase", "try") == "try" and "error" not in output


def has_own_timer(task: Task) -> bool:
    """Whether `due_at` is a timer for the decider. For a worker's task it is when the task becomes claimable."""
    return not is_polled(task)


def queue_row(
    task: Task,
    step: Step,
    *,
    priority: int,
    paused: bool,
    now: int,
    held: bool = False,
    paused_times: Sequence[PausedTime] = (),
) -> OpenTask:
    """`paused` and `held` describe the task's run, and `paused_times` its queue."""
    queue, polled = queue_of(task), is_polled(task)
    queued = queue is not None and task.status == "SCHEDULED"
    ready = queued and task.due_at <= now and (polled or not paused) and not held
    # Timeouts are not checked while the run is paused or waits for a permit. The row is recomputed afterwards.
    wake_times = [] if paused or held else list(map(_AT, deadlines(task, step, paused_times)))
    rests = (paused or held) and spec_of(task.kind).repeats
    if (queued and task.due_at > now) or (task.due_at > 0 and not polled and not rests):
        wake_times.append(_own_timer(task, now, paused_times) if paused_times else task.due_at)
    ready_at = max(task.due_at, task.scheduled_at) if ready else None
    wake_at = min(wake_times) if wake_times else None
    holds_slot_of = task.def_name if counts_against_limit(task) else None
    return OpenTask(task.id, task.execution_id, queue, -priority, ready_at, wake_at, holds_slot_of)


def _own_timer(task: Task, now: int, paused_times: Sequence[PausedTime]) -> int:
    """A repeating task whose next call is due waits for the end of its queue's pause."""
    is_call_due = task.started_at and task.due_at <= now and spec_of(task.kind).repeats
    return next((suspended(each.pause_id) for each in paused_times if is_call_due and not each.end), task.due_at)
