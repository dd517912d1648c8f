"""The jobs that wait for a circuit.

Such a job has no attempt, and is due when its wait runs out. So no search for due jobs reads it, and it runs in the end
whatever becomes of the circuit.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, case, cast, select, update

from podium_engine.store.circuits import Key
from podium_engine.store.database import Connection
from podium_engine.store.schema import jobs
from podium_engine.store.statements import Query, as_text

_MAX_PAYLOAD_READ = 64 * 1024


class WaitingJob(NamedTuple):
    id: str
    # Empty if it is large.
    payload: str


def is_waiting(now: int) -> ColumnElement[bool]:
    return (jobs.c.attempts == 0) & (jobs.c.due_at > now)


def _waiting(key: Key, now: int, *columns: ColumnElement[Any], newest_first: bool = False) -> Query:
    order = [each.desc() if newest_first else each for each in jobs.c["peer", "due_at"]]
    # A range, so that only `jobs_by_peer` gives the order. Another index would read the jobs of every other peer.
    of_peer = (jobs.c.kind == key.kind, jobs.c.peer >= key.peer, jobs.c.peer <= key.peer)
    return select(as_text(jobs.c.id), *columns).where(*of_peer, is_waiting(now)).order_by(*order)


async def _change(connection: Connection, ids: Collection[str], condition: ColumnElement[bool], due_at: Any) -> int:
    """Locked rows are skipped, since waiting could deadlock with a batch that deletes them."""
    free = select(jobs.c.id).where(jobs.c.id.in_(ids), condition).with_for_update(skip_locked=True)
    changing = update(jobs).where(jobs.c.id.in_(free)).values(due_at=due_at, attempts=0)
    return len(await connection.run(changing.returning(jobs.c.size)))


async def hold(connection: Connection, until: Mapping[str, int], now: int) -> int:
    """Make those of the jobs that are still due wait until the given times. Return their number."""
    due_at = case(*((jobs.c.id == job_id, cast(time, BigInteger)) for job_id, time in until.items()))
    return await _change(connection, list(until), jobs.c.due_at <= now, due_at)


async def release(connection: Connection, ids: Collection[str], now: int) -> None:
    await _change(connection, ids, is_waiting(now), now)


async def oldest_ids(connection: Connection, key: Key, now: int, count: int) -> list[str]:
    return [job_id for (job_id,) in await connection.run(_waiting(key, now).limit(count))]


async def from_both_ends(connection: Connection, key: Key, now: int, count: int) -> list[WaitingJob]:
    """Return the `count` oldest and the `count` newest, oldest first."""
    payload = case((jobs.c.size <= _MAX_PAYLOAD_READ, jobs.c.payload), else_="")
    found: set[WaitingJob] = set()
    for newest_first in False, True:
        rows = await connection.run(_waiting(key, now, payload, newest_first=newest_first).limit(count))
        found.update(WaitingJob(*row) for row in rows)
    return sorted(found)
