"""Fetching the body of an incoming message that is only a pointer to S3."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator

from msgspec.structs import replace

from podium_engine.features.messaging.broker_clients import BrokerClients
from podium_engine.features.messaging.inbound.envelopes import s3_address, with_content
from podium_engine.model.errors import Conflict, Full, Invalid, Unavailable
from podium_engine.model.messages import Origin
from podium_engine.model.payload import MAX_PAYLOAD_BYTES
from podium_engine.model.wire.large_bodies import check_decodable
from podium_engine.net.brokers import StoredBody
from podium_engine.runtime.memory import MemoryBudget, Reservation

# Spares other messages from being parsed once more.
_MAY_BE_POINTER = re.compile("s3key", re.IGNORECASE)


class Pointers:
    def __init__(self, brokers: BrokerClients, memory: MemoryBudget) -> None:
        self._brokers = brokers
        self._memory = memory

    def address_in(self, origin: Origin) -> str | None:
        """Return where the message's body is, if it is a pointer that its broker can follow."""
        client = self._brokers.enabled.get(origin.source.partition(":")[0])
        return s3_address(origin.body) if client and client.open_body and _MAY_BE_POINTER.search(origin.body) else None

    @contextlib.asynccontextmanager
    async def followed(self, origin: Origin, address: str) -> AsyncIterator[Origin]:
        """Give the message with its real body. Raise `Invalid` if that cannot be had, or `Unavailable` in an outage."""
        open_body = self._brokers.enabled[origin.source.partition(":")[0]].open_body
        assert open_body
        with self._memory.reservation("calls", is_urgent=True) as reservation:
            try:
                async with open_body(address) as stored:
                    text = await _read(address, stored, reservation)
            except (Unavailable, Full) as error:
                # Someone waits for a replay, whereas a message is tried until it can be read.
                raise (Conflict if origin.replay else Unavailable)(str(error)) from None
            yield replace(origin, body=with_content(origin.body, text))


async def _read(address: str, stored: StoredBody, reservation: Reservation) -> str:
    if stored.size > MAX_PAYLOAD_BYTES:
        raise Invalid.at("", f"The body in {address} is {stored.size} bytes; the limit is {MAX_PAYLOAD_BYTES}.")
    await reservation.grow(stored.size)
    content = b"".join([chunk async for chunk in stored.chunks])
    for needed in check_decodable(content):
        await (reservation.grow(needed) if needed else asyncio.sleep(0))
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        raise Invalid.at("", f"The body in {address} is not UTF-8 text: see byte {error.start}.") from None
