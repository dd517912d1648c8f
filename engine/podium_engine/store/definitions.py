"""Registered workflow and task definitions, stored as the JSON that clients read back."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import case, delete, select, update

from podium_engine.store.columns import Name, Number
from podium_engine.store.database import NOW, Connection
from podium_engine.store.schema import catalog, task_defs, workflow_defs
from podium_engine.store.statements import Insert, Lookup

REVISION = Lookup(lambda: select(catalog.c.revision).where(catalog.c.id == 1))
_WORKFLOW = Lookup(
    lambda name, version: (
        select(*workflow_defs.c)
        .where(workflow_defs.c.name == name, version.is_(None) | (workflow_defs.c.version == version))
        .order_by(workflow_defs.c.version.desc())
        .limit(1)
    ),
    Name,
    Number,
)
_TASK = Lookup(lambda name: select(task_defs.c.body).where(task_defs.c.name == name), Name)
_PUT_WORKFLOW = Insert(workflow_defs, on_conflict="update")
_PUT_TASK = Insert(task_defs, on_conflict="update")

# A name and a version. None means the latest version.
WorkflowKey = tuple[str, int | None]


class StoredWorkflow(NamedTuple):
    name: str
    version: int
    created_at: int
    updated_at: int
    body: str


async def begin_change(connection: Connection) -> None:
    """Raise the catalog's revision. Call this first in any transaction that changes definitions, to serialize them."""
    # A failover or a restore may undo a revision that a server has cached. Revisions follow the clock, so that the
    # undone number is never reused. The time is read first, since Citus refuses an UPDATE that reads the clock.
    following, [(now,)] = catalog.c.revision + 1, await connection.find(NOW)
    await connection.run(update(catalog).values(revision=case((following > now, following), else_=now)))


async def lock(connection: Connection) -> None:
    """Serialize with changes to definitions, without raising the revision and so clearing every server's cache."""
    await connection.run(select(catalog.c.id).with_for_update())


async def find_workflows(connection: Connection, keys: Collection[WorkflowKey]) -> dict[WorkflowKey, StoredWorkflow]:
    found = await connection.fetch({_WORKFLOW: list(keys)})
    return {key: StoredWorkflow(*rows[0]) for key, rows in zip(keys, found[_WORKFLOW], strict=True) if rows}


async def find_tasks(connection: Connection, names: Collection[str]) -> dict[str, str]:
    found = await connection.fetch({_TASK: [(name,) for name in names]})
    return {name: rows[0][0] for name, rows in zip(names, found[_TASK], strict=True) if rows}


async def all_workflows(connection: Connection, name: str | None = None) -> list[StoredWorkflow]:
    query = select(*workflow_defs.c).order_by(workflow_defs.c.name, workflow_defs.c.version)
    rows = await connection.run(query if name is None else query.where(workflow_defs.c.name == name))
    return [StoredWorkflow(*row) for row in rows]


async def all_tasks(connection: Connection) -> list[str]:
    return [body for (body,) in await connection.run(select(task_defs.c.body).order_by(task_defs.c.name))]


async def put_workflows(connection: Connection, workflows: Sequence[StoredWorkflow]) -> None:
    await connection.write([(_PUT_WORKFLOW, workflows)])


async def put_tasks(connection: Connection, bodies: dict[str, str]) -> None:
    await connection.write([(_PUT_TASK, list(bodies.items()))])


async def delete_workflow(connection: Connection, name: str, version: int) -> None:
    await connection.run(delete(workflow_defs).where(workflow_defs.c.name == name, workflow_defs.c.version == version))


async def delete_task(connection: Connection, name: str) -> None:
    await connection.run(delete(task_defs).where(task_defs.c.name == name))
