"""The rows of the registry."""

import msgspec
from sqlalchemy import delete, func, select, update

from podium_engine.model.namespaces import Namespace, NamespaceState
from podium_engine.model.namespaces.settings import NamespaceSettings
from podium_engine.model.payload import to_text
from podium_engine.store.database import Connection
from podium_engine.store.schema.namespaces import namespaces
from podium_engine.store.statements import Insert, Lookup, Row

_row = namespaces.c
_ALL = Lookup(lambda: select(namespaces))
_ONE = Lookup(lambda name: select(namespaces).where(_row.name == name), _row.name.type)
_VERSION = Lookup(lambda: select(func.count().label("total"), func.sum(_row.updated_at).label("changes")))
_ADD = Insert(namespaces, on_conflict="skip")


async def read_all(connection: Connection) -> list[Namespace]:
    return sorted(map(_namespace, await connection.find(_ALL)), key=lambda each: each.name)


async def read(connection: Connection, name: str) -> Namespace | None:
    return next(map(_namespace, await connection.find(_ONE, name)), None)


async def version(connection: Connection) -> Row:
    """Return the number of rows, and a sum that changes whenever a row does."""
    return tuple((await connection.find(_VERSION))[0])


async def add_if_absent(connection: Connection, new: Namespace) -> None:
    row = (new.name, new.id, new.state, new.created_at, new.updated_at, to_text(new.settings))
    await connection.write([(_ADD, [row])])


async def change_state(
    connection: Connection, namespace: Namespace, former: NamespaceState, state: NamespaceState
) -> bool:
    change = update(namespaces).where(_row.name == namespace.name, _row.id == namespace.id, _row.state == former)
    return bool(await connection.run(change.values(state=state, updated_at=_row.updated_at + 1).returning(_row.name)))


async def forget(connection: Connection, namespace: Namespace) -> None:
    await connection.run(delete(namespaces).where(_row.name == namespace.name, _row.id == namespace.id))


def _namespace(row: Row) -> Namespace:
    name, own_id, state, created_at, updated_at, settings = row
    return Namespace(name, own_id, state, created_at, updated_at, msgspec.json.decode(settings, type=NamespaceSettings))
