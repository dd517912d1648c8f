"""Creating, listing, changing and removing namespaces."""

from fastapi import APIRouter
from msgspec.structs import asdict
from starlette.requests import Request
from starlette.responses import Response

from podium_api.dependencies import TheNamespaces
from podium_api.http.messages import json_response, optional_body
from podium_api.http.openapi import spec
from podium_engine.model.namespaces import Namespace, NamespaceState
from podium_engine.model.namespaces.settings import NamespaceSettings

router = APIRouter(prefix="/podium/namespaces", tags=["namespaces"])


class NewNamespace(NamespaceSettings, kw_only=True):
    name: str


class NamespaceView(NamespaceSettings, kw_only=True):
    name: str
    state: NamespaceState
    create_time: int = 0


def _view(namespace: Namespace) -> NamespaceView:
    return NamespaceView(
        name=namespace.name, state=namespace.state, create_time=namespace.created_at, **asdict(namespace.settings)
    )


@router.post("", **spec(takes=NewNamespace, gives=NamespaceView))
async def create_namespace(namespaces: TheNamespaces, request: Request) -> Response:
    """Create a namespace. Its API is under `/ns/<name>/api`, on every server at once."""
    fields = asdict(await optional_body(request, NewNamespace))
    return json_response(_view(await namespaces.create(fields.pop("name"), NamespaceSettings(**fields))))


@router.get("", **spec(gives=list[NamespaceView]))
async def list_namespaces(namespaces: TheNamespaces) -> Response:
    """Every namespace, the default one first."""
    return json_response(
        [_view(each) for each in (namespaces.default.namespace, *await namespaces.registry.read_all())]
    )
