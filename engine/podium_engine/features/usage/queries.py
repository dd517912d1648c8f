"""The open runs, grouped by snapshot. Counting them can be slow, so do that on a search connection."""

from collections.abc import Collection, Sequence
from typing import TypeAlias

from sqlalchemy import ColumnElement, false, func, or_, select

from podium_engine.features.usage.model import Effect, Item, UsingRun
from podium_engine.model.secret_text import stored_openings
from podium_engine.model.statuses import OPEN_WORKFLOW
from podium_engine.store.columns import Name
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions, outbox, snapshots
from podium_engine.store.statements import Lookup, as_text

Condition: TypeAlias = ColumnElement[bool]

_run = executions.c
_IS_OPEN = _run.status.in_(sorted(OPEN_WORKFLOW))
_SNAPSHOT = Lookup(lambda key: select(snapshots.c.body).where(snapshots.c.hash == key), Name)


def holds_reference(item: Item) -> Condition:
    """Whether a run's input or variables refer to the item. Only a secret's reference moves with the data."""
    if item.kind != "secret":
        return false()
    whole, path, redaction = stored_openings(item.name)
    # A redaction stands for a value that is kept when the secret is changed or deleted.
    texts = [func.replace(column, redaction, "") for column in (_run.input, _run.variables)]
    # LIKE would ignore case on SQLite.
    return or_(*(func.replace(text, opening, "") != text for text in texts for opening in (whole, path)))


async def count_holders(connection: Connection, holds: Condition) -> int:
    [(count,)] = await connection.run(select(func.count()).select_from(executions).where(_IS_OPEN, holds))
    return int(count)


async def open_runs_by_snapshot(connection: Connection, holds: Condition, limit: int) -> tuple[dict[str, int], int]:
    """Return the number of open runs of the `limit` snapshots that have most, and the number of all other open runs.

    Neither includes the runs that meet `holds`, since those are affected whatever their snapshot.
    """
    groups = select(_run.snapshot_hash, func.count(), func.sum(func.count()).over()).where(_IS_OPEN, ~holds)
    query = groups.group_by(_run.snapshot_hash).order_by(func.count().desc(), _run.snapshot_hash).limit(limit)
    rows = await connection.run(query)
    counts = {row[0]: row[1] for row in rows}
    return counts, int(rows[0][2]) - sum(counts.values()) if rows else 0


async def snapshot_texts(connection: Connection, hashes: Sequence[str]) -> dict[str, str]:
    found = await connection.fetch({_SNAPSHOT: [(each,) for each in hashes]})
    return {each: rows[0][0] for each, rows in zip(hashes, found[_SNAPSHOT], strict=True) if rows}


async def newest_open_runs(
    connection: Connection, hashes: Collection[str], holds: Condition, effect: Effect, limit: int
) -> list[UsingRun]:
    columns = select(as_text(_run.id), _run.name, _run.version, _run.status)
    by_snapshot = _run.snapshot_hash.in_(sorted(hashes)) if hashes else false()
    has_effect = by_snapshot | holds if effect == "affected" else by_snapshot & ~holds
    query = columns.where(_IS_OPEN, has_effect).order_by(_run.created_at.desc(), _run.id)
    return [
        UsingRun(workflow_id=run_id, workflow_name=name, workflow_version=version, status=status, effect=effect)
        for run_id, name, version, status in await connection.run(query.limit(limit))
    ]


async def count_unsent(connection: Connection, sink: str) -> int:
    [(count,)] = await connection.run(select(func.count()).where(outbox.c.sink == sink))
    return int(count)
