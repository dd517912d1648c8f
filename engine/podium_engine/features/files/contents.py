"""Writing and reading the content of files.

Each request writes a new blob, a *part*, which joins its file in a transaction after the last byte. No blob is ever
replaced, so an upload that is still arriving cannot change a file that has been confirmed meanwhile. A file is its
parts in order: they are never copied into one.
"""

import asyncio
import contextlib
import hashlib
import uuid
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Sequence
from typing import NamedTuple

from podium_engine.features.files import queries
from podium_engine.features.files.model import UPLOAD_MS, WHOLE, File, Part
from podium_engine.features.files.urls import Grant
from podium_engine.model.errors import Conflict, NotFound, TooLarge, TooSlow, Unavailable
from podium_engine.net.blobs import BlobStore, MissingBlob
from podium_engine.net.blobs.store import PIECE_BYTES
from podium_engine.store.database import Connection, Database

# A part that is being written is discarded this long after the last moment at which it could be finished.
_MARGIN_MS = 3600 * 1000
# Readers beyond this many use small pieces, so that memory is bounded and yet none waits for a slow one.
_MAX_LARGE_READERS = 32
_SMALL_PIECE_BYTES = 64 * 1024


class Stored(NamedTuple):
    file: File
    parts: Sequence[Part]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)


async def require(connection: Connection, file_id: str, *, locks: bool = False) -> File:
    if not (file := await queries.find(connection, file_id, locks=locks)):
        raise no_such_file(file_id)
    return file


def no_such_file(file_id: str) -> NotFound:
    return NotFound(f"File not found: {file_id}")


def require_open(file: File, upload_id: str | None = None) -> None:
    """Raise unless the file accepts content, through this multipart upload if one is given."""
    if file.status != "UPLOADING":
        raise Conflict(f"File already uploaded: {file.id}. It can no longer be changed.")
    if upload_id is not None and upload_id != file.upload_id:
        raise NotFound(f"The file {file.id} has no multipart upload {upload_id}. It was aborted or replaced.")


class Contents:
    def __init__(self, database: Database, blobs: BlobStore, max_bytes: int, collect: asyncio.Event) -> None:
        self._database = database
        self._blobs = blobs
        self._max_bytes = max_bytes
        self._collect = collect
        self._large_readers = 0

    async def write(
        self, grant: Grant, pieces: AsyncIterable[bytes], declared_bytes: int, max_payload_bytes: int = 0
    ) -> str:
        """Store a whole file or a part of one, in place of any earlier one. Return its SHA-256."""
        self._blobs.require()
        async with self._database.transaction() as connection:
            grant.require_unexpired(began_at := await connection.now())
            file = await self._touch(connection, grant, began_at)
            limit = self._max_bytes if file.kind == "file" else max_payload_bytes
            size_before = await self._size_before(connection, grant)
            _check_size(file, size_before + declared_bytes, limit)
            part = Part(str(uuid.uuid4()), file.id, grant.part_number, 0, "", began_at + UPLOAD_MS + _MARGIN_MS)
            await queries.save_part(connection, part)
        digest = hashlib.sha256()

        async def checked() -> AsyncIterator[bytes]:
            size = size_before
            async for piece in pieces:
                _check_size(file, size := size + len(piece), limit)
                digest.update(piece)
                yield piece

        try:
            size = await self._blobs.put(part.key, checked())
            async with self._database.transaction() as connection:
                if (now := await connection.now()) > began_at + UPLOAD_MS:
                    raise TooSlow("The upload took more than a day. Send the file in parts.")
                await self._touch(connection, grant, now)
                _check_size(file, await self._size_before(connection, grant) + size, limit)
                await queries.discard_parts(connection, file.id, part.number, part.number)
                await queries.save_part(
                    connection, part._replace(size=size, digest=digest.hexdigest(), discard_at=None)
                )
        except Exception:
            with contextlib.suppress(Unavailable):
                async with self._database.transaction() as connection:
                    await queries.discard_unfinished(connection, part)
            raise
        finally:
            self._collect.set()
        return digest.hexdigest()

    async def _touch(self, connection: Connection, grant: Grant, now: int) -> File:
        file = await require(connection, grant.file_id, locks=True)
        require_open(file, grant.upload_id)
        await queries.save(connection, file._replace(updated_at=now))
        return file

    async def _size_before(self, connection: Connection, grant: Grant) -> int:
        if grant.part_number == WHOLE:
            return 0
        return await queries.size_of_other_parts(connection, grant.file_id, grant.part_number)

    async def open(self, grant: Grant) -> Stored:
        async with self._database.reading() as connection:
            grant.require_unexpired(await connection.now())
            return Stored(await require(connection, grant.file_id), await queries.parts(connection, grant.file_id))

    async def read(self, stored: Stored, start: int = 0, stop: int | None = None) -> AsyncGenerator[bytes, None]:
        """Yield the content, or a range of it. Close the generator if it is not read to its end."""
        stop = stored.size if stop is None else stop
        is_large = self._large_readers < _MAX_LARGE_READERS
        piece_bytes = PIECE_BYTES if is_large else _SMALL_PIECE_BYTES
        self._large_readers += is_large
        try:
            for part in stored.parts:
                end = min(stop, part.size)
                for offset in range(max(start, 0), end, piece_bytes):
                    yield await self._blobs.get(part.key, offset, min(offset + piece_bytes, end))
                start, stop = start - part.size, stop - part.size
        except MissingBlob as error:
            raise NotFound(f"The content of the file {stored.file.id} is gone. {error}") from None
        finally:
            self._large_readers -= is_large


def _check_size(file: File, size: int, limit: int) -> None:
    if size > limit:
        advice = " PODIUM_MAX_FILE_MIB sets that limit." if file.kind == "file" else ""
        raise TooLarge(f"The {file.kind} is larger than {limit} bytes.{advice}")
