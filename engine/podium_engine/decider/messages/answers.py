"""Answers sent over HTTP, by task reference, by task id or as a signal. Each is applied once, buffered or refused.

The caller can be told of a problem, so an answer is refused where a broker's message would become a dead letter.
"""

from msgspec.structs import replace

from podium_engine.decider.attempts.results import already_ended, merge, task_to_update
from podium_engine.decider.messages import replies, resends
from podium_engine.decider.messages.replies import Arrival
from podium_engine.decider.messages.reply_targets import could_exist, steps_meant, why_late, why_never
from podium_engine.decider.state import RunState
from podium_engine.model.commands import EndTask, Reply, Signal, UpdateByRef
from podium_engine.model.errors import Conflict, Full, Invalid, NotFound
from podium_engine.model.large.pointers import size_in_blobs
from podium_engine.model.large.reading import inlined
from podium_engine.model.messages import Answer, Origin
from podium_engine.model.payload import JsonObject, to_text
from podium_engine.views.message_secrets import redacted_command, redactor_of

# Every step of the run reads its buffered answers, so they must stay small. This is also SQS's limit for a message.
MAX_BUFFERED_BYTES = 1024 * 1024


def update_by_ref(run: RunState, command: UpdateByRef) -> str | None:
    if size := size_in_blobs(text := to_text(command.output)):
        # A message is stored as plain text, so only one without large values can be buffered.
        size += len(text)
        command = replace(command, output=inlined(command.output)) if size <= MAX_BUFFERED_BYTES else command
    answer = Answer(run.execution.id, command.ref, command.status, command.worker_id, _reason(command))
    reply = reply_for(
        Origin(answer.source, run.context.new_id(), to_text(command.output), answer=answer), command.output
    )
    if key := command.key:
        digest = resends.digest_of(command)
        if receipt := resends.receipt_for(run, resends.key_in(run, key)):
            # A broker's message has no digest. It counts as the same answer if it ended the same task in the same way.
            resends.require_repeat(key, receipt.digest in (None, digest))
            if command.status != "IN_PROGRESS" and (
                why := resends.other_use_of_key(run, replace(reply, idempotency_key=key))
            ):
                raise Conflict(f"{why} Give this one its own key.")
            return receipt.answer
        for early in replies.buffered_replies(run):
            if early.reply.idempotency_key == key:
                resends.require_repeat(key, early.reply.digest in (None, digest) and early.reply.ref == command.ref)
                return None
        reply = replace(reply, idempotency_key=key, digest=digest)
    arrival = replies.arrival_of(run, reply)
    if task := task_to_update(run, command.ref):
        replies.apply(run, task, arrival)
        return task.id
    if not command.may_buffer:
        raise NotFound(f"Workflow {run.execution.id} has no open task with the reference {command.ref!r}.")
    return _without_open_task(run, arrival)


def signal(run: RunState, command: Signal) -> bool:
    task = run.task(command.task_id) if command.task_id else None
    if not (task and task.is_open):
        return False
    merge(run, task, command.status, command.output, reason=_reason(command))
    return True


def end_task(run: RunState, command: EndTask) -> None:
    if not (task := run.task(command.task_id)):
        raise NotFound(f"The run has no task {command.task_id}. A rerun or a restart may have discarded it.")
    if not task.is_open:
        raise Conflict(f"{already_ended(task)} Nothing has changed.")
    merge(run, task, command.status, command.output, reason=_reason(command), worker_id=command.actor)


def _reason(command: UpdateByRef | Signal | EndTask) -> str | None:
    """Return the reason for a failure. As in a message to the FAILED queue, the body can give one."""
    given = command.output.get("reasonForIncompletion") if command.status.startswith("FAILED") else None
    return command.reason or (given if isinstance(given, str) else None)


def reply_for(origin: Origin, output: JsonObject) -> Reply:
    assert origin.answer
    return Reply(origin, origin.answer.status, output, ref=origin.answer.ref, reason=origin.answer.reason)


def _without_open_task(run: RunState, arrival: Arrival) -> str | None:
    reply, execution = arrival.reply, run.execution
    if not could_exist(run, reply):
        raise NotFound(f"Workflow {execution.id} has no task with the reference {reply.ref!r}.")
    ended = None if execution.is_open else f"Workflow {execution.id} has already ended as {execution.status}."
    if why := ended or why_never(run, reply) or why_late(run, reply):
        # If this is a resend because the first response was lost, give the same response again.
        if not reply.idempotency_key and (task_id := resends.lately_applied_to(run, arrival.fingerprint)):
            return task_id
        raise Conflict(why)
    if reply.status == "IN_PROGRESS":
        raise Conflict(f"The task {reply.ref} has not opened yet, and only an answer that ends a task is buffered.")
    if replies.may_be_resend(run, reply, None) and replies.has_had(run, arrival.fingerprint):
        if any(step.in_loop and step.ref == reply.ref for step in steps_meant(run, reply)):
            raise Conflict(replies.IDENTICAL)
        return resends.lately_applied_to(run, arrival.fingerprint)
    if violations := replies.foreseen_violations(run, reply):
        raise Invalid(violations)
    if (size := len(reply.origin.body.encode()) + size_in_blobs(reply.origin.body)) > MAX_BUFFERED_BYTES:
        raise Conflict(
            f"The task {reply.ref} has not opened yet, and {size} bytes are too many to buffer; the limit is "
            f"{MAX_BUFFERED_BYTES}. Send the answer once the task is open."
        )
    if len(replies.buffered_replies(run)) >= replies.MAX_BUFFERED_REPLIES:
        raise Full(f"Workflow {execution.id} already has {replies.MAX_BUFFERED_REPLIES} buffered answers.")
    replies.buffer(run, replace(arrival, reply=redacted_command(reply, redactor_of(run.context.secrets))))
    return None
