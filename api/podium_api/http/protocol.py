"""Uvicorn's HTTP protocol, with limits and two other changes.

It limits the size of a request's head, the time to send it, the time to read a response, and the number of connections.
It sends a response's head and body in one write. It ignores `Upgrade` headers: Java's HttpClient sends one with every
request, and Uvicorn would drop the request's body.
"""

import asyncio
import socket
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from podium_api.http.connections.limits import ConnectionLimit
from podium_api.http.connections.transport import ResponseTransport
from podium_api.http.errors import ErrorResponse
from podium_engine.model.payload import encode
from podium_engine.runtime.memory import MemoryBudget, full

MAX_HEAD_BYTES = 128 * 1024
MAX_HEAD_SECONDS = 30.0
# How long a client may read none of its response. The shorter time applies while others need the memory.
MAX_STALL_SECONDS = 30.0
MAX_STALL_SECONDS_WHEN_FULL = 4.0
# Each connection checks its deadlines this often, so that a request needs no timer of its own.
CHECK_SECONDS = 2.0
MAX_PIPELINED_REQUESTS = 64
# The scope key of a function that returns whether the client has disconnected.
CLIENT_GONE = "client_gone"
# The scope key of `BoundedHttp.respond_at_once`.
RESPOND_AT_ONCE = "respond_at_once"

_UNCOUNTED_HEAD_BYTES = 8 * 1024


def has_too_much_unsent(memory: MemoryBudget) -> bool:
    return memory.held["responses"] > memory.capacity // 2


class BoundedHttp(HttpToolsProtocol):
    def __init__(self, *, limit: ConnectionLimit, memory: MemoryBudget, **options: Any) -> None:
        super().__init__(**options)
        self._limit = limit
        self._memory = memory
        # Bytes received since the parser last produced a complete head or a body chunk, so trailers count too.
        self._unparsed_bytes = 0
        self._head_reservation = memory.reservation("unauthenticated_requests")
        # A request that starts once the client has read the previous response.
        self._deferred: tuple[RequestResponseCycle, Any] | None = None
        # What the connection was waiting for at the last check, and since when.
        self._waiting_for: tuple[str, int] | None = None
        self._waiting_since = 0.0
        self._requests = 0
        # The start of a 200 response, and the headers that it was made from. Uvicorn replaces those every second.
        self._head = b""
        self._default_headers: object = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._writer = ResponseTransport(transport, self._memory.reservation("responses"))
        self.transport = cast(asyncio.Transport, self._writer)
        self._next_check = self.loop.call_later(CHECK_SECONDS, self._check_deadlines)
        self._limit.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        self._limit.remove(self)
        self._head_reservation.release()
        self._writer.resume()
        self._deferred = None
        super().connection_lost(exc)

    def abort(self) -> None:
        self.transport.abort()

    def pause_writing(self) -> None:
        self._writer.is_paused = True
        super().pause_writing()

    def resume_writing(self) -> None:
        self._writer.resume()
        super().resume_writing()
        if deferred := self._deferred:
            self._deferred = None
            super()._start_asgi_task(*deferred)
        elif self.cycle and self.cycle.response_complete:
            self._limit.mark_idle(self)

    def on_response_complete(self) -> None:
        if self.cycle.response_complete and not self.flow.write_paused:
            self._limit.mark_idle(self)
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            # Uvicorn would also set a timer for an idle connection, which `_check_deadlines` makes needless.
            self.flow.resume_reading()

    def respond_at_once(self, scope: object, content_type: bytes, body: bytes) -> bool:
        """Send a whole 200 response without ASGI's messages. Return False if this one has to go the usual way."""
        cycle = self.cycle
        if cycle.scope is not scope or cycle.disconnected or not cycle.keep_alive or self.flow.write_paused:
            return False
        if cycle.default_headers is not self._default_headers:
            self._default_headers = cycle.default_headers
            self._head = STATUS_LINE[200] + b"".join(b"%s: %s\r\n" % each for each in cycle.default_headers)
        cycle.response_started = cycle.response_complete = True
        cycle.waiting_for_100_continue = False
        self._writer.write(
            b"%scontent-length: %d\r\ncontent-type: %s\r\n\r\n%s" % (self._head, len(body), content_type, body)
        )
        self.on_response_complete()
        return True

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        if self.flow.write_paused:
            # Its response would be built, and then wait in memory without being counted.
            self._deferred = cycle, app
        else:
            super()._start_asgi_task(cycle, app)

    def _check_deadlines(self) -> None:
        self._next_check = self.loop.call_later(CHECK_SECONDS, self._check_deadlines)
        cycle: RequestResponseCycle | None = self.cycle
        if self._writer.unsent_bytes:
            is_full = self._memory.waiting or has_too_much_unsent(self._memory)
            seconds = MAX_STALL_SECONDS_WHEN_FULL if is_full and self._writer.is_paused else MAX_STALL_SECONDS
            if self._has_waited(("read", self._writer.sent_bytes), seconds):
                self._limit.note("unread_response")
                self.abort()
        elif cycle and not cycle.response_complete:
            # The route has the deadlines for reading the body and for responding.
            self._waiting_for = None
        elif self.scope and not (cycle and cycle.scope is self.scope):
            if self._has_waited(("head", self._requests), MAX_HEAD_SECONDS):
                self._limit.note("slow_head")
                self._refuse(408, f"The request's URL and headers did not arrive within {MAX_HEAD_SECONDS:g} seconds.")
        elif self._has_waited(("request", self._requests), self.timeout_keep_alive):
            self.transport.close()

    def _has_waited(self, waiting_for: tuple[str, int], seconds: float) -> bool:
        if waiting_for != self._waiting_for:
            self._waiting_for, self._waiting_since = waiting_for, self.loop.time()
        return self.loop.time() - self._waiting_since >= seconds

    def data_received(self, data: bytes) -> None:
        self._unparsed_bytes += len(data)
        self._parse(data)
        if self._unparsed_bytes > MAX_HEAD_BYTES:
            self._refuse(431, f"The request's URL and headers are larger than {MAX_HEAD_BYTES} bytes.")
        elif self._unparsed_bytes > _UNCOUNTED_HEAD_BYTES:
            self._head_reservation.resize(self._unparsed_bytes)
            if self._memory.held["unauthenticated_requests"] > self._memory.capacity // 2:
                self._limit.note("memory")
                self._refuse(429, str(full()))
        elif self._head_reservation.size:
            self._head_reservation.release()

    def _refuse(self, status: int, message: str) -> None:
        """Respond with an error and close, or only close if a response to an earlier request is still due."""
        if self.transport.is_closing():
            return
        cycle = self.cycle
        if (
            not cycle
            or cycle.response_complete
            or (cycle.more_body and not cycle.response_started and not self.pipeline)
        ):
            body = encode(ErrorResponse(status, message, socket.gethostname(), retryable=status != 431))
            self.transport.write(
                b"%s%sconnection: close\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s"
                % (STATUS_LINE[status], b"retry-after: 1\r\n" if status == 429 else b"", len(body), body)
            )
        self.transport.close()

    def _parse(self, data: bytes) -> None:
        while True:
            try:
                self.parser.feed_data(data)
            except httptools.HttpParserError:
                self.logger.warning("Invalid HTTP request received.")
                self.send_400_response("Invalid HTTP request received.")
            except httptools.HttpParserUpgrade as offer:
                if self.parser.get_method() != b"CONNECT":
                    data = self._head_without_upgrade() + data[offer.args[0] :]
                    self.parser = httptools.HttpRequestParser(self)
                    self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
                    continue
                self.send_400_response("This server is not a proxy.")
            return

    def _head_without_upgrade(self) -> bytes:
        """Rebuild the head without `Upgrade`, to parse again.

        Otherwise the parser takes the body for the new protocol.
        """
        start = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        fields = [b"%s: %s" % (name, value) for name, value in self.headers if name != b"upgrade"]
        return b"\r\n".join([start, *fields, b"", b""])

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._unparsed_bytes = 0
        self._requests += 1
        if len(self.pipeline) >= MAX_PIPELINED_REQUESTS and not self.transport.is_closing():
            self._limit.note("pipeline_limit")
            self.abort()
        if self.transport.is_closing():
            return
        if not self._limit.begin_request(self, self.url):
            self._refuse(429, "The server has too many requests in progress. Try again shortly.")
            return
        self.scope[CLIENT_GONE] = self.transport.is_closing  # type: ignore[literal-required]
        self.scope[RESPOND_AT_ONCE] = self.respond_at_once  # type: ignore[literal-required]
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        if not self.transport.is_closing():
            super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade() and not self.transport.is_closing():
            super().on_message_complete()
