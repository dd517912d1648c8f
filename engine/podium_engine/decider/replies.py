"""Messages that end a waiting task. Each is applied, recognised as a duplicate, kept, or made a dead letter.

All of that happens under the run's lock, so a reply cannot slip between the look for its task and the task's
opening. An idempotency key is used up only by a reply that is applied, so a dead letter can be sent again.
"""

import msgspec

from podium_engine.decider.records import finish
from podium_engine.decider.reply_targets import addressee, why_never
from podium_engine.decider.results import MAX_REASON_LENGTH, why_no_result
from podium_engine.decider.run import Run
from podium_engine.model.commands import Reply
from podium_engine.model.records import Kept, Outcome, Task, receipt_key

MAX_KEPT_REPLIES = 1000
REDELIVERED = "This message has been delivered before."


class _Early(msgspec.Struct):
    expires_at: int
    reply: Reply


def receive(run: Run, reply: Reply) -> Outcome:
    origin, execution = reply.origin, run.execution
    if run.has_receipt(origin.key):
        return run.record(origin, "DUPLICATE", REDELIVERED)
    run.add_receipt(origin.key)
    if _is_resent(run, reply):
        return run.record(origin, "DUPLICATE", f"The idempotency key {reply.idempotency_key!r} has been used before.")
    if not execution.is_open:
        return run.record(origin, "DEAD_LETTER", f"The workflow had already ended as {execution.status}.")
    if execution.generation and run.now - origin.age_ms < execution.created_at:
        return run.record(origin, "DEAD_LETTER", "It was sent before the workflow was restarted.")
    if outcome := _settle(run, reply):
        return outcome
    if len(_kept(run)) >= MAX_KEPT_REPLIES:
        return run.record(origin, "DEAD_LETTER", f"It came before its task, as {MAX_KEPT_REPLIES} others already have.")
    expires_at = run.now + run.world.keep_replies_ms
    run.keep("reply", _Early(expires_at, reply))
    run.progress.reply_expires_at = min(expires_at, run.progress.reply_expires_at or expires_at)
    return run.record(origin, "KEPT", "It came before its task.")


def deliver_kept(run: Run) -> bool:
    """Deal with the oldest early reply whose task has opened, or now never will."""
    if not (kept := _kept(run)):
        return False
    run.require_newest(early.reply.ref for _, early in kept if early.reply.ref)
    for item, early in kept:
        if _settle(run, early.reply):
            _drop(run, [item])
            return True
    return False


def expire_kept(run: Run) -> None:
    if run.progress.reply_expires_at and run.progress.reply_expires_at <= run.now:
        expired = [(item, early) for item, early in _kept(run) if early.expires_at <= run.now]
        _give_up(run, expired, "It came before its task, which had still not opened when the time to keep it ran out.")


def give_up_on_kept(run: Run) -> None:
    _give_up(run, _kept(run), f"It came before its task, and the workflow ended as {run.execution.status} without it.")


def _settle(run: Run, reply: Reply) -> Outcome | None:
    """None means that its task may yet open."""
    task = addressee(run, reply)
    if task is None:
        why = why_never(run, reply)
        return run.record(reply.origin, "DEAD_LETTER", why) if why else None
    if why := why_no_result(task):
        return run.record(reply.origin, "DEAD_LETTER", why)
    if reply.ends_only_waits and task.kind != "WAIT" and not run.step(task).task.async_complete:
        why = f"{task.name} is a {task.kind} task, and replies are set to end only WAIT and asyncComplete tasks."
        return run.record(reply.origin, "DEAD_LETTER", why)
    return _apply(run, task, reply)


def _apply(run: Run, task: Task, reply: Reply) -> Outcome:
    if reply.idempotency_key:
        run.add_receipt(_resend_key(run, reply.idempotency_key))
    output = reply.output if reply.replaces_output else run.json(task.output) | reply.output
    finish(run, task, reply.status, output=output, reason=reply.reason and reply.reason[:MAX_REASON_LENGTH])
    return run.record(reply.origin, "APPLIED", f"Ended {task.name} as {task.status}.")


def _resend_key(run: Run, idempotency_key: str) -> str:
    # A restart begins the run anew, and its keys with it.
    return receipt_key("reply", run.execution.id, run.execution.created_at, idempotency_key)


def _is_resent(run: Run, reply: Reply) -> bool:
    if not (key := reply.idempotency_key):
        return False
    return run.has_receipt(_resend_key(run, key)) or any(early.reply.idempotency_key == key for _, early in _kept(run))


def _kept(run: Run) -> list[tuple[Kept, _Early]]:
    if run.progress.reply_expires_at is None:
        return []
    return [(item, msgspec.json.decode(item.body, type=_Early)) for item in run.kept("reply")]


def _give_up(run: Run, kept: list[tuple[Kept, _Early]], why: str) -> None:
    for _, early in kept:
        run.record(early.reply.origin, "DEAD_LETTER", why)
    _drop(run, [item for item, _ in kept])


def _drop(run: Run, items: list[Kept]) -> None:
    for item in items:
        run.drop_kept(item)
    run.progress.reply_expires_at = min((early.expires_at for _, early in _kept(run)), default=None)
