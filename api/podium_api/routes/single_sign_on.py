"""Signing in and out through an OpenID provider. These routes need no token.

The provider knows one redirect URI, the callback. That only passes the code on to whoever began the sign-in, in the
way that the `state` names. They check the state, and exchange the code together with their verifier.
"""

import re
import secrets
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter
from msgspec import Meta
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from podium_api.dependencies import services_of
from podium_api.http.addresses import root_url
from podium_api.http.messages import body_json, empty_response, json_response
from podium_api.http.openapi import spec
from podium_engine.features.access.model import AuditEntry
from podium_engine.features.access.sso.identities import Identity
from podium_engine.model.errors import Invalid, NotFound
from podium_engine.model.payload import storable
from podium_engine.model.wire import MAX_NAME_LENGTH, Wire, read
from podium_engine.model.wire.view import View

if TYPE_CHECKING:
    from podium_engine.features.access.sso.sessions import Sessions

router = APIRouter(tags=["access"])

_CALLBACK = "/podium/oidc/callback"
_STATE = re.compile(r"(?:(page|popup|text)|loopback-([0-9]{4,5}))\.[0-9a-f]{32}")
_MAX_REQUEST_BYTES = 16 * 1024
_MAX_ERROR_LENGTH = 300
_PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}
_PASTE = """\
Paste this line into the terminal where you ran `podium login`:

{}

Give it to nobody else. If you did not run that command yourself, close this page.
"""


class SingleSignOnView(View):
    enabled: bool


class AuthorizationRequest(Wire):
    # Where the code goes: to the console in this page or in a popup, to `port` on 127.0.0.1, or on a page of text.
    deliver_to: Literal["page", "popup", "loopback", "text"]
    port: Annotated[int, Meta(ge=1024, le=65535)] | None = None


class AuthorizationView(View):
    url: str
    state: str
    verifier: str


class SessionRequest(Wire):
    code: Annotated[str, Meta(min_length=1)]
    verifier: Annotated[str, Meta(min_length=43, max_length=128)]


class SessionView(View):
    token: str
    name: str
    expire_time: int


class SignOutRequest(Wire):
    token: str


def _sessions_or_none(request: Request) -> "Sessions | None":
    access = services_of(request).access_keys
    return access.single_sign_on.sessions if access and access.single_sign_on else None


def _sessions(request: Request) -> "Sessions":
    request.scope["body"].max_bytes = _MAX_REQUEST_BYTES
    if sessions := _sessions_or_none(request):
        return sessions
    raise NotFound("This server has no single sign-on. PODIUM_OIDC_ISSUER and PODIUM_OIDC_CLIENT_ID turn it on.")


def _redirect_uri(request: Request) -> str:
    return f"{root_url(request)}/api{_CALLBACK}"


def _private(response: Response) -> Response:
    response.headers.update(_PRIVATE)
    return response


async def _audit(request: Request, identity: Identity) -> None:
    """The entry's target is the provider's id of the person, which ties their name to their account."""
    scope = request.scope
    entry = AuditEntry(
        id="",
        created_at=0,
        actor=identity.name,
        action=scope["route_name"],
        target=storable(identity.subject[:MAX_NAME_LENGTH]),
        address=scope["client"][0] if scope["client"] else None,
        path=scope["path"],
        status=200,
    )
    await scope["context"].namespaces.default.audit_log.write([entry])


@router.get("/podium/oidc", **spec(gives=SingleSignOnView))
async def get_single_sign_on(request: Request) -> Response:
    """Whether people can sign in through a provider."""
    return json_response(SingleSignOnView(_sessions_or_none(request) is not None))


@router.post("/podium/oidc/authorizations", **spec(takes=AuthorizationRequest, gives=AuthorizationView))
async def begin_sign_in(request: Request) -> Response:
    """Begin a sign-in. Send the person to `url`, and keep the rest until the code comes back with the same `state`."""
    client = _sessions(request).client
    given = read(await body_json(request), AuthorizationRequest)
    if (given.deliver_to == "loopback") != (given.port is not None):
        raise Invalid.at("port", "must be given when deliverTo is loopback, and only then")
    destination = f"loopback-{given.port}" if given.port else given.deliver_to
    state, verifier = f"{destination}.{secrets.token_hex(16)}", secrets.token_urlsafe(48)
    url = await client.authorization_url(_redirect_uri(request), state, verifier)
    return _private(json_response(AuthorizationView(url, state, verifier)))


# It is left out of the description, because only a provider's redirect leads here, with parameters of its own choice.
@router.get(_CALLBACK, include_in_schema=False)
async def pass_code_on(request: Request) -> Response:
    _sessions(request)
    given = request.query_params
    error = (given.get("error_description") or given.get("error", ""))[:_MAX_ERROR_LENGTH]
    if not (state := _STATE.fullmatch(given.get("state", ""))):
        if error:
            return PlainTextResponse(f"The provider refused the sign-in: {error!r}\n", 400, _PRIVATE)
        raise Invalid.at("state", "is not that of a sign-in. Begin in the console, or with `podium login`")
    outcome = {"code": given["code"]} if "code" in given and not error else {"error": error or "it sent no code"}
    query = urlencode({"state": state[0]} | outcome)
    if state[1] == "text":
        return PlainTextResponse(_PASTE.format(query), headers=_PRIVATE)
    # The console's address is relative, so it works under a proxy's path prefix.
    target = f"http://127.0.0.1:{state[2]}/?{query}" if state[2] else f"../../../#/signed-in?{query}"
    return RedirectResponse(target, 303, _PRIVATE)


@router.post("/podium/oidc/sessions", **spec(takes=SessionRequest, gives=SessionView))
async def finish_sign_in(request: Request) -> Response:
    """Exchange the provider's code for a session's token, to be sent as `X-Authorization`."""
    sessions = _sessions(request)
    given = read(await body_json(request), SessionRequest)
    token, identity, expires_at = await sessions.open(_redirect_uri(request), given.code, given.verifier)
    # Nobody has the token until the response, so no session is used without its entry.
    await _audit(request, identity)
    return _private(json_response(SessionView(token, identity.name, expires_at)))


@router.post("/podium/oidc/sign-out", **spec(takes=SignOutRequest))
async def sign_out(request: Request) -> Response:
    """End a session, at once on every server. It succeeds if the session has already ended."""
    sessions = _sessions(request)
    if identity := await sessions.close(read(await body_json(request), SignOutRequest).token):
        await _audit(request, identity)
    return empty_response()
