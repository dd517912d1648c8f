"""The routes on the hot path: start, poll and update. `http.dispatcher` calls them directly, bypassing FastAPI."""

from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

from fastapi import APIRouter
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from podium_api.dependencies import services_of
from podium_api.http.dispatcher import ThinRoutes
from podium_api.http.messages import (
    body_with_payload,
    empty_response,
    json_response,
    text_response,
)
from podium_api.http.openapi import parameter, spec
from podium_api.http.protocol import CLIENT_GONE
from podium_api.http.results import read_result
from podium_api.http.starts import admit_start
from podium_engine.model.errors import Invalid
from podium_engine.model.requests import StartWorkflowRequest, TaskResult
from podium_engine.views.responses import TaskView

router = APIRouter()

MAX_POLL_MS = 5000
DEFAULT_POLL_MS = 100
_MAX_CACHED_QUERY_BYTES = 500

_POLLER = [parameter("name", place="path"), parameter("workerid"), parameter("domain")]
_BATCH = [
    parameter("count", "integer", default=1),
    parameter("timeout", "integer", default=DEFAULT_POLL_MS, maximum=MAX_POLL_MS),
]


@router.post("/workflow", tags=["workflows"], **spec(takes=StartWorkflowRequest, gives=str))
async def start_workflow(request: Request) -> Response:
    """Start a registered workflow, or the one given as `workflowDef`. Returns the run's id."""
    services, start = services_of(request), await body_with_payload(request, StartWorkflowRequest, is_optional=False)
    await admit_start(request, start)
    return text_response(await services.commands.start(start))


@router.get("/tasks/poll/batch/{name}", tags=["tasks"], **spec(gives=list[TaskView], parameters=_POLLER + _BATCH))
async def poll_batch(request: Request) -> Response:
    """Claim up to `count` tasks of a type, waiting up to `timeout` milliseconds for the first."""
    timeout_ms = _whole_number(request, "timeout", DEFAULT_POLL_MS)
    if timeout_ms > MAX_POLL_MS:
        raise Invalid.at("timeout", f"is {timeout_ms} ms, but a long poll cannot be more than {MAX_POLL_MS}")
    return json_response(await _poll(request, _whole_number(request, "count", 1), max(timeout_ms, 0)))


@router.get("/tasks/poll/{name}", tags=["tasks"], **spec(gives=TaskView, or_nothing=True, parameters=_POLLER))
async def poll(request: Request) -> Response:
    """Claim one task of a type, waiting up to 100 milliseconds."""
    return _one_or_none(await _poll(request, 1, DEFAULT_POLL_MS))


@router.post("/tasks", tags=["tasks"], **spec(takes=TaskResult, gives=str))
async def update_task(request: Request) -> Response:
    """Report a result, or extend a lease. A result for a task that has ended succeeds and changes nothing."""
    result = await read_result(request)
    await services_of(request).workers.report(result)
    return text_response(result.task_id)


@router.post("/tasks/update-v2", tags=["tasks"], **spec(takes=TaskResult, gives=TaskView, or_nothing=True))
async def update_task_and_poll(request: Request) -> Response:
    """Report a result and, if it ends the task, claim the next task of the same type and domain."""
    result = await read_result(request)
    return _one_or_none(await services_of(request).workers.report_and_poll(result, request.scope[CLIENT_GONE]))


async def _poll(request: Request, count: int, timeout_ms: int) -> list[TaskView]:
    query, gone = _query_of(request), request.scope[CLIENT_GONE]
    task_type = unquote(request.path_params["name"])
    workers = services_of(request).workers
    return await workers.poll(task_type, query.get("domain"), query.get("workerid"), count, timeout_ms / 1000, gone)


def _query_of(request: Request) -> Mapping[str, str]:
    """A worker sends the same query with every poll, and parsing it is slow."""
    query = request.scope["query_string"]
    return _parsed(query) if len(query) <= _MAX_CACHED_QUERY_BYTES else request.query_params


@lru_cache(maxsize=2048)
def _parsed(query: bytes) -> Mapping[str, str]:
    return dict(QueryParams(query))


def _whole_number(request: Request, name: str, default: int) -> int:
    try:
        return int(_query_of(request).get(name, default))
    except ValueError:
        raise Invalid.at(name, f"is {request.query_params[name]!r}, but must be a whole number") from None


def _one_or_none(tasks: list[TaskView]) -> Response:
    return json_response(tasks[0]) if tasks else empty_response(204)


THIN_ROUTES: ThinRoutes = {
    ("POST", "/api/workflow"): start_workflow,
    ("GET", "/api/tasks/poll/batch/"): poll_batch,
    ("GET", "/api/tasks/poll/"): poll,
    ("POST", "/api/tasks"): update_task,
    ("POST", "/api/tasks/update-v2"): update_task_and_poll,
}
