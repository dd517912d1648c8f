"""Making an HTTP task's call, and reporting it in Conductor's shapes.

The input may hold secrets. So a reason names at most the method, scheme, host and port, and never quotes an aiohttp
exception, since those repeat the URL. The response is redacted. aiohttp is imported at the first call, in a
thread, since that takes a fifth of a second.
"""

import asyncio
import importlib
import os
import re
import ssl
from contextlib import ExitStack
from typing import TYPE_CHECKING

from podium_engine.expressions.secrets.redaction import Redactor
from podium_engine.model.errors import Shortage
from podium_engine.model.http.charsets import CharsetError, well_formed
from podium_engine.model.http.retry_after import RETRY_AFTER_STATUSES
from podium_engine.model.jobs import CallResult
from podium_engine.model.payload import MAX_PAYLOAD_BYTES, JsonObject
from podium_engine.net.address_guard import AddressGuard, AddressRefused, guard_each_hop, guarded_session
from podium_engine.runtime.memory import MemoryBudget
from podium_engine.runtime.threads import in_thread
from podium_engine.task_types.http.content_codings import ACCEPTED_CODINGS, Truncated
from podium_engine.task_types.http.failures import call_failure
from podium_engine.task_types.http.inputs import peer_of, request_in
from podium_engine.task_types.http.peer_health import PeerWatch
from podium_engine.task_types.http.redirects import keep_secrets_at_origin, keep_targets_as_given, wait_out_shortages
from podium_engine.task_types.http.requests import CallFailed, Request, read_request
from podium_engine.task_types.http.response_memory import BodyMemory, ResponseMemory
from podium_engine.task_types.http.responses import output_of, read_body, read_error_text, reason_of
from podium_engine.task_types.http.statuses import read_status_rules

if TYPE_CHECKING:
    import aiohttp

_MAX_REDIRECTS = 20
_MAX_ERROR_BODY_BYTES = 64 * 1024
_NO_SECRETS = Redactor(())


class HttpCaller:
    def __init__(
        self,
        guard: AddressGuard,
        memory: MemoryBudget,
        *,
        max_response_bytes: int = MAX_PAYLOAD_BYTES,
        transfer_seconds: float = 60.0,
    ) -> None:
        """A whole call may take its `connectionTimeOut`, its `readTimeOut` and `transfer_seconds` more."""
        self._guard = guard
        self._memory = ResponseMemory(memory)
        self._max_response_bytes = max_response_bytes
        self._transfer_seconds = transfer_seconds
        self._session: aiohttp.ClientSession | None = None

    async def call(
        self,
        task_input: JsonObject,
        held: ExitStack,
        redactor: Redactor = _NO_SECRETS,
        *,
        is_poll: bool = False,
        stored: JsonObject | None = None,
        watch: PeerWatch | None = None,
    ) -> CallResult:
        """Make the call. With `is_poll`, it fails only if no later call could succeed.

        A poll's output has the response whatever its status, or else an `error` that says why there was none. `stored`
        is the input before its secrets were filled in, if it has any. The response's memory is reserved until `held` is
        closed. `Shortage` means that nothing was sent.
        """
        if not self._session:
            await in_thread(lambda: importlib.import_module("aiohttp"))
        fields = request_in(task_input)
        if not isinstance(fields, dict):
            return call_failure("http_request must be an object")
        if fields.get("uri") is None:
            return CallResult({}, "Missing HTTP URI. Set uri in the task's input or in its http_request.")
        if fields.get("method") is None:
            return CallResult({}, "No HTTP method specified")
        try:
            rules = read_status_rules(stored or task_input)
        except ValueError as error:
            return call_failure(str(error))
        try:
            request = read_request(fields, request_in(stored or task_input))
        except (CallFailed, CharsetError) as failure:
            return call_failure(str(failure))
        except (ValueError, RecursionError):
            return call_failure("the request holds a value that cannot be encoded")
        status, watch = None, watch or PeerWatch(0)
        deadline = asyncio.timeout(request.connect_seconds + request.read_seconds + self._transfer_seconds)
        memory = BodyMemory(self._memory, peer_of(stored or task_input), held, deadline)
        try:
            async with deadline, await self._send(request, watch.middleware(request.method, rules)) as response:
                status = response.status
                if rules.accepts(status):
                    body = await read_body(response, self._max_response_bytes, memory)
                    return CallResult(redactor.data(output_of(response, body)))
                if is_poll:
                    return await self._unaccepted_poll(response, redactor, memory)
                return await self._unaccepted(request, response, redactor, memory)
        except (Shortage, MemoryError):
            raise
        except Exception as error:
            detail = redactor.message(f"I/O error on {request.summary}: {_describe(error)}")
            if _is_transient(error):
                watch.note_outage(error, _describe(error))
                if is_poll:
                    return CallResult({"error": well_formed(detail)})
            return call_failure(detail, status)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _send(self, request: Request, watch: "aiohttp.ClientMiddlewareType") -> "aiohttp.ClientResponse":
        import aiohttp

        self._session = self._session or guarded_session(self._guard)
        has_codings = "accept-encoding" in map(str.lower, request.headers)
        return await self._session.request(
            request.method,
            request.url,
            # aiohttp would ask for whatever the installed libraries can decompress.
            headers=request.headers | ({} if has_codings else {"Accept-Encoding": ACCEPTED_CODINGS}),
            data=request.body,
            # aiohttp gives up on reaching this number, not on exceeding it.
            max_redirects=_MAX_REDIRECTS + 1,
            middlewares=(
                watch,
                keep_targets_as_given(),
                keep_secrets_at_origin(request),
                wait_out_shortages(),
                guard_each_hop(self._guard),
            ),
            timeout=aiohttp.ClientTimeout(
                total=None,
                connect=request.connect_seconds,
                sock_read=request.read_seconds,
            ),
        )

    async def _unaccepted(
        self, request: Request, response: "aiohttp.ClientResponse", redactor: Redactor, memory: BodyMemory
    ) -> CallResult:
        if response.status < 400:
            output = redactor.data(output_of(response, None)) | {"statusCode": response.status}
            return CallResult(output, "No response from the remote service")
        try:
            text = await read_error_text(response, min(self._max_response_bytes, _MAX_ERROR_BODY_BYTES), memory.grow)
            shown = '"' + re.sub(r"\r\n|\r|\n", "<EOL>", redactor.message(text)) + '"' if text else "[no body]"
        except Exception as error:
            shown = redactor.message(f"[{_describe(error)}]")
        head = redactor.message(f"{response.status} {reason_of(response)} on {request.summary}")
        failure, asked = call_failure(f"{head}: {shown}", response.status), response.headers.get("Retry-After")
        if asked and response.status in RETRY_AFTER_STATUSES:
            failure.output["retryAfter"] = redactor.message(well_formed(asked))
        return failure

    async def _unaccepted_poll(
        self, response: "aiohttp.ClientResponse", redactor: Redactor, memory: BodyMemory
    ) -> CallResult:
        """Ignore an unreadable body.

        The status decides what comes next, so a proxy's error page must not end the polling.
        """
        try:
            body = await read_body(response, self._max_response_bytes, memory)
        except Exception:
            body = None
        return CallResult(redactor.data(output_of(response, body)))


def _is_transient(error: Exception) -> bool:
    """Whether the same call might succeed later: the peer is down, slow, or was cut off."""
    import aiohttp

    is_permanent = isinstance(error, AddressRefused | aiohttp.ClientSSLError)
    return not is_permanent and isinstance(
        error, Truncated | TimeoutError | aiohttp.ClientConnectionError | aiohttp.ClientPayloadError
    )


def _describe(error: Exception) -> str:
    import aiohttp

    match error:
        case CallFailed() | CharsetError():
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
