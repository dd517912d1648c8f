"""Podium's own routes for schedules: their health, backfills and "run now"."""

from typing import Annotated

from fastapi import APIRouter, Header, Query
from starlette.requests import Request
from starlette.responses import Response

from podium_api.dependencies import TheActor, TheServices
from podium_api.http.conditions import ThePrecondition
from podium_api.http.messages import Segment, body_object, json_response
from podium_api.http.openapi import spec
from podium_api.http.parameters import FreeText, Start
from podium_api.routes.definitions.scheduler import schedule_response
from podium_engine.definitions.schedules.model import WorkflowSchedule
from podium_engine.features.schedules import search as schedule_search
from podium_engine.features.schedules.health import MAX_PAGE_SIZE, ScheduleHealth, ScheduleHealthPage
from podium_engine.features.schedules.health_queries import Subset
from podium_engine.features.schedules.model import Backfill, BackfillRequest, ClearedQueue, RunNow
from podium_engine.model.wire import MAX_NAME_LENGTH, read

router = APIRouter(prefix="/podium/schedules", tags=["schedules"])

IdempotencyKey = Annotated[
    str | None,
    Header(alias="Idempotency-Key", max_length=MAX_NAME_LENGTH, description="A schedule acts once on each key."),
]


@router.get("", **spec(gives=ScheduleHealthPage))
async def list_schedule_health(
    services: TheServices,
    free_text: FreeText = "*",
    only: Subset | None = None,
    start: Start = 0,
    size: Annotated[int, Query(ge=0, le=MAX_PAGE_SIZE)] = 50,
) -> Response:
    """Schedules by name, each with its state and its latest firing, and whether all firing is paused."""
    search = schedule_search.for_schedules([], free_text, "", start, size)
    return json_response(await services.schedules.health.page(only, search))


@router.get("/{name}", **spec(gives=ScheduleHealth))
async def get_schedule_health(services: TheServices, name: Segment) -> Response:
    """A schedule's state, its latest firing and its next five times."""
    return json_response(await services.schedules.health.one(name))


@router.get("/{name}/definition", **spec(gives=WorkflowSchedule))
async def read_schedule(services: TheServices, name: Segment) -> Response:
    """As `/api/scheduler/schedules/{name}`, which gives a list if the name is `search`."""
    return schedule_response(await services.schedules.get(name))


@router.post("/{name}/backfill", **spec(takes=BackfillRequest, gives=Backfill))
async def backfill_schedule(
    services: TheServices, request: Request, name: Segment, actor: TheActor, precondition: ThePrecondition
) -> Response:
    """Start a run for each past slot that has had none. `from` and `to` are epoch milliseconds, and included."""
    asked = read(await body_object(request), BackfillRequest)
    return json_response(await services.schedules.on_demand.backfill(name, asked, actor, precondition))


@router.post("/{name}/run", **spec(gives=RunNow))
async def run_schedule_now(
    services: TheServices, name: Segment, actor: TheActor, idempotency_key: IdempotencyKey = None
) -> Response:
    """Start one extra run, even if the schedule is paused. The overlap policy may queue it, or refuse it with a 409."""
    return json_response(await services.schedules.on_demand.run_now(name, idempotency_key, actor))


@router.delete("/{name}/queue", **spec(gives=ClearedQueue))
async def clear_schedule_queue(
    services: TheServices, name: Segment, actor: TheActor, idempotency_key: IdempotencyKey = None
) -> Response:
    """Drop the firings that wait in the schedule's queue, which stops a backfill. Runs that have started go on."""
    return json_response(await services.schedules.on_demand.clear_queue(name, actor, idempotency_key))
