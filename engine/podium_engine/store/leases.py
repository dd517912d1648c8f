"""Leases. A row's `due_at` is when it may next be taken: the end of its lease, or of its back-off."""

from collections.abc import Collection
from typing import Literal

from sqlalchemy import case, select, update

from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.store.columns import metadata
from podium_engine.store.database import Connection

Leased = Literal["jobs", "outbox"]


async def renew(connection: Connection, leased: Leased, ids: Collection[str]) -> None:
    """A locked row is passed over, since waiting for several could deadlock with a batch that deletes them."""
    table = metadata.tables[leased]
    free = select(table.c.id).where(table.c.id.in_(ids)).with_for_update(skip_locked=True)
    await connection.run(update(table).where(table.c.id.in_(free)).values(due_at=await connection.now() + JOB_LEASE_MS))


async def end(connection: Connection, leased: Leased, row_id: str, delay_ms: int) -> None:
    table = metadata.tables[leased]
    ended = update(table).where(table.c.id == row_id).values(due_at=await connection.now() + delay_ms)
    # A job that is given back has not been lost.
    uncounted = case((table.c.attempts > 0, table.c.attempts - 1), else_=0)
    await connection.run(ended.values(attempts=uncounted) if leased == "jobs" else ended)
