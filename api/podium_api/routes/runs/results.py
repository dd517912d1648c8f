"""Results for a run's waiting tasks: ending one attempt, and listing the replies that came before their tasks."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from starlette.requests import Request
from starlette.responses import Response

from podium_api.dependencies import TheServices
from podium_api.http.idempotency import LastingKey
from podium_api.http.messages import Segment, empty_response, json_response, optional_body
from podium_api.http.openapi import spec
from podium_api.http.parameters import Start
from podium_engine.features.kept_replies.model import MAX_PAGE_SIZE, KeptReplyPage
from podium_engine.model.commands import EndTask
from podium_engine.model.errors import no_such_task
from podium_engine.model.payload import JsonObject
from podium_engine.model.records import is_id
from podium_engine.model.wire import Wire

router = APIRouter(prefix="/podium/workflows", tags=["tasks"])


class EndTaskRequest(Wire, kw_only=True):
    status: Literal["COMPLETED", "FAILED", "FAILED_WITH_TERMINAL_ERROR"]
    output: JsonObject = {}
    reason: str | None = None


@router.post("/{workflow_id}/tasks/{task_id}/end", **spec(takes=EndTaskRequest, status=204))
async def end_task(
    services: TheServices, request: Request, workflow_id: Segment, task_id: Segment, key: LastingKey = None
) -> Response:
    """Complete or fail this one attempt, merging `output` into its output. If it is not open, that is a 409."""
    asked = await optional_body(request, EndTaskRequest)
    if not is_id(task_id):
        raise no_such_task(task_id)
    # The scope has no start time, so that the key outlasts a restart.
    command = EndTask(task_id, asked.status, asked.output, asked.reason, key=key, key_scope=(workflow_id, 0))
    await services.commands.submit(workflow_id, command)
    return empty_response(204)


@router.get("/{workflow_id}/kept-replies", **spec(gives=KeptReplyPage))
async def list_kept_replies(
    services: TheServices,
    workflow_id: Segment,
    start: Start = 0,
    size: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = MAX_PAGE_SIZE,
) -> Response:
    """The replies that wait for their tasks to open, oldest first.

    A page may be shorter than `size`, so follow `nextStart` until it is null.
    """
    return json_response(await services.kept_replies.page(workflow_id, start, size))
