"""Cron schedules."""

from collections.abc import Awaitable, Callable
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.definitions import require_stored_schedule
from podium_api.dependencies import TheServices, services_of
from podium_api.http.conditions import ThePrecondition, with_etag
from podium_api.http.errors import shortened
from podium_api.http.messages import Segment, body_json, empty_response, json_response
from podium_api.http.openapi import spec
from podium_api.http.parameters import FreeText, SearchSize, Start
from podium_api.http.validation import with_warnings
from podium_engine.definitions.schedules.model import ScheduleExecution, WorkflowSchedule
from podium_engine.definitions.submitted import Submitted
from podium_engine.features.schedules import search as schedule_search
from podium_engine.features.schedules.queries import StoredSchedule
from podium_engine.features.schedules.service import MAX_PREVIEW, shown
from podium_engine.features.search.model import SearchResult
from podium_engine.model.errors import Invalid, PodiumError
from podium_engine.model.wire import read
from podium_engine.model.wire.view import View
from podium_engine.runtime.commands import request_limits
from podium_engine.views.responses import BulkResponse

router = APIRouter(prefix="/scheduler", tags=["schedules"])

_MAX_BULK = 1000


class SchedulerStatus(View):
    status: str


class Requeued(View):
    count: int = msgspec.field(name="recordIds.size")
    sample_ids: list[str]


WorkflowName = Annotated[str | None, Query(alias="workflowName")]


def schedule_response(stored: StoredSchedule) -> Response:
    """The ETag does not cover `nextRunTime`, so that a firing does not count as an edit."""
    return with_etag(json_response(shown(stored)), [stored.body])


@router.post("/schedules", **spec(takes=WorkflowSchedule, gives=WorkflowSchedule))
async def save_schedule(services: TheServices, request: Request, precondition: ThePrecondition) -> Response:
    """Create or replace a schedule. Its occurrences are counted from now."""
    value = await body_json(request, WorkflowSchedule)
    saved = schedule_response(await services.schedules.save(value, precondition))
    return await with_warnings(saved, services, WorkflowSchedule, [Submitted("", value)])


@router.get("/schedules", **spec(gives=list[WorkflowSchedule]))
async def list_schedules(services: TheServices, workflow_name: WorkflowName = None) -> Response:
    return json_response(await services.schedules.all(workflow_name))


@router.get("/schedules/search", **spec(gives=SearchResult[WorkflowSchedule]))
async def search_schedules(
    services: TheServices,
    workflow_name: WorkflowName = None,
    name_part: Annotated[str | None, Query(alias="scheduleName")] = None,
    paused: bool | None = None,
    free_text: FreeText = "*",
    sort: str = "",
    start: Start = 0,
    size: SearchSize = 100,
) -> Response:
    terms = schedule_search.schedule_terms(name_part, workflow_name, paused)
    search = schedule_search.for_schedules(terms, free_text, sort, start, size)
    return json_response(SearchResult(*await services.schedules.search(search)))


@router.get("/schedules/{name}", **spec(gives=WorkflowSchedule))
async def get_schedule(services: TheServices, name: Segment) -> Response:
    return schedule_response(await services.schedules.get(name))


@router.delete("/schedules/{name}", **spec())
async def delete_schedule(services: TheServices, name: Segment, precondition: ThePrecondition) -> Response:
    """Succeeds even if there is no such schedule. Its runs and its history stay."""
    await services.schedules.delete(name, precondition)
    return empty_response()


# The Go SDK pauses and resumes by GET.
@router.get("/schedules/{name}/pause", **spec())
@router.put("/schedules/{name}/pause", **spec())
async def pause_schedule(
    services: TheServices, name: Segment, precondition: ThePrecondition, reason: str | None = None
) -> Response:
    await services.schedules.pause(name, await services.vault.redacted(reason), precondition)
    return empty_response()


@router.get("/schedules/{name}/resume", **spec())
@router.put("/schedules/{name}/resume", **spec())
async def resume_schedule(services: TheServices, name: Segment, precondition: ThePrecondition) -> Response:
    """Resume a schedule. Occurrences that fell in the pause never run. Returns 404 if the schedule is not paused."""
    await services.schedules.resume(name, precondition)
    return empty_response()


@router.put("/bulk/pause", **spec(takes=list[str], gives=BulkResponse))
async def pause_schedules(services: TheServices, request: Request, precondition: ThePrecondition) -> Response:
    return await _for_each(request, lambda name: services.schedules.pause(name, None, precondition))


@router.put("/bulk/resume", **spec(takes=list[str], gives=BulkResponse))
async def resume_schedules(services: TheServices, request: Request, precondition: ThePrecondition) -> Response:
    return await _for_each(request, lambda name: services.schedules.resume(name, precondition))


async def _for_each(request: Request, act: Callable[[str], Awaitable[None]]) -> Response:
    names = read(await body_json(request), list[str])
    if not 1 <= len(names) <= _MAX_BULK:
        raise Invalid.at("", f"The body must list from 1 to {_MAX_BULK} schedule names, not {len(names)}.")
    outcome = BulkResponse([], {})
    for name in dict.fromkeys(names):
        try:
            await require_stored_schedule(services_of(request), name, request_limits.get())
            await act(name)
        except PodiumError as error:
            outcome.bulk_error_results[name] = shortened(str(error))
        else:
            outcome.bulk_successful_results.append(name)
    return json_response(outcome)


@router.get("/nextFewSchedules", **spec(gives=list[int]))
async def preview_schedule(
    services: TheServices,
    expression: Annotated[str, Query(alias="cronExpression")],
    start_ms: Annotated[int | None, Query(alias="scheduleStartTime")] = None,
    end_ms: Annotated[int | None, Query(alias="scheduleEndTime")] = None,
    limit: int = MAX_PREVIEW,
    zone_id: Annotated[str, Query(alias="zoneId", max_length=255)] = "UTC",
) -> Response:
    """The next times of an expression, read in `zoneId`: at most five, in epoch milliseconds."""
    return json_response(await services.schedules.preview(expression, zone_id, start_ms, end_ms, limit))


@router.get("/search/executions", **spec(gives=SearchResult[ScheduleExecution]))
async def search_schedule_executions(
    services: TheServices,
    query: str = "",
    free_text: FreeText = "*",
    sort: str = "",
    start: Start = 0,
    size: SearchSize = 100,
) -> Response:
    """The occurrences that have fired, latest first. An example query: `scheduleName IN (a,b) AND state=FAILED`."""
    search = schedule_search.for_executions(query, free_text, sort, start, size)
    return json_response(SearchResult(*await services.schedules.search_executions(search)))


@router.get("/admin/pause", **spec(gives=SchedulerStatus))
@router.post("/admin/pause", **spec(gives=SchedulerStatus))
async def pause_scheduler(services: TheServices) -> Response:
    """Stop every server from firing schedules, even after a restart. The pause counts as downtime."""
    await services.schedules.set_all_paused(True)
    return json_response(SchedulerStatus("done"))


@router.get("/admin/resume", **spec(gives=SchedulerStatus))
@router.post("/admin/resume", **spec(gives=SchedulerStatus))
async def resume_scheduler(services: TheServices) -> Response:
    await services.schedules.set_all_paused(False)
    return json_response(SchedulerStatus("done"))


@router.get("/admin/requeue", **spec(gives=Requeued))
async def requeue_schedule_executions() -> Response:
    """Does nothing: a schedule's execution can be searched as soon as it is written, so none needs requeueing."""
    return json_response(Requeued(0, []))
