"""Finding the attempts of a run by their references, outside any FOR_EACH or in given items."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, select

from podium_engine.model.records import Task
from podium_engine.store.columns import Id, Name, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import tasks
from podium_engine.store.statements import ByteLength, Lookup, Query, as_text


def _finished(scope: ColumnElement[bool], *key: ColumnElement[Any]) -> Query:
    ref, seq, ended_by, count = key
    is_successful = (tasks.c.status == "COMPLETED") | (tasks.c.status == "COMPLETED_WITH_ERRORS")
    size = ByteLength(tasks.c.input) + ByteLength(tasks.c.output)
    return (
        select(tasks.c.seq, as_text(tasks.c.id), size.label("size"))
        .where(scope, tasks.c.ref == ref, tasks.c.seq < seq, tasks.c.ended_at <= ended_by, is_successful)
        .limit(count)
    )


_KEY = Name, Number, Number, Number
_IN_RUN = Lookup(
    lambda run, *key: _finished((tasks.c.execution_id == run) & tasks.c.item_path.is_(None), *key), Id, *_KEY
)
_IN_ITEM = Lookup(lambda path, *key: _finished(tasks.c.item_path == path, *key), Name, *_KEY)


async def finished_before(
    connection: Connection, task: Task, places: Collection[tuple[str | None, str]], count: int
) -> list[tuple[str, int]]:
    """Return the id and size of each attempt, in order. A place is an item's path, or None, and a reference."""
    before = task.seq, task.scheduled_at, count
    found = await connection.fetch(
        {
            _IN_RUN: [(task.execution_id, ref, *before) for path, ref in places if not path],
            _IN_ITEM: [(path, ref, *before) for path, ref in places if path],
        }
    )
    rows = sorted(tuple(row) for by_key in found.values() for each in by_key for row in each)
    return [(task_id, size) for _, task_id, size in rows]
