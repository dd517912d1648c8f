"""Sending JSON that points to large values, with those values in place."""

from collections.abc import AsyncIterator, Callable

from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from podium_engine.model.errors import Full, Invalid, Unavailable
from podium_engine.model.large.reading import Unreadable
from podium_engine.runtime.payloads.showing import Showing, without_large_values

# A request with this header set to `omit` gets a short note in place of each large value.
HEADER = b"podium-large-values"

# Each call yields the JSON anew, in pieces that cut no pointer.
Pieces = Callable[[], AsyncIterator[bytes]]


def as_asked(scope: Scope, pieces: Pieces) -> Pieces:
    async def without() -> AsyncIterator[bytes]:
        async for piece in pieces():
            yield without_large_values(piece)

    return without if scope["headers_by_name"].get(HEADER) == b"omit" else pieces


class LargeResponse(Response):
    def __init__(self, pieces: Pieces) -> None:
        super().__init__(media_type="application/json")
        self._pieces = pieces

    @staticmethod
    def of(json: bytes) -> "LargeResponse":
        async def pieces() -> AsyncIterator[bytes]:
            yield json

        return LargeResponse(pieces)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        showing: Showing = scope["context"].services.showing
        pieces = as_asked(scope, self._pieces)
        try:
            size = await showing.measure(pieces)
        except (Unavailable, Full, Invalid, Unreadable) as error:
            if scope["method"] == "GET":
                raise
            # The caller must not repeat a change.
            message = f"The request was carried out, but its response cannot be sent: {error}"
            raise (Unavailable if isinstance(error, Unavailable | Full) else Unreadable)(message) from error
        self.headers["content-length"] = str(size)
        chunks = showing.chunks(pieces())
        try:
            await StreamingResponse(chunks, headers=self.headers)(scope, receive, send)
        finally:
            await chunks.aclose()
