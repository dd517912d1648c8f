"""Search and look-ups."""

from typing import Annotated, get_args

from fastapi import APIRouter, Depends, Query
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.limits import TheLimits
from podium_api.dependencies import TheServices
from podium_api.http.messages import Segment, body_json, json_response
from podium_api.http.openapi import spec
from podium_api.http.parameters import FreeText, IncludeTasks, PageSize, SearchSize, Start, items_in
from podium_api.routes.spooled import spooled_response
from podium_engine.features.search.model import Clause, IndexedFieldView, Search, SearchResult
from podium_engine.features.search.parser import (
    MAX_VALUES,
    checked,
    parse_free_text,
    parse_query,
    parse_sort,
    suggestion,
)
from podium_engine.features.search.queries import TASK_FIELDS, WORKFLOW_FIELDS
from podium_engine.features.search.sql_terms import Fields
from podium_engine.model.access.limits import Limits
from podium_engine.model.errors import Invalid
from podium_engine.model.statuses import TaskStatus
from podium_engine.model.wire import Wire, read
from podium_engine.views.responses import TaskSummary, TaskView, WorkflowSummary, WorkflowView

router = APIRouter(tags=["search"])

Repeatable = Annotated[list[str] | None, Query()]
IncludeClosed = Annotated[bool, Query(alias="includeClosed")]
ByCorrelationId = dict[str, list[WorkflowView]]


class CorrelationIdsSearchRequest(Wire):
    correlation_ids: list[str]
    workflow_names: list[str]


class _SearchParameters:
    """The parameters of every search."""

    def __init__(self, query: str, free_text: str, sort: list[str], start: int, size: int, limits: Limits) -> None:
        self._limits = limits
        self._query, self._free_text, self._sort, self._start, self._size = query, free_text, sort, start, size

    def about(self, fields: Fields, *filters: Clause, sorted_by: Fields | None = None) -> Search:
        terms = [*parse_query(self._query, fields), *filters]
        order = parse_sort("|".join(self._sort), sorted_by or fields)
        return Search(terms, parse_free_text(self._free_text), order, self._start, self._size, self._limits)


async def _parameters(
    limits: TheLimits,
    query: str = "",
    free_text: FreeText = "*",
    sort: Repeatable = None,
    start: Start = 0,
    size: SearchSize = 100,
) -> _SearchParameters:
    return _SearchParameters(query, free_text, sort or [], start, size, limits)


SearchParameters = Annotated[_SearchParameters, Depends(_parameters)]


async def _about_workflows(
    parameters: SearchParameters,
    classifier: str = "",
    top_level_only: Annotated[bool, Query(alias="topLevelOnly")] = False,
) -> Search:
    filters = [Clause("parentWorkflowId", "null")] if top_level_only else []
    if classifiers := items_in([checked("classifier", classifier)]):
        filters.append(Clause("classifier", "in", tuple(classifiers)))
    return parameters.about(WORKFLOW_FIELDS, *filters)


AboutWorkflows = Annotated[Search, Depends(_about_workflows)]


def _limited(path: str, values: list[str]) -> list[str]:
    if len(values) > MAX_VALUES:
        raise Invalid.at(path, f"The list has {len(values)} entries; the limit is {MAX_VALUES}.")
    return values


@router.get("/workflow/search", **spec(gives=SearchResult[WorkflowSummary]))
async def search_workflows(services: TheServices, search: AboutWorkflows) -> Response:
    """Summaries of runs, the newest first. An example query: `workflowType IN (a,b) AND status=FAILED`."""
    return json_response(await services.searches.workflow_summaries(search))


@router.get("/workflow/search-v2", **spec(gives=SearchResult[WorkflowView]))
async def search_whole_workflows(services: TheServices, search: AboutWorkflows) -> Response:
    """Like `/workflow/search`, but returns whole runs without their tasks."""
    return spooled_response(await services.searches.workflows(search))


@router.get("/workflow/search-by-tasks", **spec(gives=SearchResult[WorkflowSummary]))
async def search_workflows_by_tasks(services: TheServices, parameters: SearchParameters) -> Response:
    """Summaries of the runs that have a matching task. `sort` names fields of the runs."""
    search = parameters.about(TASK_FIELDS, sorted_by=WORKFLOW_FIELDS)
    return json_response(await services.searches.workflow_summaries(search, by_tasks=True))


@router.get("/workflow/search-by-tasks-v2", **spec(gives=SearchResult[WorkflowView]))
async def search_whole_workflows_by_tasks(services: TheServices, parameters: SearchParameters) -> Response:
    """Like `/workflow/search-by-tasks`, but returns whole runs without their tasks."""
    return spooled_response(
        await services.searches.workflows(parameters.about(TASK_FIELDS, sorted_by=WORKFLOW_FIELDS), by_tasks=True)
    )


@router.get("/tasks/search", **spec(gives=SearchResult[TaskSummary]))
async def search_tasks(services: TheServices, parameters: SearchParameters) -> Response:
    """Summaries of tasks, the newest first. An example query: `taskType=charge AND status=FAILED`."""
    return json_response(await services.searches.task_summaries(parameters.about(TASK_FIELDS)))


@router.get("/tasks/search-v2", **spec(gives=SearchResult[TaskView]))
async def search_whole_tasks(services: TheServices, parameters: SearchParameters) -> Response:
    """Like `/tasks/search`, but returns whole tasks."""
    return spooled_response(await services.searches.tasks(parameters.about(TASK_FIELDS)))


@router.get("/podium/indexed-fields", **spec(gives=SearchResult[IndexedFieldView]))
async def list_indexed_fields(
    services: TheServices,
    limits: TheLimits,
    workflow_type: Annotated[str, Query(alias="workflowType")] = "",
    start: Start = 0,
    size: PageSize = 100,
) -> Response:
    """The fields that registered workflows list in `indexedFields`, and how far their older runs are indexed."""
    return json_response(
        await services.searches.indexed_fields(checked("workflowType", workflow_type), start, size, limits.workflows)
    )


@router.get("/workflow/running/{name}", **spec(gives=list[str]))
async def list_running(
    services: TheServices,
    limits: TheLimits,
    name: Segment,
    version: Annotated[int, Query(ge=-(2**31), lt=2**31)] = 1,
    start: Annotated[int, Query(alias="startTime", ge=0, lt=2**63)] = 0,
    end: Annotated[int, Query(alias="endTime", ge=0, lt=2**63)] = 0,
) -> Response:
    """The ids of one version's open runs, the oldest first. The times bound when they started."""
    return json_response(await services.searches.running(name, version, start, end, limits))


@router.get("/workflow/{workflow_id}/tasks", **spec(gives=SearchResult[TaskView]))
async def list_tasks(
    services: TheServices, workflow_id: Segment, start: Start = 0, count: SearchSize = 15, status: Repeatable = None
) -> Response:
    """A page of a run's tasks, in order. `status` may be repeated, or list several with commas."""
    given, known = [each.upper() for each in items_in(status)], get_args(TaskStatus)
    statuses = [each for each in known if each in given]
    if given and not statuses:
        raise Invalid.at("status", f"it is never {given[0][:100]!r}. {suggestion(given[0], known)}")
    return spooled_response(await services.searches.tasks_of(workflow_id, statuses, start, count))


@router.get("/workflow/{name}/correlated/{correlation_id}", **spec(gives=list[WorkflowView]))
async def list_correlated(
    services: TheServices,
    limits: TheLimits,
    name: Segment,
    correlation_id: Segment,
    closed: IncludeClosed = False,
    tasks: IncludeTasks = False,
) -> Response:
    """A workflow's runs with this correlation id, the oldest first."""
    found = await services.searches.correlated(
        [name], correlation_id, limits, include_closed=closed, include_tasks=tasks
    )
    return spooled_response(found)


@router.post("/workflow/{name}/correlated", **spec(takes=list[str], gives=ByCorrelationId))
async def list_correlated_with_many(
    services: TheServices,
    limits: TheLimits,
    request: Request,
    name: Segment,
    closed: IncludeClosed = False,
    tasks: IncludeTasks = False,
) -> Response:
    """A workflow's runs for each correlation id in the body, oldest first."""
    ids = _limited("", read(await body_json(request), list[str]))
    return spooled_response(
        await services.searches.correlated([name], ids, limits, include_closed=closed, include_tasks=tasks)
    )


@router.post("/workflow/correlated/batch", **spec(takes=CorrelationIdsSearchRequest, gives=ByCorrelationId))
async def list_correlated_in_many(
    services: TheServices,
    limits: TheLimits,
    request: Request,
    closed: IncludeClosed = False,
    tasks: IncludeTasks = False,
) -> Response:
    """The runs of several workflows for each correlation id in the body, oldest first."""
    body = read(await body_json(request), CorrelationIdsSearchRequest)
    names, ids = _limited("workflowNames", body.workflow_names), _limited("correlationIds", body.correlation_ids)
    return spooled_response(
        await services.searches.correlated(names, ids, limits, include_closed=closed, include_tasks=tasks)
    )
