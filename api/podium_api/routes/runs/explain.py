"""Why a run is not moving."""

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from podium_api.dependencies import TheServices, TheSettings
from podium_api.http.addresses import server_url
from podium_api.http.messages import Segment, json_response
from podium_api.http.openapi import spec
from podium_engine.features.explain.context import ServerInfo
from podium_engine.features.explain.model import Explanation

router = APIRouter(prefix="/podium", tags=["console"])


@router.get("/workflows/{workflow_id}/explain", **spec(gives=Explanation))
async def explain(services: TheServices, settings: TheSettings, request: Request, workflow_id: Segment) -> Response:
    """What the run waits for or why it failed, and the next step to take. A completed run has no reasons."""
    environment = ServerInfo(
        url=server_url(request),
        needs_token=settings.auth_enabled,
        decides=services.decides,
        reply_queues=services.messaging.queues.reply_queues,
        brokers_off=services.messaging.brokers.schemes.off,
        replies_end_only_waits=settings.sqs_replies_end_only_waits,
        keep_unsent_seconds=settings.keep_unsent_seconds,
        source_problems=await services.messaging.queues.source_problems(),
    )
    return json_response(await services.explainer.explain(workflow_id, environment))
