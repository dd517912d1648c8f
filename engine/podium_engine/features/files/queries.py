"""The rows of files. A file and its parts change only under the lock of the file's row."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from podium_engine.features.files.model import File, Part
from podium_engine.model.records import is_id
from podium_engine.store import lineage
from podium_engine.store.columns import Id, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions, tasks
from podium_engine.store.schema.files import file_parts, file_readers, files
from podium_engine.store.statements import Delete, Insert, Lookup, as_text, columns_of


def _exists(run_id: ColumnElement[str]) -> ColumnElement[bool]:
    return select(executions.c.version).where(executions.c.id == run_id).scalar_subquery().is_not(None)


_IS_UPLOADED = files.c.status == "UPLOADED"
_IS_KEPT = file_parts.c.discard_at.is_(None)
_FILE = Lookup(lambda file_id: select(*columns_of(files)).where(files.c.id == file_id), Id)
_LOCK = Lookup(lambda file_id: _FILE.build(file_id).with_for_update(), Id)
_TO_REVIEW = Lookup(
    lambda now, count: (
        select(*columns_of(files)).where(files.c.review_at <= now).limit(count).with_for_update(skip_locked=True)
    ),
    Number,
    Number,
)
_PARTS = Lookup(lambda file_id: select(*columns_of(file_parts)).where(file_parts.c.file_id == file_id, _IS_KEPT), Id)
_OTHER_PARTS_SIZE = Lookup(
    lambda file_id, number: select(func.coalesce(func.sum(file_parts.c.size), 0).cast(Number)).where(
        file_parts.c.file_id == file_id, file_parts.c.number > 0, file_parts.c.number != number, _IS_KEPT
    ),
    Id,
    Number,
)
_TO_DISCARD = Lookup(
    lambda now, count: select(*columns_of(file_parts)).where(file_parts.c.discard_at <= now).limit(count),
    Number,
    Number,
)
_ANY_READER = Lookup(
    lambda owner: (
        select(as_text(file_readers.c.run_id))
        .where(file_readers.c.owner_id == owner, _exists(file_readers.c.run_id))
        .limit(1)
    ),
    Id,
)
_READER = Lookup(
    lambda owner, run: select(as_text(file_readers.c.run_id)).where(
        file_readers.c.owner_id == owner, file_readers.c.run_id == run
    ),
    Id,
    Id,
)
_OWNERS = Lookup(lambda run: select(as_text(file_readers.c.owner_id)).where(file_readers.c.run_id == run), Id)
_SAVE = Insert(files, on_conflict="update")
_SAVE_PART = Insert(file_parts, on_conflict="update")
_ADD_READERS = Insert(file_readers, on_conflict="skip")
_DELETE = Delete(files, "id")
_DELETE_PARTS = Delete(file_parts, "id")
_DELETE_READERS = Delete(file_readers, "run_id")


async def find(connection: Connection, file_id: str, *, locks: bool = False) -> File | None:
    """A file whose runs have all been removed is not found, even before it has been collected."""
    rows = await connection.find(_LOCK if locks else _FILE, file_id) if is_id(file_id) else []
    file = File(*rows[0]) if rows else None
    return None if file and await has_lost_its_runs(connection, file) else file


async def has_lost_its_runs(connection: Connection, file: File) -> bool:
    return file.run_id is not None and not await connection.find(_ANY_READER, file.run_id)


async def uploaded_by(connection: Connection, run_id: str, start: int, count: int) -> list[File]:
    uploaded = select(*columns_of(files)).where(files.c.run_id == run_id, _IS_UPLOADED)
    page = uploaded.order_by(files.c.created_at, files.c.id).limit(count).offset(start)
    return [File(*row) for row in await connection.run(page)]


def uploaded_count(run_id: ColumnElement[str]) -> ColumnElement[int]:
    return select(func.count()).where(files.c.run_id == run_id, _IS_UPLOADED).scalar_subquery()


async def save(connection: Connection, *changed: File) -> None:
    await connection.write([(_SAVE, changed)])


async def add_readers(connection: Connection, workflow_id: str) -> bool:
    """Record the runs that keep a run's files, and return whether there is such a run."""
    chain = await lineage.ancestors(connection, workflow_id) if is_id(workflow_id) else []
    await connection.write([(_ADD_READERS, [(workflow_id, link.id) for link in chain])])
    return bool(chain)


async def may_read(connection: Connection, workflow_id: str, file: File) -> bool:
    """Whether a workflow is the file's own, or an ancestor or a descendant of it."""
    if workflow_id == file.workflow_id:
        return True
    if not file.run_id or not is_id(workflow_id):
        return False
    if await connection.find(_READER, file.run_id, workflow_id):
        return True
    if any(link.parent_id == file.run_id for link in await lineage.ancestors(connection, workflow_id)):
        return True
    # A child that is shared through an idempotency key names only the first of its parents.
    above = [link.id for link in await lineage.ancestors(connection, file.run_id)] or [file.run_id]
    sharing = select(tasks.c.retried).where(tasks.c.execution_id == workflow_id, tasks.c.child_id.in_(above))
    return bool(await connection.run(sharing.limit(1)))


async def release(connection: Connection, run_ids: Collection[str]) -> bool:
    """Have the files that these runs keep reviewed, and return whether there are any. Then delete the runs."""
    if not run_ids:
        return False
    keys = [(run_id,) for run_id in run_ids]
    owners = {row[0] for rows in (await connection.fetch({_OWNERS: keys}))[_OWNERS] for row in rows}
    if not owners:
        return False
    for owner in owners.intersection(run_ids):
        is_listed = select(file_readers.c.run_id).where(
            file_readers.c.owner_id == owner, file_readers.c.run_id == tasks.c.child_id
        )
        children = select(tasks.c.execution_id, tasks.c.child_id).where(
            tasks.c.execution_id == owner, _exists(tasks.c.child_id), is_listed.scalar_subquery().is_(None)
        )
        await connection.run(insert(file_readers).from_select(["owner_id", "run_id"], children.distinct()))
    kept = select(file_readers.c.owner_id).where(file_readers.c.run_id.in_(run_ids))
    await connection.run(update(files).where(files.c.run_id.in_(kept)).values(review_at=0))
    await connection.write([(_DELETE_READERS, keys)])
    return True


async def lock_due_for_review(connection: Connection, now: int, count: int) -> list[File]:
    return [File(*row) for row in await connection.find(_TO_REVIEW, now, count)]


async def remove(connection: Connection, file: File) -> None:
    await discard_parts(connection, file.id)
    await connection.write([(_DELETE, [(file.id,)])])
    if file.run_id and await has_lost_its_runs(connection, file):
        await connection.run(delete(file_readers).where(file_readers.c.owner_id == file.run_id))


async def parts(connection: Connection, file_id: str) -> list[Part]:
    """Return the parts that have been written and are still wanted, in order."""
    return sorted((Part(*row) for row in await connection.find(_PARTS, file_id)), key=lambda part: part.number)


async def size_of_other_parts(connection: Connection, file_id: str, number: int) -> int:
    size: int = (await connection.find(_OTHER_PARTS_SIZE, file_id, number))[0][0]
    return size


async def save_part(connection: Connection, part: Part) -> None:
    await connection.write([(_SAVE_PART, [part])])


async def discard_parts(connection: Connection, file_id: str, first: int = 0, last: int | None = None) -> None:
    """Hand the written parts with these numbers to the collector."""
    numbers = file_parts.c.number >= first if last is None else file_parts.c.number.between(first, last)
    await connection.run(
        update(file_parts).where(file_parts.c.file_id == file_id, numbers, _IS_KEPT).values(discard_at=0)
    )


async def discard_unfinished(connection: Connection, part: Part) -> None:
    """Leave the part alone if it was finished after all, by a commit whose outcome was not known."""
    await connection.run(update(file_parts).where(file_parts.c.id == part.id, ~_IS_KEPT).values(discard_at=0))


async def due_for_discarding(connection: Connection, now: int, count: int) -> list[Part]:
    return [Part(*row) for row in await connection.find(_TO_DISCARD, now, count)]


async def delete_parts(connection: Connection, deleted: Sequence[Part]) -> None:
    await connection.write([(_DELETE_PARTS, sorted((part.id,) for part in deleted))])
