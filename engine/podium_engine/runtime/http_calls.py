"""Makes the call of an HTTP or HTTP_POLL task, and reports it in Conductor's shapes.

The input may hold secrets. So a reason names at most the method, scheme, host and port, and never quotes one
of aiohttp's exceptions, which repeat the URL. What the peer sends back is redacted. aiohttp itself is imported at
the first call.
"""

import os
import re
import ssl
from typing import TYPE_CHECKING

import msgspec

from podium_engine.expressions.redaction import Redactor
from podium_engine.model.payload import MAX_PAYLOAD_BYTES, JsonObject
from podium_engine.model.retry_after import RETRY_AFTER_STATUSES
from podium_engine.plan.http_request import request_in
from podium_engine.runtime.address_guard import AddressGuard, AddressRefused, guard_each_hop, guarded_session
from podium_engine.runtime.http_requests import CallFailed, Request, read_request
from podium_engine.runtime.http_responses import output_of, parse_body, read_past
from podium_engine.runtime.http_text import decode_text, well_formed

if TYPE_CHECKING:
    import aiohttp
    from yarl import URL

_MAX_REDIRECTS = 20
_MAX_ERROR_BODY_BYTES = 64 * 1024
_MAX_REASON_CHARACTERS = 2000
_NO_SECRETS = Redactor(())


class CallResult(msgspec.Struct, frozen=True):
    """The task's `outputData` and, if it failed, its `reasonForIncompletion`."""

    output: JsonObject
    error: str | None = None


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
        self,
        task_input: JsonObject,
        redactor: Redactor = _NO_SECRETS,
        *,
        is_poll: bool = False,
        stored: JsonObject | None = None,
    ) -> CallResult:
        """A poll fails only if no later call could do better.

        Its output has the response whatever its status, or else an `error` that says why there was none.
        `stored` is the input without its secrets, if it has any.
        """
        fields = request_in(task_input)
        if not isinstance(fields, dict):
            return call_failure("http_request must be an object")
        if fields.get("uri") is None:
            return CallResult({}, "Missing HTTP URI. Set uri in the task's input or in its http_request.")
        if fields.get("method") is None:
            return CallResult({}, "No HTTP method specified")
        try:
            request = read_request(fields, request_in(stored or task_input))
        except CallFailed as failure:
            return call_failure(str(failure))
        except (ValueError, RecursionError):
            return call_failure("the request holds a value that cannot be encoded")
        try:
            return await self._send(request, redactor, takes_any_status=is_poll)
        except Exception as error:
            detail = redactor.message(f"I/O error on {request.summary}: {_describe(error)}")
            return CallResult({"error": well_formed(detail)}) if is_poll and _may_pass(error) else call_failure(detail)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _send(self, request: Request, redactor: Redactor, *, takes_any_status: bool) -> CallResult:
        import aiohttp

        self._session = self._session or guarded_session(self._guard)
        async with self._session.request(
            request.method,
            request.url,
            headers=request.headers,
            data=request.body,
            max_redirects=_MAX_REDIRECTS,
            middlewares=(_keep_secrets_at_origin(request), guard_each_hop(self._guard)),
            timeout=aiohttp.ClientTimeout(
                total=request.connect_seconds + request.read_seconds + self._transfer_seconds,
                connect=request.connect_seconds,
                sock_read=request.read_seconds,
            ),
        ) as response:
            content_type = response.headers.get("Content-Type", "")
            if response.status >= 400 and not takes_any_status:
                limit = min(self._max_response_bytes, _MAX_ERROR_BODY_BYTES)
                text = redactor.message(decode_text((await read_past(response, limit))[:limit], content_type))
                shown = '"' + re.sub(r"\r\n|\r|\n", "<EOL>", text) + '"' if text else "[no body]"
                head = redactor.message(f"{response.status} {response.reason} on {request.summary}")
                failure, asked = call_failure(f"{head}: {shown}"), response.headers.get("Retry-After")
                if asked and response.status in RETRY_AFTER_STATUSES:
                    failure.output["retryAfter"] = redactor.message(well_formed(asked))
                return failure
            if not (200 <= response.status < 300 or takes_any_status):
                return CallResult(redactor.data(output_of(response, None)), "No response from the remote service")
            data = await read_past(response, self._max_response_bytes)
        if len(data) > self._max_response_bytes:
            raise CallFailed(f"the response is larger than {self._max_response_bytes:,} bytes")
        body = parse_body(decode_text(data, content_type)) if data else None
        return CallResult(redactor.data(output_of(response, body)))


def _keep_secrets_at_origin(request: Request) -> "aiohttp.ClientMiddlewareType":
    """Once a redirect has left the origin, another server chooses the target, so they do not come back either."""
    has_left = False

    async def each_hop(hop: "aiohttp.ClientRequest", send: "aiohttp.ClientHandlerType") -> "aiohttp.ClientResponse":
        nonlocal has_left
        has_left |= _origin(hop.url) != _origin(request.url)
        if has_left:
            if request.has_secret_body and hop.body:
                raise CallFailed(f"it was redirected to {hop.url.origin()}, and its body holds a secret")
            for name in request.secret_headers:
                hop.headers.popall(name, None)
        return await send(hop)

    return each_hop


def _origin(url: "URL") -> tuple[str, str | None, int | None]:
    return url.scheme, url.raw_host, url.port


def call_failure(detail: str) -> CallResult:
    detail = well_formed(detail)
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
        case CallFailed():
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
