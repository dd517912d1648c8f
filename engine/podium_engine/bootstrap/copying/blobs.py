"""Copying a namespace's blobs and files. The markers stay behind, since the target's store belongs to the target."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from podium_engine.features.blob_store import queries
from podium_engine.features.blob_store.service import MARKERS
from podium_engine.model.errors import Conflict
from podium_engine.net.blobs import Blob, BlobStore, MissingBlob, blob_store_at
from podium_engine.store.copying.rows import has_rows
from podium_engine.store.database import Database
from podium_engine.store.schema.blobs import blobs
from podium_engine.store.schema.files import file_parts

_AT_ONCE = 4
# The default namespace's store also holds the other namespaces' stores.
_NOT_COPIED = (f"{MARKERS}/", "namespaces/")


async def recorded_url(database: Database) -> str | None:
    """Return where the database's servers last had their store, unless that is a SQLite file's own folder."""
    async with database.reading() as connection:
        record = await queries.read(connection)
    return record.url if record and record.url not in ("", database.default_blob_folder) else None


async def source_store(database: Database, url: str | None) -> BlobStore | None:
    """Return the store that has the database's marker, or None if there is nothing to copy. It is only read."""
    async with database.reading() as connection:
        record = await queries.read(connection)
        is_needed = await has_rows(connection, blobs) or await has_rows(connection, file_parts)
    if not record:
        return None
    marker = record.marker or f"{MARKERS}/{record.database_id}."
    places = list(dict.fromkeys(filter(None, (url, database.default_blob_folder, record.url))))
    for store in map(blob_store_at, places):
        if any([blob.key.startswith(marker) async for page in store.list(MARKERS) for blob in page]):
            return store if is_needed or await has_blobs(store) else None
    if is_needed and record.marker:
        raise Conflict(
            f"The source's blob store is not at {' or '.join(places)}. "
            "Give the PODIUM_BLOB_URL of the source's servers, as that variable or as --blob-url."
        )
    return None


async def has_blobs(store: BlobStore) -> bool:
    async for page in _pages(store):
        if page:
            return True
    return False


async def copy_blobs(source: BlobStore, target: BlobStore) -> int:
    """Copy those that the target lacks, and return how many the source has. A key's content never changes."""
    count = 0
    async for page in _pages(source):
        for start in range(0, len(page), _AT_ONCE):
            copying = (_copy(source, target, blob) for blob in page[start : start + _AT_ONCE])
            for outcome in await asyncio.gather(*copying, return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome
                count += outcome
    return count


async def _pages(store: BlobStore) -> AsyncIterator[Sequence[Blob]]:
    async for page in store.list(""):
        # A name that begins with a dot is an unfinished write.
        yield [blob for blob in page if not blob.key.startswith(_NOT_COPIED) and "/." not in f"/{blob.key}"]


async def _copy(source: BlobStore, target: BlobStore, blob: Blob) -> bool:
    with contextlib.suppress(MissingBlob):
        if (await target.head(blob.key)).size == blob.size:
            return True
    try:
        size = await target.put(blob.key, source.stream(blob.key, 0, blob.size))
    except MissingBlob:
        # A server has just collected it, so nothing used it.
        return False
    if size != blob.size:
        raise Conflict(f"The blob {blob.key} has {blob.size} bytes, but {size} were copied.")
    return True
