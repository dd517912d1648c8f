"""Conductor's Files API, and the locations of its external payload storage."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query
from pydantic import BeforeValidator
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.authorizer import action_of
from podium_api.auth.limits import TheLimits
from podium_api.dependencies import TheServices
from podium_api.http import bodies
from podium_api.http.addresses import server_url
from podium_api.http.messages import Segment, empty_response, json_response, optional_body
from podium_api.http.namespaces import is_absent
from podium_api.http.openapi import parameter, spec
from podium_api.http.parameters import Start
from podium_api.http.transfers import large_payloads
from podium_api.http.transfers.downloads import Download
from podium_engine.features.access.reach import require_files_of
from podium_engine.features.files.model import (
    MAX_PARTS,
    ExternalStorageLocation,
    FileDownloadUrlResponse,
    FileHandle,
    FilePage,
    FileUploadCompleteResponse,
    FileUploadRequest,
    FileUploadResponse,
    FileUploadUrlResponse,
    MultipartCompleteRequest,
    MultipartInitResponse,
)
from podium_engine.model.errors import Forbidden, Invalid
from podium_engine.model.payload import encode

router = APIRouter(tags=["files"])

_FILE = "/files/{workflow_id}/{file_id}"
_CONTENT = "/files/content/{workflow_id}/{file_id}"
_SIGNATURE = [parameter("exp"), parameter("sig")]
_AnyCase = BeforeValidator(str.upper)
_PayloadType = Literal["WORKFLOW_INPUT", "WORKFLOW_OUTPUT", "TASK_INPUT", "TASK_OUTPUT"]


def _location(route: Any) -> Any:
    for resource in ("workflow", "tasks"):
        for name in ("externalstoragelocation", "external-storage-location"):
            router.get(f"/{resource}/{name}", **spec(gives=ExternalStorageLocation))(route)
    return route


@_location
async def get_payload_location(
    services: TheServices,
    request: Request,
    limits: TheLimits,
    operation: Annotated[Literal["READ", "WRITE"], _AnyCase],
    payload_type: Annotated[_PayloadType, _AnyCase, Query(alias="payloadType")],
    path: str = "",
) -> Response:
    """A signed URL to upload an input or an output to, and the path to post in its place. READ takes such a path."""
    if operation == "WRITE":
        return json_response(await services.files.payloads.write_location(server_url(request)))
    if limits.is_partial:
        raise Forbidden("An upload belongs to no workflow, so a caller who is limited to some may not READ one.")
    if not path:
        raise Invalid.at("path", "is required for a READ")
    return json_response(await services.files.payloads.read_location(server_url(request), path))


@router.post("/files", **spec(takes=FileUploadRequest, gives=FileUploadResponse, status=201))
async def create_file(services: TheServices, request: Request, limits: TheLimits) -> Response:
    """Create a file of a workflow. PUT its content to `uploadUrl`, and then confirm it with `upload-complete`."""
    wanted = await optional_body(request, FileUploadRequest)
    await require_files_of(services.database, wanted.workflow_id, limits)
    created = await services.files.create(wanted, server_url(request))
    if action := action_of(request):
        action.set_target(wanted.workflow_id)
    return Response(encode(created), 201, media_type="application/json")


@router.get(_FILE, **spec(gives=FileHandle))
async def get_file(services: TheServices, workflow_id: Segment, file_id: Segment) -> Response:
    """A file's name, size and status, for its own workflow or for an ancestor or a descendant of that."""
    return json_response(await services.files.describe(workflow_id, file_id))


@router.get(f"{_FILE}/upload-url", **spec(gives=FileUploadUrlResponse))
async def get_upload_url(services: TheServices, request: Request, workflow_id: Segment, file_id: Segment) -> Response:
    """A new signed URL to PUT the content to."""
    return json_response(await services.files.upload_url(workflow_id, file_id, server_url(request)))


@router.post(f"{_FILE}/upload-complete", **spec(gives=FileUploadCompleteResponse))
async def confirm_upload(services: TheServices, workflow_id: Segment, file_id: Segment) -> Response:
    """Confirm the content that was uploaded last. The file can then be read, and no longer changed."""
    return json_response(await services.files.confirm(workflow_id, file_id))


@router.get(f"{_FILE}/download-url", **spec(gives=FileDownloadUrlResponse))
async def get_download_url(services: TheServices, request: Request, workflow_id: Segment, file_id: Segment) -> Response:
    """A signed URL to GET the content from."""
    return json_response(await services.files.download_url(workflow_id, file_id, server_url(request)))


@router.post(f"{_FILE}/multipart", **spec(gives=MultipartInitResponse))
async def begin_multipart_upload(services: TheServices, workflow_id: Segment, file_id: Segment) -> Response:
    """Begin an upload in parts, in place of any earlier one."""
    return json_response(await services.files.begin_multipart(workflow_id, file_id))


@router.get(f"{_FILE}/multipart/{{upload_id}}/part/{{part_number}}", **spec(gives=FileUploadUrlResponse))
async def get_part_url(
    services: TheServices,
    request: Request,
    workflow_id: Segment,
    file_id: Segment,
    upload_id: Segment,
    part_number: Annotated[int, Path(ge=1, le=MAX_PARTS)],
) -> Response:
    """A signed URL to PUT one part to. The response to that has the part's `ETag`."""
    address = server_url(request)
    return json_response(await services.files.upload_url(workflow_id, file_id, address, upload_id, part_number))


@router.post(
    f"{_FILE}/multipart/{{upload_id}}/complete",
    **spec(takes=MultipartCompleteRequest, gives=FileUploadCompleteResponse),
)
async def complete_multipart_upload(
    services: TheServices, request: Request, workflow_id: Segment, file_id: Segment, upload_id: Segment
) -> Response:
    """Make the file from its parts, given their ETags in order. It can then be read, and no longer changed."""
    etags = (await optional_body(request, MultipartCompleteRequest)).part_e_tags
    return json_response(await services.files.complete_multipart(workflow_id, file_id, upload_id, etags))


@router.delete(f"{_FILE}/multipart/{{upload_id}}", **spec(status=204))
async def abort_multipart_upload(
    services: TheServices, workflow_id: Segment, file_id: Segment, upload_id: Segment
) -> Response:
    """Discard the parts of an upload."""
    await services.files.abort_multipart(workflow_id, file_id, upload_id)
    return empty_response(204)


@router.put(_CONTENT, **spec(status=204, parameters=[*_SIGNATURE, parameter("uploadId"), parameter("partNumber")]))
async def upload_content(services: TheServices, request: Request, workflow_id: Segment, file_id: Segment) -> Response:
    """Where an upload URL leads. The body is the content, and the signature stands in for a token."""
    grant = services.files.urls.verify("upload", workflow_id, file_id, _signed_query(request))
    if request.headers.get("content-encoding", "identity") != "identity" or "content-range" in request.headers:
        raise Invalid.at("", "Send the content whole and as it is, without Content-Encoding or Content-Range.")
    body: bodies.Body = request.scope["body"]
    chunks = body.chunks(holding_bytes=0)
    digest = await services.files.contents.write(grant, chunks, body.declared, large_payloads.MAX_BODY_BYTES)
    return Response(status_code=204, headers={"etag": f'"{digest}"'})


@router.get(_CONTENT, **spec(parameters=_SIGNATURE))
async def download_content(services: TheServices, request: Request, workflow_id: Segment, file_id: Segment) -> Response:
    """Where a download URL leads. It takes a `Range` header, and the signature stands in for a token."""
    files = services.files
    grant = files.urls.verify("download", workflow_id, file_id, _signed_query(request))
    return Download(request, files.contents, await files.contents.open(grant))


@router.get("/podium/workflows/{workflow_id}/files", **spec(gives=FilePage))
async def list_files(
    services: TheServices, workflow_id: Segment, start: Start = 0, size: Annotated[int, Query(ge=1, le=1000)] = 100
) -> Response:
    """The confirmed files that a run created, oldest first. Follow `nextStart` until it is null."""
    return json_response(await services.files.page(workflow_id, start, size))


@router.delete(f"/podium{_FILE}", **spec(status=204))
async def delete_file(services: TheServices, workflow_id: Segment, file_id: Segment) -> Response:
    """Delete a file and its content, without archiving it. This is how a file that has no run is removed."""
    await services.files.delete(workflow_id, file_id)
    return empty_response(204)


def _signed_query(request: Request) -> Mapping[str, str]:
    return {} if is_absent(request) else request.query_params
