"""Files as they are stored, and as Conductor's API shows them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from podium_engine.model.wire import Wire
from podium_engine.model.wire.view import View

HANDLE_PREFIX = "conductor://file/"
# With this storage type, the SDKs transfer content by plain HTTP.
STORAGE_TYPE = "CONDUCTOR"
# The number of the only part of a file that was uploaded in one request.
WHOLE = 0
MAX_PARTS = 10_000
# An upload that nothing has touched for this long is abandoned. It is also the longest that one request may take.
UPLOAD_MS = 24 * 3600 * 1000

Status: TypeAlias = Literal["UPLOADING", "UPLOADED"]


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    max_bytes: int
    url_seconds: int


class File(NamedTuple):
    id: str
    kind: Literal["file", "payload"]
    # Any text that the client chose. For a payload, what it has been used for.
    workflow_id: str
    status: Status
    created_at: int
    updated_at: int
    size: int = 0
    # When the collector next decides whether to keep the file.
    review_at: int | None = None
    # The same as `workflow_id`, if that named a run when the file was created.
    run_id: str | None = None
    task_id: str | None = None
    name: str | None = None
    content_type: str | None = None
    content_hash: str | None = None
    # The multipart upload that is open, or that made the file.
    upload_id: str | None = None

    @property
    def handle(self) -> str:
        return HANDLE_PREFIX + self.id


class Part(NamedTuple):
    id: str
    file_id: str
    number: int
    size: int
    # SHA-256, in hexadecimal.
    digest: str
    # Set while the part is being written, and once it is no longer wanted.
    discard_at: int | None

    @property
    def folder(self) -> str:
        """A folder of its own, so that deleting it also deletes what an interrupted write left."""
        return f"files/{self.id}"

    @property
    def key(self) -> str:
        return f"{self.folder}/content"


class FileUploadRequest(Wire, kw_only=True):
    workflow_id: str = ""
    task_id: str | None = None
    file_name: str | None = None
    content_type: str | None = None


class MultipartCompleteRequest(Wire, kw_only=True):
    part_e_tags: list[str] = []


class FileUploadResponse(View, kw_only=True):
    file_handle_id: str
    file_name: str | None = None
    content_type: str | None = None
    storage_type: str
    upload_status: Status
    upload_url: str
    upload_url_expires_at: int
    created_at: int


class FileUploadUrlResponse(View):
    file_handle_id: str
    upload_url: str
    expires_at: int


class FileDownloadUrlResponse(View):
    file_handle_id: str
    download_url: str
    expires_at: int


class FileUploadCompleteResponse(View):
    file_handle_id: str
    upload_status: Status
    content_hash: str | None


class MultipartInitResponse(View):
    file_handle_id: str
    upload_id: str


class FileHandle(View, kw_only=True):
    file_handle_id: str
    file_name: str | None = None
    content_type: str | None = None
    file_size: int
    content_hash: str | None = None
    storage_type: str
    upload_status: Status
    workflow_id: str
    task_id: str | None = None
    created_at: int
    updated_at: int

    @classmethod
    def of(cls, file: File) -> "FileHandle":
        return cls(
            file_handle_id=file.handle,
            file_name=file.name,
            content_type=file.content_type,
            file_size=file.size,
            content_hash=file.content_hash,
            storage_type=STORAGE_TYPE,
            upload_status=file.status,
            workflow_id=file.workflow_id,
            task_id=file.task_id,
            created_at=file.created_at,
            updated_at=file.updated_at,
        )


class FilePage(View):
    results: list[FileHandle]
    next_start: int | None


class ExternalStorageLocation(View):
    uri: str
    path: str
