"""Schedules that fail, wait or are paused, as items that need attention."""

from collections.abc import Iterator

from podium_engine.features.explain.wording import are, as_sentence, in_one_line, sentences
from podium_engine.features.overview.attention import MAX_PER_KIND, Attention
from podium_engine.features.overview.model import Concern
from podium_engine.features.schedules import health_queries, queue_queries
from podium_engine.features.schedules.health_queries import OVERDUE_MS, Health
from podium_engine.features.schedules.occurrences import schedule_of
from podium_engine.features.schedules.queries import are_all_paused, find
from podium_engine.features.search.model import Search
from podium_engine.model.wording import counted
from podium_engine.store.database import Connection

_FIRST_NAMES = Search((), None, {}, 0, MAX_PER_KIND)
_PAUSED_NAMED = 3
_MAX_WAITING_READ = 100


async def add_to(attention: Attention, connection: Connection, now: int) -> None:
    is_all_paused = await are_all_paused(connection)
    due = await health_queries.count_due(connection, now if is_all_paused else now - OVERDUE_MS)
    attention.add(_not_firing(due, is_all_paused=is_all_paused))

    total, names = await health_queries.names(connection, "failing", _FIRST_NAMES)
    failing = await health_queries.of_schedules(connection, names[: attention.limit("SCHEDULE_FAILING", total)])
    attention.add(_failing(failing))

    for each in await health_queries.queueing_or_skipping(connection, _MAX_WAITING_READ):
        if each.queued or await _has_skip_policy(connection, each.name):
            attention.add(_waiting(each, await queue_queries.open_run(connection, each.name)))

    attention.add(_paused(*await health_queries.names(connection, "paused", _FIRST_NAMES)))


async def _has_skip_policy(connection: Connection, name: str) -> bool:
    """Under another policy, a skipped firing was dropped from the queue, and no open run caused that."""
    return any(schedule_of(stored).overlap_policy == "skip" for stored in await find(connection, [name]))


def _not_firing(due: int, *, is_all_paused: bool) -> Iterator[Concern]:
    if is_all_paused:
        missed = f"{counted(due, 'schedule')} {are(due)} past due." if due else None
        message = sentences("The scheduler is paused, so no schedule fires.", missed)
        yield Concern(kind="SCHEDULER_PAUSED", severity="action", message=message, count=due)
    elif due:
        message = f"{counted(due, 'schedule')} should have fired over a minute ago."
        yield Concern(kind="SCHEDULES_OVERDUE", severity="problem", message=message, count=due)


def _failing(found: list[Health]) -> Iterator[Concern]:
    for each in found:
        # It may have recovered since its name was read.
        if not each.is_failing or not each.tried:
            continue
        if each.tried.state == "FAILED":
            why = as_sentence(in_one_line(each.tried.reason))
            message = f"The schedule {each.name!r} could not start its latest run. {why}"
        else:
            ending = "timed out" if each.run_status == "TIMED_OUT" else "failed"
            message = f"The latest run of the schedule {each.name!r} {ending}."
        yield Concern(
            kind="SCHEDULE_FAILING",
            severity="problem",
            message=message,
            count=1,
            schedule=each.name,
            workflow_id=each.tried.workflow_id,
        )


def _waiting(health: Health, open_run: str | None) -> Iterator[Concern]:
    if count := health.queued:
        message = f"{counted(count, 'firing')} of the schedule {health.name!r} {are(count)} queued."
    elif open_run:
        message = f"The schedule {health.name!r} skipped its latest firing, and one of its runs is still open."
    else:
        return
    yield Concern(
        kind="SCHEDULE_WAITING",
        severity="info",
        message=message,
        count=count,
        schedule=health.name,
        workflow_id=open_run,
    )


def _paused(count: int, names: list[str]) -> Iterator[Concern]:
    if count:
        others = f" and {count - _PAUSED_NAMED:,} more" if count > _PAUSED_NAMED else ""
        named = ", ".join(map(repr, names[:_PAUSED_NAMED]))
        message = f"{counted(count, 'schedule')} {are(count)} paused: {named}{others}."
        yield Concern(kind="SCHEDULES_PAUSED", severity="action", message=message, count=count)
