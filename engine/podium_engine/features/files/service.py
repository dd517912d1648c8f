"""Files. Only the workflow that created a file can change it. Its ancestors and descendants can also read it."""

import hashlib
import re
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Sequence

from podium_engine.definitions.checks import check_name
from podium_engine.features.blob_store.service import CheckedStore
from podium_engine.features.files import queries
from podium_engine.features.files.collector import Collector
from podium_engine.features.files.contents import Contents, Stored, no_such_file, require, require_open
from podium_engine.features.files.model import (
    HANDLE_PREFIX,
    MAX_PARTS,
    STORAGE_TYPE,
    UPLOAD_MS,
    WHOLE,
    File,
    FileDownloadUrlResponse,
    FileHandle,
    FileOptions,
    FilePage,
    FileUploadCompleteResponse,
    FileUploadRequest,
    FileUploadResponse,
    FileUploadUrlResponse,
    MultipartInitResponse,
    Part,
)
from podium_engine.features.files.payloads import UploadedPayloads
from podium_engine.features.files.urls import Grant, Urls
from podium_engine.model.errors import Forbidden, Invalid, Violation, no_such_workflow
from podium_engine.model.records import is_id
from podium_engine.net.blobs.store import PIECE_BYTES
from podium_engine.store import lineage
from podium_engine.store.database import Connection, Database

_MEDIA_TYPE = re.compile(r"[\w!#$&^.+-]+/[\w!#$&^.+-]+( *;[ -~]*)?", re.ASCII)


class Files:
    def __init__(
        self, database: Database, blobs: CheckedStore, options: FileOptions, keep_runs_days: Callable[[], float | None]
    ) -> None:
        self._database = database
        self._blobs = blobs
        self.urls = Urls(lambda: blobs.signing_key, options.url_seconds)
        self.collector = Collector(database, blobs, keep_runs_days)
        self.contents = Contents(database, blobs, options.max_bytes, self.collector.wakeup)
        self.payloads = UploadedPayloads(database, blobs, self.urls)

    async def store(
        self, workflow_id: str, content: bytes, *, name: str, content_type: str, task_id: str | None = None
    ) -> FileHandle:
        """Store a file of a run in one call, as a task type does. Put its `file_handle_id` in the task's output."""

        async def pieces() -> AsyncIterator[bytes]:
            for start in range(0, len(content), PIECE_BYTES):
                yield content[start : start + PIECE_BYTES]

        request = FileUploadRequest(workflow_id=workflow_id, task_id=task_id, file_name=name, content_type=content_type)
        file = await self._create(request)
        await self.contents.write(Grant(file.id, file.created_at + UPLOAD_MS), pieces(), len(content))
        await self.confirm(workflow_id, file.id)
        return await self.describe(workflow_id, file.id)

    async def open(self, workflow_id: str, handle: str) -> Stored:
        """Find a file for a run to read, as a task type does. `contents.read` gives its bytes."""
        async with self._database.reading() as connection:
            file = _uploaded(await self._readable(connection, workflow_id, handle))
            return Stored(file, await queries.parts(connection, file.id))

    async def create(self, request: FileUploadRequest, server_url: str) -> FileUploadResponse:
        file = await self._create(request)
        signed = self.urls.sign(server_url, "upload", file, file.created_at)
        return FileUploadResponse(
            file_handle_id=file.handle,
            file_name=file.name,
            content_type=file.content_type,
            storage_type=STORAGE_TYPE,
            upload_status=file.status,
            upload_url=signed.url,
            upload_url_expires_at=signed.expires_at,
            created_at=file.created_at,
        )

    async def _create(self, request: FileUploadRequest) -> File:
        if violations := list(_check(request)):
            raise Invalid(violations)
        self._blobs.require()
        async with self._database.transaction() as connection:
            now, is_of_run = await connection.now(), await queries.add_readers(connection, request.workflow_id)
            file = File(
                id=str(uuid.uuid4()),
                kind="file",
                workflow_id=request.workflow_id,
                status="UPLOADING",
                created_at=now,
                updated_at=now,
                # This review stays when the file is confirmed, in case the run is being removed at this moment.
                review_at=now + UPLOAD_MS,
                run_id=request.workflow_id if is_of_run else None,
                task_id=request.task_id,
                name=request.file_name,
                content_type=request.content_type,
            )
            await queries.save(connection, file)
        return file

    async def describe(self, workflow_id: str, file_id: str) -> FileHandle:
        async with self._database.reading() as connection:
            return FileHandle.of(await self._readable(connection, workflow_id, file_id))

    async def page(self, run_id: str, start: int, size: int) -> FilePage:
        async with self._database.reading() as connection:
            if not is_id(run_id) or not await lineage.ancestors(connection, run_id):
                raise no_such_workflow(run_id)
            found = await queries.uploaded_by(connection, run_id, start, size + 1)
        return FilePage([FileHandle.of(file) for file in found[:size]], start + size if len(found) > size else None)

    async def download_url(self, workflow_id: str, file_id: str, server_url: str) -> FileDownloadUrlResponse:
        async with self._database.reading() as connection:
            now, file = await connection.now(), _uploaded(await self._readable(connection, workflow_id, file_id))
        return FileDownloadUrlResponse(file.handle, *self.urls.sign(server_url, "download", file, now))

    async def upload_url(
        self, workflow_id: str, file_id: str, server_url: str, upload_id: str | None = None, part_number: int = WHOLE
    ) -> FileUploadUrlResponse:
        async with self._database.reading() as connection:
            now, file = await connection.now(), await self._owned(connection, workflow_id, file_id, locks=False)
        require_open(file, upload_id)
        return FileUploadUrlResponse(file.handle, *self.urls.sign(server_url, "upload", file, now, part_number))

    async def confirm(self, workflow_id: str, file_id: str) -> FileUploadCompleteResponse:
        async with self._database.transaction() as connection:
            require_open(file := await self._owned(connection, workflow_id, file_id))
            parts = await queries.parts(connection, file.id)
            if not parts or parts[0].number != WHOLE:
                raise Invalid.at("", f"Nothing has been sent to the upload URL of the file {file.id}.")
            await queries.discard_parts(connection, file.id, WHOLE + 1)
            file = await _finish(connection, file._replace(upload_id=None), parts[:1], parts[0].digest)
        if len(parts) > 1:
            self.collector.wakeup.set()
        return FileUploadCompleteResponse(file.handle, file.status, file.content_hash)

    async def begin_multipart(self, workflow_id: str, file_id: str) -> MultipartInitResponse:
        """A file has one multipart upload at a time, so this aborts an earlier one."""
        upload_id = uuid.uuid4().hex
        return MultipartInitResponse((await self._replace_upload(workflow_id, file_id, None, upload_id)), upload_id)

    async def abort_multipart(self, workflow_id: str, file_id: str, upload_id: str) -> None:
        await self._replace_upload(workflow_id, file_id, upload_id, None)

    async def _replace_upload(self, workflow_id: str, file_id: str, old_id: str | None, new_id: str | None) -> str:
        async with self._database.transaction() as connection:
            require_open(file := await self._owned(connection, workflow_id, file_id), old_id)
            await queries.discard_parts(connection, file.id, WHOLE + 1)
            await queries.save(connection, file._replace(upload_id=new_id, updated_at=await connection.now()))
        self.collector.wakeup.set()
        return file.handle

    async def complete_multipart(
        self, workflow_id: str, file_id: str, upload_id: str, etags: Sequence[str]
    ) -> FileUploadCompleteResponse:
        """Make the file from the parts 1, 2 and so on, which have these ETags. A repeat gets the same response."""
        if not 1 <= len(etags) <= MAX_PARTS:
            raise Invalid.at("partETags", f"lists {len(etags)} parts, but must list from 1 to {MAX_PARTS}")
        digests = [etag.strip('"') for etag in etags]
        content_hash = f"{hashlib.sha256(''.join(digests).encode()).hexdigest()}-{len(digests)}"
        async with self._database.transaction() as connection:
            file = await self._owned(connection, workflow_id, file_id)
            if (file.upload_id, file.content_hash) != (upload_id, content_hash):
                require_open(file, upload_id)
                parts = _listed_parts(await queries.parts(connection, file.id), digests)
                await queries.discard_parts(connection, file.id, WHOLE, WHOLE)
                file = await _finish(connection, file, parts, content_hash)
        self.collector.wakeup.set()
        return FileUploadCompleteResponse(file.handle, file.status, file.content_hash)

    async def delete(self, workflow_id: str, file_id: str) -> None:
        async with self._database.transaction() as connection:
            await queries.remove(connection, await self._owned(connection, workflow_id, file_id))
        self.collector.wakeup.set()

    async def _find(self, connection: Connection, file_id: str, *, locks: bool) -> File:
        self._blobs.require()
        file = await require(connection, file_id.removeprefix(HANDLE_PREFIX), locks=locks)
        if file.kind != "file":
            raise no_such_file(file_id)
        return file

    async def _owned(self, connection: Connection, workflow_id: str, file_id: str, *, locks: bool = True) -> File:
        file = await self._find(connection, file_id, locks=locks)
        if file.workflow_id != workflow_id:
            raise Forbidden(f"Workflow does not own file: {file.id}. Only the workflow that created it can change it.")
        return file

    async def _readable(self, connection: Connection, workflow_id: str, file_id: str) -> File:
        file = await self._find(connection, file_id, locks=False)
        if not await queries.may_read(connection, workflow_id, file):
            raise Forbidden(
                f"Workflow cannot access file: {file.id}. Only the workflow that created it can, and that one's "
                "ancestors and descendants."
            )
        return file


def _check(request: FileUploadRequest) -> Iterator[Violation]:
    yield from check_name("workflowId", request.workflow_id)
    if request.workflow_id in (".", ".."):
        yield Violation("workflowId", "cannot be a segment of a URL")
    for path, value in (("taskId", request.task_id), ("fileName", request.file_name)):
        yield from check_name(path, value, required=False)
    if request.content_type and not _MEDIA_TYPE.fullmatch(request.content_type):
        yield Violation("contentType", "must be a media type, such as application/pdf")
    else:
        yield from check_name("contentType", request.content_type, required=False)


def _uploaded(file: File) -> File:
    if file.status != "UPLOADED":
        raise Invalid.at("", f"File not yet uploaded: {file.id}, status={file.status}")
    return file


def _listed_parts(written: Sequence[Part], digests: Sequence[str]) -> list[Part]:
    by_number = {part.number: part for part in written if part.number != WHOLE}
    for index, digest in enumerate(digests):
        if not (part := by_number.get(index + 1)):
            raise Invalid.at(f"partETags[{index}]", f"stands for part {index + 1}, which has not been uploaded")
        if part.digest != digest:
            raise Invalid.at(f"partETags[{index}]", f"is not the ETag of part {index + 1} as it was last uploaded")
    # Leaving a part out would cut the file short.
    if len(by_number) > len(digests):
        raise Invalid.at("partETags", f"lists {len(digests)} parts, but part {max(by_number)} has been uploaded too")
    return list(by_number.values())


async def _finish(connection: Connection, file: File, parts: Sequence[Part], content_hash: str) -> File:
    size, now = sum(part.size for part in parts), await connection.now()
    file = file._replace(status="UPLOADED", size=size, content_hash=content_hash, updated_at=now)
    await queries.save(connection, file)
    return file
