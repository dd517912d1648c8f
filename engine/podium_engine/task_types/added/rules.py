"""The operator of every added type. An attempt alternates between a job (`job_id`) and a delay that the job asked for.

The job's kind is the type's name.
"""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from podium_engine.decider.deadlines import is_going, later
from podium_engine.decider.escaping import escaped_input
from podium_engine.decider.limits.callers import why_not_to_publish
from podium_engine.decider.operator import Operator
from podium_engine.decider.records import finish, withdraw_work
from podium_engine.decider.state import RunState
from podium_engine.definitions.registry import type_named
from podium_engine.definitions.steps import Step
from podium_engine.model.commands import JobDone
from podium_engine.model.http.retry_after import seconds_asked
from podium_engine.model.jobs import AddedCall, Postponement
from podium_engine.model.payload import JsonObject, decode, storable, to_text
from podium_engine.model.records import Task
from podium_engine.model.wording import duration_in_words
from podium_engine.task_types.http.inputs import peer_of
from podium_engine.views.stored_inputs import secret_uses

_MAX_BACKOFF_SECONDS = 60
_SCHEME = re.compile(r"^(?!https?:)[a-z][a-z0-9+.-]*://", re.IGNORECASE)


class Delays(msgspec.Struct, frozen=True):
    """The `own_state` of an attempt that has been postponed. Only delays count, so a pause or an outage does not."""

    count: int = 0
    seconds: int = 0
    progress: str = ""

    @classmethod
    def of(cls, task: Task) -> "Delays":
        return msgspec.json.decode(task.own_state, type=cls) if task.own_state else cls()


class Peer(NamedTuple):
    """The part of an added type that names what its job will call."""

    of: Callable[[JsonObject], str | None] | None


class Added(Operator):
    def input(self, run: RunState, step: Step, task: Task) -> JsonObject:
        return escaped_input(run, step, task, super().input(run, step, task))

    def start(self, run: RunState, task: Task, step: Step) -> None:
        # By name, since a server that lacks the type must decide alike.
        if task.task_type == "KAFKA_PUBLISH" and (why := why_not_to_publish(run, step)):
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=why)
            return
        task.status, task.own_state = "IN_PROGRESS", None
        _call(run, task)

    def wake(self, run: RunState, task: Task) -> None:
        if is_going(run):
            task.due_at, task.callback_seconds, task.updated_at = 0, 0, run.now
            _call(run, task)

    def job_done(self, run: RunState, task: Task, outcome: JobDone) -> None:
        if outcome.postponement:
            _postpone(run, task, outcome.postponement)
        else:
            task.reason = None
            if (past := Delays.of(task)).progress:
                task.own_state = to_text(Delays(past.count, past.seconds))
            super().job_done(run, task, outcome)


def _call(run: RunState, task: Task) -> None:
    progress = Delays.of(task).progress
    call = AddedCall(run.json(task.input), secret_uses(task), task.ref, task.retry_count, task.iteration, progress)
    task.job_id = run.add_job(task.task_type, call, task.id, peer=_peer(task))


def _peer(task: Task) -> str:
    """Return the host and port that the job will call. Without one it still runs, and takes turns by root run alone."""
    peer = type_named(task.task_type).part(Peer)
    if not (peer and peer.of):
        return ""
    try:
        named = peer.of(decode(task.input.text))
        return storable(peer_of({"uri": _SCHEME.sub("", named or "")}))
    except Exception:
        return ""


def _postpone(run: RunState, task: Task, asked: Postponement) -> None:
    past = Delays.of(task)
    past = Delays(past.count, past.seconds + asked.held_seconds, asked.progress or past.progress)
    if (left := asked.max_wait_seconds - past.seconds) <= 0:
        reason = f"Gave up after waiting for {duration_in_words(past.seconds * 1000)}: {asked.reason}"
        finish(run, task, "FAILED", reason=reason)
        return
    given = seconds_asked(asked.retry_after, run.now)
    if given > left:
        reason = f"The delay that was asked for is more than the {left:,} seconds left to wait: {asked.reason}"
        finish(run, task, "FAILED", reason=reason)
        return
    seconds = math.ceil(given) or min(2 ** min(past.count, 10), _MAX_BACKOFF_SECONDS, left)
    withdraw_work(run, task)
    task.own_state = to_text(Delays(past.count + 1, past.seconds + seconds, past.progress))
    task.reason, task.callback_seconds = storable(asked.reason), seconds
    task.due_at, task.updated_at = later(run.now, seconds), run.now
