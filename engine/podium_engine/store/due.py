"""When the background loops next have work, for a namespace whose loops wait instead of polling.

Each look-up takes no key, and reads the head of an index or a table that is nearly always empty. The last column of
each row is a time, or an id that begins with one. All of a namespace's look-ups run as one statement.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, and_, exists, func, literal, literal_column, select

from podium_engine.model.ids import made_at
from podium_engine.model.messages import FOR_HANDLERS
from podium_engine.model.pauses import SUSPENDED, SUSPENDED_RANGE
from podium_engine.model.records import ADMISSION_PREFIX
from podium_engine.store import jobs
from podium_engine.store.bounds import heads
from podium_engine.store.columns import SEPARATOR
from podium_engine.store.database import Connection
from podium_engine.store.schema import (
    dead_letters,
    event_handlers,
    executions,
    hand_outs,
    mailbox,
    message_history,
    open_tasks,
    outbox,
    poll_data,
    receipts,
    stopped_roots,
)
from podium_engine.store.schema.access import audit_log
from podium_engine.store.schema.blobs import blobs
from podium_engine.store.schema.bulk import bulk_jobs
from podium_engine.store.schema.cached_outputs import cached_outputs
from podium_engine.store.schema.circuits import circuits
from podium_engine.store.schema.files import file_parts, files
from podium_engine.store.schema.indexed_fields import indexed_fields
from podium_engine.store.schema.pauses import handler_pauses, queue_pauses
from podium_engine.store.schema.retention import loose_snapshots, removed_runs
from podium_engine.store.schema.run_limits import changed_run_limits
from podium_engine.store.schema.schedules import schedule_executions, schedule_queue, scheduler, schedules
from podium_engine.store.schema.tokens import kept_answers, token_budgets, token_calls, token_reservations, token_totals
from podium_engine.store.schema.trends import backlog_samples, run_tallies
from podium_engine.store.statements import Lookup, Query, as_text

_MINUTE_MS = 60_000
_AT_ONCE: ColumnElement[int] = literal_column("0").label("due_at")


def _first(column: ColumnElement[Any], *conditions: ColumnElement[bool]) -> Lookup:
    """The lowest value of an indexed column."""
    return Lookup(lambda: select(as_text(column)).where(column.is_not(None), *conditions).order_by(column).limit(1))


def _least(column: ColumnElement[Any], *conditions: ColumnElement[bool]) -> Lookup:
    """The lowest value of a column with no index. A sort is disabled, and would make the plan look very costly."""
    return Lookup(lambda: select(func.min(column).label("due_at")).where(*conditions))


def _if_any(rows: Query) -> Lookup:
    return Lookup(lambda: select(_AT_ONCE).select_from(rows.limit(1).subquery()))


def _first_ready(*conditions: ColumnElement[bool]) -> Query:
    task = open_tasks.c
    return select(task.queue).where(task.ready_at.is_not(None), *conditions).order_by(task.queue)


def _suspended_by_ended_pause(wake_at: ColumnElement[int]) -> Lookup:
    low = SUSPENDED + queue_pauses.c.id * SUSPENDED_RANGE
    first = select(wake_at).where(wake_at >= low).order_by(wake_at).limit(1).scalar_subquery()
    return _if_any(select(queue_pauses.c.id).where(queue_pauses.c.resumed_at > 0, first < low + SUSPENDED_RANGE))


def _after_last(minute: ColumnElement[int]) -> ColumnElement[int]:
    return func.coalesce(select(func.max(minute)).scalar_subquery() + _MINUTE_MS, 0)


def _uncounted(time: ColumnElement[int]) -> Lookup:
    """A minute's runs are counted a minute after its end."""
    is_uncounted = and_(time >= _after_last(run_tallies.c.minute), time > 0)
    return Lookup(lambda: select((time + 2 * _MINUTE_MS).label("due_at")).where(is_uncounted).order_by(time).limit(1))


_sink, _pause = outbox.c.sink, handler_pauses.c
_past_handlers = FOR_HANDLERS + "\U0010ffff"
_due_for_handler = select(func.min(outbox.c.due_at)).where(_sink == FOR_HANDLERS + event_handlers.c.event)
_is_handler_active = select(event_handlers.c.active).where(event_handlers.c.name == _pause.handler).scalar_subquery()

TIMERS = (
    _first(open_tasks.c.wake_at),
    _first(executions.c.wake_at),
    _if_any(select(mailbox.c.id).where(heads.is_unread)),
)
SUSPENDED_TIMERS = (_suspended_by_ended_pause(open_tasks.c.wake_at), _suspended_by_ended_pause(executions.c.wake_at))
ADMISSIONS = (_if_any(_first_ready(open_tasks.c.queue > ADMISSION_PREFIX, open_tasks.c.queue < SEPARATOR)),)
_CIRCUITS = _least(circuits.c.due_at)
JOBS = (Lookup(lambda: jobs.EARLIEST_BY_KIND.build(literal(""))), _CIRCUITS)
# A message for an event with no active handler stays in the outbox, and is not due.
OUTBOX = (
    _if_any(select(_sink).where(_sink < FOR_HANDLERS).order_by(_sink)),
    _if_any(select(_sink).where(_sink > _past_handlers).order_by(_sink)),
    _least(_due_for_handler.scalar_subquery(), event_handlers.c.active.is_(True)),
    _CIRCUITS,
)
HELD_MESSAGES = (
    _least(_pause.leased_until, _pause.handler.is_(None) | ((_pause.resumed_at > 0) & _is_handler_active)),
)
SCHEDULES = (_first(schedules.c.due_at, ~exists().where(scheduler.c.paused)),)
SCHEDULE_QUEUES = (_if_any(select(schedule_queue.c.position)),)
TERMINATIONS = (_if_any(select(stopped_roots.c.root_id)),)
CHANGED_RUN_LIMITS = (_least(changed_run_limits.c.due_at),)
BACKFILLS = (_if_any(select(indexed_fields.c.backfill).where(indexed_fields.c.backfill.is_not(None))),)
BULK_JOBS = (_first(bulk_jobs.c.due_at),)
BLOBS = (_first(blobs.c.due_at),)
FILES = (_first(files.c.review_at), _first(file_parts.c.discard_at))
REMOVALS = (_if_any(select(removed_runs.c.id)),)
HAND_OUTS = (Lookup(lambda: select(hand_outs.c.expires_at).order_by(hand_outs.c.id).limit(1)),)
CACHED_OUTPUTS = (_first(cached_outputs.c.expires_at),)
TOKEN_COUNTS = (
    *(_if_any(select(table.c.execution_id)) for table in (token_calls, token_totals, token_budgets, kept_answers)),
    _least(token_reservations.c.expires_at),
)
# A minute with no sample had no backlog.
TRENDS = (
    _uncounted(executions.c.created_at),
    _uncounted(executions.c.ended_at),
    Lookup(
        lambda: select(_after_last(backlog_samples.c.minute).label("due_at")).select_from(
            _first_ready(open_tasks.c.queue > SEPARATOR).limit(1).subquery()
        )
    ),
)
# Beside an old snapshot, these read past the dead rows of a busy table. Their loops have bounds, or run seldom.
PAST_DEAD_ROWS = frozenset((*TIMERS, *ADMISSIONS, *JOBS, *OUTBOX, *TRENDS))

# The oldest row of each kind that retention removes.
OLDEST_RUN = _first(executions.c.ended_at, executions.c.ended_at > 0)
OLDEST_RECEIPT = _first(receipts.c.received_at)
OLDEST_MESSAGE = _first(message_history.c.id)
OLDEST_FIRING = _first(schedule_executions.c.executed_at)
OLDEST_POLL = _least(poll_data.c.polled_at)
OLDEST_DEAD_LETTER = _first(dead_letters.c.id)
OLDEST_AUDIT_ENTRY = _first(audit_log.c.id)
OLDEST_BULK_JOB = _first(bulk_jobs.c.ended_at)
OLDEST_LOOSE_SNAPSHOT = _first(loose_snapshots.c.due_at)


def _oldest_for_handlers() -> Query:
    """Skip from each event to the next with one index probe, since an event may have any number of messages."""

    def first(column: ColumnElement[Any], condition: ColumnElement[bool]) -> ColumnElement[Any]:
        ordered = select(column).where(condition, _sink < _past_handlers).order_by(_sink, outbox.c.due_at)
        return ordered.limit(literal_column("1")).correlate_except(outbox).scalar_subquery()

    start: Query = select(first(_sink, _sink > FOR_HANDLERS).label("name"))
    found = start.cte("found", recursive=True, nesting=True)
    found = found.union_all(select(first(_sink, _sink > found.c.name)).where(found.c.name.is_not(None)))
    return select(first(outbox.c.due_at, _sink == found.c.name).label("due_at")).where(found.c.name.is_not(None))


OLDEST_FOR_HANDLERS = Lookup(_oldest_for_handlers)


async def read(connection: Connection, lookups: Collection[Lookup]) -> dict[Lookup, int]:
    """Return the earliest time of each look-up that has one."""
    found = await connection.fetch({lookup: [()] for lookup in lookups})
    times = {
        lookup: [made_at(time) if isinstance(time, str) else time for *_, time in rows if time is not None]
        for lookup, [rows] in found.items()
    }
    return {lookup: min(each) for lookup, each in times.items() if each}
