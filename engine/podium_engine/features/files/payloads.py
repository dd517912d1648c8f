"""Conductor's external payload storage: a client uploads an input or an output, and then posts only its path.

A path is an upload's random id, never a blob's key. The content is copied into the run when it is used, so the upload
is only kept for a day, for a request that is repeated.
"""

import uuid

from podium_engine.features.files import queries
from podium_engine.features.files.contents import Stored
from podium_engine.features.files.model import UPLOAD_MS, ExternalStorageLocation, File
from podium_engine.features.files.urls import Urls
from podium_engine.model.errors import Invalid, NotFound
from podium_engine.net.blobs import BlobStore
from podium_engine.store.database import Connection, Database

# What an upload is used for, if it is not a result for one run.
STARTS = "starts"

_PREFIX, _SUFFIX = "uploads/", ".json"
_UNKNOWN = "names no uploaded payload. Use the path of a WRITE location, within a day of uploading to it"


class UploadedPayloads:
    def __init__(self, database: Database, blobs: BlobStore, urls: Urls) -> None:
        self._database = database
        self._blobs = blobs
        self._urls = urls

    async def write_location(self, server_url: str) -> ExternalStorageLocation:
        self._blobs.require()
        async with self._database.transaction() as connection:
            now = await connection.now()
            file = File(str(uuid.uuid4()), "payload", "", "UPLOADING", now, now, review_at=now + UPLOAD_MS)
            await queries.save(connection, file._replace(content_type="application/json"))
        return ExternalStorageLocation(
            self._urls.sign(server_url, "upload", file, now).url, _PREFIX + file.id + _SUFFIX
        )

    async def read_location(self, server_url: str, path: str) -> ExternalStorageLocation:
        self._blobs.require()
        async with self._database.reading() as connection:
            now, stored = await connection.now(), await _find(connection, path, locks=False)
        if not stored:
            raise NotFound(f"The path {_UNKNOWN}.")
        return ExternalStorageLocation(self._urls.sign(server_url, "download", stored.file, now).url, path)

    async def use(self, field: str, path: str, purpose: str) -> Stored:
        """Return an upload, which from now on cannot change, nor serve another `purpose`: a run's id, or `STARTS`."""
        self._blobs.require()
        async with self._database.transaction() as connection:
            if not (stored := await _find(connection, path, locks=True)):
                raise Invalid.at(field, _UNKNOWN)
            if stored.file.workflow_id not in ("", purpose):
                raise Invalid.at(field, "names a payload that was uploaded for another run")
            used = stored.file._replace(workflow_id=purpose, status="UPLOADED", updated_at=await connection.now())
            await queries.save(connection, used)
        return stored


async def _find(connection: Connection, path: str, *, locks: bool) -> Stored | None:
    file_id = path.removeprefix(_PREFIX).removesuffix(_SUFFIX)
    file = await queries.find(connection, file_id, locks=locks) if path == _PREFIX + file_id + _SUFFIX else None
    if file and file.kind == "payload" and (parts := await queries.parts(connection, file_id)):
        return Stored(file, parts)
    return None
