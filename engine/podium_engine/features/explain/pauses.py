"""Explaining what a paused queue or handler holds, and why a handler gets no messages."""

from urllib.parse import quote, urlencode

import msgspec

from podium_engine.decider.limits.pauses import pause_of
from podium_engine.decider.records import is_polled
from podium_engine.definitions.registry import spec_of
from podium_engine.features.explain.context import FEW, RunContext
from podium_engine.features.explain.model import Reason
from podium_engine.features.explain.task_explainer import Finding
from podium_engine.features.explain.wording import about_pause, sentences
from podium_engine.features.messaging import handler_queries
from podium_engine.features.messaging.pauses import queries as handler_pauses
from podium_engine.features.messaging.pauses.model import HandlerState
from podium_engine.model.handlers import EventHandler, TaskAction
from podium_engine.model.records import Task
from podium_engine.model.wording import counted

# The most events whose handlers are read.
_MAX_EVENTS = 20


def holding(context: RunContext, task: Task) -> Finding | None:
    """Return None unless the task's queue is paused and the task has yet to be handed out, start or call again."""
    if is_polled(task):
        is_waiting = task.status == "SCHEDULED"
    else:
        has_not_started = task.status == "SCHEDULED" and not task.started_at
        is_waiting = has_not_started or (spec_of(task.kind).repeats and task.due_at > 0)
    if not (is_waiting and (pause := pause_of(context.explain_context.pauses, task))):
        return None
    path = f"/podium/queues/{quote(pause.name, safe='')}/resume"
    call = context.call(
        "To resume the queue", "PUT", f"{path}?{urlencode({'domain': pause.domain})}" if pause.domain else path
    )
    place = f"the queue {pause.name!r}" + (f" in the domain {pause.domain!r}" if pause.domain else "")
    text = sentences(
        f"is held, because {place} {about_pause(pause.paused_at, pause.actor, pause.reason, context.now)}",
        "Its timeouts do not run until the queue is resumed.",
    )
    queue = (task.task_type, task.domain) if is_polled(task) else (pause.name, None)
    return Finding("QUEUE_PAUSED", "action", text, "wait in a paused queue", http=call, queue=queue)


async def of_handlers(context: RunContext) -> list[Reason]:
    """Report the paused handlers that end tasks and hold messages, of which one may be for this run."""
    explain_context = context.explain_context
    if explain_context.has_named_handlers or explain_context.limits.is_partial:
        return []
    explain_context.has_named_handlers = True
    paused = [each for each in await handler_pauses.states(context.connection) if each.paused and each.held_messages]
    bodies = await handler_queries.find_handlers(context.connection, [each.name for each in paused])
    ending = [each for each in paused if _ends_tasks(bodies[each.name])]
    return [context.reason(_of_handler(context, each)) for each in ending[:FEW]] + await _of_brokers(context)


async def _of_brokers(context: RunContext) -> list[Reason]:
    """Report the active handlers that end tasks, and whose broker is off, and what a broker does not push."""
    off, reasons = context.explain_context.environment.brokers_off, list[Reason]()
    events = sorted(await handler_queries.handled_events(context.connection))
    for event in [each for each in events if each.partition(":")[0] in off][:_MAX_EVENTS]:
        for body, _ in await handler_queries.active_handlers(context.connection, event):
            if _ends_tasks(body):
                name = msgspec.json.decode(body, type=EventHandler).name
                text = (
                    f"The handler {name!r} may be the one that this run waits for, but this server cannot read "
                    f"{event!r}. {off[event.partition(':')[0]]}"
                )
                reasons.append(context.reason(Finding("BROKER_OFF", "problem", text)))
    for address, problem in context.explain_context.environment.source_problems.items():
        text = sentences(f"Messages on {address} may not reach Podium, and one may be for this run.", problem)
        reasons.append(context.reason(Finding("NOT_SUBSCRIBED", "action", text)))
    return reasons[:FEW]


def _ends_tasks(body: str) -> bool:
    return any(isinstance(each.details, TaskAction) for each in msgspec.json.decode(body, type=EventHandler).actions)


def _of_handler(context: RunContext, state: HandlerState) -> Finding:
    text = sentences(
        f"The handler {state.name!r} {about_pause(state.pause_time or 0, state.paused_by, state.reason, context.now)}",
        f"It holds {counted(state.held_messages, 'message')}, which may include the one that this run waits for.",
    )
    call = context.call("To resume the handler", "PUT", f"/podium/handlers/{quote(state.name, safe='')}/resume")
    return Finding("HANDLER_PAUSED", "action", text, http=call)
