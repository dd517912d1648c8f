"""Who uses an item, and a workflow definition by a path that no name can clash with."""

from fastapi import APIRouter
from starlette.responses import Response

from podium_api.dependencies import TheServices
from podium_api.http.conditions import item_response
from podium_api.http.messages import Segment, VersionQuery, VersionSegment, json_response
from podium_api.http.openapi import spec
from podium_engine.features.usage.model import Item, Usage
from podium_engine.model.definitions import WorkflowDef

router = APIRouter(prefix="/podium", tags=["metadata"])


@router.get("/workflow-definitions/{name}", **spec(gives=WorkflowDef))
async def read_workflow_def(services: TheServices, name: Segment, version: VersionQuery = None) -> Response:
    """As `/api/metadata/workflow/{name}`, which gives a list if the name is that of a fixed route, such as `names`."""
    return item_response((await services.metadata.workflow(name, version)).body)


@router.get("/workflow-definitions/{name}/usage", **spec(gives=Usage))
async def workflow_usage(services: TheServices, name: Segment, version: VersionQuery = None) -> Response:
    """The definitions and open runs that use this version or, without `version`, any version."""
    return json_response(await services.usages.of(Item("workflow", name, version)))


@router.get("/workflow-definitions/{name}/{version}/usage", **spec(gives=Usage))
async def workflow_version_usage(services: TheServices, name: Segment, version: VersionSegment) -> Response:
    """The definitions and open runs that use this version."""
    return json_response(await services.usages.of(Item("workflow", name, version)))


@router.get("/task-definitions/{name}/usage", **spec(gives=Usage))
async def task_def_usage(services: TheServices, name: Segment) -> Response:
    """The definitions and open runs that use this task definition."""
    return json_response(await services.usages.of(Item("task", name)))


@router.get("/secrets/{name}/usage", **spec(gives=Usage))
async def secret_usage(services: TheServices, name: Segment) -> Response:
    """The definitions and open runs that read this secret."""
    return json_response(await services.usages.of(Item("secret", name)))


@router.get("/environment/{name}/usage", **spec(gives=Usage))
async def environment_usage(services: TheServices, name: Segment) -> Response:
    """The definitions and open runs that read this environment value."""
    return json_response(await services.usages.of(Item("environment", name)))


@router.get("/webhooks/{name}/usage", **spec(gives=Usage))
async def webhook_usage(services: TheServices, name: Segment) -> Response:
    """The definitions and open runs that send to this webhook, and the handlers of its calls."""
    return json_response(await services.usages.of(Item("webhook", name)))
