"""Counting and tracing requests. This wraps the whole application, so it also sees requests refused before routing."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager

from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Probes and scrapes are left out: a probe's 503 is not a refused request, and its span would be noise.
_UNWATCHED = ("/health", "/api/health", "/metrics", "/actuator/")


class StatusRecorder:
    """Wraps `send` and records the response's status, which stays 0 if nothing is sent."""

    __slots__ = ("_send", "status")

    def __init__(self, send: Send) -> None:
        self._send = send
        self.status = 0

    def __call__(self, message: Message) -> Awaitable[None]:
        self.status = self.status or message.get("status", 0)
        return self._send(message)


Tracer = Callable[[Scope, StatusRecorder], AbstractContextManager[None]]


class RequestTelemetry:
    def __init__(self, app: ASGIApp, count: Callable[[str, int], None], trace: Tracer | None) -> None:
        self._app = app
        self._count = count
        self._trace = trace

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if path.startswith(_UNWATCHED) or (path.startswith("/ns/") and path.startswith(_UNWATCHED, path.find("/", 4))):
            await self._app(scope, receive, send)
            return
        response = StatusRecorder(send)
        try:
            if self._trace:
                with self._trace(scope, response):
                    await self._app(scope, receive, response)
            else:
                await self._app(scope, receive, response)
        finally:
            if response.status:
                self._count(scope["namespace"], response.status)
