"""Paused runs, queues and handlers, as items that need attention."""

from collections import Counter
from collections.abc import Iterator

from podium_engine.features.explain.wording import about_pause, are, sentences
from podium_engine.features.messaging.health.model import HandlerHealth
from podium_engine.features.overview.model import Concern
from podium_engine.features.queues.backlog_queries import QueueCounts
from podium_engine.model.pauses import QueuePauses
from podium_engine.model.wording import counted, duration_in_words


def of_runs(paused: int, quarantined: int) -> Iterator[Concern]:
    """Quarantined runs are paused too, and have an item of their own."""
    if paused > quarantined:
        faults = f", {quarantined:,} of them after a fault" if quarantined else ""
        message = f"{counted(paused, 'run')} {are(paused)} paused{faults}."
        yield Concern(kind="RUNS_PAUSED", severity="action", message=message, count=paused)


def of_queues(pauses: QueuePauses, busy: list[QueueCounts], system_tasks: Counter[str], now: int) -> Iterator[Concern]:
    """Yield one item for each pause, those that hold the most tasks first."""
    held = system_tasks.copy()
    for queue in busy:
        if pause := pauses.of_worker_queue(queue.task_type, queue.domain):
            held[pause.queue] += queue.size
    for name, pause in sorted(pauses.in_force.items(), key=lambda each: (-held[each[0]], each[0])):
        message = sentences(
            f"The queue {name!r} {about_pause(pause.paused_at, pause.actor, pause.reason, now)}",
            f"It holds {counted(held[name], 'task')}.",
        )
        yield Concern(
            kind="QUEUE_PAUSED",
            severity="action",
            message=message,
            count=held[name],
            task_type=pause.name,
            domain=pause.domain,
        )


def of_handlers(states: list[HandlerHealth], now: int) -> Iterator[Concern]:
    for each in sorted(states, key=lambda each: -each.held_messages):
        if each.pause_time is not None:
            why = about_pause(each.pause_time, each.paused_by, each.reason, now)
        elif each.held_messages and not each.active:
            why = "has been resumed, but is not active."
        else:
            continue
        oldest = f", the oldest for {duration_in_words(each.oldest_age_ms)}" if each.oldest_age_ms >= 1000 else ""
        message = f"The handler {each.name!r} {why} It holds {counted(each.held_messages, 'message')}{oldest}."
        yield Concern(
            kind="HANDLER_PAUSED", severity="action", message=message, count=each.held_messages, handler=each.name
        )
