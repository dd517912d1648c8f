"""The row that ties a database to its blob store."""

import secrets
from typing import NamedTuple

from sqlalchemy import select, update

from podium_engine.store.database import Connection
from podium_engine.store.schema.files import blob_store
from podium_engine.store.statements import Insert, Lookup


class Record(NamedTuple):
    database_id: str
    signing_key: str
    # The newest marker, and the store that it was written to. Both are empty until there is one.
    marker: str
    url: str


_RECORD = Lookup(lambda: select(*(blob_store.c[name] for name in Record._fields)))
_CREATE = Insert(blob_store, on_conflict="skip")


async def read(connection: Connection) -> Record | None:
    return next((Record(*row) for row in await connection.find(_RECORD)), None)


async def create(connection: Connection) -> Record:
    """Return the row, which another server may have created first."""
    await connection.write([(_CREATE, [(1, secrets.token_hex(8), secrets.token_hex(32), "", "")])])
    return Record(*(await connection.find(_RECORD))[0])


async def replace_marker(connection: Connection, former: str, marker: str, url: str) -> None:
    await connection.run(update(blob_store).where(blob_store.c.marker == former).values(marker=marker, url=url))
