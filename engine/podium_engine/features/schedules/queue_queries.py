"""Each schedule's queue of runs to start. The schedule's row lock guards it."""

from collections.abc import Collection, Sequence

from sqlalchemy import delete, func, select, update

from podium_engine.features.schedules.model import PendingStart
from podium_engine.store.columns import Name, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import SCHEDULED_AND_OPEN, executions, receipts
from podium_engine.store.schema.schedules import schedule_queue as queue
from podium_engine.store.statements import Delete, Insert, Lookup, as_text

_STARTS = select(*(queue.c[name] for name in PendingStart._fields))

_NEXT_NAME = Lookup(
    lambda after: (
        select(queue.c.schedule_name).where(queue.c.schedule_name > after).order_by(queue.c.schedule_name).limit(1)
    ),
    Name,
)
_FIRST = Lookup(
    lambda name, held_origin, count: (
        _STARTS.where(queue.c.schedule_name == name, (queue.c.origin != held_origin) | queue.c.released_at.is_not(None))
        .order_by(queue.c.position)
        .limit(count)
    ),
    Name,
    Name,
    Number,
)
_AT = Lookup(lambda name, at: _STARTS.where(queue.c.schedule_name == name, queue.c.scheduled_at == at), Name, Number)
_HAS_KEY = Lookup(lambda key: select(queue.c.id).where(queue.c.once_key == key), Name)
_RECEIPT = Lookup(lambda key: select(as_text(receipts.c.execution_id)).where(receipts.c.key == key), Name)
_OPEN_RUN = Lookup(
    lambda event: select(as_text(executions.c.id)).where(executions.c.event == event, SCHEDULED_AND_OPEN).limit(1), Name
)
_ANSWER = Lookup(lambda key: select(receipts.c.answer).where(receipts.c.key == key), Name)
_ADD_RECEIPT = Insert(receipts)
_ADD = Insert(queue)
_REMOVE = Delete(queue, "once_key")


async def next_name(connection: Connection, after: str) -> str | None:
    """Return the next schedule whose queue is not empty."""
    return next((row[0] for row in await connection.find(_NEXT_NAME, after)), None)


async def first(connection: Connection, name: str, count: int, *, is_paused: bool) -> list[PendingStart]:
    """Return the head of a queue. A pause holds back the schedule's own firings, unless they have been released."""
    return [PendingStart(*row) for row in await connection.find(_FIRST, name, "SCHEDULE" if is_paused else "", count)]


async def released(connection: Connection, name: str) -> list[PendingStart]:
    query = _STARTS.where(queue.c.schedule_name == name, queue.c.released_at.is_not(None)).order_by(queue.c.position)
    return [PendingStart(*row) for row in await connection.run(query)]


async def at_times(connection: Connection, name: str, times: Collection[int]) -> list[PendingStart]:
    found = await connection.fetch({_AT: [(name, at) for at in times]})
    return [PendingStart(*row) for rows in found[_AT] for row in rows]


async def queued_keys(connection: Connection, once_keys: Collection[str]) -> set[str]:
    found = await connection.fetch({_HAS_KEY: [(key,) for key in once_keys]})
    return {key for key, rows in zip(once_keys, found[_HAS_KEY], strict=True) if rows}


async def started_runs(connection: Connection, once_keys: Collection[str]) -> dict[str, str | None]:
    """Map each key that has a receipt to its run, or to None if the run has been removed."""
    found = await connection.fetch({_RECEIPT: [(key,) for key in once_keys]})
    return {key: rows[0][0] for key, rows in zip(once_keys, found[_RECEIPT], strict=True) if rows}


async def open_run(connection: Connection, name: str) -> str | None:
    """Return one open run that the schedule started. That includes a run that was retried after it had ended."""
    return next((row[0] for row in await connection.find(_OPEN_RUN, f"scheduler:{name}")), None)


async def length(connection: Connection, name: str, *, of_backfills: bool) -> int:
    origin = queue.c.origin == "BACKFILL" if of_backfills else queue.c.origin != "BACKFILL"
    [(count,)] = await connection.run(select(func.count()).where(queue.c.schedule_name == name, origin))
    return int(count)


async def add(connection: Connection, starts: Sequence[PendingStart]) -> None:
    await connection.write([(_ADD, starts)])


async def release(connection: Connection, starts: Sequence[PendingStart], now: int) -> None:
    keys = [each.once_key for each in starts]
    await connection.run(update(queue).where(queue.c.once_key.in_(keys)).values(released_at=now))


async def remove(connection: Connection, starts: Sequence[PendingStart]) -> None:
    await connection.write([(_REMOVE, [(each.once_key,) for each in starts])])


async def remove_waiting(connection: Connection, name: str, shown: int) -> tuple[int, list[PendingStart]]:
    """Remove what has not been released. Return how many that was, and the first `shown` of them."""
    waiting = (queue.c.schedule_name == name, queue.c.released_at.is_(None))
    rows = await connection.run(_STARTS.where(*waiting).order_by(queue.c.position).limit(shown))
    removed = await connection.run(delete(queue).where(*waiting).returning(queue.c.position))
    return len(removed), [PendingStart(*row) for row in rows]


async def cleared_count(connection: Connection, key: str) -> int | None:
    """Return how many firings the request with this receipt key dropped, or None if there was no such request."""
    return next((int(answer) for (answer,) in await connection.find(_ANSWER, key)), None)


async def record_cleared(connection: Connection, key: str, count: int) -> None:
    await connection.write([(_ADD_RECEIPT, [(key, None, await connection.now(), None, str(count))])])
