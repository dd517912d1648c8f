"""Reading, controlling and recovering runs."""

import re
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.authorizer import role_of
from podium_api.dependencies import TheServices
from podium_api.http.idempotency import IdempotencyKey, LastingKey
from podium_api.http.messages import (
    Segment,
    VersionQuery,
    body_object,
    body_with_payload,
    empty_response,
    json_response,
    optional_body,
    text_response,
)
from podium_api.http.openapi import spec
from podium_api.http.parameters import IncludeTasks, ResumesChildren, StartsFailureWorkflow, UsesLatest
from podium_api.http.starts import admit_start
from podium_api.routes.spooled import after_applying, spooled_response
from podium_engine.features.access.model import Role
from podium_engine.model import commands
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import JsonObject
from podium_engine.model.recovery import Rerun, Restart, Retry
from podium_engine.model.requests import (
    RerunWorkflowRequest,
    SkipTaskRequest,
    StartWorkflowRequest,
    UpgradeWorkflowRequest,
)
from podium_engine.views.responses import WorkflowStatusView, WorkflowView

router = APIRouter(prefix="/workflow", tags=["workflows"])

# The Go and C# SDKs put a skip request in the query string, in their languages' debug format. This matches a map that
# is not empty.
_PRINTED_DATA = re.compile(r"map\[[^\]]|\.Dictionary`")


@router.post("/{name}", **spec(takes=JsonObject, gives=str))
async def start_by_name(
    services: TheServices,
    request: Request,
    name: Segment,
    version: VersionQuery = None,
    correlation_id: Annotated[str | None, Query(alias="correlationId")] = None,
    priority: int = 0,
    token_budget: Annotated[int | None, Query(alias="tokenBudget")] = None,
) -> Response:
    """Start a registered workflow, with the body as its input."""
    given = await body_with_payload(request, JsonObject)
    start = StartWorkflowRequest(
        name=name, version=version, input=given, correlation_id=correlation_id, priority=priority
    )
    if token_budget is not None:
        start.token_budget = token_budget
    await admit_start(request, start)
    return text_response(await services.commands.start(start))


@router.get("/{workflow_id}", **spec(gives=WorkflowView))
async def get_workflow(services: TheServices, workflow_id: Segment, include_tasks: IncludeTasks = True) -> Response:
    return spooled_response(await services.runs.workflow(workflow_id, include_tasks=include_tasks))


@router.get("/{workflow_id}/status", **spec(gives=WorkflowStatusView))
async def get_status(
    services: TheServices,
    workflow_id: Segment,
    include_output: Annotated[bool, Query(alias="includeOutput")] = False,
    include_variables: Annotated[bool, Query(alias="includeVariables")] = False,
) -> Response:
    return json_response(
        await services.runs.status(workflow_id, include_output=include_output, include_variables=include_variables)
    )


@router.put("/decide/{workflow_id}", **spec())
async def decide(services: TheServices, workflow_id: Segment) -> Response:
    """Evaluate the run now. Podium never needs this, and serves it for tools that send it."""
    await services.commands.submit(workflow_id, commands.Wake())
    return empty_response()


@router.put("/{workflow_id}/pause", **spec())
async def pause(services: TheServices, workflow_id: Segment, key: LastingKey = None) -> Response:
    await services.commands.submit(workflow_id, commands.Pause(key=key))
    return empty_response()


@router.put("/{workflow_id}/resume", **spec())
async def resume(services: TheServices, workflow_id: Segment, key: LastingKey = None) -> Response:
    await services.commands.submit(workflow_id, commands.Resume(key=key))
    return empty_response()


@router.delete("/{workflow_id}", **spec())
async def terminate(
    services: TheServices,
    workflow_id: Segment,
    reason: str | None = None,
    starts_failure_workflow: StartsFailureWorkflow = False,
    key: LastingKey = None,
) -> Response:
    reason = await services.vault.redacted(reason)
    await services.commands.submit(workflow_id, commands.Terminate(reason, starts_failure_workflow, key=key))
    return empty_response()


@router.post("/{workflow_id}/retry", **spec(status=204))
async def retry(services: TheServices, workflow_id: Segment, resumes_children: ResumesChildren = False) -> Response:
    """Give each unsuccessful task a new attempt, and each SUB_WORKFLOW a new child unless that is to be resumed."""
    await services.recoveries.recover(workflow_id, Retry(resumes_children))
    return empty_response(204)


@router.post("/{workflow_id}/restart", **spec(status=204))
async def restart(services: TheServices, workflow_id: Segment, use_latest: UsesLatest = False) -> Response:
    await services.recoveries.recover(workflow_id, Restart(use_latest))
    return empty_response(204)


@router.post("/{workflow_id}/rerun", **spec(takes=RerunWorkflowRequest, gives=str))
async def rerun(services: TheServices, request: Request, workflow_id: Segment) -> Response:
    """Run again from a task, which may be in a sub-workflow, or from the start."""
    asked = await optional_body(request, RerunWorkflowRequest)
    await services.recoveries.recover(workflow_id, Rerun(asked, is_by_admin=role_of(request) == Role.ADMIN))
    return text_response(workflow_id)


@router.post("/{workflow_id}/upgrade", **spec(takes=UpgradeWorkflowRequest))
async def upgrade(services: TheServices, request: Request, workflow_id: Segment) -> Response:
    """Move an open run to a registered version of its definition, by default the latest. A refusal gives the reason."""
    await services.commands.submit(workflow_id, commands.Upgrade(await optional_body(request, UpgradeWorkflowRequest)))
    return empty_response()


@router.post("/{workflow_id}/variables", **spec(takes=JsonObject, gives=WorkflowView))
async def update_variables(services: TheServices, request: Request, workflow_id: Segment) -> Response:
    """Set these variables of an open run, and leave its others."""
    await services.commands.submit(
        workflow_id, commands.UpdateVariables(await body_object(request), append_arrays=False)
    )
    with after_applying(workflow_id):
        return spooled_response(await services.runs.workflow(workflow_id, include_tasks=True))


@router.put("/{workflow_id}/skiptask/{ref}", **spec(takes=SkipTaskRequest))
async def skip_task(services: TheServices, request: Request, workflow_id: Segment, ref: Segment) -> Response:
    """Make the run skip a task that it has not reached."""
    asked = await optional_body(request, SkipTaskRequest)
    if _PRINTED_DATA.search(request.query_params.get("skipTaskRequest", "")) and asked == SkipTaskRequest():
        cause = "holds a taskInput or a taskOutput in a form that cannot be read, so nothing was skipped"
        raise Invalid.at("skipTaskRequest", f"{cause}. Send them as a JSON body, or leave them out")
    await services.commands.submit(workflow_id, commands.Skip(ref, asked))
    return empty_response()


@router.post("/{workflow_id}/resetcallbacks", **spec(status=204))
async def reset_callbacks(services: TheServices, workflow_id: Segment) -> Response:
    """Make the tasks that are waiting for a callback or a retry delay due now."""
    await services.commands.submit(workflow_id, commands.ResetCallbacks())
    return empty_response(204)


@router.post("/{workflow_id}/messages", **spec(takes=JsonObject, gives=str))
async def push_message(
    services: TheServices, request: Request, workflow_id: Segment, key: IdempotencyKey = None
) -> Response:
    """Add a message to the inbox that PULL_WORKFLOW_MESSAGES tasks read. Returns the message's id."""
    command = commands.PushMessage(await body_object(request), key=key)
    return text_response(await services.commands.submit(workflow_id, command))
