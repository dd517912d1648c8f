"""Reading a start or a task's result whose payload may belong in the blob store."""

from collections.abc import AsyncIterator
from typing import Generic, TypeVar

from starlette.requests import Request

from podium_api.dependencies import services_of
from podium_api.http import bodies
from podium_api.http.json_bodies import in_turns
from podium_engine.model.errors import Invalid, TooLarge
from podium_engine.model.wire.large_bodies import path_to_payload, read_with_payload
from podium_engine.runtime.payloads.service import NEEDS_A_STORE, Received
from podium_engine.runtime.payloads.splitting import MAX_REST_BYTES

T = TypeVar("T")

# Half as much again as the largest payload, for JSON that is written with spaces and escapes.
MAX_BODY_BYTES = 150 * 1024 * 1024
# What reading holds in memory besides the body: a chunk of it, and pages on their way to a file.
_HOLDING_BYTES = 3 * 1024 * 1024
_CHUNK_BYTES = 256 * 1024


class OversizedPayload(Invalid, Generic[T]):
    def __init__(self, request: T, place: str, problem: str) -> None:
        """`request` lacks what is at `place`. A start is refused with this, and a result fails its task."""
        super().__init__(Invalid.at(place, problem).violations)
        self.request = request
        self.place = place
        self.reason = f"The {'output' if place == 'input' else f'member {place} of the result'} {problem}"


async def read_streamed(request: Request, shape: type[T], refusal: TooLarge) -> T:
    """Read a body that `refusal` says is too large to hold in memory."""
    body: bodies.Body = request.scope["body"]
    payloads = services_of(request).payloads
    if not payloads.has_store:
        raise TooLarge(f"{refusal} {NEEDS_A_STORE}")
    if body.declared > MAX_BODY_BYTES:
        raise _too_long()
    # A result is read to its end, since the members that say which task to fail may come last.
    is_result = body.reservation.is_urgent

    async def chunks() -> AsyncIterator[bytes]:
        size = 0
        async for chunk in body.chunks(holding_bytes=_HOLDING_BYTES):
            if (size := size + len(chunk)) > MAX_BODY_BYTES and not is_result:
                raise _too_long()
            yield chunk

    received = await payloads.receive(chunks(), path_to_payload(shape), stops_at_limit=not is_result)
    return await _request_of(request, shape, received)


async def read_if_over_threshold(request: Request, shape: type[T], content: bytes) -> T | None:
    """Return None if the payload belongs in the database, or if the usual way of reading has the better error."""

    async def chunks() -> AsyncIterator[bytes]:
        for start in range(0, len(content), _CHUNK_BYTES):
            yield content[start : start + _CHUNK_BYTES]

    payloads = services_of(request).payloads
    try:
        received = await payloads.receive(chunks(), path_to_payload(shape))
    except (Invalid, TooLarge):
        return None
    if received.size <= payloads.threshold_bytes:
        received.discard()
        return None
    request.scope["body"].discard()
    return await _request_of(request, shape, received)


async def _request_of(request: Request, shape: type[T], received: Received) -> T:
    body: bodies.Body = request.scope["body"]
    body.on_release = received.discard
    body.reservation.resize(len(received.rest))
    read = await in_turns(body, len(received.rest), read_with_payload(received.rest, shape, received.payload))
    if received.size > (payloads := services_of(request).payloads).max_bytes:
        raise OversizedPayload(read, "input", payloads.size_problem(received.size))
    if received.dropped:
        raise OversizedPayload(read, min(received.dropped), f"is larger than {MAX_REST_BYTES} bytes.")
    return read


def _too_long() -> TooLarge:
    return TooLarge(f"The request body is larger than {MAX_BODY_BYTES} bytes.")
