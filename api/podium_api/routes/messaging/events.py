"""Event handlers, and the reply queues."""

from typing import Annotated

from fastapi import APIRouter, Query
from msgspec import Raw
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.authorizer import action_of
from podium_api.auth.limits import TheLimits
from podium_api.dependencies import TheMessaging, services_of
from podium_api.http.conditions import ThePrecondition, item_response, with_etag
from podium_api.http.idempotency import IdempotencyKey
from podium_api.http.messages import Segment, body_object, empty_response, json_response, one_or_many
from podium_api.http.openapi import spec
from podium_api.http.validation import with_warnings
from podium_engine.features.access.reach import require_task
from podium_engine.features.runs.service import run_of_task
from podium_engine.model.handlers import EventHandler
from podium_engine.model.payload import JsonObject

router = APIRouter(tags=["events"])


@router.post("/event", **spec(takes=EventHandler))
async def add_handlers(messaging: TheMessaging, request: Request, precondition: ThePrecondition) -> Response:
    """Add a handler, or a list of them. A handler does nothing unless `active` is true."""
    submitted = await one_or_many(request, EventHandler)
    bodies = await messaging.registry.register(submitted, replacing=False, precondition=precondition)
    return await with_warnings(with_etag(empty_response(), bodies), services_of(request), EventHandler, submitted)


@router.put("/event", **spec(takes=EventHandler))
async def replace_handlers(messaging: TheMessaging, request: Request, precondition: ThePrecondition) -> Response:
    submitted = await one_or_many(request, EventHandler)
    bodies = await messaging.registry.register(submitted, replacing=True, precondition=precondition)
    return await with_warnings(with_etag(empty_response(), bodies), services_of(request), EventHandler, submitted)


@router.get("/event", **spec(gives=list[EventHandler]))
async def list_handlers(messaging: TheMessaging) -> Response:
    return json_response([Raw(stored.body) for stored in await messaging.registry.all()])


@router.get("/event/handler/{name}", **spec(gives=EventHandler))
async def get_handler(messaging: TheMessaging, name: Segment) -> Response:
    return item_response((await messaging.registry.named(name)).body)


@router.get("/event/{name}", **spec(gives=list[EventHandler]))
async def list_handlers_of_event(
    messaging: TheMessaging, name: Segment, active_only: Annotated[bool, Query(alias="activeOnly")] = True
) -> Response:
    """The handlers of the event with this name, such as `sqs:orders`."""
    matching = (stored for stored in await messaging.registry.all() if stored.event == name)
    return json_response([Raw(stored.body) for stored in matching if stored.active or not active_only])


@router.delete("/event/{name}", **spec())
async def delete_handler(messaging: TheMessaging, name: Segment, precondition: ThePrecondition) -> Response:
    await messaging.registry.delete(name, precondition)
    return empty_response()


@router.get("/queue", **spec(gives=dict[str, str]))
@router.get("/queue/", include_in_schema=False)
async def reply_queues(messaging: TheMessaging) -> Response:
    """Where to send each status: the URL of an SQS reply queue, or a source such as `redis:done`."""
    return json_response(await messaging.queues.urls())


@router.get("/queue/size", **spec(gives=dict[str, int]))
async def reply_queue_sizes(messaging: TheMessaging) -> Response:
    """About how many messages wait in each reply queue, or -1 if that is unknown."""
    return json_response(await messaging.queues.sizes())


@router.post("/queue/update/{workflow_id}/{ref}/{status}", **spec(takes=JsonObject))
async def reply_by_reference(
    messaging: TheMessaging,
    request: Request,
    workflow_id: Segment,
    ref: Segment,
    status: Segment,
    key: IdempotencyKey = None,
) -> Response:
    """Send a reply through its broker. It takes effect when a decider receives it."""
    await messaging.queues.post_reply(
        status, {"workflowId": workflow_id, "taskRefName": ref}, await body_object(request), key
    )
    return empty_response()


@router.post("/queue/update/{workflow_id}/task/{task_id}/{status}", **spec(takes=JsonObject))
async def reply_by_task_id(
    messaging: TheMessaging,
    request: Request,
    limits: TheLimits,
    workflow_id: Segment,
    task_id: Segment,
    status: Segment,
    key: IdempotencyKey = None,
) -> Response:
    """Send a reply through its broker, to the run that has this task."""
    if limits.is_partial:
        await require_task(services_of(request).database, task_id, limits)
    run_id = await run_of_task(services_of(request).database, task_id) or workflow_id
    if run_id != workflow_id and (action := action_of(request)):
        await action.begin([run_id])
    await messaging.queues.post_reply(
        status, {"workflowId": run_id, "taskId": task_id}, await body_object(request), key
    )
    return empty_response()
