"""Cron schedules."""

from collections.abc import Awaitable, Callable
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Query
from starlette.requests import Request
from starlette.responses import Response

from podium_api.exchange import Segment, body_json, empty_response, json_response
from podium_api.openapi import spec
from podium_engine.model.errors import Invalid, PodiumError
from podium_engine.model.schedules import Clause, ScheduleExecution, Search, WorkflowSchedule
from podium_engine.model.views import BulkResponse, View
from podium_engine.model.wire import read
from podium_engine.runtime import schedule_search
from podium_engine.runtime.schedules import MAX_PREVIEW, Schedules

router = APIRouter(prefix="/scheduler", tags=["schedules"])

_MAX_BULK = 1000
_MAX_PAGE = 5000


class SchedulePage(View):
    total_hits: int
    results: list[WorkflowSchedule]


class ScheduleExecutionPage(View):
    total_hits: int
    results: list[ScheduleExecution]


class SchedulerStatus(View):
    status: str


class Requeued(View):
    count: int = msgspec.field(name="recordIds.size")
    sample_ids: list[str]


async def _schedules(request: Request) -> Schedules:
    schedules: Schedules = request.app.state.schedules
    return schedules


TheSchedules = Annotated[Schedules, Depends(_schedules)]
WorkflowName = Annotated[str | None, Query(alias="workflowName")]
FreeText = Annotated[str, Query(alias="freeText")]
Start = Annotated[int, Query(ge=0, lt=2**31)]
Size = Annotated[int, Query(ge=0, le=_MAX_PAGE)]


def _search(clauses: list[Clause], free_text: str, order: dict[str, bool], start: int, size: int) -> Search:
    return Search(clauses, schedule_search.checked("freeText", free_text.strip().strip("*")), order, start, size)


@router.post("/schedules", **spec(takes=WorkflowSchedule, gives=WorkflowSchedule))
async def save_schedule(schedules: TheSchedules, request: Request) -> Response:
    """Create or replace a schedule. Its slots are counted from now."""
    return json_response(await schedules.save(await body_json(request)))


@router.get("/schedules", **spec(gives=list[WorkflowSchedule]))
async def list_schedules(schedules: TheSchedules, workflow_name: WorkflowName = None) -> Response:
    return json_response(await schedules.all(workflow_name))


@router.get("/schedules/search", **spec(gives=SchedulePage))
async def search_schedules(
    schedules: TheSchedules,
    workflow_name: WorkflowName = None,
    name_part: Annotated[str | None, Query(alias="scheduleName")] = None,
    paused: bool | None = None,
    free_text: FreeText = "*",
    sort: str = "",
    start: Start = 0,
    size: Size = 100,
) -> Response:
    clauses = schedule_search.schedule_clauses(name_part, workflow_name, paused)
    total, found = await schedules.search(
        _search(clauses, free_text, schedule_search.schedule_order(sort), start, size)
    )
    return json_response({"totalHits": total, "results": found})


@router.get("/schedules/{name}", **spec(gives=WorkflowSchedule))
async def get_schedule(schedules: TheSchedules, name: Segment) -> Response:
    return json_response(await schedules.get(name))


@router.delete("/schedules/{name}", **spec())
async def delete_schedule(schedules: TheSchedules, name: Segment) -> Response:
    """Succeeds even if there is no such schedule. Its runs and its history stay."""
    await schedules.delete(name)
    return empty_response()


# The Go SDK pauses and resumes by GET.
@router.get("/schedules/{name}/pause", **spec())
@router.put("/schedules/{name}/pause", **spec())
async def pause_schedule(schedules: TheSchedules, name: Segment, reason: str | None = None) -> Response:
    await schedules.pause(name, reason)
    return empty_response()


@router.get("/schedules/{name}/resume", **spec())
@router.put("/schedules/{name}/resume", **spec())
async def resume_schedule(schedules: TheSchedules, name: Segment) -> Response:
    """Slots that passed during the pause never run. A schedule that is not paused gives 404."""
    await schedules.resume(name)
    return empty_response()


@router.put("/bulk/pause", **spec(takes=list[str], gives=BulkResponse))
async def pause_schedules(schedules: TheSchedules, request: Request) -> Response:
    return await _for_each(request, schedules.pause)


@router.put("/bulk/resume", **spec(takes=list[str], gives=BulkResponse))
async def resume_schedules(schedules: TheSchedules, request: Request) -> Response:
    return await _for_each(request, schedules.resume)


async def _for_each(request: Request, act: Callable[[str], Awaitable[None]]) -> Response:
    names = read(await body_json(request), list[str])
    if not 1 <= len(names) <= _MAX_BULK:
        raise Invalid.at("", f"The body must list from 1 to {_MAX_BULK} schedule names, not {len(names)}.")
    outcome = BulkResponse([], {})
    for name in dict.fromkeys(names):
        try:
            await act(name)
        except PodiumError as error:
            outcome.bulk_error_results[name] = str(error)
        else:
            outcome.bulk_successful_results.append(name)
    return json_response(outcome)


@router.get("/nextFewSchedules", **spec(gives=list[int]))
async def preview_schedule(
    schedules: TheSchedules,
    expression: Annotated[str, Query(alias="cronExpression")],
    start_ms: Annotated[int | None, Query(alias="scheduleStartTime")] = None,
    end_ms: Annotated[int | None, Query(alias="scheduleEndTime")] = None,
    limit: int = MAX_PREVIEW,
) -> Response:
    """The next times of an expression, read in UTC: at most five, in epoch milliseconds."""
    return json_response(await schedules.preview(expression, start_ms, end_ms, limit))


@router.get("/search/executions", **spec(gives=ScheduleExecutionPage))
async def search_schedule_executions(
    schedules: TheSchedules,
    query: str = "",
    free_text: FreeText = "*",
    sort: str = "",
    start: Start = 0,
    size: Size = 100,
) -> Response:
    """The slots that have fired, the latest first. An example query: `scheduleName IN (a,b) AND state=FAILED`."""
    clauses, order = schedule_search.execution_clauses(query), schedule_search.execution_order(sort)
    total, found = await schedules.search_executions(_search(clauses, free_text, order, start, size))
    return json_response(ScheduleExecutionPage(total, found))


@router.get("/admin/pause", **spec(gives=SchedulerStatus))
@router.post("/admin/pause", **spec(gives=SchedulerStatus))
async def pause_scheduler(schedules: TheSchedules) -> Response:
    """Stop every server from firing schedules, even after a restart. The pause counts as downtime."""
    await schedules.set_all_paused(True)
    return json_response(SchedulerStatus("done"))


@router.get("/admin/resume", **spec(gives=SchedulerStatus))
@router.post("/admin/resume", **spec(gives=SchedulerStatus))
async def resume_scheduler(schedules: TheSchedules) -> Response:
    await schedules.set_all_paused(False)
    return json_response(SchedulerStatus("done"))


@router.get("/admin/requeue", **spec(gives=Requeued))
async def requeue_schedule_executions() -> Response:
    """There is never anything to requeue: a record can be searched as soon as it is written."""
    return json_response(Requeued(0, []))
