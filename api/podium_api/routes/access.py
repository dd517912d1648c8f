"""Tokens, keys and the audit log."""

import contextlib
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Header, Query
from msgspec import Meta
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.authorizer import caller_of, identity_of, token_of
from podium_api.dependencies import TheServices
from podium_api.http.conditions import ThePrecondition
from podium_api.http.messages import Segment, body_json, json_response
from podium_api.http.openapi import spec
from podium_api.http.parameters import PageSize, Start
from podium_engine.bootstrap import Services
from podium_engine.features.access.model import AccessKey, AuditEntry, NewKey, Role
from podium_engine.features.access.queries import AuditFilter
from podium_engine.features.access.service import AccessKeys
from podium_engine.features.access.sso.model import Grant
from podium_engine.features.search.model import SearchResult
from podium_engine.model.access.limits import NO_LIMITS, Limits, covers, patterns_of
from podium_engine.model.errors import Forbidden, NotFound, Unavailable
from podium_engine.model.http.preconditions import etag_of
from podium_engine.model.namespaces import DEFAULT_NAMESPACE
from podium_engine.model.payload import iso_time
from podium_engine.model.wire import MAX_NAME_LENGTH, Wire, read
from podium_engine.model.wire.view import View

router = APIRouter(tags=["access"])

_MAX_TOKEN_REQUEST_BYTES = 4096
_LAST_TIME_MS = 253_402_300_799_000

_IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=MAX_NAME_LENGTH,
        description="For an hour, a repeat by the same caller returns the same key and secret.",
    ),
]


class TokenRequest(Wire):
    key_id: str
    key_secret: str


class TokenView(View):
    token: str


class KeyRequest(Wire):
    name: str
    role: Role
    groups: list[str] = []
    # Patterns, in which `*` matches any text. An absent list is no limit.
    namespaces: list[str] | None = None
    workflows: list[str] | None = None
    task_types: list[str] | None = None
    # Epoch milliseconds, or an ISO 8601 time with an offset.
    expires_at: Annotated[int, Meta(le=_LAST_TIME_MS)] | Annotated[datetime, Meta(tz=True)] | None = None


class GroupsRequest(Wire):
    groups: list[str]


class KeyView(View):
    key_id: str
    name: str
    role: Role
    create_time: int
    # For the If-Match of a change to the groups.
    etag: str
    revoke_time: int | None = None
    key_secret: str | None = None
    groups: list[str] = []
    namespaces: tuple[str, ...] | None = None
    workflows: tuple[str, ...] | None = None
    task_types: tuple[str, ...] | None = None
    expires_at: int | None = None


class IdentityView(View):
    name: str
    subject: str
    groups: list[str]
    # Those in the request's namespace, strongest first.
    roles: list[Role]
    grants: list[Grant]


class CallerView(View):
    auth_enabled: bool
    key: KeyView | None = None
    # For a caller of single sign-on.
    identity: IdentityView | None = None


class AuditEntryView(View, kw_only=True):
    id: str
    create_time: int
    actor: str
    key_id: str | None = None
    role: str | None = None
    address: str | None = None
    action: str
    target: str | None = None
    path: str | None = None
    status: int | None = None


def _access_keys(services: Services) -> AccessKeys:
    """Refuse key management while authentication is off, since anyone could then create a key to use later."""
    if services.access_keys:
        return services.access_keys
    raise NotFound("Authentication is off, so no key or token is needed. PODIUM_AUTH_ENABLED=true turns it on.")


def _key_view(key: AccessKey, secret: str | None = None) -> KeyView:
    etag = etag_of(key.version)
    return KeyView(
        key.id,
        key.name,
        Role(key.role),
        key.created_at,
        etag,
        key.revoked_at,
        secret,
        key.group_names,
        *key.limits,
        key.expires_at,
    )


def _managed(request: Request) -> Limits:
    """Return the limits that cover the keys which this request may see and change."""
    caller, namespace = caller_of(request), request.scope["namespace"]
    limits = caller.limits if caller else NO_LIMITS
    return limits if namespace == DEFAULT_NAMESPACE else limits._replace(namespaces=(namespace,))


def _new_key(request: Request, given: KeyRequest) -> NewKey:
    """Refuse a key that would reach further, or last longer, than its maker."""
    most, caller, namespaces = _managed(request), caller_of(request), given.namespaces
    if namespaces is None and most.namespaces is not None:
        namespaces = [request.scope["namespace"]]
    limits = Limits(*map(patterns_of, (namespaces, given.workflows, given.task_types)))
    for path, outer, inner in zip(("namespaces", "workflows", "taskTypes"), most, limits, strict=True):
        if not covers(outer, inner):
            raise Forbidden(
                f"{path}: a key that this caller makes here must be limited to {list(outer or ())}, or to less."
            )
    expires_at = (
        round(given.expires_at.timestamp() * 1000) if isinstance(given.expires_at, datetime) else given.expires_at
    )
    own_end = caller.key.expires_at if caller and caller.key else None
    if own_end is not None and (expires_at is None or expires_at > own_end):
        raise Forbidden(
            f"expiresAt: the caller's key expires at {iso_time(own_end)}, so the new one must expire by then."
        )
    return NewKey(given.name, given.role, given.groups, limits, expires_at)


def _entry_view(entry: AuditEntry) -> AuditEntryView:
    fields = entry._asdict()
    return AuditEntryView(create_time=fields.pop("created_at"), **fields)


@router.post("/token", **spec(takes=TokenRequest, gives=TokenView))
async def get_token(services: TheServices, request: Request) -> Response:
    """Exchange a key for a token, to be sent as `X-Authorization`. A 404 tells the SDKs that authentication is off."""
    keyring = _access_keys(services).keyring
    request.scope["body"].max_bytes = _MAX_TOKEN_REQUEST_BYTES
    given = read(await body_json(request), TokenRequest)
    return json_response(TokenView(await keyring.new_token(given.key_id, given.key_secret)))


@router.get("/podium/me", **spec(gives=CallerView))
async def get_caller(services: TheServices, request: Request) -> Response:
    """Whose token the request has. The header `Podium-Time` is the database's time, in epoch ms."""
    caller = caller_of(request)
    key = caller.key if caller else None
    view = CallerView(auth_enabled=caller is not None, key=_key_view(key) if key else None)
    if who := identity_of(request):
        roles = list(dict.fromkeys(grant.role for grant in who.grants_in(request.scope["namespace"])))
        view.identity = IdentityView(who.name, who.subject, list(who.groups), roles, who.grants)
    response = json_response(view)
    with contextlib.suppress(Unavailable):
        async with services.database.reading() as connection:
            response.headers["Podium-Time"] = str(await connection.now())
    return response


@router.get("/podium/keys", **spec(gives=list[KeyView]))
async def list_keys(services: TheServices, request: Request) -> Response:
    return json_response([_key_view(key) for key in await _access_keys(services).all(_managed(request))])


@router.post("/podium/keys", **spec(takes=KeyRequest, gives=KeyView))
async def create_key(services: TheServices, request: Request, idempotency_key: _IdempotencyKey = None) -> Response:
    """Create a key. Its secret is shown only in this response.

    A key that is made under `/ns/<name>/api` is limited to that namespace.
    """
    access_keys = _access_keys(services)
    given = read(await body_json(request), KeyRequest)
    key, secret = await access_keys.create(
        _new_key(request, given), token_of(request), idempotency_key, _managed(request)
    )
    return json_response(_key_view(key, secret))


@router.put("/podium/keys/{key_id}/groups", **spec(takes=GroupsRequest, gives=KeyView))
async def set_groups(
    services: TheServices, request: Request, key_id: Segment, precondition: ThePrecondition
) -> Response:
    """Replace the groups of a key. HUMAN tasks can be assigned to a group."""
    access_keys = _access_keys(services)
    given = read(await body_json(request), GroupsRequest)
    return json_response(_key_view(await access_keys.set_groups(key_id, given.groups, precondition, _managed(request))))


@router.delete("/podium/keys/{key_id}", **spec(gives=KeyView))
async def revoke_key(services: TheServices, request: Request, key_id: Segment) -> Response:
    """Revoke a key. Its tokens stop working at once on this server, and within five seconds on every other."""
    return json_response(_key_view(await _access_keys(services).revoke(key_id, _managed(request))))


@router.get("/podium/audit", **spec(gives=SearchResult[AuditEntryView]))
async def read_audit_log(
    services: TheServices,
    request: Request,
    actor: str | None = None,
    key_id: Annotated[str | None, Query(alias="keyId")] = None,
    action: str | None = None,
    action_part: Annotated[str | None, Query(alias="actionContains", max_length=255)] = None,
    target: str | None = None,
    since: Annotated[int | None, Query(ge=0, le=2**53)] = None,
    until: Annotated[int | None, Query(ge=0, le=2**53)] = None,
    start: Start = 0,
    size: PageSize = 100,
) -> Response:
    """Who changed a definition or acted on a run, newest first. Times are epoch milliseconds."""
    wanted = AuditFilter(actor, key_id, action, target, since, until, action_part)
    if (
        (caller := caller_of(request))
        and caller.limits.namespaces is not None
        and request.scope["namespace"] == DEFAULT_NAMESPACE
    ):
        wanted = wanted._replace(own_server_actions_of=caller.name)
    total, entries = await services.audit_log.page(wanted, start, size)
    return json_response(SearchResult(total, list(map(_entry_view, entries))))
