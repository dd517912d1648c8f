"""Counting open work, for operators. These queries can be slow, so run them inside `counting`."""

from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, Table, and_, case, func, select

from podium_engine.model.errors import Invalid, Unavailable
from podium_engine.model.ids import made_at
from podium_engine.model.messages import FOR_HANDLERS
from podium_engine.model.pauses import QueuePauses
from podium_engine.model.records import ADMISSION_PREFIX
from podium_engine.store.columns import SEPARATOR, Id
from podium_engine.store.database import Connection, Database
from podium_engine.store.schema import dead_letters, executions, jobs, mailbox, open_tasks, outbox, slots, tasks
from podium_engine.store.schema.schedules import schedule_queue
from podium_engine.store.statements import Lookup, as_text

_TYPE_AND_DOMAIN = Lookup(lambda task_id: select(tasks.c.task_type, tasks.c.domain).where(tasks.c.id == task_id), Id)


@dataclass(slots=True)
class QueueCounts:
    task_type: str
    # Empty if the queue has no domain.
    domain: str
    ready: int = 0
    # Waiting for a retry delay or a callback, or held back with their run.
    delayed: int = 0
    running: int = 0
    # How long the oldest ready task has been claimable.
    oldest_age_ms: int = 0

    @property
    def size(self) -> int:
        return self.ready + self.delayed


class Depth(NamedTuple):
    size: int = 0
    oldest_age_ms: int = 0


class Backlog(NamedTuple):
    timer_lag_ms: int
    # By provider. A message's age counts from when it was written.
    outbox: dict[str, Depth]
    # By kind. A job's age counts from when it could have been taken.
    jobs: dict[str, Depth]
    mailbox_messages: int
    dead_letters: int
    runs_held: int
    runs_quarantined: int
    schedule_queues: Depth = Depth()
    # The earliest timeout, retry or wait, which may have passed.
    next_deadline: int | None = None


@asynccontextmanager
async def counting(database: Database) -> AsyncIterator[Connection]:
    """Open a search connection for a query that the caller cannot narrow, so that a timeout is not a client error."""
    try:
        async with database.searching() as connection:
            yield connection
    except Invalid:
        seconds = database.options.search_seconds
        raise Unavailable(f"Reading this took more than {seconds:g} seconds, and was stopped.") from None


async def task_queues(connection: Connection, names: Collection[str] | None = None) -> dict[str, QueueCounts]:
    """Return the counts of the worker queues that have an open task. `names` limits the result to those queues."""
    now = await connection.now()
    # A subquery, because for a join the planner might scan the whole tasks table.
    status = select(tasks.c.status).where(tasks.c.id == open_tasks.c.task_id).scalar_subquery()
    state = case((open_tasks.c.ready_at.is_(None), status)).label("state")
    is_wanted = open_tasks.c.queue.is_not(None) if names is None else open_tasks.c.queue.in_(names)
    rows = select(open_tasks.c.queue, state, open_tasks.c.ready_at, as_text(open_tasks.c.task_id).label("id"))
    each = rows.where(is_wanted).subquery().c
    groups = select(each.queue, each.state, func.count(), func.min(each.ready_at), func.min(each.id))
    found = await connection.run(groups.group_by(each.queue, each.state))

    # A queue's name cannot be split into domain and type, since either may contain a colon. Read both from one task.
    samples = {queue: (task_id,) for queue, *_, task_id in found if not queue.startswith(ADMISSION_PREFIX)}
    named = (await connection.fetch({_TYPE_AND_DOMAIN: list(samples.values())}))[_TYPE_AND_DOMAIN]
    queues = {queue: QueueCounts(kind, domain or "") for queue, [(kind, domain)] in zip(samples, named, strict=True)}
    for queue, status_if_not_ready, count, ready_at, _ in found:
        if queue not in queues:
            continue
        if status_if_not_ready is None:
            queues[queue].ready, queues[queue].oldest_age_ms = count, _age(ready_at, now)
        elif status_if_not_ready == "SCHEDULED":
            queues[queue].delayed = count
        else:
            queues[queue].running = count
    return queues


async def held_system_tasks(connection: Connection, pauses: QueuePauses) -> Counter[str]:
    """Count the system tasks that wait to start, by the paused queue that holds them."""
    if not pauses.in_force:
        return Counter()
    queue = open_tasks.c.queue
    task_type = select(tasks.c.task_type).where(tasks.c.id == open_tasks.c.task_id).scalar_subquery()
    in_admission_queue = (queue > ADMISSION_PREFIX, queue < SEPARATOR, open_tasks.c.ready_at.is_not(None))
    each = select(queue, task_type.label("type")).where(*in_admission_queue).subquery().c
    held: Counter[str] = Counter()
    for name, kind, count in await connection.run(select(*each, func.count()).group_by(*each)):
        if pause := pauses.holding((name.removeprefix(ADMISSION_PREFIX), kind)):
            held[pause.queue] += count
    return held


async def read(connection: Connection, broker_names: Sequence[str] = ()) -> Backlog:
    """Outbox messages are counted by provider. Those for a broker that is not in `broker_names` count as "other"."""
    now = await connection.now()
    [(task_timer, run_timer, *counts)] = await connection.run(
        select(
            _first_deadline(open_tasks),
            _first_deadline(executions),
            _count(mailbox),
            _count(dead_letters),
            _count(slots, ~slots.c.is_granted),
            _count(executions, and_(executions.c.status == "PAUSED", executions.c.reason.is_not(None))),
        )
    )
    by_kind = await connection.run(select(jobs.c.kind, func.count(), func.min(jobs.c.due_at)).group_by(jobs.c.kind))
    [(queued, queued_at)] = await connection.run(select(func.count(), func.min(schedule_queue.c.queued_at)))
    return Backlog(
        max(_age(task_timer, now), _age(run_timer, now)),
        await _outbox(connection, now, outbox_providers(broker_names)),
        {kind: Depth(count, _age(due_at, now)) for kind, count, due_at in by_kind},
        *counts,
    )._replace(
        schedule_queues=Depth(queued, _age(queued_at, now)),
        next_deadline=min(filter(None, (task_timer, run_timer)), default=None),
    )


def outbox_providers(broker_names: Sequence[str]) -> list[str]:
    return [*broker_names, FOR_HANDLERS.removesuffix(":")]


async def waiting_for_handlers(connection: Connection) -> dict[str, int]:
    """Return the number of outbox messages for each internal event."""
    by_sink = select(outbox.c.sink, func.count()).where(outbox.c.sink.startswith(FOR_HANDLERS)).group_by(outbox.c.sink)
    return {sink.removeprefix(FOR_HANDLERS): count for sink, count in await connection.run(by_sink)}


async def _outbox(connection: Connection, now: int, providers: Sequence[str]) -> dict[str, Depth]:
    provider = case(*((outbox.c.sink.startswith(f"{name}:"), name) for name in providers), else_="other")
    each = select(provider.label("provider"), as_text(outbox.c.id).label("id")).subquery().c
    found = await connection.run(select(each.provider, func.count(), func.min(each.id)).group_by(each.provider))
    return {name: Depth(count, _age(made_at(first_id), now)) for name, count, first_id in found}


def _first_deadline(table: Table) -> ColumnElement[int]:
    return select(func.min(table.c.wake_at)).where(table.c.wake_at.is_not(None)).scalar_subquery()


def _count(table: Table, *conditions: ColumnElement[bool]) -> ColumnElement[int]:
    return select(func.count()).select_from(table).where(*conditions).scalar_subquery()


def _age(moment: int | None, now: int) -> int:
    return 0 if moment is None else max(now - moment, 0)
