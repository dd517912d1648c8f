"""The queries that index a workflow's existing runs, oldest first, after it has gained a field."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, literal_column, or_, select, update

from podium_engine.store.columns import Id, Name, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import catalog, executions
from podium_engine.store.schema.indexed_fields import indexed_fields
from podium_engine.store.statements import ByteLength, Lookup, Query, as_text

_field, _run = indexed_fields.c, executions.c

_MEASURED_AT_ONCE = 25
_LOWEST_ID = "00000000-0000-0000-0000-000000000000"


class Backfill(NamedTuple):
    name: str
    # Identifies it. Adding another field starts a new one.
    revision: int


class Position(NamedTuple):
    created_at: int
    id: str


class LockedRun(NamedTuple):
    id: str
    snapshot_hash: str
    input: str
    output: str


def _following(
    name: ColumnElement[str], time: ColumnElement[int], run_id: ColumnElement[str], count: ColumnElement[int]
) -> Query:
    is_after = (_run.created_at >= time, or_(_run.created_at > time, _run.id > run_id))
    return (
        select(_run.created_at, as_text(_run.id))
        # The literal 0 is the condition of the partial index by name.
        .where(_run.name == name, _run.created_at > literal_column("0"), *is_after)
        .order_by(_run.created_at, _run.id)
        .limit(count)
    )


def _locking(*, waits: bool) -> Lookup:
    columns = (as_text(_run.id), _run.snapshot_hash, _run.input, _run.output)
    return Lookup(lambda run: select(*columns).where(_run.id == run).with_for_update(skip_locked=not waits), Id)


_PENDING = Lookup(lambda: select(_field.name, _field.backfill).where(_field.backfill.is_not(None)))
_FOLLOWING = Lookup(_following, Name, Number, Id, Number)
_PAYLOAD_BYTES = Lookup(lambda run: select(ByteLength(_run.input) + ByteLength(_run.output)).where(_run.id == run), Id)
_LOCK, _TRY_LOCK = _locking(waits=True), _locking(waits=False)


async def pending(connection: Connection) -> list[Backfill]:
    return sorted({Backfill(*row) for row in await connection.find(_PENDING)})


async def catalog_readers(connection: Connection) -> set[str]:
    """Return the other open transactions that have read the catalog's revision, as every batch of commands does."""
    return await connection.other_readers(catalog.name)


async def runs_after(connection: Connection, name: str, position: Position | None, count: int) -> list[Position]:
    rows = await connection.find(_FOLLOWING, name, *(position or (0, _LOWEST_ID)), count)
    return sorted(Position(*row) for row in rows)


async def fitting(connection: Connection, run_ids: Sequence[str], max_bytes: int) -> Sequence[str]:
    """Return the first runs whose inputs and outputs together fit, and at least one."""
    count = 0
    while count < len(run_ids):
        # SQLite reads a whole text to measure it, so ask for few at a time.
        group = [(each,) for each in run_ids[count : count + min(count + 1, _MEASURED_AT_ONCE)]]
        for rows in (await connection.fetch({_PAYLOAD_BYTES: group}))[_PAYLOAD_BYTES]:
            if (max_bytes := max_bytes - sum(size for (size,) in rows)) < 0:
                return run_ids[: max(count, 1)]
            count += 1
    return run_ids


async def lock_leading(connection: Connection, run_ids: Sequence[str]) -> tuple[int, list[LockedRun]]:
    """Lock the runs up to the first that is busy. Return how many that covers, which includes removed ones.

    Waiting for the first run lets a backfill pass one that is nearly always locked. No other run is held meanwhile, so
    it cannot deadlock.
    """
    runs = [LockedRun(*row) for row in await connection.find(_LOCK, run_ids[0])]
    covered = 1
    for rows in (await connection.fetch({_TRY_LOCK: [(each,) for each in run_ids[1:]]}))[_TRY_LOCK]:
        if not rows:
            break
        runs.append(LockedRun(*rows[0]))
        covered += 1
    return covered, runs


async def advance(connection: Connection, backfill: Backfill, position: Position | None) -> None:
    """Record how far a backfill has come, or with None that it is finished. One that has been replaced is ignored."""
    own = _field.name == backfill.name
    await connection.run(select(_field.field).where(own).order_by(_field.field).with_for_update())
    time, run_id = position or (None, None)
    await connection.run(
        update(indexed_fields)
        .where(own, _field.backfill == backfill.revision)
        .values(backfill=backfill.revision if position else None, after_time=time, after_id=run_id)
    )
