"""Messages that end a waiting task. Each is applied, recognised as a duplicate, kept, or made a dead letter."""

import msgspec

from podium_engine.decider.records import finish
from podium_engine.decider.results import MAX_REASON_LENGTH, open_task_named
from podium_engine.decider.run import Run
from podium_engine.model.commands import Reply
from podium_engine.model.needs import Need
from podium_engine.model.payload import storable
from podium_engine.model.records import DeadLetter, Kept, Receipt, Task, is_id

MAX_KEPT_REPLIES = 1000


class _KeptReply(msgspec.Struct):
    expires_at: int
    reply: Reply


def receive(run: Run, reply: Reply) -> None:
    if run.fact(Need("receipt", (reply.key,))) or any(seen.key == reply.key for seen in run.changes.receipts):
        return
    run.changes.receipts.append(Receipt(reply.key, run.execution.id, run.now))
    if not run.execution.is_open:
        _dead_letter(run, reply, f"The workflow had already ended as {run.execution.status}.")
    elif task := _addressee(run, reply):
        _apply(run, task, reply)
    elif why := _why_never(run, reply):
        _dead_letter(run, reply, why)
    elif run.progress.reply_expires_at and len(run.kept("reply")) >= MAX_KEPT_REPLIES:
        _dead_letter(run, reply, f"It came before its task, and the workflow already keeps {MAX_KEPT_REPLIES} such.")
    else:
        expires_at = run.now + run.world.keep_replies_ms
        run.keep("reply", _KeptReply(expires_at, reply))
        run.progress.reply_expires_at = min(expires_at, run.progress.reply_expires_at or expires_at)


def deliver_kept(run: Run) -> bool:
    """Give the oldest early reply whose task is now open to that task."""
    kept = _kept(run)
    run.require_newest(early.reply.ref for _, early in kept if early.reply.ref)
    for item, early in kept:
        if task := _addressee(run, early.reply):
            _drop(run, [item])
            _apply(run, task, early.reply)
            return True
    return False


def expire_kept(run: Run) -> None:
    if run.progress.reply_expires_at and run.progress.reply_expires_at <= run.now:
        expired = [(item, early) for item, early in _kept(run) if early.expires_at <= run.now]
        _give_up(
            run,
            expired,
            "It came before its task, which had still not opened when the time to keep it ran out.",
        )


def give_up_on_kept(run: Run) -> None:
    _give_up(
        run,
        _kept(run),
        f"It came before its task, and the workflow ended as {run.execution.status} without it.",
    )


def _addressee(run: Run, reply: Reply) -> Task | None:
    if reply.task_id:
        task = run.task(reply.task_id) if is_id(reply.task_id) else None
        return task if task and task.is_open else None
    if reply.ref:
        return open_task_named(run, reply.ref)
    return next((task for task in run.open_tasks() if task.kind == "WAIT"), None)


def _why_never(run: Run, reply: Reply) -> str | None:
    """Why no task that this reply could end will open, if that is certain."""
    if reply.task_id:
        task = run.task(reply.task_id) if is_id(reply.task_id) else None
        return _already_ended(task) if task else f"The workflow has no task with the id {reply.task_id!r}."
    steps = run.plan.steps
    forks_dynamically = any(step.task.type == "FORK_JOIN_DYNAMIC" for step in steps.values())
    if not reply.ref:
        has_wait = forks_dynamically or any(step.task.type == "WAIT" for step in steps.values())
        return None if has_wait else "It names no task, and the workflow has no WAIT task."
    if task := run.newest(reply.ref):
        # It may open again in the next pass of a loop, or as a retry that a pause is holding up.
        return None if (task.loop_id and run.progress.loops) or not task.executed else _already_ended(task)
    for ref, step in steps.items():
        if step.in_loop and reply.ref.startswith(f"{ref}__"):
            ended = [task for task in run.since([ref], 0) if task.name == reply.ref]
            return _already_ended(ended[-1]) if ended and ended[-1].executed else None
    if reply.ref in steps or forks_dynamically:
        return None
    return f"The workflow has no task with the reference {reply.ref!r}."


def _already_ended(task: Task) -> str:
    return f"The task {task.name} had already ended as {task.status}."


def _apply(run: Run, task: Task, reply: Reply) -> None:
    reason = reply.reason and reply.reason[:MAX_REASON_LENGTH]
    finish(run, task, reply.status, output=run.json(task.output) | reply.output, reason=reason)


def _kept(run: Run) -> list[tuple[Kept, _KeptReply]]:
    if run.progress.reply_expires_at is None:
        return []
    return [(item, msgspec.json.decode(item.body, type=_KeptReply)) for item in run.kept("reply")]


def _give_up(run: Run, kept: list[tuple[Kept, _KeptReply]], why: str) -> None:
    for _, early in kept:
        _dead_letter(run, early.reply, why)
    _drop(run, [item for item, _ in kept])


def _drop(run: Run, items: list[Kept]) -> None:
    for item in items:
        run.drop_kept(item)
    run.progress.reply_expires_at = min((early.expires_at for _, early in _kept(run)), default=None)


def _dead_letter(run: Run, reply: Reply, why: str) -> None:
    run.changes.dead_letters.append(
        DeadLetter(
            id=run.world.new_id(),
            source=reply.source,
            message_id=reply.message_id,
            execution_id=run.execution.id,
            created_at=run.now,
            reason=storable(why),
            body=storable(reply.body),
        )
    )
