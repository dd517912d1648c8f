"""Deleting expired rows of the cache."""

from sqlalchemy import select

from podium_engine.store.columns import Number
from podium_engine.store.database import Connection
from podium_engine.store.schema.cached_outputs import cached_outputs
from podium_engine.store.statements import Delete, Lookup

_EXPIRED = Lookup(
    lambda now, count: (
        select(cached_outputs.c.key)
        .where(cached_outputs.c.expires_at <= now)
        .limit(count)
        .with_for_update(skip_locked=True)
    ),
    Number,
    Number,
)
_DELETE = Delete(cached_outputs, "key")


async def delete_expired(connection: Connection, count: int) -> int:
    if expired := await connection.find(_EXPIRED, await connection.now(), count):
        await connection.write([(_DELETE, expired)])
    return len(expired)
