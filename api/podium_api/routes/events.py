"""The reply queues, and the messages that could not be applied."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.requests import Request
from starlette.responses import Response

from podium_api.exchange import TheEngine, json_response
from podium_api.openapi import spec
from podium_engine.events.messaging import Messaging
from podium_engine.model.views import View

router = APIRouter(tags=["events"])


class DeadLetterView(View):
    id: str
    source: str
    message_id: str
    create_time: int
    reason: str
    body: str
    workflow_id: str | None = None


class DeadLetterPage(View):
    total_hits: int
    results: list[DeadLetterView]


@router.get("/queue", **spec(gives=dict[str, str]))
@router.get("/queue/", include_in_schema=False)
async def reply_queues(request: Request) -> Response:
    """The URL of the SQS queue for each status. It is empty when SQS is off."""
    messaging: Messaging = request.app.state.messaging
    return json_response(await messaging.reply_queue_urls())


@router.get("/podium/dead-letters", **spec(gives=DeadLetterPage))
async def dead_letters(
    engine: TheEngine,
    start: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    size: Annotated[int, Query(ge=0, le=1000)] = 100,
) -> Response:
    """Messages that had no effect, newest first, each with the reason."""
    total, letters = await engine.queries.dead_letters(start, size)
    views = [
        DeadLetterView(
            each.id, each.source, each.message_id, each.created_at, each.reason, each.body, each.execution_id
        )
        for each in letters
    ]
    return json_response(DeadLetterPage(total, views))
