"""Task queues: claiming from their heads, counting usage against limits, and recording polls."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, case, cast, delete, func, literal_column, select, true, tuple_
from sqlalchemy.dialects.postgresql import JSONB

from podium_engine.model.payload import NOT_LOADED, to_text
from podium_engine.model.records import ADMISSION_PREFIX, RunHeader, Task
from podium_engine.model.statuses import OPEN_WORKFLOW
from podium_engine.store import reading
from podium_engine.store.bounds import START
from podium_engine.store.bounds.heads import READY
from podium_engine.store.columns import SEPARATOR, Id, LongText, Name, Number
from podium_engine.store.database import Connection
from podium_engine.store.keys import try_lock
from podium_engine.store.rows import task_from
from podium_engine.store.schema import executions, hand_outs, open_tasks, poll_data, task_defs, tasks
from podium_engine.store.statements import ByteLength, Insert, Lookup, Query, Row, as_text, probe

_is_ready = open_tasks.c.ready_at.is_not(None)
_ready_order = (open_tasks.c.queue, open_tasks.c.rank, open_tasks.c.ready_at, open_tasks.c.task_id)
_header = [executions.c[name] for name in (*RunHeader._fields, "status")]


def _is_claimable(excluded_names: ColumnElement[str]) -> ColumnElement[bool]:
    return and_(
        tasks.c.id == open_tasks.c.task_id,
        tasks.c.status == "SCHEDULED",
        tasks.c.due_at <= open_tasks.c.ready_at,
        func.replace(excluded_names, SEPARATOR + tasks.c.def_name + SEPARATOR, "") == excluded_names,
    )


def _first(query: Query, queue: ColumnElement[str], count: ColumnElement[int]) -> Query:
    return query.where(open_tasks.c.queue == queue, _is_ready).order_by(*_ready_order).limit(count)


class ReadyRange(NamedTuple):
    """A part of a queue: from a time in one rank, to the end of another."""

    rank: int
    ready_at: int
    last_rank: int


def ready_ranges(connection: Connection, queue: str) -> list[ReadyRange]:
    """Return, in order, the parts of a queue that are not below a bound. A rank that has no bound is covered whole."""
    bounds, starts = connection.bounds, [(START, START)]
    if bounds.are_in_use:
        ranks = sorted({0, *(rank for _, rank in bounds.keys(READY, queue))})
        starts += [(rank, bounds.of(READY, queue, rank)) for rank in ranks]
    ends = [*(rank - 1 for rank, _ in starts[1:]), -START]
    return [ReadyRange(*start, end) for start, end in zip(starts, ends, strict=True)]


def is_in_range(rank: Any, ready_at: Any, last_rank: Any) -> ColumnElement[bool]:
    row = open_tasks.c
    return and_(tuple_(row.rank, row.ready_at) >= tuple_(rank, ready_at), row.rank <= last_rank)


def _first_in(query: Query, queue: ColumnElement[str], count: ColumnElement[int], ranges: ColumnElement[str]) -> Query:
    """For Postgres only. It reads the ranges in order, and so locks nothing in those after the last that it needs."""
    each = func.jsonb_array_elements(cast(ranges, JSONB)).table_valued("value", name="part")
    limits = (literal_column(f"(part.value->>{index})::bigint", Number) for index in range(len(ReadyRange._fields)))
    found = probe(_first(query.where(is_in_range(*limits)), queue, count))
    return select(found).select_from(each.join(found, true())).limit(count)


def _task_up_to(longest: ColumnElement[int]) -> Query:
    """Select a task's size and its columns. A task larger than `longest` comes without its payloads and fragment."""
    payloads = (tasks.c.input, tasks.c.output, tasks.c.fragment)
    size = ByteLength(payloads[0]) + ByteLength(payloads[1]) + func.coalesce(ByteLength(payloads[2]), 0)
    limited = {each.name: case((size <= longest, each), else_=NOT_LOADED.column).label(each.name) for each in payloads}
    return select(size.label("size"), *(limited.get(column.name, as_text(column)) for column in tasks.c))


def _claimable(excluded_names: ColumnElement[str], longest: ColumnElement[int]) -> Query:
    joined = open_tasks.join(tasks, _is_claimable(excluded_names)).join(
        executions, executions.c.id == tasks.c.execution_id
    )
    return _task_up_to(longest).add_columns(*_header).select_from(joined)


def _claimable_on_postgres(excluded_names: ColumnElement[str], longest: ColumnElement[int]) -> Query:
    # Only the task's row is locked. Postgres rechecks the conditions on that row once it has the lock, which excludes a
    # task that another server has claimed or deferred since this statement began.
    task = probe(_task_up_to(longest).where(_is_claimable(excluded_names)).with_for_update(skip_locked=True))
    run = probe(select(*_header).where(executions.c.id == open_tasks.c.execution_id))
    return select(task, run).select_from(open_tasks.join(task, true()).join(run, true()))


def is_recent_hand_out(
    name: ColumnElement[str] | str, now: ColumnElement[int] | int, since: ColumnElement[int] | int
) -> ColumnElement[bool]:
    """Whether a hand-out (a claim of a rate-limited task) counts against the limit.

    It must be inside both the current limit's window, which starts at `since`, and the window in force when it was
    made.
    """
    row = hand_outs.c
    return and_(row.name == name, row.expires_at > now, func.coalesce(row.handed_at, now) > since)


HEAD = Lookup(
    lambda queue, count, names, longest: _first(_claimable(names, longest), queue, count),
    Name,
    Number,
    Name,
    Number,
    on_postgres=lambda queue, count, names, longest: _first(_claimable_on_postgres(names, longest), queue, count),
)
HEAD_IN_RANGES = Lookup(
    lambda queue, count, names, longest, ranges: _first_in(
        _claimable_on_postgres(names, longest), queue, count, ranges
    ),
    *HEAD.key_types,
    LongText,
)
_CHOSEN = Lookup(
    lambda task_id, names, longest: _claimable(names, longest).where(open_tasks.c.task_id == task_id, _is_ready),
    Id,
    Name,
    Number,
    on_postgres=lambda task_id, names, longest: _claimable_on_postgres(names, longest).where(
        open_tasks.c.task_id == task_id, _is_ready
    ),
)
_HAS_READY = Lookup(
    lambda queue, *part: _first(select(open_tasks.c.rank).where(is_in_range(*part)), queue, literal_column("1")),
    Name,
    Number,
    Number,
    Number,
)
_NEXT_ADMISSION_QUEUE = Lookup(
    lambda queue: (
        select(open_tasks.c.queue)
        .where(open_tasks.c.queue > queue, open_tasks.c.queue < SEPARATOR, _is_ready)
        .order_by(*_ready_order)
        .limit(1)
    ),
    Name,
)
_IN_PROGRESS = Lookup(lambda name: select(func.count()).where(open_tasks.c.holds_slot_of == name), Name)
_HANDED_OUT = Lookup(
    lambda name, now, since: select(func.count()).where(is_recent_hand_out(name, now, since)), Name, Number, Number
)
_POLL_DATA = Insert(poll_data, on_conflict="update")


class Usage(NamedTuple):
    in_progress: int
    handed_out: int


class LastPoll(NamedTuple):
    task_type: str
    domain: str
    worker_id: str | None
    polled_at: int


class Head(NamedTuple):
    tasks: list[tuple[Task, RunHeader]]
    # Whether further tasks were left out because of their size.
    is_cut: bool


async def lock_heads(
    connection: Connection,
    counts: Mapping[str, int],
    excluded_names: Collection[str],
    max_bytes: int,
    chosen: Mapping[str, Sequence[str]] | None = None,
) -> dict[str, Head]:
    """Lock the first tasks of each queue. They share `max_bytes`, but each queue gives at least one if it has any.

    Tasks that fit however many there are come with the first statement, so only large ones need a second.
    `chosen` has the names that stand for a list of tasks, and not for a queue.
    """
    names, longest = SEPARATOR.join(["", *excluded_names, ""]), max_bytes // (sum(counts.values()) or 1)
    by_queue = dict(zip(counts, await _lock_first(connection, counts, names, longest), strict=True))
    for queue, task_ids in chosen.items() if chosen else ():
        each_task = await connection.fetch({_CHOSEN: [(task_id, names, longest) for task_id in task_ids]})
        by_queue[queue] = [row for rows in each_task[_CHOSEN] for row in rows][: counts[queue]]
    split, heads, large_ids = -len(_header), {}, []
    # Small queues go first, so that the large tasks of one queue do not use up the bytes of the others.
    by_size = sorted(by_queue.items(), key=lambda each: sum(row[0] for row in each[1]))
    for queue, locked in by_size:
        # A run that has ended may have tasks that are yet to be cancelled. They are left out here and not in the query,
        # which would otherwise lock and pass over all of them for every poll.
        rows = [row for row in locked if row[-1] in OPEN_WORKFLOW]
        taken: list[tuple[Task, RunHeader]] = []
        for row in rows:
            if taken and row[0] > max_bytes:
                break
            max_bytes -= row[0]
            taken.append((task_from(row[1:split]), RunHeader(*row[split:-1])))
            if row[0] > longest:
                large_ids.append(row[1])
        heads[queue] = Head(taken, is_cut=len(taken) < len(rows))
    if large_ids:
        whole = {task.id: task for task in await reading.tasks_by_id(connection, large_ids)}
        for head in heads.values():
            head.tasks[:] = [(whole.get(task.id, task), run) for task, run in head.tasks]
    return {queue: heads[queue] for queue in counts}


async def _lock_first(connection: Connection, counts: Mapping[str, int], names: str, longest: int) -> list[list[Row]]:
    keys = [(queue, count, names, longest) for queue, count in counts.items()]
    if not connection.bounds.are_in_use:
        return (await connection.fetch({HEAD: keys}))[HEAD]
    with_ranges = [(*key, to_text(ready_ranges(connection, key[0]))) for key in keys]
    found = (await connection.fetch({HEAD_IN_RANGES: with_ranges}))[HEAD_IN_RANGES]
    # A priority that only other servers write needs a bound too.
    for queue, rows in zip(counts, found, strict=True):
        for priority in {RunHeader(*row[-len(_header) : -1]).priority for row in rows}:
            connection.bounds.of(READY, queue, -priority)
    return found


async def lock_limiters(connection: Connection, window_seconds: Mapping[str, int], now: int) -> dict[str, Usage]:
    """Lock each task name's limiter and count its usage. A name that another server has locked is left out."""
    held = await try_lock(connection, window_seconds)
    windows = [(name, now, now - window_seconds[name] * 1000) for name in held]
    found = await connection.fetch({_IN_PROGRESS: [(name,) for name in held], _HANDED_OUT: windows})
    return {
        name: Usage(in_progress[0][0], handed_out[0][0])
        for name, in_progress, handed_out in zip(held, found[_IN_PROGRESS], found[_HANDED_OUT], strict=True)
    }


async def with_ready_tasks(connection: Connection, queues: Collection[str]) -> list[str]:
    keys = [(queue, *part) for queue in queues for part in ready_ranges(connection, queue)]
    found = await connection.fetch({_HAS_READY: keys})
    return list(dict.fromkeys(key[0] for key, rows in zip(keys, found[_HAS_READY], strict=True) if rows))


async def admission_queues(connection: Connection) -> list[str]:
    """Return the queues that hold system tasks waiting for a limit. It costs one index probe for each queue."""
    if not connection.bounds.may_list_keys(READY):
        known = [queue for queue in connection.bounds.first_parts(READY) if queue.startswith(ADMISSION_PREFIX)]
        return await with_ready_tasks(connection, known)
    queues = [ADMISSION_PREFIX]
    while rows := await connection.find(_NEXT_ADMISSION_QUEUE, queues[-1]):
        queues.append(rows[0][0])
    return queues[1:]


async def save_poll_data(connection: Connection, polls: Mapping[tuple[str, str], tuple[str | None, int]]) -> None:
    """For each task type and domain, `polls` has the worker, and how many milliseconds ago it polled."""
    now = await connection.now()
    rows = [(*key, worker_id, now - age_ms) for key, (worker_id, age_ms) in sorted(polls.items())]
    await connection.write([(_POLL_DATA, rows)])


async def last_polls(connection: Connection, task_type: str | None = None, limit: int | None = None) -> list[LastPoll]:
    """Return the last poll of each task type and domain, newest first."""
    matching = select(*poll_data.c).where(true() if task_type is None else poll_data.c.task_type == task_type)
    newest_first = matching.order_by(poll_data.c.polled_at.desc(), poll_data.c.task_type, poll_data.c.domain)
    return [LastPoll(*row) for row in await connection.run(newest_first.limit(limit))]


async def defined_task_names(connection: Connection, limit: int) -> list[str]:
    return [name for (name,) in await connection.run(select(task_defs.c.name).order_by(task_defs.c.name).limit(limit))]


async def forget_hand_outs(connection: Connection) -> None:
    expired = select(hand_outs.c.id).where(hand_outs.c.expires_at <= await connection.now())
    await connection.run(delete(hand_outs).where(hand_outs.c.id.in_(expired.with_for_update(skip_locked=True))))
