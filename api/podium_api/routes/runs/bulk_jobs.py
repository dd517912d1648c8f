"""Bulk jobs, which retry, restart, terminate, pause or resume every run that matches a query."""

from typing import Annotated

from fastapi import APIRouter, Header, Query
from msgspec import Meta
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.authorizer import action_of
from podium_api.dependencies import TheActor, TheServices
from podium_api.http.messages import Segment, body_object, json_response
from podium_api.http.openapi import spec
from podium_api.http.parameters import PageSize, Start
from podium_engine.features.bulk.model import (
    MAX_SAMPLE,
    BulkJobView,
    BulkPreview,
    BulkRequest,
    BulkResultView,
    JobStatus,
    RunOutcome,
)
from podium_engine.features.search.model import SearchResult
from podium_engine.model.errors import Invalid
from podium_engine.model.wire import read

router = APIRouter(prefix="/podium/bulk-jobs", tags=["workflows"])

_KEY_HELP = "A repeat with the same key and request returns the first job."


class BulkPreviewRequest(BulkRequest, kw_only=True):
    sample_size: Annotated[int, Meta(ge=0, le=MAX_SAMPLE)] = 100


class BulkJobRequest(BulkRequest, kw_only=True):
    idempotency_key: str | None = None


@router.post("/preview", **spec(takes=BulkPreviewRequest, gives=BulkPreview))
async def preview_bulk_job(services: TheServices, request: Request) -> Response:
    """Count the runs that match, and say what a job would do to the oldest `sampleSize` of them. Nothing changes."""
    asked = read(await body_object(request), BulkPreviewRequest)
    return json_response(await services.bulk_jobs.preview(_what_to_do(asked), asked.sample_size))


@router.post("", **spec(takes=BulkJobRequest, gives=BulkJobView))
async def create_bulk_job(
    services: TheServices,
    request: Request,
    actor: TheActor,
    key: Annotated[str | None, Header(alias="Idempotency-Key", description=_KEY_HELP)] = None,
) -> Response:
    """Store a job, which the servers then work through."""
    asked = read(await body_object(request), BulkJobRequest)
    if key and asked.idempotency_key and key != asked.idempotency_key:
        raise Invalid.at("idempotencyKey", "differs from the Idempotency-Key header. Give only one of them.")
    job = await services.bulk_jobs.create(_what_to_do(asked), key or asked.idempotency_key, actor)
    if action := action_of(request):
        action.set_target(job.id)
    return json_response(job)


@router.get("", **spec(gives=SearchResult[BulkJobView]))
async def list_bulk_jobs(
    services: TheServices,
    status: JobStatus | None = None,
    start: Start = 0,
    size: Annotated[int, Query(ge=0, le=100)] = 100,
) -> Response:
    """Bulk jobs, newest first."""
    return json_response(await services.bulk_jobs.page(status, start, size))


@router.get("/{job_id}", **spec(gives=BulkJobView))
async def get_bulk_job(services: TheServices, job_id: Segment) -> Response:
    return json_response(await services.bulk_jobs.get(job_id))


@router.get("/{job_id}/results", **spec(gives=SearchResult[BulkResultView]))
async def list_bulk_results(
    services: TheServices,
    job_id: Segment,
    outcome: RunOutcome | None = None,
    workflow_id: Annotated[str | None, Query(alias="workflowId")] = None,
    start: Start = 0,
    size: PageSize = 100,
) -> Response:
    """The outcome for each selected run, oldest run first."""
    return json_response(await services.bulk_jobs.results(job_id, outcome, workflow_id, start, size))


@router.post("/{job_id}/cancel", **spec(gives=BulkJobView))
async def cancel_bulk_job(services: TheServices, job_id: Segment, actor: TheActor) -> Response:
    """Stop the job. What it has done stays done."""
    return json_response(await services.bulk_jobs.cancel(job_id, actor))


def _what_to_do(asked: BulkRequest) -> BulkRequest:
    return BulkRequest(**{name: getattr(asked, name) for name in BulkRequest.__struct_fields__})
