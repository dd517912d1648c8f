"""Workflow and task definitions."""

import json
import logging
from itertools import groupby

import msgspec
from fastapi import APIRouter
from msgspec import Raw
from starlette.requests import Request
from starlette.responses import Response

from podium_api.exchange import (
    Segment,
    TheEngine,
    VersionQuery,
    VersionSegment,
    body_json,
    empty_response,
    json_response,
    one_or_many,
)
from podium_api.openapi import spec
from podium_engine.decider.summaries import classifier_of
from podium_engine.model.definitions import TaskDef, WorkflowDef
from podium_engine.model.errors import Violation
from podium_engine.model.views import BulkResponse, View
from podium_engine.runtime.metadata import Checked, Submitted
from podium_engine.store.definitions import StoredWorkflow

router = APIRouter(prefix="/metadata", tags=["metadata"])
log = logging.getLogger(__name__)

_MAX_WARNINGS = 10
_MAX_WARNING_LENGTH = 300


class VersionSummary(View):
    name: str
    version: int
    create_time: int
    update_time: int


async def _one(request: Request) -> Submitted:
    return Submitted("", await body_json(request))


def _warned(response: Response, checked: list[Checked]) -> Response:
    found = [(each.definition.name, warning) for each in checked for warning in each.warnings]
    return _with_warnings(response, "workflow", found)


def _with_warnings(response: Response, kind: str, found: list[tuple[str, Violation]]) -> Response:
    """The body has Conductor's shape, so warnings go in headers, each as a JSON string, and in the log."""
    for name, warning in found[:_MAX_WARNINGS]:
        text = json.dumps(str(warning)[:_MAX_WARNING_LENGTH])
        response.headers.append("Podium-Warning", text.replace("\x7f", "\\u007f"))
        log.warning("In the %s %r: %s", kind, name, text)
    return response


def _summary(stored: StoredWorkflow) -> VersionSummary:
    return VersionSummary(stored.name, stored.version, stored.created_at, stored.updated_at)


@router.post("/workflow", **spec(takes=WorkflowDef))
async def create_workflow_def(engine: TheEngine, request: Request, overwrite: bool = False) -> Response:
    return _warned(
        empty_response(), await engine.metadata.register_workflows([await _one(request)], overwrite=overwrite)
    )


@router.put("/workflow", **spec(takes=list[WorkflowDef], gives=BulkResponse))
async def put_workflow_defs(engine: TheEngine, request: Request) -> Response:
    """Create or replace definitions: all of them, or none if one is invalid. Runs keep the one they began with."""
    checked = await engine.metadata.register_workflows(await one_or_many(request), overwrite=True)
    return _warned(json_response(BulkResponse([each.definition.name for each in checked], {})), checked)


@router.post("/workflow/validate", **spec(takes=WorkflowDef))
async def validate_workflow_def(engine: TheEngine, request: Request) -> Response:
    """Check a definition as registration would. Mistakes that are let through come as `Podium-Warning` headers."""
    return _warned(empty_response(), [await engine.metadata.validate(await _one(request))])


@router.get("/workflow", **spec(gives=list[WorkflowDef]))
async def list_workflow_defs(engine: TheEngine, classifier: str = "") -> Response:
    """Every version of every definition, or of those with this `classifier`, in any case."""
    bodies = [stored.body for stored in await engine.metadata.workflows()]
    if wanted := classifier.strip().lower():
        bodies = [
            body for body in bodies if classifier_of(msgspec.json.decode(body, type=WorkflowDef)).lower() == wanted
        ]
    return json_response(list(map(Raw, bodies)))


@router.get("/workflow/latest-versions", **spec(gives=list[WorkflowDef]))
async def list_latest_workflow_defs(engine: TheEngine) -> Response:
    latest = {stored.name: Raw(stored.body) for stored in await engine.metadata.workflows()}
    return json_response(list(latest.values()))


@router.get("/workflow/names", **spec(gives=list[str]))
async def list_workflow_names(engine: TheEngine) -> Response:
    return json_response(list(dict.fromkeys(stored.name for stored in await engine.metadata.workflows())))


@router.get("/workflow/names-and-versions", **spec(gives=dict[str, list[VersionSummary]]))
async def list_workflow_names_and_versions(engine: TheEngine) -> Response:
    by_name = groupby(await engine.metadata.workflows(), key=lambda stored: stored.name)
    return json_response({name: list(map(_summary, versions)) for name, versions in by_name})


@router.get("/workflow/{name}", **spec(gives=WorkflowDef))
async def get_workflow_def(engine: TheEngine, name: Segment, version: VersionQuery = None) -> Response:
    return json_response(Raw((await engine.metadata.workflow(name, version)).body))


@router.get("/workflow/{name}/versions", **spec(gives=list[VersionSummary]))
async def list_workflow_versions(engine: TheEngine, name: Segment) -> Response:
    return json_response(list(map(_summary, await engine.metadata.workflows(name))))


@router.delete("/workflow/{name}/{version}", **spec())
async def delete_workflow_def(engine: TheEngine, name: Segment, version: VersionSegment) -> Response:
    await engine.metadata.delete_workflow(name, version)
    return empty_response()


@router.post("/taskdefs", **spec(takes=list[TaskDef]))
async def put_task_defs(engine: TheEngine, request: Request) -> Response:
    found = await engine.metadata.register_tasks(await one_or_many(request), must_exist=False)
    return _with_warnings(empty_response(), "task definition", found)


@router.put("/taskdefs", **spec(takes=TaskDef))
async def update_task_def(engine: TheEngine, request: Request) -> Response:
    found = await engine.metadata.register_tasks([await _one(request)], must_exist=True)
    return _with_warnings(empty_response(), "task definition", found)


@router.get("/taskdefs", **spec(gives=list[TaskDef]))
async def list_task_defs(engine: TheEngine) -> Response:
    return json_response([Raw(body) for body in await engine.metadata.tasks()])


@router.get("/taskdefs/{name}", **spec(gives=TaskDef))
async def get_task_def(engine: TheEngine, name: Segment) -> Response:
    return json_response(Raw(await engine.metadata.task(name)))


@router.delete("/taskdefs/{name}", **spec())
async def delete_task_def(engine: TheEngine, name: Segment) -> Response:
    await engine.metadata.delete_task(name)
    return empty_response()
