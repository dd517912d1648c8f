"""Ids for messages whose producer set none. RabbitMQ says only whether a message may have been delivered before.

Each such message gets a new id, which is stored with a digest of its content before it is applied. A redelivery takes
a stored id with its digest, and each id goes to one message only. So equal messages stay separate.

That leaves one doubt after a crash: whether an acknowledgement reached the broker's disk. So an id is marked before its
acknowledgement is sent, and a marked id is never given again. A redelivery that matches only a marked id is either that
message or an equal one that was never applied, and gets a new id for which `may_be_repeat` holds. Where content is
known to repeat, the second is far more likely, so the id is removed instead of marked and the redelivery is applied.
"""

import time
import uuid
from collections import Counter, OrderedDict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from podium_engine.net.brokers import DeliveryIds

_KEEP_ACKED_SECONDS = 10
_MAX_REMEMBERED_DIGESTS = 20_000
_ABANDONED_AFTER_SECONDS = 60
# The start of a marked id's stored digest, and the end of the id of a message that may be a repeat.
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
        # For those of them that are acknowledged, when that was.
        self._acked_at: dict[str, float] = {}
        # For each recent digest, whether it came more than once.
        self._is_repeated: OrderedDict[str, bool] = OrderedDict()

    async def assign(self, messages: Sequence[Unnamed]) -> list[str]:
        redelivered = {each.digest for each in messages if each.is_redelivered}
        free: dict[str, list[str]] = {}
        sought = redelivered | {_ACKED + digest for digest in redelivered}
        found = await self._stored.find(self._queue, sought) if self._stored and sought else []
        for digest, stored_id in found:
            if stored_id not in self._given:
                free.setdefault(digest, []).append(stored_id)
        # The ids sort by time. The newest are taken, since an older one may be left from an earlier crash.
        wanted = Counter(each.digest for each in messages if each.is_redelivered)
        taken = {digest: ids[-wanted[digest.removeprefix(_ACKED)] :] for digest, ids in free.items()}
        digests: dict[str, str] = {}
        replaced: list[str] = []
        for digest, is_redelivered in messages:
            if is_redelivered and taken.get(digest):
                digests[taken[digest].pop(0)] = digest
            elif is_redelivered and taken.get(_ACKED + digest):
                replaced.append(taken[_ACKED + digest].pop())
                digests[_new_id(len(digests)) + _IN_DOUBT] = digest
            else:
                digests[_new_id(len(digests))] = digest
        counts = Counter(digests.values())
        repeated = {each for each, count in counts.items() if count > 1 or each in self._is_repeated}
        repeated |= {digest for digest, ids in free.items() if len(ids) > 1}
        expiry = time.monotonic() - _KEEP_ACKED_SECONDS
        outdated = [each for each, at in self._acked_at.items() if at < expiry or self._given[each] in repeated]
        await self._change(digests, replaced + outdated)
        for digest in counts:
            self._is_repeated[digest] = digest in repeated
            self._is_repeated.move_to_end(digest)
        while len(self._is_repeated) > _MAX_REMEMBERED_DIGESTS:
            self._is_repeated.popitem(last=False)
        return list(digests)

    async def before_ack(self, ids: Collection[str]) -> None:
        own = {each: self._given[each] for each in ids if each in self._given}
        marked = {each: _ACKED + digest for each, digest in own.items() if not self._is_repeated.get(digest)}
        await self._change(marked, [each for each in own if each not in marked])

    def after_ack(self, ids: Collection[str]) -> None:
        self._acked_at |= {each: time.monotonic() for each in ids if each in self._given}

    async def remove_acked(self) -> None:
        await self._change({}, list(self._acked_at))

    async def remove_unused(self) -> None:
        """Call this when the queue has been empty for a while, which shows that no redelivery is to come."""
        await self.remove_acked()
        if self._stored:
            await self._stored.remove_older(self._queue, _ABANDONED_AFTER_SECONDS)

    async def _change(self, added: dict[str, str], removed: list[str]) -> None:
        if self._stored and (added or removed):
            await self._stored.change(self._queue, added, removed)
        self._given |= {each: digest.removeprefix(_ACKED) for each, digest in added.items()}
        for each in removed:
            self._given.pop(each, None)
            self._acked_at.pop(each, None)


def _new_id(index: int) -> str:
    return f"{time.time_ns() // 1000:x}-{index:03}-{uuid.uuid4().hex[:12]}"
