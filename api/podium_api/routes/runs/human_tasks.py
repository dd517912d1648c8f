"""HUMAN tasks: listing, reading and answering them."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.authorizer import role_of
from podium_api.auth.limits import TheLimits
from podium_api.auth.people import person_of
from podium_api.dependencies import TheServices
from podium_api.http.idempotency import IdempotencyKey
from podium_api.http.messages import Segment, json_response, optional_body
from podium_api.http.openapi import spec
from podium_api.http.parameters import Start
from podium_engine.bootstrap import Services
from podium_engine.definitions.checks import check_name
from podium_engine.features.access.model import Role
from podium_engine.features.human_tasks.model import (
    MAX_PAGE_SIZE,
    Answered,
    AnswerRequest,
    Filter,
    HumanTask,
    HumanTaskDetails,
)
from podium_engine.features.search.model import SearchResult
from podium_engine.model.errors import Invalid

router = APIRouter(prefix="/podium/human-tasks", tags=["human tasks"])


async def _require_own_if_approver(services: Services, request: Request, task_id: str) -> None:
    if role_of(request) == Role.APPROVER and (person := person_of(request)):
        await services.human_tasks.require_assignee(task_id, person)


@router.get("", **spec(gives=SearchResult[HumanTask]))
async def list_human_tasks(
    services: TheServices,
    request: Request,
    limits: TheLimits,
    name: Annotated[str | None, Query(alias="workflowType")] = None,
    mine: bool = False,
    assignee: str | None = None,
    group: str | None = None,
    overdue: bool | None = None,
    decided: bool = False,
    start: Start = 0,
    size: Annotated[int, Query(ge=0, le=MAX_PAGE_SIZE)] = MAX_PAGE_SIZE,
) -> Response:
    """The open HUMAN tasks, the oldest first. `mine` gives those assigned to the caller or to the caller's groups.

    `decided` gives the completed and failed ones instead, the latest first. `mine` then gives the caller's answers.
    An approver gets only what `mine` gives.
    """
    names = {"workflowType": name, "assignee": assignee, "group": group}
    if violations := [each for path, value in names.items() for each in check_name(path, value, required=False)]:
        raise Invalid(violations)
    if decided and (assignee, group, overdue) != (None, None, None):
        raise Invalid.at("decided", "cannot be combined with assignee, group or overdue, which apply to open tasks")
    person = person_of(request)
    if mine and not person:
        raise Invalid.at("mine", "needs authentication, which is off. Use assignee or group")
    if name is not None:
        limits.require_workflow(name)
    is_own = mine or role_of(request) == Role.APPROVER
    wanted = Filter(name, assignee, group, person if is_own else None, overdue, decided, limits)
    return json_response(await services.human_tasks.page(wanted, start, size, person))


@router.get("/{task_id}", **spec(gives=HumanTaskDetails))
async def get_human_task(services: TheServices, request: Request, task_id: Segment) -> Response:
    """One HUMAN task, with its form, its input and, once it has ended, its decision."""
    await _require_own_if_approver(services, request, task_id)
    return json_response(await services.human_tasks.one(task_id, person_of(request)))


@router.post("/{task_id}/answer", **spec(takes=AnswerRequest, gives=Answered))
async def answer_human_task(
    services: TheServices, request: Request, task_id: Segment, key: IdempotencyKey = None
) -> Response:
    """End the task with this output, and record who answered. A second answer gets a 409 with the `decision`."""
    await _require_own_if_approver(services, request, task_id)
    given = await optional_body(request, AnswerRequest)
    return json_response(await services.human_tasks.answer(task_id, given, person_of(request), key))
