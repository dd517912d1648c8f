"""The stored requests to terminate all runs with one root, and the runs that are left."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, func, select, tuple_

from podium_engine.store import lineage
from podium_engine.store.columns import Id, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions, stopped_roots
from podium_engine.store.statements import Insert, Lookup, Query, as_text, columns_of

PAGE_SIZE = 500
_LOWEST_ID = "00000000-0000-0000-0000-000000000000"


class OpenRun(NamedTuple):
    tree_id: str
    id: str
    parent_id: str | None


BEFORE_FIRST = OpenRun(_LOWEST_ID, _LOWEST_ID, None)


def _without_open_parent(
    root_id: ColumnElement[str], tree_id: ColumnElement[str], id: ColumnElement[str], count: ColumnElement[int]
) -> Query:
    parent = executions.alias("parent")
    parent_ended_at = select(parent.c.ended_at).where(parent.c.id == executions.c.parent_id).scalar_subquery()
    position = executions.c["tree_id", "id"]
    return (
        select(*map(as_text, executions.c[OpenRun._fields]))
        .where(executions.c.root_id == root_id, lineage.IS_OPEN_IN_TREE, tuple_(*position) > tuple_(tree_id, id))
        .where(func.coalesce(parent_ended_at, 1) > 0)
        .order_by(*position)
        .limit(count)
    )


_ADD = Insert(stopped_roots, on_conflict="update")
_ALL = Lookup(lambda: select(*columns_of(stopped_roots)))
_LOCK = Lookup(lambda id: select(stopped_roots.c.reason).where(stopped_roots.c.root_id == id).with_for_update(), Id)
_OWN = Lookup(lambda id: select(as_text(executions.c.root_id), executions.c.ended_at).where(executions.c.id == id), Id)
_WITHOUT_OPEN_PARENT = Lookup(_without_open_parent, Id, Id, Id, Number)
_OPEN_IDS = Lookup(
    lambda root_id, count: (
        select(as_text(executions.c.id)).where(executions.c.root_id == root_id, lineage.IS_OPEN_IN_TREE).limit(count)
    ),
    Id,
    Number,
)


async def count_open(connection: Connection, root_id: str, limit: int) -> int:
    """Count the root's open runs, and the root. The count stops at about `limit`."""
    found = await connection.fetch({_OWN: [(root_id,)], _OPEN_IDS: [(root_id, limit)]})
    root = {root_id for _, ended_at in found[_OWN][0] if not ended_at}
    return len(root | {row[0] for row in found[_OPEN_IDS][0]})


async def root_of(connection: Connection, run_id: str) -> str | None:
    """Go by the highest ancestor, since a sub-workflow from an older release may have no root stored."""
    if not (ancestors := await lineage.ancestors(connection, run_id)):
        return None
    top, found = ancestors[-1], await connection.find(_OWN, ancestors[-1].id)
    return (found[0][0] or top.parent_id or top.id) if found else None


async def add(connection: Connection, root_id: str, reason: str) -> None:
    await connection.write([(_ADD, [(root_id, reason)])])


async def all_requests(connection: Connection) -> dict[str, str]:
    """Return the reason for each root that is being terminated."""
    return {row[0]: row[1] for row in await connection.find(_ALL)}


async def to_terminate(connection: Connection, root_id: str, after: OpenRun) -> list[OpenRun]:
    """Return a page of the open runs that have no open parent. The others are cancelled by their parents.

    This is one statement, so it cannot miss both a run that ends and the run that it starts.
    """
    found = await connection.fetch(
        {_OWN: [(root_id,)], _WITHOUT_OPEN_PARENT: [(root_id, after.tree_id, after.id, PAGE_SIZE)]}
    )
    is_root_due = after == BEFORE_FIRST and any(not ended_at for _, ended_at in found[_OWN][0])
    root = [OpenRun(_LOWEST_ID, root_id, None)] if is_root_due else []
    return root + [OpenRun(*row) for row in found[_WITHOUT_OPEN_PARENT][0]]


async def remove_if_finished(connection: Connection, root_id: str) -> bool:
    """The lock makes a new request for this root wait, so that it is not deleted along with the finished one."""
    await connection.find(_LOCK, root_id)
    if await to_terminate(connection, root_id, BEFORE_FIRST):
        return False
    await connection.run(delete(stopped_roots).where(stopped_roots.c.root_id == root_id))
    return True
