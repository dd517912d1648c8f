"""Workflow and task definitions."""

from itertools import groupby

import msgspec
from fastapi import APIRouter
from msgspec import Raw
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.limits import TheLimits
from podium_api.dependencies import TheServices
from podium_api.http.conditions import ThePrecondition, item_response, with_etag
from podium_api.http.messages import (
    Segment,
    VersionQuery,
    VersionSegment,
    body_json,
    empty_response,
    json_response,
    one_or_many,
)
from podium_api.http.openapi import spec
from podium_api.http.validation import validate, validation_spec, with_warnings
from podium_engine.definitions.submitted import Submitted
from podium_engine.features.metadata.model import VersionSummary
from podium_engine.model.access.limits import allows
from podium_engine.model.definitions import TaskDef, WorkflowDef
from podium_engine.model.errors import Invalid
from podium_engine.views.responses import BulkResponse
from podium_engine.views.summaries import classifier_of

router = APIRouter(prefix="/metadata", tags=["metadata"])


async def _one(request: Request, shape: type[WorkflowDef] | type[TaskDef]) -> Submitted:
    return Submitted("", await body_json(request, shape))


def _refuse_tag_filter(request: Request) -> None:
    """Refuse a tag filter. If it were ignored, the caller would take the whole list for the tagged definitions."""
    for name in ("tagKey", "tagValue"):
        if request.query_params.get(name):
            raise Invalid.at(name, "is not served: Podium does not filter definitions by tag. Leave it out")


@router.post("/workflow", **spec(takes=WorkflowDef))
async def create_workflow_def(
    services: TheServices, request: Request, precondition: ThePrecondition, overwrite: bool = False
) -> Response:
    submitted = [await _one(request, WorkflowDef)]
    _, bodies = await services.metadata.register_workflows(submitted, overwrite=overwrite, precondition=precondition)
    return await with_warnings(with_etag(empty_response(), bodies), services, WorkflowDef, submitted)


@router.put("/workflow", **spec(takes=list[WorkflowDef], gives=BulkResponse))
async def put_workflow_defs(services: TheServices, request: Request, precondition: ThePrecondition) -> Response:
    """Create or replace definitions: all of them, or none if one is invalid. Runs keep the one they began with."""
    submitted = await one_or_many(request, WorkflowDef)
    names, bodies = await services.metadata.register_workflows(submitted, overwrite=True, precondition=precondition)
    return await with_warnings(
        with_etag(json_response(BulkResponse(names, {})), bodies), services, WorkflowDef, submitted
    )


@router.post("/workflow/validate", **validation_spec(WorkflowDef))
async def validate_workflow_def(request: Request) -> Response:
    """Return 200 if the definition would be registered, and otherwise 400. Both have the linter's `findings`."""
    return await validate(request, WorkflowDef)


@router.get("/workflow", **spec(gives=list[WorkflowDef]))
async def list_workflow_defs(
    services: TheServices, request: Request, limits: TheLimits, classifier: str = ""
) -> Response:
    """Every version of every definition, or of those with this `classifier`, ignoring case."""
    _refuse_tag_filter(request)
    bodies = [stored.body for stored in await services.metadata.workflows() if allows(limits.workflows, stored.name)]
    if wanted := classifier.strip().lower():
        bodies = [
            body for body in bodies if classifier_of(msgspec.json.decode(body, type=WorkflowDef)).lower() == wanted
        ]
    return json_response(list(map(Raw, bodies)))


@router.get("/workflow/latest-versions", **spec(gives=list[WorkflowDef]))
async def list_latest_workflow_defs(services: TheServices, limits: TheLimits) -> Response:
    latest = {stored.name: Raw(stored.body) for stored in await services.metadata.workflows()}
    return json_response([body for name, body in latest.items() if allows(limits.workflows, name)])


@router.get("/workflow/names", **spec(gives=list[str]))
async def list_workflow_names(services: TheServices, limits: TheLimits) -> Response:
    names = dict.fromkeys(stored.name for stored in await services.metadata.workflows())
    return json_response([name for name in names if allows(limits.workflows, name)])


@router.get("/workflow/names-and-versions", **spec(gives=dict[str, list[VersionSummary]]))
async def list_workflow_names_and_versions(services: TheServices, limits: TheLimits) -> Response:
    by_name = groupby(await services.metadata.versions(), key=lambda version: version.name)
    return json_response({name: list(versions) for name, versions in by_name if allows(limits.workflows, name)})


@router.get("/workflow/{name}", **spec(gives=WorkflowDef))
async def get_workflow_def(services: TheServices, name: Segment, version: VersionQuery = None) -> Response:
    return item_response((await services.metadata.workflow(name, version)).body)


@router.get("/workflow/{name}/versions", **spec(gives=list[VersionSummary]))
async def list_workflow_versions(services: TheServices, name: Segment) -> Response:
    return json_response(await services.metadata.versions(name))


@router.delete("/workflow/{name}/{version}", **spec())
async def delete_workflow_def(
    services: TheServices, name: Segment, version: VersionSegment, precondition: ThePrecondition
) -> Response:
    await services.metadata.delete_workflow(name, version, precondition)
    return empty_response()


@router.post("/taskdefs", **spec(takes=list[TaskDef]))
async def put_task_defs(services: TheServices, request: Request, precondition: ThePrecondition) -> Response:
    submitted = await one_or_many(request, TaskDef)
    bodies = await services.metadata.register_tasks(submitted, must_exist=False, precondition=precondition)
    return await with_warnings(with_etag(empty_response(), bodies), services, TaskDef, submitted)


@router.put("/taskdefs", **spec(takes=TaskDef))
async def update_task_def(services: TheServices, request: Request, precondition: ThePrecondition) -> Response:
    submitted = [await _one(request, TaskDef)]
    bodies = await services.metadata.register_tasks(submitted, must_exist=True, precondition=precondition)
    return await with_warnings(with_etag(empty_response(), bodies), services, TaskDef, submitted)


@router.get("/taskdefs", **spec(gives=list[TaskDef]))
async def list_task_defs(services: TheServices, request: Request, limits: TheLimits) -> Response:
    _refuse_tag_filter(request)
    bodies = await services.metadata.tasks()
    if limits.task_types is not None:
        bodies = [body for body in bodies if allows(limits.task_types, msgspec.json.decode(body, type=TaskDef).name)]
    return json_response(list(map(Raw, bodies)))


@router.get("/taskdefs/{name}", **spec(gives=TaskDef))
async def get_task_def(services: TheServices, name: Segment) -> Response:
    return item_response(await services.metadata.task(name))


@router.delete("/taskdefs/{name}", **spec())
async def delete_task_def(services: TheServices, name: Segment, precondition: ThePrecondition) -> Response:
    await services.metadata.delete_task(name, precondition)
    return empty_response()
