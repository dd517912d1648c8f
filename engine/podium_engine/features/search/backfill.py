"""Indexing the runs that a workflow already had when it gained an indexed field.

The registration stores the backfill, and each slice stores how far it came, so any server can carry it on. Runs that
start or change after the registration index themselves. A slice locks its runs, so it never overwrites a newer value.
"""

import asyncio
import contextlib
import time
from collections.abc import Collection, Sequence
from functools import partial

from podium_engine.definitions.indexed_fields import index_rows
from podium_engine.model.errors import Unavailable
from podium_engine.model.indexing import PARTS, FieldValue
from podium_engine.model.payload import Payload
from podium_engine.model.records import receipt_key
from podium_engine.runtime.background import Loop
from podium_engine.runtime.commands import FOLLOW_UP_SECONDS
from podium_engine.runtime.payloads.service import Payloads
from podium_engine.runtime.plans import UNREADABLE, Plans
from podium_engine.store import due, indexing, keys
from podium_engine.store.database import Connection, Database, LockTimedOut
from podium_engine.store.indexing import backfill as queries
from podium_engine.store.indexing.backfill import Backfill, LockedRun, Position

RUNS_PER_SLICE = 200
_BYTES_PER_SLICE = 1_000_000
_ROWS_PER_SLICE = 1000
# Longer than the idle-transaction timeout on Postgres. What is still open then is no batch, but a backup, for example.
_MAX_WAIT_FOR_BATCHES_SECONDS = 30
_PAUSE_SECONDS = 0.005
_YIELD_SECONDS = 0.005


class Backfills:
    def __init__(self, database: Database, plans: Plans, payloads: Payloads) -> None:
        self._payloads = payloads
        self._database = database
        self._plans = plans
        self._working = asyncio.Lock()
        # For each backfill, the transactions that were open when this server first saw it, and when to stop waiting.
        self._earlier: dict[Backfill, tuple[set[str], float]] = {}

    def loops(self) -> list[Loop]:
        return [Loop("Indexing existing runs", self.step, due=due.BACKFILLS)]

    async def step(self) -> float | None:
        return _PAUSE_SECONDS if await self._work() else None

    async def catch_up(self, names: Collection[str]) -> None:
        """Work on these workflows for a short while, so that a small backfill is done before the caller goes on."""
        deadline = time.monotonic() + FOLLOW_UP_SECONDS
        with contextlib.suppress(Unavailable):
            while names and time.monotonic() < deadline and await self._work(names, deadline):  # noqa: ASYNC110
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _work(self, names: Collection[str] | None = None, deadline: float = float("inf")) -> bool:
        """Index one slice of each workflow. Return whether any may have more."""
        async with self._database.reading() as connection:
            pending = await queries.pending(connection)
        self._earlier = {each: self._earlier[each] for each in pending if each in self._earlier}
        has_more = False
        for backfill in pending:
            if (names is None or backfill.name in names) and time.monotonic() < deadline:
                try:
                    has_more |= not await self._payloads.fetching(partial(self._commit_slice, backfill))
                except LockTimedOut:
                    # A run that a frozen server holds must not stop the other workflows' backfills.
                    has_more = True
        return has_more

    async def _commit_slice(self, backfill: Backfill) -> bool:
        async with self._working, self._database.transaction() as connection:
            return await self._index_slice(connection, backfill)

    async def _index_slice(self, connection: Connection, backfill: Backfill) -> bool:
        """Return whether the backfill is finished."""
        if not await keys.try_lock(connection, {receipt_key("backfill", backfill.name)}):
            return False
        fields = await indexing.fields_of(connection, backfill.name)
        if not (own := next((each for each in fields if each.backfill == backfill.revision), None)):
            return all(each.backfill is None for each in fields)
        after = Position(own.after_time, own.after_id) if own.after_time and own.after_id else None
        if not after and await self._has_earlier_batches(connection, backfill):
            return False
        listed = await queries.runs_after(connection, backfill.name, after, RUNS_PER_SLICE)
        covered = 0
        if listed:
            ids = await queries.fitting(connection, [each.id for each in listed], _BYTES_PER_SLICE)
            covered, runs = await queries.lock_leading(connection, ids)
            covered -= len(runs) - await self._index(connection, runs, [each.field for each in fields])
        is_finished = covered == len(listed) < RUNS_PER_SLICE
        await queries.advance(connection, backfill, None if is_finished else listed[covered - 1])
        return is_finished

    async def _has_earlier_batches(self, connection: Connection, backfill: Backfill) -> bool:
        """Whether a batch from before the registration may still commit a run that it has not indexed."""
        readers, now = await queries.catalog_readers(connection), time.monotonic()
        earlier, give_up_at = self._earlier.setdefault(backfill, (readers, now + _MAX_WAIT_FOR_BATCHES_SECONDS))
        return now < give_up_at and not earlier.isdisjoint(readers)

    async def _index(self, connection: Connection, runs: Sequence[LockedRun], fields: Collection[str]) -> int:
        """Replace the rows of as many of the first runs as fit in a slice, and return how many those are."""
        rows: list[FieldValue] = []
        done: list[str] = []
        yield_at = time.monotonic() + _YIELD_SECONDS
        for run in runs:
            if len(rows) >= _ROWS_PER_SLICE:
                break
            if time.monotonic() > yield_at:
                await asyncio.sleep(0)
                yield_at = time.monotonic() + _YIELD_SECONDS
            done.append(run.id)
            # A run whose snapshot or payload is corrupt cannot be shown either, and must not hold up the others.
            with contextlib.suppress(*UNREADABLE):
                definition = (await self._plans.one(connection, run.snapshot_hash)).definition
                for part, text in zip(PARTS, (run.input, run.output), strict=True):
                    rows += index_rows(run.id, part, Payload(text), definition, fields)
        await connection.write([indexing.deleting_values(done), (indexing.INSERT_VALUES, rows)])
        return len(done)
