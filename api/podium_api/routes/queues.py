"""Task queues: their sizes, who polls them, pausing them, and requeueing or purging their tasks."""

from typing import Annotated

from fastapi import APIRouter, Header, Query
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.limits import TheLimits
from podium_api.dependencies import TheActor, TheServices
from podium_api.http.messages import Segment, body_json, json_response, optional_body, text_response
from podium_api.http.openapi import spec
from podium_api.http.parameters import given_once, items_in, pause_reason
from podium_engine.bootstrap import Services
from podium_engine.decider.limits.pauses import CONTROL_FLOW
from podium_engine.definitions.checks import check_name
from podium_engine.features.queues.model import PauseRequest, PauseView, PollData, QueueState, QueueView, ResumeRequest
from podium_engine.model.access.limits import allows
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import storable
from podium_engine.model.records import queue_name
from podium_engine.model.requests import MAX_REASON_LENGTH
from podium_engine.model.wire import MAX_NAME_LENGTH, read
from podium_engine.model.wire.view import View
from podium_engine.runtime.commands import request_limits

router = APIRouter(tags=["queues"])

_MAX_TYPES = 1000
_PURGED = "The task's queue was purged."

TaskType = Annotated[str, Query(alias="taskType")]
PauseKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=MAX_NAME_LENGTH,
        description="A repeat with the same key changes nothing, even if the queue has been resumed since.",
    ),
]


class Shard(View):
    size: int
    uacked: int


class Purged(View):
    purged: int


@router.get("/tasks/queue/sizes", **spec(gives=dict[str, int]))
async def sizes(
    services: TheServices,
    task_types: Annotated[list[str] | None, Query(alias="taskType")] = None,
    as_ruby_lists: Annotated[list[str] | None, Query(alias="taskType[]", include_in_schema=False)] = None,
) -> Response:
    """How many tasks of each type are ready or delayed. The queue of a domain is `<domain>:<type>`."""
    # As in Conductor, the parameter is split on commas only when it is given once.
    given = task_types if task_types and len(task_types) > 1 else items_in(task_types)
    return await _sizes(services, given + (as_ruby_lists or []))


@router.post("/tasks/queue/sizes", **spec(takes=list[str], gives=dict[str, int]))
async def sizes_of_listed(services: TheServices, request: Request) -> Response:
    """How many tasks are ready or delayed for each type in the body. The Ruby SDK uses this form."""
    return await _sizes(services, read(await body_json(request), list[str]))


async def _sizes(services: Services, given: list[str]) -> Response:
    if len(given) > _MAX_TYPES:
        raise Invalid.at("taskType", f"lists {len(given)} queues; the limit is {_MAX_TYPES}")
    names = [_checked_queue(name) for name in given]
    found = await services.queues.counts(names)
    return json_response({name: found[name].size if name in found else 0 for name in names})


@router.get("/tasks/queue/size", **spec(gives=int))
async def size(
    services: TheServices,
    task_type: TaskType,
    domain: str | None = None,
    isolation_group: Annotated[str | None, Query(alias="isolationGroupId")] = None,
    namespace: Annotated[str | None, Query(alias="executionNamespace")] = None,
) -> Response:
    """How many tasks are ready or delayed in one queue.

    Isolation groups and namespaces have no queue, and are refused.
    """
    if isolation_group or namespace:
        place = "isolationGroupId" if isolation_group else "executionNamespace"
        raise Invalid.at(place, "has no queue of its own in Podium. Leave it out")
    found = await services.queues.counts([_checked_queue(task_type, domain)])
    return json_response(sum(queue.size for queue in found.values()))


@router.get("/tasks/queue/all", **spec(gives=dict[str, int]))
async def all_sizes(services: TheServices) -> Response:
    """The size of each queue that has an open task or has been polled."""
    return json_response({name: queue.ready + queue.delayed for name, queue in (await services.queues.all()).items()})


@router.get("/tasks/queue/all/verbose", **spec(gives=dict[str, dict[str, Shard]]))
async def all_sizes_by_shard(services: TheServices) -> Response:
    """Each queue has the one shard `a`. `uacked` counts the tasks that workers hold."""
    found = (await services.queues.all()).items()
    return json_response({name: {"a": Shard(queue.ready + queue.delayed, queue.running)} for name, queue in found})


@router.get("/tasks/queue/polldata", **spec(gives=list[PollData]))
async def poll_data(services: TheServices, task_type: TaskType) -> Response:
    """The last poll for a task type, in each domain."""
    return json_response(await services.queues.poll_data(_checked_queue(task_type)))


@router.get("/tasks/queue/polldata/all", **spec(gives=list[PollData]))
async def all_poll_data(services: TheServices) -> Response:
    return json_response(await services.queues.poll_data(None))


@router.post("/tasks/queue/requeue/{task_type}", **spec(gives=str))
async def requeue(services: TheServices, task_type: Segment) -> Response:
    """Make the tasks of a type that are waiting for a retry delay or a callback due now. Returns their number."""
    return text_response(str(await services.queues.requeue(_checked_queue(task_type))))


@router.get("/podium/queues", **spec(gives=list[QueueView]))
async def list_queues(services: TheServices) -> Response:
    """Each queue that has an open task, has been polled or is paused."""
    return json_response(list((await services.queues.all()).values()))


@router.delete("/podium/queues/{task_type}", **spec(gives=Purged))
async def purge(
    services: TheServices,
    task_type: Segment,
    domain: str | None = None,
    reason: Annotated[str, Query(max_length=MAX_REASON_LENGTH)] = _PURGED,
) -> Response:
    """Fail, with no retry, the tasks that are ready or delayed in one queue.

    Tasks that workers hold are not affected.
    """
    reason = await services.vault.redacted(storable(reason)) or ""
    return json_response(Purged(await services.queues.purge(_checked_queue(task_type, domain), reason)))


@router.get("/podium/paused-queues", **spec(gives=list[PauseView]))
async def paused_queues(services: TheServices, limits: TheLimits) -> Response:
    """The pauses in force. It counts no tasks, so it is quick however many are queued."""
    return json_response(
        [each for each in await services.pausing.in_force() if allows(limits.task_types, each.task_type)]
    )


@router.put("/podium/queues/{task_type}/pause", **spec(takes=PauseRequest | None, gives=QueueState))
async def pause(
    services: TheServices,
    request: Request,
    actor: TheActor,
    task_type: Segment,
    domain: str | None = None,
    reason: str | None = None,
    key: PauseKey = None,
) -> Response:
    """Stop handing out the tasks of this type, in one domain or in all, and hold the system tasks of this name.

    Tasks keep queueing, and their timeouts stop. `domain` and `reason` may be in the query or in the body.
    """
    body = await optional_body(request, PauseRequest)
    domain = given_once("domain", domain, body.domain)
    _check_pausable(task_type, domain)
    reason = await services.vault.redacted(pause_reason(reason, body.reason))
    return json_response(await services.pausing.pause(task_type, domain, actor, reason, key))


@router.put("/podium/queues/{task_type}/resume", **spec(takes=ResumeRequest | None, gives=QueueState))
async def resume(services: TheServices, request: Request, task_type: Segment, domain: str | None = None) -> Response:
    """End the pause with this name and domain. `pauses` lists those of other domains that are still in force."""
    body = await optional_body(request, ResumeRequest)
    domain = given_once("domain", domain, body.domain)
    _check_pausable(task_type, domain)
    return json_response(await services.pausing.resume(task_type, domain, body.pause_time))


def _check_pausable(task_type: str, domain: str | None) -> None:
    """Refuse a name that seems to cover tasks and holds none. The caller would believe that their work had stopped."""
    queue = _checked_queue(task_type, domain)
    if task_type in CONTROL_FLOW:
        raise Invalid.at("taskType", f"is {task_type}, which only arranges other tasks. Pause the tasks inside it")
    if task_type in ("SIMPLE", "DYNAMIC", "*"):
        raise Invalid.at("taskType", f"is {task_type}, but workers' tasks are paused by name, one name at a time")
    if queue.startswith(("*:", "NO_DOMAIN:")):
        raise Invalid.at("domain", f"is {queue.partition(':')[0]}, which is no domain. Leave it out to cover them all")


def _checked_queue(task_type: str, domain: str | None = None) -> str:
    """Return a queue's name. The check also stops callers from naming an admission queue."""
    if violations := [*check_name("taskType", task_type), *check_name("domain", domain, required=False)]:
        raise Invalid(violations)
    request_limits.get().require_queue(task_type)
    return queue_name(task_type, domain)
