"""A run's history."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import Response

from podium_api.dependencies import TheServices
from podium_api.http.messages import Segment
from podium_api.http.openapi import spec
from podium_api.routes.spooled import spooled_response
from podium_engine.features.history.model import HistoryPage
from podium_engine.features.history.service import MAX_PAGE_EVENTS

router = APIRouter(prefix="/podium", tags=["workflows"])


@router.get("/workflows/{workflow_id}/history", **spec(gives=HistoryPage))
async def get_history(
    services: TheServices,
    workflow_id: Segment,
    start: str = "0",
    size: Annotated[int, Query(ge=1, le=MAX_PAGE_EVENTS)] = MAX_PAGE_EVENTS,
    newest_first: Annotated[bool, Query(alias="newestFirst")] = False,
) -> Response:
    """Each transition of a run and of its tasks, with the payloads of discarded attempts.

    The oldest comes first, unless `newestFirst` is set.
    A page may be shorter than `size`, so send its `nextStart` as `start` until that is null.
    """
    return spooled_response(await services.history.page(workflow_id, start, size, newest_first=newest_first))
