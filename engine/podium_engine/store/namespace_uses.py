"""The record, in the default namespace, of which servers are changing which other namespaces.

Its times are the database's own, never a test's clock.
"""

from collections.abc import Collection

from sqlalchemy import delete, select, tuple_

from podium_engine.store.columns import Name, Number
from podium_engine.store.database import NOW, Connection
from podium_engine.store.schema.namespace_uses import namespace_uses
from podium_engine.store.statements import Insert, Lookup

_use = namespace_uses.c
_PUT = Insert(namespace_uses, on_conflict="update")
_BY_OTHERS = Lookup(
    lambda server, since: select(_use.namespace).where(_use.server != server, _use.until >= since), Name, Number
)


async def put(connection: Connection, server: str, names: Collection[str], for_ms: int) -> None:
    [(now,)] = await connection.find(NOW)
    await connection.write([(_PUT, [(name, server, now + for_ms) for name in sorted(names)])])


async def by_others(connection: Connection, server: str, since: int) -> tuple[int, set[str]]:
    """Return the database's time, and the namespaces that other servers have used since an earlier one."""
    found = await connection.fetch({NOW: [()], _BY_OTHERS: [(server, since)]})
    return found[NOW][0][0][0], {name for (name,) in found[_BY_OTHERS][0]}


async def forget(connection: Connection, before: int) -> None:
    old = select(_use.namespace, _use.server).where(_use.until < before).with_for_update(skip_locked=True)
    await connection.run(delete(namespace_uses).where(tuple_(_use.namespace, _use.server).in_(old)))
