"""The rows of the registry."""

import msgspec
from sqlalchemy import delete, func, select

from podium_engine.model.namespaces import Namespace
from podium_engine.model.namespaces.settings import NamespaceSettings
from podium_engine.model.payload import to_text
from podium_engine.store.database import Connection
from podium_engine.store.definitions import REVISION
from podium_engine.store.schema.namespaces import namespaces
from podium_engine.store.statements import Insert, Lookup, Row

_row = namespaces.c
_ALL = Lookup(lambda: select(namespaces))
_ONE = Lookup(lambda name: select(namespaces).where(_row.name == name), _row.name.type)
_COUNT = Lookup(lambda: select(func.count()).where(_row.id != ""))
_PUT = Insert(namespaces, on_conflict="update")


async def read_all(connection: Connection) -> list[Namespace]:
    return sorted(map(_namespace, await connection.find(_ALL)), key=lambda each: each.name)


async def read(connection: Connection, name: str) -> Namespace | None:
    return next(map(_namespace, await connection.find(_ONE, name)), None)


async def count(connection: Connection) -> int:
    return int((await connection.find(_COUNT))[0][0])


async def revision(connection: Connection) -> int:
    return int((await connection.find(REVISION))[0][0])


async def put(connection: Connection, new: Namespace) -> None:
    row = (new.name, new.id, new.state, new.created_at, new.updated_at, to_text(new.settings))
    await connection.write([(_PUT, [row])])


async def forget(connection: Connection, seen: Namespace) -> None:
    await connection.run(delete(namespaces).where(_row.name == seen.name, _row.id == seen.id, _row.state == seen.state))


def _namespace(row: Row) -> Namespace:
    name, own_id, state, created_at, updated_at, settings = row
    return Namespace(name, own_id, state, created_at, updated_at, msgspec.json.decode(settings, type=NamespaceSettings))
