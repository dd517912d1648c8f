"""Explaining an open EVENT."""

from typing import TYPE_CHECKING

from podium_engine.features.explain.task_explainer import (
    Finding,
    TaskExplainer,
    awaiting_reply,
)
from podium_engine.features.explain.wording import about_refusal, moment, sentences
from podium_engine.model.ids import made_at
from podium_engine.model.records import Task
from podium_engine.model.wording import counted

if TYPE_CHECKING:
    from podium_engine.features.explain.context import RunContext


class EventExplainer(TaskExplainer):
    async def explain(self, context: "RunContext", task: Task) -> Finding:
        if task.job_id:
            return await _sending(context, task, task.job_id)
        return awaiting_reply(context, task, "has published its message and, being asyncComplete, waits for a reply.")


async def _sending(context: "RunContext", task: Task, message_id: str) -> Finding:
    message = await context.outgoing(message_id)
    circuit = await context.circuit_of_sink(message.sink) if message else None
    if message and circuit and circuit.is_open:
        return await context.open_circuit(circuit, message.due_at, _ending(context, task, message_id))
    # A message in a group may be long overdue only because it waits for the one before it.
    context.needs_decider(message.due_at if message and not message.group_id else None)
    sink = await context.quote(str(task.input.value.get("sink")))
    if message is None or not message.last_error:
        return Finding("SENDING", "info", f"waits for {sink!r} to accept its message.", "are sending messages")
    text = sentences(
        f"cannot get its message to {sink!r}, and has tried {counted(message.attempts, 'time')}.",
        about_refusal(await context.quote(message.last_error)),
        f"It tries again by itself, next {moment(max(message.due_at, context.now), context.now)}.",
        _ending(context, task, message_id),
    )
    return Finding("UNDELIVERED", "problem", text, "cannot send their messages", message.due_at)


def _ending(context: "RunContext", task: Task, message_id: str) -> str:
    kept_until = made_at(message_id) + context.explain_context.environment.keep_unsent_seconds * 1000
    timeout, times_out_at = context.timeout(task)
    if times_out_at and times_out_at <= kept_until:
        return timeout
    when = moment(kept_until, context.now) if kept_until > context.now else "within minutes"
    return f"If an outage lasts, the task fails {when}. A refusal fails it sooner."
