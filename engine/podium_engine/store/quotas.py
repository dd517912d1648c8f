"""The counts that a namespace's quotas are checked against."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from podium_engine.model.statuses import OPEN_WORKFLOW
from podium_engine.store.columns import Name, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions
from podium_engine.store.schema.quotas import quota_use
from podium_engine.store.statements import Insert, Lookup, Query


class QuotaUse(NamedTuple):
    starts_until: int = 0
    stored_bytes: int = 0


def _count(status: ColumnElement[str], most: ColumnElement[int]) -> Query:
    runs = select(executions.c.status).where(executions.c.status == status).order_by(executions.c.created_at)
    return select(func.count()).select_from(runs.limit(most).subquery())


_READ = Lookup(lambda: select(*quota_use.c[QuotaUse._fields]).where(quota_use.c.id == 1))
_LOCK = Lookup(lambda: _READ.build().with_for_update())
_ADD = Insert(quota_use, on_conflict="skip")
_PUT = Insert(quota_use, on_conflict="update")
_COUNT = Lookup(_count, Name, Number)


async def read(connection: Connection) -> QuotaUse:
    return next((QuotaUse(*row) for row in await connection.find(_READ)), QuotaUse())


async def lock(connection: Connection) -> QuotaUse:
    while not (rows := await connection.find(_LOCK)):
        await connection.write([(_ADD, [(1, *QuotaUse())])])
    return QuotaUse(*rows[0])


async def save(connection: Connection, use: QuotaUse) -> None:
    await connection.write([(_PUT, [(1, *use)])])


async def count_open_runs(connection: Connection, most: int) -> int:
    """Count the running and the paused runs, each up to `most`."""
    found = await connection.fetch({_COUNT: [(status, most) for status in OPEN_WORKFLOW]})
    return sum(count for [(count,)] in found[_COUNT])
