"""Carrying the MCP client's requests over the server's guarded session.

The client turns most HTTP failures into one vague error, and waits for ever after some. So the transport judges them
itself, and reports the first through `failure`.
"""

import asyncio
from collections.abc import AsyncIterator

import aiohttp
import httpx2
from yarl import URL

from podium_engine.plugin import AddressRefused, Shortage, TaskFailed, TryLater
from podium_engine.task_types.mcp.inputs import Server

MAX_RECEIVED_BYTES = 10 * 1024 * 1024
_TIMEOUT = aiohttp.ClientTimeout(connect=10)
# Ending a session is a courtesy, which must not hold up a result.
_CLOSING_TIMEOUT = aiohttp.ClientTimeout(total=2)
_OUTAGE_STATUSES = (408, 429, 502, 503, 504)


class GuardedTransport(httpx2.AsyncBaseTransport):
    """Serves one task."""

    def __init__(self, session: aiohttp.ClientSession, server: Server) -> None:
        self._session = session
        self.server = server
        self.failure: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        self.uses_sse = False
        # The caller sets this before it calls a tool.
        self.is_calling = False
        self.may_have_run = False
        self.last_status = 0
        self._received_bytes = 0

    def client(self, **_: object) -> httpx2.AsyncClient:
        headers = self.server.headers | {"Accept-Encoding": "identity"}
        return httpx2.AsyncClient(transport=self, headers=headers, trust_env=False, max_redirects=5)

    def outage(self, cause: str, retry_after: str | None = None) -> Exception:
        reason = f"The MCP server {self.server.name} {cause}."
        return TaskFailed(reason) if self.may_have_run else TryLater(reason, retry_after=retry_after)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        is_closing = request.method == "DELETE"
        if request.method == "GET" and not (self.uses_sse or "last-event-id" in request.headers):
            # A task has no use for the stream of a server's own notifications.
            return httpx2.Response(405)
        body = await request.aread()
        had_run = self.may_have_run
        self.may_have_run |= self.is_calling and request.method == "POST"
        try:
            response = await self._session.request(
                request.method,
                URL(str(request.url), encoded=True),
                headers=request.headers.multi_items(),
                data=body or None,
                allow_redirects=False,
                timeout=_CLOSING_TIMEOUT if is_closing else _TIMEOUT,
            )
        except (aiohttp.ClientError, OSError, Shortage) as error:
            if is_closing:
                return httpx2.Response(405)
            raise self.fail(self._failure_to_send(error, had_run)) from None
        if is_closing:
            response.close()
            return httpx2.Response(204)
        self.last_status = status = response.status
        # A proxy also answers 503 when it loses the server in the middle of a call, but then names no time.
        if status in (307, 308, 401, 403, 429) or (status == 503 and "Retry-After" in response.headers):
            self.may_have_run = had_run
        if failure := self._failure_in(response):
            response.close()
            raise self.fail(failure)
        return httpx2.Response(status, headers=response.raw_headers, stream=_Body(self, response))

    def fail(self, failure: Exception) -> Exception:
        if not self.failure.done():
            self.failure.set_result(failure)
        return failure

    def count(self, size: int) -> None:
        self._received_bytes += size
        if self._received_bytes > MAX_RECEIVED_BYTES:
            reason = f"The MCP server {self.server.name} sent more than {MAX_RECEIVED_BYTES} bytes."
            raise self.fail(TaskFailed(reason, is_terminal=True))

    def _failure_to_send(self, error: Exception, had_run: bool) -> Exception:
        if isinstance(error, aiohttp.ClientResponseError):
            return TaskFailed(f"The answer of the MCP server {self.server.name} is not HTTP.")
        if isinstance(error, aiohttp.InvalidURL):
            self.may_have_run = had_run
            return TaskFailed("mcpServer is not a valid URL.", is_terminal=True)
        unsent = AddressRefused | Shortage | aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
        if not isinstance(error, unsent):
            return self.outage("closed the connection")
        self.may_have_run = had_run
        if isinstance(error, aiohttp.ClientSSLError):
            return TaskFailed(f"TLS with the MCP server {self.server.name} failed: {error}")
        if isinstance(error, AddressRefused | Shortage) and not had_run:
            return error
        return self.outage("cannot be reached")

    def _failure_in(self, response: aiohttp.ClientResponse) -> Exception | None:
        if response.status in _OUTAGE_STATUSES:
            return self.outage(f"answered {response.status}", response.headers.get("Retry-After"))
        if response.status in (401, 403) or (self.uses_sse and response.status >= 400):
            return TaskFailed(f"The MCP server {self.server.name} answered {response.status}.")
        # The client would expand it without a limit.
        if response.headers.get("Content-Encoding", "identity").lower() != "identity":
            return TaskFailed(f"The MCP server {self.server.name} compressed its answer, though asked not to.")
        return None


class _Body(httpx2.AsyncByteStream):
    def __init__(self, transport: GuardedTransport, response: aiohttp.ClientResponse) -> None:
        self._transport = transport
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._response.content.iter_chunked(16 * 1024):
                self._transport.count(len(chunk))
                yield chunk
                await asyncio.sleep(0)
        except (aiohttp.ClientError, OSError):
            # The client resumes a stream of events where the server allows that, and otherwise reports its end.
            if self._response.content_type != "text/event-stream":
                raise self._transport.fail(self._transport.outage("closed the connection")) from None

    async def aclose(self) -> None:
        self._response.close()
