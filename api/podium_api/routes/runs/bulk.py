"""Operations on many runs."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends, Query
from msgspec import Meta
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from podium_api.auth.limits import TheLimits
from podium_api.dependencies import TheServices
from podium_api.http.errors import shortened
from podium_api.http.messages import body_json, json_response
from podium_api.http.openapi import spec
from podium_api.http.parameters import IncludeTasks, ResumesChildren, StartsFailureWorkflow, UsesLatest
from podium_api.routes.runs.removal import Archives
from podium_engine.bootstrap import Services
from podium_engine.features.access.reach import refused_runs
from podium_engine.features.retention.removal import Problems
from podium_engine.model import commands
from podium_engine.model.errors import Conflict, Invalid, PodiumError
from podium_engine.model.payload import encode
from podium_engine.model.recovery import Restart, Retry
from podium_engine.model.wire import read
from podium_engine.model.wire.view import View
from podium_engine.views.responses import BulkResponse, WorkflowView

log = logging.getLogger(__name__)

router = APIRouter(prefix="/workflow", tags=["workflows"])

MAX_IDS = 1000
_ID_LIST = Annotated[list[str], Meta(min_length=1, max_length=MAX_IDS)]


class BulkSearchResponse(View):
    bulk_successful_results: list[WorkflowView]
    bulk_error_results: dict[str, str]


class _Listed(NamedTuple):
    """The ids in a request's body. Those outside the caller's limits are refused one by one."""

    all: list[str]
    allowed: list[str]
    refused: Mapping[str, Exception]


async def _ids(services: TheServices, request: Request, limits: TheLimits) -> _Listed:
    body = await body_json(request)
    if not isinstance(body, list) or not 1 <= len(body) <= MAX_IDS:
        raise Invalid.at("workflowIds", f"the body must be a list of 1 to {MAX_IDS} workflow ids")
    ids = list(dict.fromkeys(read(body, list[str])))
    refused = await refused_runs(services.database, ids, limits)
    return _Listed(ids, [each for each in ids if each not in refused], refused)


Ids = Annotated[_Listed, Depends(_ids)]


async def _submit_all(services: Services, ids: list[str], command: commands.Command) -> Problems:
    """Submit the command to every run concurrently, so that the commands share commits."""
    results = await asyncio.gather(*(services.commands.submit(each, command) for each in ids), return_exceptions=True)
    return {run_id: result for run_id, result in zip(ids, results, strict=True) if isinstance(result, Exception)}


def _message(run_id: str, error: Exception) -> str:
    if isinstance(error, PodiumError):
        return shortened(str(error))
    log.error("A bulk operation failed for workflow %s", run_id, exc_info=error, extra={"workflow_id": run_id})
    return "Podium failed to handle this workflow. The server's log has the cause."


def _report(listed: _Listed, failed: Mapping[str, Exception]) -> Response:
    ids, problems = listed.all, {**failed, **listed.refused}
    errors = {run_id: _message(run_id, problems[run_id]) for run_id in ids if run_id in problems}
    return json_response(BulkResponse([run_id for run_id in ids if run_id not in problems], errors))


@router.put("/bulk/pause", **spec(takes=_ID_LIST, gives=BulkResponse))
async def pause_many(services: TheServices, ids: Ids) -> Response:
    return _report(ids, await _submit_all(services, ids.allowed, commands.Pause()))


@router.put("/bulk/resume", **spec(takes=_ID_LIST, gives=BulkResponse))
async def resume_many(services: TheServices, ids: Ids) -> Response:
    return _report(ids, await _submit_all(services, ids.allowed, commands.Resume()))


@router.post("/bulk/retry", **spec(takes=_ID_LIST, gives=BulkResponse))
async def retry_many(services: TheServices, ids: Ids, resumes_children: ResumesChildren = False) -> Response:
    return _report(ids, await services.recoveries.recover_many(ids.allowed, Retry(resumes_children)))


@router.post("/bulk/restart", **spec(takes=_ID_LIST, gives=BulkResponse))
async def restart_many(
    services: TheServices,
    ids: Ids,
    use_latest: UsesLatest = False,
    resets_variables: Annotated[bool, Query(alias="resetVariables")] = False,
) -> Response:
    return _report(ids, await services.recoveries.recover_many(ids.allowed, Restart(use_latest, resets_variables)))


@router.post("/bulk/terminate", **spec(takes=_ID_LIST, gives=BulkResponse))
async def terminate_many(
    services: TheServices, ids: Ids, reason: str | None = None, starts_failure_workflow: StartsFailureWorkflow = False
) -> Response:
    reason = await services.vault.redacted(reason)
    return _report(ids, await _submit_all(services, ids.allowed, commands.Terminate(reason, starts_failure_workflow)))


@router.delete("/bulk/remove", **spec(takes=_ID_LIST, gives=BulkResponse))
async def remove_many(services: TheServices, ids: Ids, archives: Archives = True) -> Response:
    return _report(ids, await services.retention.removal.remove(ids.allowed, archives=archives))


@router.delete("/bulk/terminate-remove", **spec(takes=_ID_LIST, gives=BulkResponse))
async def terminate_and_remove_many(
    services: TheServices,
    ids: Ids,
    reason: str | None = None,
    archives: Archives = True,
    starts_failure_workflow: StartsFailureWorkflow = False,
) -> Response:
    """As in Conductor, a run that has completed, and so cannot be terminated, is removed all the same."""
    reason = await services.vault.redacted(reason)
    refused = await _submit_all(services, ids.allowed, commands.Terminate(reason, starts_failure_workflow))
    problems = {run_id: error for run_id, error in refused.items() if not isinstance(error, Conflict)}
    return _report(
        ids,
        problems
        | await services.retention.removal.remove(
            [each for each in ids.allowed if each not in problems], archives=archives
        ),
    )


@router.post("/bulk/search", **spec(takes=_ID_LIST, gives=BulkSearchResponse))
async def get_many(services: TheServices, ids: Ids, include_tasks: IncludeTasks = True) -> Response:
    """Read runs by their ids."""

    async def one_run_at_a_time() -> AsyncIterator[bytes]:
        errors, separator = {run_id: _message(run_id, error) for run_id, error in ids.refused.items()}, b""
        yield b'{"bulkSuccessfulResults":['
        for run_id in ids.allowed:
            # On SQLite a read never suspends, so yield to other requests.
            await asyncio.sleep(0)
            try:
                found = await services.runs.workflow(run_id, include_tasks=include_tasks)
            except Exception as error:
                errors[run_id] = _message(run_id, error)
                continue
            with found:
                chunks = found.chunks()
                if found.has_large_values:
                    try:
                        await services.showing.measure(found.chunks)
                    except Exception as error:
                        errors[run_id] = _message(run_id, error)
                        continue
                    chunks = services.showing.chunks(chunks)
                yield separator
                async for chunk in chunks:
                    yield chunk
            separator = b","
        yield b'],"bulkErrorResults":' + encode(errors) + b"}"

    return StreamingResponse(one_run_at_a_time(), media_type="application/json")
