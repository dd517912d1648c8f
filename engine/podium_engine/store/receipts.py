"""Receipts whose key belongs to no existing run, and so has a lock of its own."""

from collections.abc import Collection

from sqlalchemy import select

from podium_engine.model.records import Receipt
from podium_engine.store.columns import Name
from podium_engine.store.database import Connection
from podium_engine.store.schema import receipts
from podium_engine.store.statements import Lookup, TryLock, columns_of

_TRY_LOCK = Lookup(lambda key: select(TryLock(key)), Name)
_RECEIPT = Lookup(lambda key: select(*columns_of(receipts)).where(receipts.c.key == key), Name)


async def lock(connection: Connection, keys: Collection[str]) -> dict[str, Receipt | None]:
    """Give each key's receipt, if it has one. A key that another transaction holds is left out."""
    tried = await connection.fetch({_TRY_LOCK: [(key,) for key in keys]})
    held = [key for key, rows in zip(keys, tried[_TRY_LOCK], strict=True) if rows[0][0]]
    found = await connection.fetch({_RECEIPT: [(key,) for key in held]})
    return {key: Receipt(*rows[0]) if rows else None for key, rows in zip(held, found[_RECEIPT], strict=True)}


async def find(connection: Connection, key: str) -> Receipt | None:
    return next((Receipt(*row) for row in await connection.find(_RECEIPT, key)), None)
