"""The calls to an OpenID provider. Each is bounded in time and size, and raises `Unavailable` or `Refused`."""

import asyncio
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from podium_engine.features.access.sso.model import OidcOptions
from podium_engine.model.errors import PodiumError, Unavailable
from podium_engine.net.loopback import is_loopback

T = TypeVar("T")

TIMEOUT_SECONDS = 5
_MAX_BYTES = 1024 * 1024
_DEFAULT_METHODS = ("client_secret_basic",)
# These say nothing about the person, so they must not end a session.
_NOT_REFUSALS = ("invalid_client", "server_error", "temporarily_unavailable")


class Refused(PodiumError):
    """The provider does not accept a code or a token."""


class Metadata(msgspec.Struct):
    issuer: str
    jwks_uri: str
    # A provider that only issues tokens to services may lack these.
    authorization_endpoint: str | None = None
    token_endpoint: str | None = None
    userinfo_endpoint: str | None = None
    revocation_endpoint: str | None = None
    scopes_supported: list[str] | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None


class Tokens(msgspec.Struct):
    access_token: str
    id_token: str | None = None
    refresh_token: str | None = None
    expires_in: float | None = None


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


class _Problem(msgspec.Struct):
    error: str = ""
    error_description: str | None = None


class Provider:
    def __init__(self, options: OidcOptions) -> None:
        self._options = options
        self._tls = httpx.create_ssl_context()

    async def metadata(self) -> Metadata:
        issuer = self._options.issuer.rstrip("/")
        found = await self._document(f"{issuer}/.well-known/openid-configuration", Metadata)
        if found.issuer.rstrip("/") != issuer:
            raise self.unusable(f"it calls itself {found.issuer[:200]!r}, so set PODIUM_OIDC_ISSUER to that")
        return found

    async def keys(self, metadata: Metadata) -> list[dict[str, Any]]:
        return (await self._document(metadata.jwks_uri, _KeySet)).keys

    async def tokens(self, metadata: Metadata, **grant: str) -> Tokens:
        status, body = await self._post_as_client(metadata, metadata.token_endpoint, grant)
        if status == 200:
            return self._decode(body, Tokens, "token endpoint")
        try:
            problem = msgspec.json.decode(body, type=_Problem)
        except ValueError:
            problem = _Problem()
        cause = f"{problem.error or status} {problem.error_description or ''}".strip()[:300]
        if status in (400, 401, 403) and problem.error and problem.error not in _NOT_REFUSALS:
            raise Refused(cause)
        advice = ". Check PODIUM_OIDC_CLIENT_ID and its secret" if problem.error == "invalid_client" else ""
        raise self.unusable(f"its token endpoint answered {cause}{advice}")

    async def user_info(self, metadata: Metadata, access_token: str) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {access_token}"}
        status, body = await self._call("GET", metadata.userinfo_endpoint, headers)
        if status in (400, 401, 403):
            raise Refused(f"its UserInfo endpoint answered {status}")
        if status != 200:
            raise self.unusable(f"its UserInfo endpoint answered {status}")
        return self._decode(body, dict[str, Any], "UserInfo endpoint")

    async def revoke(self, metadata: Metadata, refresh_token: str) -> None:
        form = {"token": refresh_token, "token_type_hint": "refresh_token"}
        await self._post_as_client(metadata, metadata.revocation_endpoint, form)

    def unusable(self, cause: str) -> Unavailable:
        return Unavailable(f"The sign-in provider {self._options.issuer} cannot be used: {cause}.")

    def checked_url(self, url: str | None) -> httpx.URL:
        try:
            parsed = httpx.URL(url or "")
        except httpx.InvalidURL:
            parsed = httpx.URL()
        allows_http = self._options.allows_http or is_loopback(parsed.host)
        if parsed.scheme != "https" and not (parsed.scheme == "http" and allows_http):
            raise self.unusable(f"an endpoint that Podium needs is {url!r:.200}, which is not an https URL")
        return parsed

    async def _document(self, url: str, shape: type[T]) -> T:
        status, body = await self._call("GET", url, {})
        if status != 200:
            raise self.unusable(f"{url} answered {status}")
        return self._decode(body, shape, url)

    def _decode(self, body: bytes, shape: type[T], source: str) -> T:
        try:
            return msgspec.json.decode(body, type=shape, strict=False)
        except (ValueError, RecursionError) as error:
            raise self.unusable(f"the answer of its {source} cannot be read ({error})") from None

    async def _post_as_client(self, metadata: Metadata, url: str | None, form: dict[str, str]) -> tuple[int, bytes]:
        client_id, secret = self._options.client_id or "", self._options.client_secret
        if secret and "client_secret_basic" in (metadata.token_endpoint_auth_methods_supported or _DEFAULT_METHODS):
            return await self._call("POST", url, {}, form, (quote(client_id, safe=""), quote(secret, safe="")))
        client = {"client_id": client_id} | ({"client_secret": secret} if secret else {})
        return await self._call("POST", url, {}, form | client)

    async def _call(
        self,
        method: str,
        url: str | None,
        headers: dict[str, str],
        form: Mapping[str, str] | None = None,
        basic: tuple[str, str] | None = None,
    ) -> tuple[int, bytes]:
        target, body = self.checked_url(url), bytearray()
        headers = {"Accept": "application/json", "Accept-Encoding": "identity"} | headers
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                httpx.AsyncClient(verify=self._tls, trust_env=not is_loopback(target.host)) as client,
                client.stream(method, target, headers=headers, data=form, auth=basic) as response,
            ):
                async for chunk in response.aiter_raw():
                    body += chunk
                    if len(body) > _MAX_BYTES:
                        raise self.unusable(f"the answer of {target} is larger than {_MAX_BYTES} bytes")
        except (httpx.HTTPError, TimeoutError) as error:
            # Only a failure to connect is quoted, since another could quote a header that has a token.
            cause = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise self.unusable(f"{target} did not answer ({cause})") from None
        return response.status_code, bytes(body)
