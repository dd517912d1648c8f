"""Queries for why a run is waiting. Each reads that run's rows, or a bounded range of an index."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, case, exists, func, or_, select, tuple_

from podium_engine.model.loops import enclosing_paths
from podium_engine.model.records import Permit, Task
from podium_engine.model.statuses import UNSUCCESSFUL_TASK
from podium_engine.store.circuits.waiting_jobs import is_waiting
from podium_engine.store.columns import SEPARATOR
from podium_engine.store.database import Connection
from podium_engine.store.history import StoredEvent, events_from
from podium_engine.store.loops.sample import Sample, SampleQuery
from podium_engine.store.queues import is_recent_hand_out
from podium_engine.store.schema import hand_outs, jobs, mailbox, open_tasks, outbox, slots, tasks
from podium_engine.store.schema.history import history_events
from podium_engine.store.statements import Query, as_text, columns_of

# Counting the entries ahead in a queue stops at this number.
MAX_COUNTED = 10_000
_MAX_FAILURES = 1000
_MAX_HISTORY_ROWS = 1000
# The name of a task can be the same as a cause, so the first row that has the text may not have the event.
_MAX_MATCHING_ROWS = 20

_task, _open = tasks.c, open_tasks.c


class TaskGroup(NamedTuple):
    """Open tasks of one run that are in the same state."""

    size: int
    # The first few, by when they are due.
    ids: list[str]


class LimitUse(NamedTuple):
    in_progress: int
    handed_out: int
    next_expiry: int | None


class PermitQueue(NamedTuple):
    is_granted: bool
    allowed: int
    ahead: int
    holder_id: str | None


class Lease(NamedTuple):
    due_at: int
    attempts: int
    kind: str
    peer: str


class Delivery(NamedTuple):
    due_at: int
    attempts: int
    group_id: str | None
    last_error: str | None
    sink: str


class Unsuccessful(NamedTuple):
    id: str
    ref: str
    suffix: str
    kind: str
    status: str
    loop_id: str | None
    iteration: int
    ended_at: int
    seq: int


_FINAL_FAILURES = (
    select(*(as_text(_task[name]) for name in Unsuccessful._fields))
    .where(_task.status.in_(sorted(UNSUCCESSFUL_TASK)), ~_task.retried)
    .order_by(_task.status == "CANCELED", _task.ended_at.desc(), _task.seq)
    .limit(_MAX_FAILURES)
)
_SAMPLE_FAILURES = SampleQuery(_FINAL_FAILURES)


async def open_groups(
    connection: Connection, run_id: str, now: int, few: int, limit: int
) -> tuple[int, list[TaskGroup]]:
    """How many tasks are open, and their groups, oldest first, with `few` ids each and `limit` in all."""
    described = select(as_text(_task.id).label("id"), _task.seq, _task.due_at, _state(now).label("state"))
    task_id, seq, due_at, key = described.where(_open.execution_id == run_id, _task.id == _open.task_id).subquery().c
    ranked = select(
        task_id,
        func.min(seq).over(partition_by=key).label("first"),
        func.count().over(partition_by=key).label("size"),
        func.row_number().over(partition_by=key, order_by=(due_at, seq)).label("place"),
        func.count().over().label("total"),
    ).subquery()
    rows = await connection.run(
        select(ranked).where(ranked.c.place <= few).order_by(ranked.c.first, ranked.c.place).limit(limit)
    )
    groups: dict[int, TaskGroup] = {}
    for each_id, first, size, *_ in rows:
        groups.setdefault(first, TaskGroup(size, [])).ids.append(each_id)
    return rows[0][-1] if rows else 0, list(groups.values())


def _state(now: int) -> ColumnElement[Any]:
    """Combine the state into one string. Postgres is many times slower at sorting by nine nearly constant columns."""
    marks = (
        _task.status == "SCHEDULED",
        _task.due_at > now,
        _task.job_id.is_(None),
        _task.started_at > 0,
        _task.retry_count > 0,
        select(is_waiting(now)).where(jobs.c.id == _task.job_id).scalar_subquery(),
    )
    own = case(
        (_open.queue.is_not(None), _open.queue + SEPARATOR + _task.def_name),
        # Each JOIN waits for something of its own.
        (_task.kind.in_(["JOIN", "EXCLUSIVE_JOIN"]), _task.ref),
        else_="",
    )
    return sum((case((mark, "y"), else_="n") for mark in marks), _task.kind + SEPARATOR + own)


async def is_ready(connection: Connection, task_id: str) -> bool:
    return bool(await connection.run(select(_open.rank).where(_open.task_id == task_id, _open.ready_at.is_not(None))))


async def ahead_in_queue(connection: Connection, queue: str, priority: int, task: Task) -> int:
    place = tuple_(_open.rank, _open.ready_at, _open.task_id)
    is_ahead = place < (-priority, max(task.due_at, task.scheduled_at), task.id)
    return await _count_some(
        connection, select(_open.rank).where(_open.queue == queue, _open.ready_at.is_not(None), is_ahead)
    )


async def workers_hold_any(connection: Connection, queue: str) -> bool:
    """No index lists the tasks that workers hold, so this checks only the tasks with the nearest deadlines."""
    timed = select(_open.task_id, _open.queue, _open.ready_at).where(_open.wake_at.is_not(None))
    each = timed.order_by(_open.wake_at).limit(MAX_COUNTED).subquery().c
    status = select(_task.status).where(_task.id == each.task_id).scalar_subquery()
    held = select(each.queue).where(each.queue == queue, each.ready_at.is_(None), status == "IN_PROGRESS")
    return bool(await connection.run(held.limit(1)))


async def limit_use(connection: Connection, name: str, now: int, window_ms: int) -> LimitUse:
    in_progress = select(func.count()).where(_open.holds_slot_of == name).scalar_subquery()
    recent = select(
        in_progress, func.count(), func.min(func.coalesce(hand_outs.c.handed_at + window_ms, hand_outs.c.expires_at))
    )
    [row] = await connection.run(recent.where(is_recent_hand_out(name, now, now - window_ms)))
    return LimitUse(*row)


async def permit_queue_of(connection: Connection, run_id: str) -> PermitQueue | None:
    if not (rows := await connection.run(select(*columns_of(slots)).where(slots.c.execution_id == run_id))):
        return None
    own = Permit(*rows[0])
    others = select(as_text(slots.c.execution_id)).where(slots.c.key == own.key)
    is_earlier = tuple_(slots.c.asked_at, slots.c.execution_id) < (own.asked_at, run_id)
    ahead = await _count_some(connection, others.where(~slots.c.is_granted, is_earlier))
    holders = await connection.run(
        others.where(slots.c.is_granted).order_by(slots.c.asked_at, slots.c.execution_id).limit(1)
    )
    return PermitQueue(bool(own.is_granted), own.allowed, ahead, holders[0][0] if holders else None)


async def job(connection: Connection, job_id: str) -> Lease | None:
    rows = await connection.run(select(*jobs.c[Lease._fields]).where(jobs.c.id == job_id))
    return Lease(*rows[0]) if rows else None


async def outgoing(connection: Connection, message_id: str) -> Delivery | None:
    rows = await connection.run(select(*outbox.c[Delivery._fields]).where(outbox.c.id == message_id))
    return Delivery(*rows[0]) if rows else None


async def has_mail(connection: Connection, run_id: str) -> bool:
    return bool((await connection.run(select(exists().where(mailbox.c.execution_id == run_id))))[0][0])


async def statuses(
    connection: Connection, join: Task, refs: Collection[str], suffixes: Collection[str], item_refs: Collection[str]
) -> dict[str, str]:
    """Return the status of the newest attempt of each reference, among those with one of the suffixes."""
    query = select(_task.ref, _task.status).where(_task.suffix.in_(suffixes)).order_by(_task.seq)
    found: dict[str, str] = {}
    # Look in the join's own items first, since every other item has tasks with the same references.
    for path in enclosing_paths(join.item_path):
        rows = await connection.run(query.where(_task.item_path == path, _task.ref.in_(refs)))
        found = {row[0]: row[1] for row in rows} | found
    if rest := [ref for ref in refs if ref not in found and ref not in item_refs]:
        rows = await connection.run(query.where(_task.execution_id == join.execution_id, _task.ref.in_(rest)))
        found |= {row[0]: row[1] for row in rows}
    return found


async def final_failures(connection: Connection, run_id: str) -> list[Unsuccessful]:
    """The attempts that did not succeed and were not retried, the newest first, and those that were cancelled last."""
    return [Unsuccessful(*row) for row in await connection.run(_FINAL_FAILURES.where(_task.execution_id == run_id))]


async def final_failures_in(connection: Connection, sample: Sample) -> list[Unsuccessful]:
    found = (Unsuccessful(*row) for row in await _SAMPLE_FAILURES.rows(connection, sample))
    return sorted(found, key=lambda each: (each.status == "CANCELED", -each.ended_at, each.seq))


async def last_event(connection: Connection, run_id: str, causes: list[str]) -> StoredEvent | None:
    """Return the newest event with one of these causes, if it is near the end of the run's history."""
    row = history_events.c
    newest = (
        select(row.id, row.events).where(row.execution_id == run_id).order_by(row.id.desc()).limit(_MAX_HISTORY_ROWS)
    )
    recent = newest.subquery().c
    may_match = or_(*(recent.events.contains(f'"{cause}"') for cause in causes))
    rows = await connection.run(
        select(recent.events).where(may_match).order_by(recent.id.desc()).limit(_MAX_MATCHING_ROWS)
    )
    return next((event for (text,) in rows for event in reversed(events_from(text)) if event.cause in causes), None)


async def _count_some(connection: Connection, query: Query) -> int:
    [(count,)] = await connection.run(select(func.count()).select_from(query.limit(MAX_COUNTED).subquery()))
    return int(count)
