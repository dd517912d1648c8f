"""Fetching the body of an incoming message that is only a pointer to S3."""

import asyncio
import contextlib
import hashlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable

from msgspec.structs import replace

from podium_engine.features.messaging.broker_clients import BrokerClients
from podium_engine.features.messaging.inbound.envelopes import s3_address, with_content
from podium_engine.model.errors import Conflict, Full, Invalid, Unavailable
from podium_engine.model.large.reading import holds_large, inlined, large_members
from podium_engine.model.messages import Origin
from podium_engine.model.payload import MAX_PAYLOAD_BYTES, Json, JsonObject
from podium_engine.model.wire.large_bodies import check_decodable
from podium_engine.net.brokers import StoredBody
from podium_engine.runtime.memory import MemoryBudget, Reservation
from podium_engine.runtime.payloads.service import Payloads, Received

# Spares other messages from being parsed once more.
_MAY_BE_POINTER = re.compile("s3key", re.IGNORECASE)
# What is in memory of a body that is read as a stream.
_STREAMING_BYTES = 4 * 1024 * 1024


class Pointers:
    def __init__(self, brokers: BrokerClients, memory: MemoryBudget, payloads: Payloads) -> None:
        self._brokers = brokers
        self._memory = memory
        self._payloads = payloads

    def address_in(self, origin: Origin) -> str | None:
        """Return where the message's body is, if it is a pointer that its broker can follow."""
        client = self._brokers.enabled.get(origin.source.partition(":")[0])
        return s3_address(origin.body) if client and client.open_body and _MAY_BE_POINTER.search(origin.body) else None

    @contextlib.asynccontextmanager
    async def followed(self, origin: Origin, address: str) -> AsyncIterator[tuple[Origin, JsonObject | None]]:
        """Give the message with its real body. Raise `Invalid` if that cannot be had, or `Unavailable` in an outage.

        A body that is too large to decode at once is given apart, as a large payload. The message keeps its pointer.
        """
        open_body = self._brokers.enabled[origin.source.partition(":")[0]].open_body
        assert open_body
        with contextlib.ExitStack() as held:
            reservation, large = held.enter_context(self._memory.reservation("calls", is_urgent=True)), None
            try:
                async with open_body(address) as stored:
                    if stored.size <= MAX_PAYLOAD_BYTES:
                        real = replace(
                            origin, body=with_content(origin.body, await _read(address, stored, reservation))
                        )
                    else:
                        received, digest = await self._receive(address, stored, reservation)
                        held.callback(received.discard)
                        real, large = replace(origin, body_digest=digest), received.payload
                        if large is None:
                            raise Invalid.at("", f"The body in {address} is not a JSON object, as a large one must be.")
            except (Unavailable, Full) as error:
                # Someone waits for a replay, whereas a message is tried until it can be read.
                raise (Conflict if origin.replay else Unavailable)(str(error)) from None
            yield real, large

    def reading(self, large: JsonObject | None, work: Callable[[], Awaitable[None]]) -> Callable[[], Awaitable[None]]:
        """Let `work` look inside a large payload. It may be started again, up to its first effect."""
        return work if large is None else lambda: self._payloads.fetching(work)

    async def _receive(self, address: str, stored: StoredBody, reservation: Reservation) -> tuple[Received, str]:
        if stored.size > self._payloads.max_bytes:
            raise Invalid.at("", f"The body in {address} {self._payloads.size_problem(stored.size)}")
        await reservation.grow(_STREAMING_BYTES)
        digest = hashlib.sha256()

        async def chunks() -> AsyncIterator[bytes]:
            async for chunk in stored.chunks:
                await asyncio.to_thread(digest.update, chunk)
                yield chunk

        return await self._payloads.receive(chunks(), stops_at_limit=True), digest.hexdigest()


def for_condition(condition: str, payload: Json) -> Json:
    """A script takes its data whole, so leave out the large members whose names are not in its text."""

    def without_unused(value: Json) -> Json:
        if not isinstance(value, dict) or large_members(value):
            return value
        return {key: without_unused(each) for key, each in value.items() if key in condition or not holds_large(each)}

    return inlined(without_unused(payload))


async def _read(address: str, stored: StoredBody, reservation: Reservation) -> str:
    await reservation.grow(stored.size)
    content = b"".join([chunk async for chunk in stored.chunks])
    for needed in check_decodable(content):
        await (reservation.grow(needed) if needed else asyncio.sleep(0))
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        raise Invalid.at("", f"The body in {address} is not UTF-8 text: see byte {error.start}.") from None
