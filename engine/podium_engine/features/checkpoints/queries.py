"""A checkpoint is the `answer` of a receipt."""

from podium_engine.model.records import Receipt
from podium_engine.store.database import Connection
from podium_engine.store.schema import receipts
from podium_engine.store.statements import Insert

_PUT = Insert(receipts, on_conflict="update")


async def put(connection: Connection, receipt: Receipt) -> None:
    await connection.write([(_PUT, [receipt])])
