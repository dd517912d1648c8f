"""Sending a response that the engine has written in advance, and that may be too large for memory."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Raw
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from podium_api.http.messages import json_response
from podium_api.http.transfers.large_responses import LargeResponse
from podium_engine.features.runs.spool import Spool
from podium_engine.model.errors import Full, Invalid, Unavailable


class _SpooledResponse(StreamingResponse):
    def __init__(self, spool: Spool) -> None:
        super().__init__(spool.chunks(), headers={"content-length": str(spool.size)}, media_type="application/json")
        self._spool = spool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._spool:
            await super().__call__(scope, receive, send)


class _SpooledLargeResponse(LargeResponse):
    def __init__(self, spool: Spool) -> None:
        super().__init__(spool.chunks)
        self._spool = spool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._spool:
            await super().__call__(scope, receive, send)


def spooled_response(spool: Spool) -> Response:
    if spool.has_large_values:
        return _SpooledLargeResponse(spool)
    body = spool.in_memory
    return _SpooledResponse(spool) if body is None else json_response(Raw(body))


@contextmanager
def after_applying(run_id: str) -> Iterator[None]:
    """Say in the error of a read that the change before it was made, so that the caller does not repeat the change."""
    applied = f"The request was applied to workflow {run_id}, but then:"
    try:
        yield
    except (Unavailable, Full) as error:
        raise Unavailable(f"{applied} {error}") from error
    except Invalid as error:
        raise Invalid.at("", f"{applied} {error}") from error
