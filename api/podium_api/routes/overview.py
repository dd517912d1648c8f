"""Counts over many runs."""

from fastapi import APIRouter
from starlette.responses import Response

from podium_api.auth.limits import TheLimits
from podium_api.dependencies import TheServices
from podium_api.http.messages import json_response
from podium_api.http.openapi import spec
from podium_api.routes.runs.search import AboutWorkflows
from podium_engine.definitions.checks import check_name
from podium_engine.features.overview.model import OpenRuns, Overview, RunCounts, Window
from podium_engine.model.access.limits import allows
from podium_engine.model.errors import Invalid

router = APIRouter(prefix="/podium", tags=["console"])


@router.get("/overview", **spec(gives=Overview))
async def read_overview(services: TheServices, window: Window = "hour") -> Response:
    """Runs and backlog over time, and what needs attention."""
    return json_response(await services.overview.read(window))


@router.get("/run-counts", **spec(gives=RunCounts))
async def run_counts(services: TheServices, search: AboutWorkflows) -> Response:
    """The number of runs of each status that match a search. The parameters are those of `/api/workflow/search`."""
    return json_response(await services.overview.run_counts(search))


@router.get("/open-runs", **spec(gives=list[OpenRuns]))
async def open_runs(services: TheServices, limits: TheLimits, name: str | None = None) -> Response:
    """How many runs are open, for each workflow and version that has any."""
    _check("name", name)
    return json_response(
        [each for each in await services.overview.open_runs(name) if allows(limits.workflows, each.name)]
    )


def _check(place: str, name: str | None) -> None:
    if violations := [*check_name(place, name, required=False)]:
        raise Invalid(violations)
