"""The HTTP client for a Podium or Conductor server. Import it inside a command, to keep `--help` fast."""

import os
import re
import ssl
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self
from urllib.parse import quote

import msgspec

from podium_cli import namespace, saved_sessions
from podium_cli.errors import CommandError, exit_on_error
from podium_cli.exit_codes import ExitCode
from podium_cli.options import DEFAULT_URL
from podium_engine.model.namespaces import DEFAULT_NAMESPACE
from podium_engine.model.payload import Json, decode, encode

# Stop httpx from importing its own command line, which takes longer to load than the rest of it.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

import httpx  # noqa: E402

_TIMEOUT = httpx.Timeout(60, connect=10)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_IN_NAMESPACE = re.compile(r"/ns/([^/]+)$")
_QUOTED_CHARACTERS = 200
_EXIT_CODES = {
    401: ExitCode.DENIED,
    403: ExitCode.DENIED,
    404: ExitCode.NOT_FOUND,
    408: ExitCode.UNAVAILABLE,
    409: ExitCode.CONFLICT,
    412: ExitCode.CONFLICT,
    429: ExitCode.UNAVAILABLE,
    502: ExitCode.UNAVAILABLE,
    503: ExitCode.UNAVAILABLE,
    504: ExitCode.UNAVAILABLE,
}
_ADDRESS_ADVICE = "Start one with `podium serve`, or name yours with --url or CONDUCTOR_SERVER_URL."
_KEY_ADVICE = (
    "Set CONDUCTOR_AUTH_KEY and CONDUCTOR_AUTH_SECRET to a key's id and secret. `podium keys create` makes one. "
    "With single sign-on, run `podium login`."
)

Params = Mapping[str, Any]


class Refused(CommandError):
    """The server responded with an error status. `details` holds its validation errors."""

    def __init__(self, status: int, message: str, *details: str) -> None:
        super().__init__(message, _EXIT_CODES.get(status, ExitCode.FAILED), *details)
        self.status = status


class Client:
    """Calls the API. Paths are relative to /api, with `{}` for each variable: `client.get("/workflow/{}", run_id)`.

    Every failure raises `CommandError`. `address_advice` and `key_advice` tell the user what to do about a wrong
    address, and about a missing or wrong key.
    """

    def __init__(
        self,
        url: str,
        key: str | None = None,
        secret: str | None = None,
        *,
        address_advice: str = _ADDRESS_ADVICE,
        key_advice: str = _KEY_ADVICE,
    ) -> None:
        address = _server_address(url)
        # Unlike `url`, this has any password, and so is never shown.
        self.address = str(address)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self.namespace = _namespace_in(address) or DEFAULT_NAMESPACE
        self._credentials = {"keyId": key, "keySecret": secret} if key and secret else None
        self._address_advice, self._key_advice = address_advice, key_advice
        try:
            self._http = httpx.Client(
                base_url=f"{str(address).rstrip('/')}/api",
                headers={"Accept": "application/json, text/plain, */*"},
                timeout=_TIMEOUT,
                # Loading the certificates takes longer than most commands.
                verify=httpx.create_ssl_context()
                if address.scheme == "https"
                else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                # Ignore the shell's proxy settings for a server on this machine.
                trust_env=address.host not in _LOOPBACK,
            )
        except (ImportError, OSError, ValueError) as error:
            raise CommandError(f"The shell's proxy or SSL_CERT_FILE cannot be used: {error}") from None

    @classmethod
    def from_environment(cls, url: str | None = None, *, of_whole_server: bool = False) -> Self:
        variable = os.environ.get
        url = url or variable("CONDUCTOR_SERVER_URL") or DEFAULT_URL
        if not of_whole_server and (name := namespace.chosen()):
            url = _url_within(url, name)
        client = cls(url, variable("CONDUCTOR_AUTH_KEY"), variable("CONDUCTOR_AUTH_SECRET"))
        if not variable("CONDUCTOR_AUTH_KEY"):
            token = variable("CONDUCTOR_AUTH_TOKEN", "").strip() or saved_sessions.load(client.url)
            if token and not (token.isascii() and token.isprintable()):
                raise CommandError("CONDUCTOR_AUTH_TOKEN is not a token.", ExitCode.USAGE)
            if token:
                client._http.headers["X-Authorization"] = token
        return client

    def wait_at_most(self, seconds: float) -> None:
        self._http.timeout = httpx.Timeout(seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def wait_without_limit(self) -> None:
        self._http.timeout = httpx.Timeout(None, connect=_TIMEOUT.connect)

    def get(self, path: str, *segments: object, params: Params | None = None) -> Json:
        return self.json_of(self.send("GET", path, *segments, params=params))

    def find(self, path: str, *segments: object, params: Params | None = None) -> Json:
        """As `get`, with None for a 404."""
        try:
            return self.get(path, *segments, params=params)
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise

    def send(
        self,
        method: str,
        path: str,
        *segments: object,
        params: Params | None = None,
        body: Json = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        """Send a request, signing in first if there is a key. Parameters that are None are omitted."""
        try:
            request = self._request(method, path.format(*map(_segment, segments)), params, body)
        except UnicodeEncodeError as error:
            raise CommandError(f"{error.object[:_QUOTED_CHARACTERS]!r} is not UTF-8.", ExitCode.USAGE) from None
        except httpx.InvalidURL as error:
            raise CommandError(f"The request cannot be made: {error}.", ExitCode.USAGE) from None
        request.headers.update(headers)
        is_signed_in = "X-Authorization" in self._http.headers
        if not is_signed_in:
            self._sign_in(request)
        response = self._transmit(request)
        if response.status_code == 401 and is_signed_in and self._credentials:
            self._sign_in(request)
            response = self._transmit(request)
        if not response.is_success:
            raise self._refusal(response)
        return response

    def json_of(self, response: httpx.Response) -> Json:
        """Decode the response's body, or return None if it is empty."""
        try:
            return decode(response.content) if response.content else None
        except (msgspec.DecodeError, UnicodeDecodeError):
            message = f"{self.url} answered {response.request.url.path} with something other than JSON."
            raise CommandError(f"{message} Is it the API's address?") from None

    def _request(self, method: str, path: str, params: Params | None, body: Json) -> httpx.Request:
        return self._http.build_request(
            method,
            path,
            params={name: value for name, value in (params or {}).items() if value is not None} or None,
            content=None if body is None else encode(body),
            headers=None if body is None else {"Content-Type": "application/json"},
        )

    def _sign_in(self, request: httpx.Request) -> None:
        if not self._credentials:
            return
        response = self._transmit(self._request("POST", "/token", None, self._credentials))
        if response.status_code == 404:
            # As in the SDKs, a 404 from /token means that authentication is off.
            self._credentials = None
        elif not response.is_success:
            raise self._refusal(response)
        elif isinstance(body := self.json_of(response), dict) and isinstance(token := body.get("token"), str):
            request.headers["X-Authorization"] = self._http.headers["X-Authorization"] = token
        else:
            raise CommandError(f"{self.url} gave no token for the key. Is it the API's address?")

    def _transmit(self, request: httpx.Request) -> httpx.Response:
        try:
            return self._http.send(request)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            message = f"Cannot connect to a server at {self.url} ({error}). {self._address_advice}"
        except httpx.RequestError as error:
            message = f"{self.url} did not answer ({error or type(error).__name__})."
            if request.method != "GET":
                message += " The request may have taken effect."
        raise CommandError(message, ExitCode.UNAVAILABLE)

    def _refusal(self, response: httpx.Response) -> Refused:
        status = response.status_code
        has_token = "X-Authorization" in response.request.headers
        if status == 401 and not (self._credentials or has_token or "/podium/oidc/" in response.request.url.path):
            return Refused(status, f"{self.url} needs a key. {self._key_advice}")
        try:
            problem = msgspec.json.decode(response.content, type=_Problem)
        except (msgspec.DecodeError, UnicodeDecodeError):
            message = f"{self.url} answered {response.request.url.path} with {status} {response.reason_phrase}."
            if response.has_redirect_location:
                return Refused(status, f"{message} It points to {response.headers['location']}")
            return Refused(status, f"{message} Is it the API's address?" if status in (404, 405) else message)
        if status == 401 and not self._credentials:
            return Refused(status, problem.message, "`podium login` signs you in.")
        if status == 401:
            return Refused(status, f"{self.url} refused the key. {problem.message}", self._key_advice)
        details = [f"{each.path}: {each.message}" if each.path else each.message for each in problem.violations or ()]
        return Refused(status, "The server refused that as invalid." if details else problem.message, *details)


class _Violation(msgspec.Struct):
    message: str
    path: str | None = None


class _Problem(msgspec.Struct):
    message: str
    violations: list[_Violation] | None = msgspec.field(name="validationErrors", default=None)


@contextmanager
def connected(url: str | None) -> Iterator[Client]:
    """Yield a client for `--url` and the environment. On an error, print its message and exit."""
    with exit_on_error(), Client.from_environment(url) as client:
        yield client


def _server_address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url.strip().rstrip("/"))
        if address.scheme in ("http", "https") and address.host and (address.port or 0) < 2**16:
            return address.copy_with(path=address.path.removesuffix("/api"), query=None, fragment=None)
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise CommandError(f"{url!r} is not a server's URL, such as {DEFAULT_URL}.", ExitCode.USAGE)


def _namespace_in(address: httpx.URL) -> str | None:
    found = _IN_NAMESPACE.search(address.path)
    return found[1] if found else None


def _url_within(url: str, name: str) -> str:
    address = _server_address(url)
    if (named := _namespace_in(address)) not in (None, name):
        raise CommandError(
            f"{namespace.source()} names the namespace {name}, but the server's URL, "
            f"{address.copy_with(userinfo=b'')}, names {named}. Take the namespace out of one of them.",
            ExitCode.USAGE,
        )
    return url if named else f"{str(address).rstrip('/')}/ns/{name}/api"


def _segment(value: object) -> str:
    if value == "":
        raise CommandError("A name or an id is empty.", ExitCode.USAGE)
    # Escape a segment that is only dots, which would be resolved as a relative path.
    return quote(str(value), safe="") if str(value).strip(".") else str(value).replace(".", "%2E")
