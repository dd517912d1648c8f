"""Replies: messages that end a waiting task. Each is applied, buffered, found to be a duplicate, or dead-lettered.

All of that happens under the run's lock, so a task cannot open between the search for it and the buffering of its
reply. Only a reply that is applied uses up its idempotency key, so a dead letter can be sent again.
"""

from collections.abc import Sequence

import msgspec

from podium_engine.decider.attempts.results import merge, why_no_result
from podium_engine.decider.messages import resends
from podium_engine.decider.messages.reply_targets import addressee, steps_meant, why_late, why_never
from podium_engine.decider.schema_checks import answer_violations
from podium_engine.decider.state import RunState
from podium_engine.definitions.registry import spec_of
from podium_engine.model.commands import Reply
from podium_engine.model.errors import Invalid, Violation
from podium_engine.model.records import BufferedMessage, Outcome, Receipt, Task
from podium_engine.views.message_secrets import read_message

MAX_BUFFERED_REPLIES = 1000
REDELIVERED = "This message has been delivered before."
ALLOW_IDENTICAL = "allowIdenticalReplies"
IDENTICAL = (
    "An identical answer came less than 5 minutes before, so this is taken for a resend. If it is a new answer, "
    f"give it an idempotency key of its own, or give the task the input {ALLOW_IDENTICAL}: true."
)


class Arrival(msgspec.Struct):
    """A reply with its arrival time and expiry, as it is buffered."""

    expires_at: int
    reply: Reply
    received_at: int = 0
    fingerprint: str = ""


def receive(run: RunState, reply: Reply) -> Outcome:
    origin, execution = reply.origin, run.execution
    if run.has_receipt(origin.key):
        return run.record(origin, "DUPLICATE", REDELIVERED)
    # A replayed dead letter gets its receipt only when it is applied, so that it can be replayed again.
    if not origin.replay:
        run.add_receipt(origin.key)
    elif earlier := [item for item, early in _buffered(run) if early.reply.origin.key == origin.key]:
        _drop(run, earlier)
    # A replay skips this check, because the operator has seen why the message was rejected.
    if other_use := resends.other_use_of_key(run, reply):
        if not origin.replay:
            return run.record(origin, "DEAD_LETTER", other_use)
    elif _has_used_key(run, reply):
        return run.record(origin, "DUPLICATE", f"The idempotency key {reply.idempotency_key!r} has been used before.")
    if not execution.is_open:
        return run.record(origin, "DEAD_LETTER", f"The workflow had already ended as {execution.status}.")
    if execution.generation and run.now - origin.age_ms < execution.created_at:
        return run.record(origin, "DEAD_LETTER", "It was sent before the workflow was restarted.")
    task, arrival = addressee(run, reply), arrival_of(run, reply)
    if not task and (why := why_never(run, reply) or _why_late(run, reply)):
        return run.record(origin, "DEAD_LETTER", why)
    if may_be_resend(run, reply, task) and has_had(run, arrival.fingerprint):
        return run.record(origin, "DEAD_LETTER", IDENTICAL)
    if task:
        return _deliver(run, task, arrival)
    if violations := foreseen_violations(run, reply):
        return run.record(origin, "DEAD_LETTER", _violation_reason(violations))
    if len(_buffered(run)) >= MAX_BUFFERED_REPLIES:
        return run.record(
            origin, "DEAD_LETTER", f"It came before its task, as {MAX_BUFFERED_REPLIES} others already have."
        )
    return buffer(run, arrival)


def _why_late(run: RunState, reply: Reply) -> str | None:
    """Return why a reply is too late. A replay, or a reply to a task that allows identical ones, never is."""
    # While the agenda has actions, the loop's next iteration may be about to start.
    if run.progress.is_deciding:
        return None
    takes_any = any(step.task.input_parameters.get(ALLOW_IDENTICAL) is True for step in steps_meant(run, reply))
    task = run.newest(reply.ref) if reply.ref and not (takes_any or reply.origin.replay) else None
    return why_late(run, reply) if task and task.executed else None


def arrival_of(run: RunState, reply: Reply) -> Arrival:
    return Arrival(run.now + run.context.buffer_replies_ms, reply, run.now, resends.fingerprint_of(reply.origin))


def buffer(run: RunState, early: Arrival) -> Outcome:
    run.buffer("reply", early)
    run.progress.reply_expires_at = min(early.expires_at, run.progress.reply_expires_at or early.expires_at)
    task = f", {early.reply.ref}" if early.reply.ref else ""
    return run.record(early.reply.origin, "KEPT", f"It came before its task{task}.")


def buffered_replies(run: RunState) -> list[Arrival]:
    return [early for _, early in _buffered(run)]


def may_be_resend(run: RunState, reply: Reply, task: Task | None) -> bool:
    """Whether only the reply's content can show that it is a resend.

    A replay is deliberate, and a workflow never resends its own event.
    """
    if reply.idempotency_key or reply.origin.replay or reply.origin.source.startswith("conductor:"):
        return False
    inputs = [run.json(task.input)] if task else [step.task.input_parameters for step in steps_meant(run, reply)]
    return not any(each.get(ALLOW_IDENTICAL) is True for each in inputs)


def has_had(run: RunState, fingerprint: str) -> bool:
    since = run.now - resends.RESEND_WINDOW_MS
    is_buffered = any(early.fingerprint == fingerprint and early.received_at > since for early in buffered_replies(run))
    return is_buffered or resends.lately_applied_to(run, fingerprint) is not None


def foreseen_violations(run: RunState, reply: Reply) -> list[Violation]:
    """Check an early reply against its task's schema. A WAIT or a HUMAN task has no other output to merge with."""
    match steps_meant(run, reply):
        case [step] if reply.status == "COMPLETED" and spec_of(step.kind).is_completed_by_caller:
            return answer_violations(run, step, reply.output)
    return []


def deliver_buffered(run: RunState) -> bool:
    """Handle the oldest buffered reply whose task has opened or never will. Return whether there was one."""
    if not (buffered := _buffered(run)):
        return False
    run.require_newest(early.reply.ref for _, early in buffered if early.reply.ref)
    for item, early in buffered:
        if early.reply.origin.replay and run.has_receipt(early.reply.origin.key):
            run.record(early.reply.origin, "DUPLICATE", "Its dead letter has been applied or discarded since.")
        elif task := addressee(run, early.reply):
            # The task has yet to send its request, and ending it now would withdraw that.
            if spec_of(task.kind).sends_request and (task.job_id or not task.started_at):
                continue
            _deliver(run, task, early)
        elif why := why_never(run, early.reply):
            run.record(early.reply.origin, "DEAD_LETTER", why)
        else:
            continue
        _drop(run, [item])
        return True
    return False


def expire_buffered(run: RunState) -> None:
    if run.progress.reply_expires_at and run.progress.reply_expires_at <= run.now:
        expired = [(item, early) for item, early in _buffered(run) if early.expires_at <= run.now]
        _give_up(run, expired, "It came before its task, which had still not opened when the time to keep it ran out.")


def give_up_on_buffered(run: RunState) -> None:
    _give_up(
        run, _buffered(run), f"It came before its task, and the workflow ended as {run.execution.status} without it."
    )


def apply(run: RunState, task: Task, arrival: Arrival) -> None:
    """Apply a reply to its task. If the output violates the task's schema, raise `Invalid` and change nothing."""
    reply, answer = arrival.reply, arrival.reply.origin.answer
    merge(
        run,
        task,
        reply.status,
        reply.output,
        reason=reply.reason,
        worker_id=answer.worker_id if answer else None,
        replaces_output=reply.replaces_output,
        is_message=not answer,
    )
    if reply.idempotency_key:
        key = resends.key_in(run, reply.idempotency_key)
        run.changes.receipts.append(Receipt(key, run.execution.id, run.now, reply.digest, task.id))
    if arrival.fingerprint and not task.is_open:
        resends.note_applied(run, arrival.fingerprint, arrival.received_at, task.id)
    if reply.origin.replay:
        run.add_receipt(reply.origin.key)


def _deliver(run: RunState, task: Task, arrival: Arrival) -> Outcome:
    reply = arrival.reply
    if why := why_no_result(run, task):
        return run.record(reply.origin, "DEAD_LETTER", why)
    if reply.ends_only_waits and not spec_of(task.kind).takes_signals and not run.step(task).task.async_complete:
        why = f"{task.name} is a {task.kind} task, and replies are set to end only WAIT and asyncComplete tasks."
        return run.record(reply.origin, "DEAD_LETTER", why)
    try:
        apply(run, task, arrival)
    except Invalid as error:
        return run.record(reply.origin, "DEAD_LETTER", _violation_reason(error.violations))
    return run.record(reply.origin, "APPLIED", f"Ended {task.name} as {task.status}.")


def _violation_reason(violations: Sequence[Violation]) -> str:
    return f"It breaks the task's schema, so the task still waits: {'; '.join(map(str, violations))}."


def _has_used_key(run: RunState, reply: Reply) -> bool:
    if not (key := reply.idempotency_key):
        return False
    is_buffered = any(early.reply.idempotency_key == key for early in buffered_replies(run))
    return is_buffered or run.has_receipt(resends.key_in(run, key))


def _buffered(run: RunState) -> list[tuple[BufferedMessage, Arrival]]:
    if run.progress.reply_expires_at is None:
        return []
    return [(item, read_message(item.body, Arrival)) for item in run.buffered("reply")]


def _give_up(run: RunState, buffered: list[tuple[BufferedMessage, Arrival]], why: str) -> None:
    for _, early in buffered:
        run.record(early.reply.origin, "DEAD_LETTER", why)
    _drop(run, [item for item, _ in buffered])


def _drop(run: RunState, items: list[BufferedMessage]) -> None:
    for item in items:
        run.drop_buffered(item)
    run.progress.reply_expires_at = min((early.expires_at for _, early in _buffered(run)), default=None)
