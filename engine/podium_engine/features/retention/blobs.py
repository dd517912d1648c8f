"""Deleting the blobs that no run uses: those of removed runs, and those whose commit never came."""

from podium_engine.net.blobs import BlobStore
from podium_engine.runtime.background import Loop
from podium_engine.runtime.payloads.service import folder_of
from podium_engine.store import blobs, due
from podium_engine.store.database import Database

_AT_ONCE = 100
_CHECK_SECONDS = 2


class BlobCollector:
    def __init__(self, database: Database, store: BlobStore) -> None:
        self._database = database
        self._store = store

    def loops(self) -> list[Loop]:
        return [Loop("Deleting unused blobs", self.collect, due=due.BLOBS)] if self._store.is_configured else []

    async def collect(self) -> float:
        async with self._database.reading() as connection:
            if not await blobs.has_due(connection):
                return _CHECK_SECONDS
        async with self._database.transaction() as connection:
            keys, has_more = await blobs.take_unused(connection, _AT_ONCE)
        for key in keys:
            await self._store.delete_folder(folder_of(key))
        async with self._database.transaction() as connection:
            await blobs.forget(connection, keys)
        return 0 if has_more else _CHECK_SECONDS
