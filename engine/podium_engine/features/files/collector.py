"""Deleting the files that are no longer wanted, and then their blobs. Every server does this, with no leader."""

import asyncio
from collections.abc import Callable

from podium_engine.features.files import queries
from podium_engine.features.files.model import UPLOAD_MS, File
from podium_engine.net.blobs import BlobStore
from podium_engine.runtime.background import Loop
from podium_engine.store import due
from podium_engine.store.database import Connection, Database

_BATCH = 50
_DELETES_AT_ONCE = 10
_PAUSE_SECONDS = 60.0
_BETWEEN_BATCHES_SECONDS = 0.02
_DAY_MS = 86_400_000


class Collector:
    def __init__(self, database: Database, blobs: BlobStore, keep_runs_days: Callable[[], float | None]) -> None:
        self._database = database
        self._blobs = blobs
        self._keep_runs_days = keep_runs_days
        self.wakeup = asyncio.Event()
        self._has_waited = False

    def loops(self) -> list[Loop]:
        return [Loop("Removing files", self._step, self.wakeup, "server", due=due.FILES)] * self._blobs.is_configured

    async def _step(self) -> float:
        # As with retention, the first pause lets an operator correct a wrong setting. Unlike `delay_seconds`, a wakeup
        # ends it.
        if self._has_waited:
            await self.sweep()
        self._has_waited = True
        return _PAUSE_SECONDS

    async def sweep(self) -> None:
        """Remove everything that is due, now."""
        for batch in (self._review_files, self._delete_blobs):
            count = _BATCH
            while count == _BATCH:
                count = await batch()
                await asyncio.sleep(_BETWEEN_BATCHES_SECONDS if count else 0)

    async def _review_files(self) -> int:
        async with self._database.transaction() as connection:
            now = await connection.now()
            reviewed = await queries.lock_due_for_review(connection, now, _BATCH)
            for file in reviewed:
                review_at = await self._kept_until(connection, file, now)
                if review_at is not None and review_at <= now:
                    await queries.remove(connection, file)
                else:
                    await queries.save(connection, file._replace(review_at=review_at))
        return len(reviewed)

    async def _kept_until(self, connection: Connection, file: File, now: int) -> int | None:
        """Return None for a file that stays until the removal of a run has it reviewed again."""
        if await queries.has_lost_its_runs(connection, file):
            return now
        if file.kind == "payload" or file.status == "UPLOADING":
            return file.updated_at + UPLOAD_MS
        if file.run_id:
            return None
        # A file without a run counts as a run that ended with its upload. The setting may change, so look every day.
        if (days := self._keep_runs_days()) is None:
            return now + _DAY_MS
        return min(file.updated_at + round(days * _DAY_MS), now + _DAY_MS)

    async def _delete_blobs(self) -> int:
        async with self._database.reading() as connection:
            due = await queries.due_for_discarding(connection, await connection.now(), _BATCH)
        for first in range(0, len(due), _DELETES_AT_ONCE):
            some = due[first : first + _DELETES_AT_ONCE]
            await asyncio.gather(*(self._blobs.delete_folder(part.folder) for part in some))
        if due:
            async with self._database.transaction() as connection:
                await queries.delete_parts(connection, due)
        return len(due)
