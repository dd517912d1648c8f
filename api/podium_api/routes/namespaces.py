"""Creating, listing, changing and removing namespaces."""

import contextlib

import msgspec
from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.authorizer import caller_of, identity_of, role_of
from podium_api.dependencies import TheNamespaces
from podium_api.http.conditions import ThePrecondition, with_etag
from podium_api.http.messages import Segment, empty_response, json_response, optional_body
from podium_api.http.openapi import spec
from podium_engine.bootstrap import Namespaces
from podium_engine.features.access.model import Role
from podium_engine.features.quotas.service import NamespaceUsage
from podium_engine.model.access.limits import NO_LIMITS, allows
from podium_engine.model.errors import Invalid, PodiumError
from podium_engine.model.namespaces import Namespace, NamespaceState, no_such_namespace
from podium_engine.model.namespaces.settings import NamespaceSettings

router = APIRouter(prefix="/podium/namespaces", tags=["namespaces"])


class NewNamespace(NamespaceSettings, kw_only=True):
    name: str


class ChangedNamespace(NamespaceSettings, kw_only=True):
    """The settings. The other fields cannot be changed, and are accepted so that a response can be sent back."""

    name: str = ""
    state: NamespaceState = "ready"
    create_time: int = 0
    # What the names of the server's variables for this namespace begin with.
    variable_prefix: str | None = None
    # These are for admins of the whole server: its schema or file, its node on Citus, and why it cannot be opened.
    storage: str | None = None
    node: str | None = None
    problem: str | None = None
    # Only when one namespace is read, and then only if it can be measured within a few seconds.
    usage: NamespaceUsage | None = None


class NamespaceView(ChangedNamespace, kw_only=True):
    name: str
    state: NamespaceState


class Move(msgspec.Struct):
    # A worker's `host:port`, as in Citus's table pg_dist_node.
    node: str


@router.post("", **spec(takes=NewNamespace, gives=NamespaceView))
async def create_namespace(namespaces: TheNamespaces, request: Request) -> Response:
    """Create a namespace. Its API is under `/ns/<name>/api`, on every server at once."""
    given = await optional_body(request, NewNamespace)
    return await _response(
        request, namespaces, await namespaces.lifecycle.create(given.name, NamespaceSettings(**given.fields()))
    )


@router.get("", **spec(gives=list[NamespaceView]))
async def list_namespaces(namespaces: TheNamespaces, request: Request) -> Response:
    """The namespaces that the caller may use, the default one first."""
    found = await namespaces.registry.read_all()
    nodes = await namespaces.placement.nodes_of(found)
    return json_response([_view(request, namespaces, each, nodes) for each in found if _may_use(request, each.name)])


@router.get("/{name}", **spec(gives=NamespaceView))
async def get_namespace(namespaces: TheNamespaces, request: Request, name: Segment) -> Response:
    if not _may_use(request, name):
        raise no_such_namespace(name)
    namespace, usage = await namespaces.registry.read(name), None
    # It counts runs that a caller who is limited to some workflows may not see.
    if not ((caller := caller_of(request)) and caller.limits.is_partial):
        # The settings must stay readable while the namespace's own storage is not.
        with contextlib.suppress(PodiumError):
            usage = await (await namespaces.services_of(name)).quotas.usage()
    return await _response(request, namespaces, namespace, usage)


@router.put("/{name}", **spec(takes=ChangedNamespace, gives=NamespaceView))
async def change_namespace(
    namespaces: TheNamespaces, request: Request, name: Segment, precondition: ThePrecondition
) -> Response:
    """Replace all of a namespace's settings. Every server applies them within a second."""
    given = await optional_body(request, ChangedNamespace)
    if given.name not in ("", name):
        raise Invalid.at("name", "differs from the name in the path. A namespace cannot be renamed")
    changed = await namespaces.registry.change_settings(name, NamespaceSettings(**given.fields()), precondition)
    await namespaces.catch_up()
    return await _response(request, namespaces, changed)


@router.delete("/{name}", **spec())
async def remove_namespace(namespaces: TheNamespaces, name: Segment, force: bool = False) -> Response:
    """Delete a namespace and all its data. Without `force`, it must have no open run.

    The status is 202 if it is out of use, but its blobs are still being deleted.
    """
    return empty_response(200 if await namespaces.lifecycle.remove(name, force=force) else 202)


@router.post("/{name}/move", **spec(takes=Move, gives=NamespaceView))
async def move_namespace(namespaces: TheNamespaces, request: Request, name: Segment) -> Response:
    """Move a namespace to another worker of a Citus cluster, while it runs. The response comes when it is there."""
    given = await optional_body(request, Move)
    return await _response(request, namespaces, await namespaces.placement.move(name, given.node))


def _may_use(request: Request, name: str) -> bool:
    if identity := identity_of(request):
        return bool(identity.grants_in(name))
    return not (caller := caller_of(request)) or allows(caller.limits.namespaces, name)


def _has_whole_server(request: Request) -> bool:
    return role_of(request) == Role.ADMIN and (not (caller := caller_of(request)) or caller.limits == NO_LIMITS)


async def _response(
    request: Request, namespaces: Namespaces, namespace: Namespace, usage: NamespaceUsage | None = None
) -> Response:
    view = _view(request, namespaces, namespace, await namespaces.placement.nodes_of([namespace]))
    view.usage = usage
    return with_etag(json_response(view), [namespace.version])


def _view(request: Request, namespaces: Namespaces, namespace: Namespace, nodes: dict[str, str]) -> NamespaceView:
    view = NamespaceView(
        name=namespace.name,
        state=namespace.state,
        create_time=namespace.created_at,
        variable_prefix=None if namespace.is_default else namespace.variable_prefix,
        **namespace.settings.fields(),
    )
    if _has_whole_server(request):
        database = namespaces.default.database
        view.storage = (database if namespace.is_default else database.for_namespace(namespace.location)).storage
        view.node = nodes.get(namespace.name)
        view.problem = namespaces.problem_of(namespace.name)
    return view
