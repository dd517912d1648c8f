"""Authenticating and authorizing each request before it reaches its route."""

import base64
import contextlib
import hashlib
from urllib.parse import unquote

from starlette.requests import Request
from starlette.types import Scope

from podium_api.auth.audit import Action, names_in
from podium_api.auth.limits import require_within
from podium_api.auth.origins import Origins, RawHeaders
from podium_api.auth.reach import Reach
from podium_api.auth.rules import Audit, Rule, shape_of
from podium_api.dependencies import services_of
from podium_api.http.messages import body_object, one_or_many
from podium_api.settings import Settings
from podium_engine.features.access.credentials import Token, parse_token
from podium_engine.features.access.model import Caller, Role
from podium_engine.features.access.service import AccessKeys
from podium_engine.features.access.sso.identities import Identity, apart_from_people
from podium_engine.model.access.limits import NO_LIMITS, allows
from podium_engine.model.errors import Forbidden, NotFound, PodiumError, Unauthenticated
from podium_engine.model.namespaces import DEFAULT_NAMESPACE
from podium_engine.net.address_guard import CALLER_HEADER
from podium_engine.runtime.commands import request_actor, request_limits

_CALLER_HEADER = CALLER_HEADER.lower().encode()
# HTTP tasks may not call these routes, because the response would be stored where anyone who reads runs could see it.
_SECRETS_AND_KEYS = ("GET /api/secrets/{}", "GET /api/podium/keys", "POST /api/podium/keys")


class Authorizer:
    def __init__(self, settings: Settings, access: AccessKeys | None) -> None:
        """`access` is None while authentication is off."""
        self.origins = Origins(settings)
        self._access = access

    async def admit(self, request: Request, headers: RawHeaders, rule: Rule, first_variable: str | None) -> None:
        """Raise if the request is refused.

        Otherwise put the `Caller` (or None), the role and any `Action` in the scope.
        """
        scope = request.scope
        if not self._access:
            self._check_page(headers, rule)
        caller = scope["caller"] = await _identify(self._access, scope, headers, rule) if self._access else None
        limits = caller.limits if caller else NO_LIMITS
        if limits.namespaces is not None:
            _require_namespace(request, rule, limits.namespaces)
        if self._access:
            request_actor.set(caller.name if caller else None)
            request_limits.set(limits)
        role = scope["role"] = caller.role if caller else Role.OPERATOR if _CALLER_HEADER in headers else Role.ADMIN
        refusal: PodiumError | None = None
        if not rule.is_listed:
            refusal = Forbidden(f"{rule.route} has no access rule, so nobody may call it.")
        elif rule.roles and role not in rule.roles:
            roles = " or ".join(each for each in Role if each in rule.roles)
            refusal = Forbidden(
                f"{rule.route} needs the role {roles}, but {described_caller(request)} has the role {role}."
            )
        elif _CALLER_HEADER in headers and shape_of(rule.route) in _SECRETS_AND_KEYS:
            refusal = Forbidden(f"An HTTP task or a webhook may not call {rule.route}, whatever its key.")
        elif rule.reach is Reach.SERVER and limits != NO_LIMITS:
            refusal = Forbidden(f"{rule.route} concerns the whole server, so it needs an admin with no limits.")
        elif rule.reach is not Reach.NARROWED and limits.is_partial:
            try:
                await require_within(request, rule, limits, unquote(first_variable or ""))
            except (Forbidden, NotFound) as error:
                refusal = error
        if rule.audit is not Audit.NEVER:
            await self._begin_action(request, caller, rule, first_variable, is_refused=bool(refusal))
        if refusal:
            raise refusal

    async def _begin_action(
        self, request: Request, caller: Caller | None, rule: Rule, first_variable: str | None, *, is_refused: bool
    ) -> None:
        scope = request.scope
        address = scope["client"][0] if scope["client"] else None
        action = scope["action"] = Action(services_of(request).audit_log, caller, address, rule, scope["path"])
        if rule.audit is Audit.BODY and not is_refused:
            await action.begin(names_in(item for _, item in await one_or_many(request)))
        elif rule.audit in (Audit.PATH, Audit.BODY) or (
            rule.audit is Audit.UNLESS_DRY_RUN and (is_refused or not await _is_dry_run(request))
        ):
            await action.begin([unquote(first_variable)] if first_variable else [])

    def _check_page(self, headers: RawHeaders, rule: Rule) -> None:
        if not rule.is_probe:
            self.origins.check_host(headers)
            # A link from another site may lead to the console or to /docs.
            if rule.roles or b"origin" in headers:
                self.origins.check_page(headers)


def _require_namespace(request: Request, rule: Rule, patterns: tuple[str, ...]) -> None:
    """The words are the same whether or not the namespace exists, and its audit log gets no entry."""
    namespace = request.scope["namespace"]
    if not allows(patterns, namespace) and not (rule.reach is Reach.CALLER and namespace == DEFAULT_NAMESPACE):
        raise Forbidden(f"The namespace {namespace!r} is outside the limits of {described_caller(request)}.")


async def _is_dry_run(request: Request) -> bool:
    with contextlib.suppress(PodiumError):
        return (await body_object(request)).get("dryRun") is True
    return False


async def _identify(access: AccessKeys, scope: Scope, headers: RawHeaders, rule: Rule) -> Caller | None:
    if not rule.roles:
        return None
    scheme, credentials = _credentials_in(headers)
    if scheme == "basic" and rule.takes_basic:
        return Caller.with_key(await access.keyring.key_with_secret(*_basic_pair(credentials)))
    if not credentials or scheme not in ("", "bearer"):
        raise Unauthenticated(
            "INVALID_TOKEN",
            "This route needs a token. POST a key's keyId and keySecret to /api/token, and send the token "
            "as X-Authorization. The SDKs do that when given CONDUCTOR_AUTH_KEY and CONDUCTOR_AUTH_SECRET.",
        )
    if not access.single_sign_on:
        return await access.keyring.caller_with_token(credentials)
    if identity := await access.single_sign_on.identity_of(credentials):
        scope["identity"] = identity
        return identity.caller(scope["namespace"], rule.roles)
    return apart_from_people(await access.keyring.caller_with_token(credentials))


def _credentials_in(headers: RawHeaders) -> tuple[str, str]:
    given = (headers.get(b"x-authorization") or headers.get(b"authorization", b"")).decode("latin-1")
    scheme, _, credentials = given.rpartition(" ")
    return scheme.strip().lower(), credentials


def _basic_pair(credentials: str) -> tuple[str, str]:
    with contextlib.suppress(ValueError):
        key_id, _, secret = base64.b64decode(credentials).decode().partition(":")
        return key_id, secret
    return "", ""


def caller_of(request: Request) -> Caller | None:
    """Return whoever is signed in, or None while authentication is off."""
    caller: Caller | None = request.scope["caller"]
    return caller


def token_of(request: Request) -> Token | None:
    """Return the token that the caller was admitted with, or None while authentication is off."""
    credentials = _credentials_in(request.scope["headers_by_name"])[1]
    if identity_of(request):
        # As with a key's token, the proof is something that the database lacks.
        return Token("", "", hashlib.sha256(credentials.encode()).hexdigest(), "")
    return parse_token(credentials) if caller_of(request) else None


def identity_of(request: Request) -> Identity | None:
    """Return a caller of single sign-on with their roles in every namespace, or None for any other."""
    identity: Identity | None = request.scope.get("identity")
    return identity


def role_of(request: Request) -> str:
    """Return the caller's role.

    Without authentication, an HTTP task or webhook is an operator and anyone else an admin.
    """
    role: str = request.scope["role"]
    return role


def described_caller(request: Request) -> str:
    """Describe a refused caller. Without authentication, only an HTTP task or a webhook can be refused."""
    if not (caller := caller_of(request)):
        return "a call from an HTTP task or a webhook"
    return f"the key {caller.name!r}" if caller.key else repr(caller.name)


def action_of(request: Request) -> Action | None:
    """Return the request's `Action`, or None if its route is never audited."""
    action: Action | None = request.scope.get("action")
    return action
