"""Counts over many runs."""

from typing import Annotated, get_args

from fastapi import APIRouter, Query
from starlette.responses import Response

from podium_api.exchange import TheEngine, json_response
from podium_api.openapi import spec
from podium_api.parameters import Start
from podium_api.routes.search import AboutWorkflows
from podium_engine.model.errors import Invalid
from podium_engine.model.overview import HumanTask, OpenRuns, Overview, RunCounts, Window
from podium_engine.model.search import Clause, SearchResult
from podium_engine.model.statuses import WorkflowStatus
from podium_engine.plan.checks import check_name
from podium_engine.runtime import human_tasks, overview
from podium_engine.store import backlog, run_search
from podium_engine.store.overview import open_by_version

router = APIRouter(prefix="/podium", tags=["console"])


@router.get("/overview", **spec(gives=Overview))
async def read_overview(engine: TheEngine, window: Window = "hour") -> Response:
    """Runs and backlog over time, and what needs attention."""
    return json_response(await overview.read(engine, window))


@router.get("/run-counts", **spec(gives=RunCounts))
async def run_counts(engine: TheEngine, search: AboutWorkflows) -> Response:
    """How many runs of each status a search finds. It takes what `/api/workflow/search` takes."""
    counts = {}
    async with engine.database.searching() as connection:
        for status in get_args(WorkflowStatus):
            narrowed = search._replace(terms=[*search.terms, Clause("status", "in", (status,))], start=0, size=0)
            counts[status], _ = await run_search.find_workflows(connection, narrowed)
    return json_response(RunCounts(sum(counts.values()), counts))


@router.get("/open-runs", **spec(gives=list[OpenRuns]))
async def open_runs(engine: TheEngine, name: str | None = None) -> Response:
    """How many runs are open, for each workflow and version that has any."""
    _check("name", name)
    async with backlog.counting(engine.database) as connection:
        return json_response([OpenRuns(*row) for row in await open_by_version(connection, name)])


@router.get("/human-tasks", **spec(gives=SearchResult[HumanTask]))
async def list_human_tasks(
    engine: TheEngine,
    name: Annotated[str | None, Query(alias="workflowType")] = None,
    start: Start = 0,
    size: Annotated[int, Query(ge=0, le=human_tasks.MAX_PAGE_SIZE)] = human_tasks.MAX_PAGE_SIZE,
) -> Response:
    """The open HUMAN tasks, the oldest first."""
    _check("workflowType", name)
    return json_response(await human_tasks.page(engine, name, start, size))


def _check(place: str, name: str | None) -> None:
    if violations := [*check_name(place, name, required=False)]:
        raise Invalid(violations)
