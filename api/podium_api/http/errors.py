"""The one place where errors become HTTP, in Conductor's shape."""

import logging
import socket
from collections.abc import Mapping

import msgspec
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from podium_engine.features.human_tasks.model import AlreadyDecided, Decision, Discarded, TaskDiscarded
from podium_engine.model.errors import (
    BadSignature,
    Conflict,
    Forbidden,
    Full,
    Invalid,
    NotFound,
    OverQuota,
    PreconditionFailed,
    TooLarge,
    TooSlow,
    Unauthenticated,
    Unavailable,
    Violation,
)
from podium_engine.model.wire.view import View

log = logging.getLogger(__name__)

_STATUS: dict[type[Exception], int] = {
    Invalid: 400,
    ClientDisconnect: 400,
    BadSignature: 401,
    Unauthenticated: 401,
    Forbidden: 403,
    NotFound: 404,
    TooSlow: 408,
    Conflict: 409,
    PreconditionFailed: 412,
    TooLarge: 413,
    Full: 429,
    Unavailable: 503,
}
_RETRYABLE = (408, 429, 503)
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    # Otherwise the server would keep waiting for the rest of the body.
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}
_MAX_VIOLATIONS = 100
_MAX_MESSAGE_LENGTH = 2000


class ValidationError(View):
    path: str
    message: str


class ErrorResponse(View):
    status: int
    message: str
    instance: str
    retryable: bool
    validation_errors: list[ValidationError] | None = None
    error: str | None = None
    decision: Decision | None = None
    # For a HUMAN task that is no longer in its run.
    discarded: Discarded | None = None


def shortened(message: str) -> str:
    """Truncate a message, which may quote megabytes of the request."""
    return message[:_MAX_MESSAGE_LENGTH]


async def respond_to(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = Invalid([Violation(str(each["loc"][-1]), each["msg"]) for each in error.errors()])
    status = next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 500)
    message = str(error)
    headers: Mapping[str, str] | None = _HEADERS.get(status)
    if isinstance(error, HTTPException):
        status, headers = error.status_code, error.headers
        message = f"{error.detail}: {request.method} {request.scope['path']}"
    elif isinstance(error, OverQuota):
        headers = {"Retry-After": str(error.retry_after_seconds)}
    elif status == 500:
        run = {"workflow_id": request.path_params.get("workflow_id")}
        log.error("%s %s failed", request.method, request.scope["path"], exc_info=error, extra=run)
        message = "Podium failed to handle this request. The server's log has the cause."
        # Uvicorn closes the connection after an exception. Say so, or the client would lose its next request on it.
        headers = {"Connection": "close"}
    body = ErrorResponse(status, shortened(message), socket.gethostname(), retryable=status in _RETRYABLE)
    if isinstance(error, Unauthenticated):
        body.error = error.code
    if isinstance(error, AlreadyDecided):
        body.decision = error.decision
    if isinstance(error, TaskDiscarded):
        body.discarded = error.discarded
    if isinstance(error, Invalid):
        body.message = f"Validation failed. {body.message}"
        body.validation_errors = [
            ValidationError(shortened(path), shortened(cause)) for path, cause in error.violations[:_MAX_VIOLATIONS]
        ]
    return Response(msgspec.json.encode(body), status, headers, "application/json")
