"""A blob store that refuses to work unless it is the database's own.

With a wrong store, servers would miss each other's blobs, and would collect another database's as orphans. So a store
holds empty *markers*, named `owner/<database id>.<random>`, and the database records the newest. A server that finds
the store at a new URL adds one, so that a copy is accepted, and a server still using the original then stops using it.

Only `open` and `check` use the database, so the store's own methods may be called while holding a connection.
"""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import AsyncIterator, Iterator, Sequence

from podium_engine.features.blob_store import queries
from podium_engine.features.blob_store.queries import Record
from podium_engine.model.errors import Unavailable
from podium_engine.net.blobs import Blob, BlobStore, Content, MissingBlob, NotConfigured, blob_store_at
from podium_engine.runtime.background import ON_USE, Due, Loop
from podium_engine.store.database import Database

log = logging.getLogger(__name__)

CHECK_SECONDS = 10
_FIRST_CHECK_SECONDS = 3
MARKERS = "owner"


class WrongBlobStore(Unavailable):
    pass


class CheckedStore(BlobStore):
    def __init__(self, database: Database, url: str | None) -> None:
        location = url or database.default_blob_folder
        self._database = database
        self._store = blob_store_at(location) if location else NotConfigured()
        self.url, self.is_configured = self._store.url, self._store.is_configured
        # The default folder is not created until something is stored.
        self._marks_at_start = bool(url)
        self._record = Record("", "", "", "")
        self._is_verified = False
        # The marker that this server has written, and whether the database has yet to be told of it.
        self._own_marker: str | None = None
        self._is_unrecorded = False
        self._marking = asyncio.Lock()
        self._reported: str | None = None
        # Why this server could not use the store when it last checked.
        self.problem: str | None = None
        self._next_check = 0.0
        self._wakeup = asyncio.Event()

    @property
    def signing_key(self) -> bytes:
        """A secret that all the database's servers share."""
        return self._record.signing_key.encode()

    async def open(self) -> None:
        """A store that is down or wrong does not stop the server, since most runs need none."""
        await self._read_record()
        if not self.is_configured and self._record.marker:
            self.problem = f"This database uses the blob store {self._record.url}, but PODIUM_BLOB_URL is not set here."
            log.error("%s", self.problem)
        with contextlib.suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_FIRST_CHECK_SECONDS):
                await self._check_store()
            self._next_check = time.monotonic() + CHECK_SECONDS

    def loops(self) -> Sequence[Loop]:
        due: list[Due] = [ON_USE, lambda: self.problem]
        return [
            Loop("Checking the blob store", self._check_if_due, self._wakeup, "server", due=due)
        ] * self.is_configured

    async def check(self) -> None:
        """Compare the store with what the database now says."""
        await self._read_record()
        await self._check_store()

    async def _check_if_due(self) -> float:
        if self._is_unrecorded or time.monotonic() >= self._next_check:
            with contextlib.suppress(WrongBlobStore):
                await self.check()
            self._next_check = time.monotonic() + CHECK_SECONDS
        return self._next_check - time.monotonic()

    async def _read_record(self) -> None:
        async with self._database.reading() as connection:
            record = await queries.read(connection)
        if record is None:
            async with self._database.transaction() as connection:
                record = await queries.create(connection)
        self._record = record

    async def _check_store(self) -> None:
        if not self.is_configured:
            return
        await self._verify()
        if self._record.url != self.url and (self._marks_at_start or self._record.marker):
            await self._mark()
        if self._own_marker and self._is_unrecorded:
            async with self._database.transaction() as connection:
                await queries.replace_marker(connection, self._record.marker, self._own_marker, self.url)
            self._is_unrecorded = False
            # Another server may have recorded another store first.
            await self._read_record()
            await self._verify()

    async def _verify(self) -> None:
        record = self._record
        with self._noting_outage():
            markers = [blob.key async for page in self._store.list(MARKERS) for blob in page if "/." not in blob.key]
        problem = None
        if any(not marker.startswith(f"{MARKERS}/{record.database_id}.") for marker in markers):
            problem = (
                f"The blob store {self.url} belongs to another database, so it is not being used. Set PODIUM_BLOB_URL "
                f"to a folder or prefix of this database's own. If the other database is gone, empty the store."
            )
        elif record.marker and record.marker not in markers:
            problem = (
                f"The blob store {self.url} is not the one that this database uses, which was last seen at "
                f"{record.url}. Give every server the same PODIUM_BLOB_URL, and share a folder between them. To move "
                f"the store, copy all of it. If it is lost, create an empty {record.marker} in the new one."
            )
        if problem and problem != self._reported:
            log.error("%s", problem)
        self._is_verified, self._reported, self.problem = not problem, problem, problem
        if problem:
            raise WrongBlobStore(problem)

    async def _mark(self) -> None:
        async with self._marking:
            if not self._own_marker:
                marker = f"{MARKERS}/{self._record.database_id}.{secrets.token_hex(8)}"
                with self._noting_outage():
                    await self._store.put(marker, b"")
                self._own_marker, self._is_unrecorded = marker, True
                self._wakeup.set()

    @contextlib.contextmanager
    def _noting_outage(self) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            self.problem = str(error)
            raise

    async def _verified(self) -> BlobStore:
        if not self._is_verified:
            await self._verify()
        return self._store

    @contextlib.asynccontextmanager
    async def _reading(self) -> AsyncIterator[BlobStore]:
        try:
            yield await self._verified()
        except MissingBlob:
            # An unmounted folder has no blobs at all, which is an outage.
            await self._verify()
            raise

    async def put(self, key: str, content: Content) -> int:
        store = await self._verified()
        if not self._record.marker:
            await self._mark()
        return await store.put(key, content)

    async def get(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        async with self._reading() as store:
            return await store.get(key, start, stop)

    async def head(self, key: str) -> Blob:
        async with self._reading() as store:
            return await store.head(key)

    async def delete(self, keys: Sequence[str]) -> None:
        await (await self._verified()).delete(keys)

    async def list(self, folder: str) -> AsyncIterator[Sequence[Blob]]:
        async for page in (await self._verified()).list(folder):
            yield page
