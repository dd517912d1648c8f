"""Which runs use which blobs.

Only a blob with a row here is ever deleted, so other databases' blobs in the same store are safe. A commit that names a
blob and the collector both lock its row, so a blob is never deleted under a commit.
"""

from collections.abc import Collection

from sqlalchemy import delete, exists, select, update

from podium_engine.model.errors import Conflict
from podium_engine.store.columns import Id, Name
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions
from podium_engine.store.schema.blobs import blob_uses, blobs
from podium_engine.store.statements import Insert, Lookup

# How long a new blob waits for the commit that names it.
UPLOAD_GRACE_MS = 3_600_000

_REGISTER = Insert(blobs, on_conflict="update")
_ADD_USES = Insert(blob_uses, on_conflict="skip")
_HOLD = Lookup(lambda key: select(blobs.c.is_being_deleted).where(blobs.c.key == key).with_for_update(read=True), Name)
_USED_BY = Lookup(lambda run: select(blob_uses.c.key).where(blob_uses.c.execution_id == run), Id)


async def register(connection: Connection, key: str, size: int) -> None:
    await connection.write([(_REGISTER, [(key, await connection.now() + UPLOAD_GRACE_MS, False, size)])])


async def add_uses(connection: Connection, uses: Collection[tuple[str, str]]) -> None:
    """Each use is a run's id and a blob's key."""
    keys = sorted({(key,) for _, key in uses})
    if any(not rows or rows[0][0] for rows in (await connection.fetch({_HOLD: keys}))[_HOLD]):
        raise Conflict("A large payload waited too long for its commit, and has been deleted. Send it again.")
    await connection.write([(_ADD_USES, sorted(set(uses)))])


async def release(connection: Connection, run_ids: Collection[str]) -> None:
    """Have the blobs of runs that are being removed deleted, unless other runs use them."""
    found = await connection.fetch({_USED_BY: [(each,) for each in run_ids]})
    if keys := sorted({row[0] for rows in found[_USED_BY] for row in rows}):
        await connection.run(delete(blob_uses).where(blob_uses.c.execution_id.in_(run_ids)))
        now = await connection.now()
        for key in keys:
            await connection.run(update(blobs).where(blobs.c.key == key).values(due_at=now))


async def has_due(connection: Connection) -> bool:
    return bool(await connection.run(select(blobs.c.key).where(blobs.c.due_at <= await connection.now()).limit(1)))


async def take_unused(connection: Connection, count: int) -> tuple[list[str], bool]:
    """Mark the due blobs that no run uses as being deleted. Return their keys, and whether more may be due."""
    due = select(blobs.c.key).where(blobs.c.due_at <= await connection.now()).order_by(blobs.c.due_at).limit(count)
    keys = [row[0] for row in await connection.run(due.with_for_update(skip_locked=True))]
    # This is a later statement, so it sees the uses of any commit that held one of the rows. A use may name a run that
    # is gone, to which a message was sent.
    users = select(blob_uses.c.key).where(
        blob_uses.c.key.in_(keys), exists().where(executions.c.id == blob_uses.c.execution_id)
    )
    used = {row[0] for row in await connection.run(users.distinct())}
    unused = [key for key in keys if key not in used]
    await connection.run(update(blobs).where(blobs.c.key.in_(used)).values(due_at=None))
    await connection.run(update(blobs).where(blobs.c.key.in_(unused)).values(is_being_deleted=True))
    return unused, len(keys) == count


async def forget(connection: Connection, keys: Collection[str]) -> None:
    await connection.run(delete(blob_uses).where(blob_uses.c.key.in_(keys)))
    await connection.run(delete(blobs).where(blobs.c.key.in_(keys)))
