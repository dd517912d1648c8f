"""Ids for messages whose producer set none. RabbitMQ says only whether a message may have been delivered before.

Each such message gets a new id, which is stored with a digest of its content before it is applied. A redelivery takes
a stored id with its digest, and each id goes to one message only. So equal messages stay separate.

That leaves one doubt after a crash: whether an acknowledgement reached the broker's disk. So before an acknowledgement
is sent, the id is replaced by a mark of its digest. A redelivery that matches only a mark is either that message or an
equal one that was never applied, and gets a new id for which `may_be_repeat` holds.
"""

import time
import uuid
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from podium_engine.net.brokers import DeliveryIds

# Far longer than RabbitMQ takes to write an acknowledgement to disk.
_KEEP_SECONDS = 120
_REMOVE_EVERY_SECONDS = 1
# The start of a mark's stored digest, and the end of the id of a message that may be a repeat.
_ACKED = "acked:"
_IN_DOUBT = "-again"


class Unnamed(NamedTuple):
    digest: str
    is_redelivered: bool


def may_be_repeat(assigned_id: str) -> bool:
    return assigned_id.endswith(_IN_DOUBT)


class Identities:
    """The ids of one consumer, which lasts as long as its channel."""

    def __init__(self, stored: DeliveryIds | None, queue: str) -> None:
        self._stored = stored
        self._queue = f"amqp:{queue}"
        # The digest of each stored id that this consumer has given to a message.
        self._given: dict[str, str] = {}
        self._next_removal = 0.0

    async def assign(self, messages: Sequence[Unnamed]) -> list[str]:
        wanted = Counter(each.digest for each in messages if each.is_redelivered)
        # Redeliveries come before new messages.
        if messages and not wanted:
            await self.remove_expired()
        free: dict[str, list[str]] = {}
        sought = {*wanted, *(_ACKED + digest for digest in wanted)}
        found = await self._stored.find(self._queue, sought) if self._stored and sought else []
        for digest, stored_id in found:
            if stored_id not in self._given:
                free.setdefault(digest, []).append(stored_id)
        # The ids sort by time. The newest are taken, since an older one may be left from an earlier crash.
        taken = {digest: free.get(digest, [])[-count:] for digest, count in wanted.items()}
        digests: dict[str, str] = {}
        for digest, is_redelivered in messages:
            if is_redelivered and taken[digest]:
                digests[taken[digest].pop(0)] = digest
            elif is_redelivered and _ACKED + digest in free:
                digests[_new_id(len(digests)) + _IN_DOUBT] = digest
            else:
                digests[_new_id(len(digests))] = digest
        if self._stored and digests:
            await self._stored.change(self._queue, digests, [])
        self._given |= digests
        return list(digests)

    async def before_ack(self, ids: Collection[str]) -> None:
        own = [each for each in ids if each in self._given]
        marks = sorted({_ACKED + self._given[each] for each in own})
        if self._stored and own:
            await self._stored.change(self._queue, {f"{mark}:{self._queue}": mark for mark in marks}, own)
        for each in own:
            del self._given[each]

    async def remove_expired(self) -> None:
        """Call this only when no redelivery is to come."""
        if self._stored and time.monotonic() >= self._next_removal:
            await self._stored.remove_older(self._queue, _KEEP_SECONDS)
            self._next_removal = time.monotonic() + _REMOVE_EVERY_SECONDS


def _new_id(index: int) -> str:
    return f"{time.time_ns() // 1000:x}-{index:03}-{uuid.uuid4().hex[:12]}"
