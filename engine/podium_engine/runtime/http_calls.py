"""Makes the call of an HTTP or HTTP_POLL task, and reports it in Conductor's shapes.

The input may hold secrets. So a reason names at most the method, scheme, host and port, and never quotes one
of aiohttp's exceptions, which repeat the URL. What the peer sends back is redacted. aiohttp itself is imported at
the first call.
"""

import codecs
import os
import re
import ssl
from http import HTTPStatus
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

import msgspec

from podium_engine.expressions.redaction import Redactor
from podium_engine.model.payload import (
    MAX_PAYLOAD_BYTES,
    Json,
    JsonObject,
    decode,
    encode,
    nests_deeper_than,
    to_text,
)
from podium_engine.runtime.address_guard import AddressGuard, AddressRefused, guarded_session

if TYPE_CHECKING:
    import aiohttp
    from yarl import URL

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE")
_MAX_REDIRECTS = 20
_MAX_OUTPUT_DEPTH = 200
_DEFAULT_TIMEOUT_SECONDS = 3.0
# Stands in for Conductor's 0, which means no limit.
_UNLIMITED_SECONDS = 3600.0
_MAX_ERROR_BODY_BYTES = 64 * 1024
_MAX_REASON_CHARACTERS = 2000
_NO_SECRETS = Redactor(())

_URI = re.compile(r"(https?)://([^/?#]+)([^?#]*)(?:\?([^#]*))?", re.IGNORECASE)
_URL_CHARACTERS = "/?:@!$&'()*+,;=%[]"
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_CHARSET = re.compile(r";\s*charset=\"?([\w.:-]+)", re.IGNORECASE | re.ASCII)
# Python knows these as codecs, but they are not character sets, and some take quadratic time.
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")


class CallResult(msgspec.Struct, frozen=True):
    """The task's `outputData` and, if it failed, its `reasonForIncompletion`."""

    output: JsonObject
    error: str | None = None


class _CallFailed(Exception):
    """Its message is safe to store."""


class _Request(msgspec.Struct, frozen=True):
    method: str
    url: "URL"
    headers: dict[str, str]
    body: bytes | None
    connect_seconds: float
    read_seconds: float

    @property
    def summary(self) -> str:
        return f'{self.method} request for "{self.url.origin()}"'


class HttpCaller:
    def __init__(
        self,
        guard: AddressGuard,
        *,
        max_response_bytes: int = MAX_PAYLOAD_BYTES,
        transfer_seconds: float = 60.0,
    ) -> None:
        """A whole call may take its `connectionTimeOut`, its `readTimeOut` and `transfer_seconds` more."""
        self._guard = guard
        self._max_response_bytes = max_response_bytes
        self._transfer_seconds = transfer_seconds
        self._session: aiohttp.ClientSession | None = None

    async def call(
        self, task_input: JsonObject, redactor: Redactor = _NO_SECRETS, *, is_poll: bool = False
    ) -> CallResult:
        """A poll fails only if no later call could do better.

        Its output has the response whatever its status, or else an `error` that says why there was none.
        """
        fields = task_input.get("http_request")
        if fields is None:
            fields = task_input
        if not isinstance(fields, dict):
            return call_failure("http_request must be an object")
        if fields.get("uri") is None:
            return CallResult({}, "Missing HTTP URI. Set uri in the task's input or in its http_request.")
        if fields.get("method") is None:
            return CallResult({}, "No HTTP method specified")
        try:
            request = _read_request(fields, is_encoded=is_poll and fields.get("encode") in (False, "false"))
        except _CallFailed as failure:
            return call_failure(str(failure))
        except (ValueError, RecursionError):
            return call_failure("the request holds a value that cannot be encoded")
        try:
            return await self._send(request, redactor, takes_any_status=is_poll)
        except Exception as error:
            detail = redactor.message(f"I/O error on {request.summary}: {_describe(error)}")
            return CallResult({"error": _well_formed(detail)}) if is_poll and _may_pass(error) else call_failure(detail)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _send(self, request: _Request, redactor: Redactor, *, takes_any_status: bool) -> CallResult:
        import aiohttp

        self._session = self._session or guarded_session(self._guard)
        async with self._session.request(
            request.method,
            request.url,
            headers=request.headers,
            data=request.body,
            max_redirects=_MAX_REDIRECTS,
            timeout=aiohttp.ClientTimeout(
                total=request.connect_seconds + request.read_seconds + self._transfer_seconds,
                connect=request.connect_seconds,
                sock_read=request.read_seconds,
            ),
        ) as response:
            content_type = response.headers.get("Content-Type", "")
            if response.status >= 400 and not takes_any_status:
                limit = min(self._max_response_bytes, _MAX_ERROR_BODY_BYTES)
                text = redactor.message(_decode_text((await _read_past(response, limit))[:limit], content_type))
                shown = '"' + re.sub(r"\r\n|\r|\n", "<EOL>", text) + '"' if text else "[no body]"
                head = redactor.message(f"{response.status} {response.reason} on {request.summary}")
                return call_failure(f"{head}: {shown}")
            if not (200 <= response.status < 300 or takes_any_status):
                return CallResult(redactor.data(_output(response, None)), "No response from the remote service")
            data = await _read_past(response, self._max_response_bytes)
        if len(data) > self._max_response_bytes:
            raise _CallFailed(f"the response is larger than {self._max_response_bytes:,} bytes")
        body = _parse_body(_decode_text(data, content_type)) if data else None
        return CallResult(redactor.data(_output(response, body)))


def _read_request(fields: JsonObject, *, is_encoded: bool) -> _Request:
    method = str(fields["method"]).upper()
    if method not in _METHODS:
        raise _CallFailed(f"method must be one of {', '.join(_METHODS)}")
    headers = _request_headers(fields)
    return _Request(
        method=method,
        url=_url(fields["uri"], is_encoded=is_encoded),
        headers=dict(headers.values()),
        body=_request_body(fields.get("body"), headers["content-type"][1]),
        connect_seconds=_timeout_seconds(fields, "connectionTimeOut"),
        read_seconds=_timeout_seconds(fields, "readTimeOut"),
    )


def _url(uri: Json, *, is_encoded: bool) -> "URL":
    from yarl import URL

    parts = _URI.match(uri.strip()) if isinstance(uri, str) else None
    if not parts:
        raise _CallFailed("uri must start with http:// or https:// and a host")
    scheme, authority, path, query = parts.groups("")
    if "@" in authority:
        raise _CallFailed("uri may not hold a user name or password; send an Authorization header instead")
    try:
        origin = URL(f"{scheme}://{authority}").origin()
    except ValueError:
        raise _CallFailed("uri has an invalid host or port") from None
    if is_encoded:
        return URL(f"{origin}{quote(path, safe=_URL_CHARACTERS)}?{quote(query, safe=_URL_CHARACTERS)}", encoded=True)
    # Conductor takes the uri as unencoded text, so even a "%" is encoded, and it merges repeated slashes.
    path = quote(re.sub("/+", "/", path), safe="/:@!$&'()*+,;=")
    query = "&".join(
        "=".join(quote(part, safe="/?:@!$'()*+,;") for part in pair.split("=", 1)) for pair in query.split("&")
    )
    return URL(f"{origin}{path}?{query}", encoded=True)


def _request_headers(fields: JsonObject) -> dict[str, tuple[str, str]]:
    """Names and values, by lower-case name."""
    given = fields.get("headers") or {}
    if not isinstance(given, dict):
        raise _CallFailed("headers must be an object")
    accept = fields.get("accept") or "application/json"
    defaults = {
        "Accept": ", ".join(map(_header_text, accept)) if isinstance(accept, list) else accept,
        "Content-Type": fields.get("contentType") or "application/json",
    }
    headers = {}
    for name, value in (*defaults.items(), *given.items()):
        # A length that disagreed with the body would let the body pass for a second request.
        if value is None or name.lower() in ("content-length", "transfer-encoding"):
            continue
        text = _header_text(value)
        if not _HEADER_NAME.fullmatch(name):
            raise _CallFailed("a header name is empty or holds a character that HTTP does not allow")
        if _CONTROL_CHARACTER.search(text):
            raise _CallFailed("a header value holds a line break or another control character")
        headers[name.lower()] = (name, text)
    return headers


def _header_text(value: Json) -> str:
    """Lists and objects are written as Java prints them, which is what Conductor sends."""
    if isinstance(value, list):
        return f"[{', '.join(map(_header_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={_header_text(item)}" for key, item in value.items()) + "}"
    return _plain_text(value)


def _plain_text(value: Json) -> str:
    return value if isinstance(value, str) else to_text(value)


def _request_body(body: Json, content_type: str) -> bytes | None:
    if body is None:
        return None
    if isinstance(body, str):
        return body.encode(_charset(content_type) or "utf-8")
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type == "application/x-www-form-urlencoded" and isinstance(body, dict):
        pairs = [
            (name, _plain_text(item))
            for name, value in body.items()
            for item in (value if isinstance(value, list) else [value])
            if item is not None
        ]
        return urlencode(pairs).encode()
    if media_type.startswith("multipart/") or media_type.endswith(("/xml", "+xml")):
        raise _CallFailed("an XML or multipart body must be given as a string")
    return encode(body)


def _timeout_seconds(fields: JsonObject, name: str) -> float:
    value = fields.get(name)
    if value is None or value == "":
        return _DEFAULT_TIMEOUT_SECONDS
    try:
        milliseconds = float(value)
    except (TypeError, ValueError, OverflowError):
        milliseconds = -1
    if not 0 <= milliseconds < 2**31:
        raise _CallFailed(f"{name} must be a number of milliseconds, from 0 to {2**31 - 1}")
    return milliseconds / 1000 or _UNLIMITED_SECONDS


async def _read_past(response: "aiohttp.ClientResponse", limit: int) -> bytes:
    """The decompressed body, or just enough of it to show that it is longer than `limit`."""
    data = bytearray()
    while len(data) <= limit and (chunk := await response.content.read(64 * 1024)):
        data += chunk
    return bytes(data)


def _charset(content_type: str) -> str | None:
    declared = _CHARSET.search(content_type)
    if not declared:
        return None
    try:
        name = codecs.lookup(declared[1]).name
        " ".encode(name)  # Raises for codecs that are not for text, such as zlib.
    except (LookupError, ValueError):
        return None
    return None if name in _NOT_CHARSETS else name


def _decode_text(data: bytes, content_type: str) -> str:
    charset = _charset(content_type) or ("utf-8" if "json" in content_type.lower() else None)
    if charset:
        return _well_formed(data.decode(charset, "replace"))
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _well_formed(text: str) -> str:
    return text.encode(errors="replace").decode()


def _parse_body(text: str) -> Json:
    try:
        value = decode(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return text if text.strip() else ""
    if value is None or isinstance(value, bool):
        # Conductor gives these three as text.
        return to_text(value)
    # The output wraps the body in two more levels.
    too_deep = isinstance(value, dict | list) and nests_deeper_than(_MAX_OUTPUT_DEPTH - 2, value, text)
    return text if too_deep else value


def _output(response: "aiohttp.ClientResponse", body: Json) -> JsonObject:
    # As in Conductor, the headers that describe a compressed body go once it is decompressed.
    compressed = response.headers.get("Content-Encoding", "").lower() in ("gzip", "deflate", "br", "zstd")
    hidden = ("content-encoding", "content-length", "content-md5") if compressed else ()
    spellings: dict[str, str] = {}
    headers: dict[str, list[str]] = {}
    for raw_name, raw_value in response.raw_headers:
        name = raw_name.decode("latin-1")
        if name.lower() not in hidden:
            headers.setdefault(spellings.setdefault(name.lower(), name), []).append(_decode_text(raw_value, ""))
    try:
        phrase = HTTPStatus(response.status).phrase
    except ValueError:
        phrase = _well_formed(response.reason or "")
    return {"response": {"statusCode": response.status, "reasonPhrase": phrase, "headers": headers, "body": body}}


def call_failure(detail: str) -> CallResult:
    detail = _well_formed(detail)
    reason = f"Failed to invoke HTTP task due to: {detail}"
    return CallResult({"response": detail}, reason[:_MAX_REASON_CHARACTERS])


def _may_pass(error: Exception) -> bool:
    """Whether the same call might succeed later: the peer is down, slow, or was cut off."""
    import aiohttp

    is_lasting = isinstance(error, AddressRefused | aiohttp.ClientSSLError)
    return not is_lasting and isinstance(
        error, TimeoutError | aiohttp.ClientConnectionError | aiohttp.ClientPayloadError
    )


def _describe(error: Exception) -> str:
    import aiohttp

    match error:
        case _CallFailed():
            return str(error)
        case AddressRefused():
            return f"the address is refused: {error}"
        case aiohttp.ConnectionTimeoutError():
            return "Connect timed out"
        case aiohttp.SocketTimeoutError():
            return "Read timed out"
        case TimeoutError():
            return "the call as a whole timed out"
        case aiohttp.ClientConnectorCertificateError(certificate_error=ssl.SSLCertVerificationError() as cause):
            return f"the TLS certificate was not accepted: {cause.verify_message}"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed"
        case aiohttp.ClientConnectorDNSError():
            return "the host name could not be resolved"
        case aiohttp.ClientConnectorError():
            return os.strerror(error.errno) if error.errno else "could not connect"
        case aiohttp.TooManyRedirects():
            return f"stopped after {_MAX_REDIRECTS} redirects"
        case aiohttp.RedirectClientError():
            return "redirected to something that is not an http or https URL"
        case aiohttp.InvalidURL():
            return "the host is not valid"
        case aiohttp.ClientConnectionError():
            return "the connection was lost before the response was complete"
        case aiohttp.ClientPayloadError() | aiohttp.ClientResponseError():
            return "the response was cut short or is not valid HTTP"
    return type(error).__name__
