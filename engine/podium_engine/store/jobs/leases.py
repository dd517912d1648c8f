"""Leases on jobs and outbox messages. A row's `due_at` is the end of its lease or back-off, when it can be taken."""

from collections.abc import Collection
from typing import Literal

from sqlalchemy import case, select, update

from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.store.columns import metadata
from podium_engine.store.database import Connection
from podium_engine.store.statements import as_text

Leased = Literal["jobs", "outbox"]


async def renew(connection: Connection, leased: Leased, ids: Collection[str]) -> None:
    """Extend the leases. Locked rows are skipped, since waiting could deadlock with a batch that deletes them."""
    table = metadata.tables[leased]
    free = select(table.c.id).where(table.c.id.in_(ids)).with_for_update(skip_locked=True)
    await connection.run(update(table).where(table.c.id.in_(free)).values(due_at=await connection.now() + JOB_LEASE_MS))


async def end(connection: Connection, leased: Leased, ids: Collection[str], delay_ms: int, *, waits: bool) -> list[str]:
    """Release the leases, and return their ids. The rows can be taken again after `delay_ms`.

    As in `renew`, locked rows are skipped. Only a transaction that releases a single row may wait for it.
    """
    table = metadata.tables[leased]
    rows = table.c.id.in_(ids)
    if not waits:
        rows = table.c.id.in_(select(table.c.id).where(rows).with_for_update(skip_locked=True))
    ended = update(table).where(rows).values(due_at=await connection.now() + delay_ms).returning(as_text(table.c.id))
    # A job that is released was not lost, so its attempt does not count.
    uncounted = case((table.c.attempts > 0, table.c.attempts - 1), else_=0)
    found = await connection.run(ended.values(attempts=uncounted) if leased == "jobs" else ended)
    return [row_id for (row_id,) in found]
