"""Environment values."""

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from podium_api.dependencies import TheServices
from podium_api.http.conditions import ThePrecondition, with_etag
from podium_api.http.messages import Segment, empty_response, json_response, text_response
from podium_api.http.openapi import spec
from podium_api.http.text_values import text_value
from podium_engine.features.secrets.model import ValueList, ValueView
from podium_engine.model.wire.view import View

router = APIRouter(tags=["environment"])


class EnvironmentVariable(View):
    name: str
    value: str


@router.get("/environment", **spec(gives=list[EnvironmentVariable]))
async def list_environment_values(services: TheServices) -> Response:
    values = await services.vault.values("environment")
    return json_response([EnvironmentVariable(*each) for each in sorted(values.items())])


@router.get("/environment/{key}", **spec(gives=str))
async def get_environment_value(services: TheServices, key: Segment) -> Response:
    return text_response(await services.vault.value("environment", key))


@router.put("/environment/{key}", **spec(takes=str))
async def put_environment_value(
    services: TheServices, request: Request, key: Segment, precondition: ThePrecondition
) -> Response:
    """The body is the value. Definitions read it as `${workflow.env.<key>}`."""
    await services.vault.put("environment", key, await text_value(request), precondition)
    return empty_response()


@router.delete("/environment/{key}", **spec())
async def delete_environment_value(services: TheServices, key: Segment, precondition: ThePrecondition) -> Response:
    await services.vault.delete("environment", key, precondition)
    return empty_response()


@router.get("/podium/environment", **spec(gives=ValueList))
async def describe_environment_values(services: TheServices) -> Response:
    """Each environment value's name, its first 200 characters and where it comes from."""
    return json_response(await services.vault.describe_all("environment"))


@router.get("/podium/environment/{key}", **spec(gives=ValueView))
async def describe_environment_value(services: TheServices, key: Segment) -> Response:
    """An environment value, where it comes from, and its ETag."""
    view, version = await services.vault.describe("environment", key)
    return with_etag(json_response(view), [version])
