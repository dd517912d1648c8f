"""Receiving from one destination of a broker. A delivery is acknowledged only after its effect is committed."""

import asyncio
import contextlib
import math
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Literal

from podium_engine.net.brokers import LONG_POLL_SECONDS, BrokerError, Delivery, Source
from podium_engine.runtime.background import TICK_SECONDS, until_available

# Applies a delivery, and returns once the outcome is committed.
Apply = Callable[[Delivery], Awaitable[object]]

# These are metric labels, in which an ack is called "delete".
Call = Literal["receive", "delete"]


class Consumer:
    """Several loops may run `receive_once` at a time. Batches that share an ordering key then run one after another."""

    def __init__(
        self,
        source: Source,
        destination: str,
        subscriber: Callable[[], Awaitable[Apply | None]],
        target_of: Callable[[Delivery], str | None] = lambda delivery: None,
    ) -> None:
        """`subscriber` reads from the database how to apply a delivery. It returns None if no handler is active.

        Deliveries with different targets cannot affect each other, so they need not wait even if they share a key.
        A target of None may be any.
        """
        self._target_of = target_of
        self._source = source
        self._destination = destination
        self._subscriber = subscriber
        self.has_subscriber = True
        self._is_listening = False
        self.received_count = 0
        self.error_counts: Counter[str] = Counter()
        # For each call, the code of its last failure, and the time at which that expires if the call is not repeated.
        self._failures: dict[Call, tuple[str, float]] = {}
        self._receive_error = ""
        # For each ordering key, the newest batch in flight. Its result says whether it was committed.
        self._newest_batch: dict[str, asyncio.Future[bool]] = {}

    @property
    def failures(self) -> dict[Call, str]:
        """The calls that are currently failing, each with its error code."""
        return {call: code for call, (code, until) in self._failures.items() if until > time.monotonic()}

    @property
    def receive_error(self) -> str | None:
        """Why receiving fails, if it currently does."""
        return self._receive_error if "receive" in self._failures else None

    async def receive_once(self) -> float:
        """Process one batch, and return the seconds to wait before the next."""
        # A broker may dead-letter a message after a few deliveries, so do not receive while the database is down.
        self.has_subscriber = await self._subscriber() is not None
        if not self.has_subscriber:
            self._failures.clear()
            if self._is_listening:
                await self._source.release(self._destination)
                self._is_listening = False
            return TICK_SECONDS
        self._is_listening = True
        with self._recording_failure("receive", math.inf):
            deliveries = await self._source.receive(self._destination)
        if deliveries:
            self.received_count += len(deliveries)
            await self._process(deliveries)
        return 0

    async def _process(self, deliveries: Sequence[Delivery]) -> None:
        keys = {each.ordering_key for each in deliveries if each.ordering_key is not None}
        earlier = {self._newest_batch[key] for key in keys if key in self._newest_batch}
        this_batch: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._newest_batch |= dict.fromkeys(keys, this_batch)
        is_committed = False
        try:
            is_committed = await self._commit(deliveries, earlier)
        except Exception:
            # The delay keeps a fault that persists from using up the broker's redelivery limit at once.
            with contextlib.suppress(BrokerError):
                await self._source.nack(self._destination, deliveries, self._source.lease_seconds)
            raise
        else:
            if is_committed:
                # After a failed ack the redelivery may go to another server, so this one may never ack again.
                with self._recording_failure("delete", 2 * self._source.lease_seconds + LONG_POLL_SECONDS):
                    await self._source.ack(self._destination, deliveries)
            else:
                await self._source.nack(self._destination, deliveries, 0)
        finally:
            this_batch.set_result(is_committed)
            self._newest_batch = {key: batch for key, batch in self._newest_batch.items() if batch is not this_batch}

    async def _commit(self, deliveries: Sequence[Delivery], earlier: set[asyncio.Future[bool]]) -> bool:
        """Apply the deliveries after the `earlier` batches. Return False if they must be redelivered instead."""
        extending = asyncio.create_task(self._keep_extending(deliveries))
        try:
            if earlier:
                await asyncio.wait(earlier)
            # Otherwise these would overtake the earlier messages, and committing their offset would lose those.
            if not all(batch.result() for batch in earlier):
                return False
            # The handlers may have changed during the long poll.
            if not (apply := await until_available(self._subscriber)):
                return False
            await _apply_all(apply, deliveries, self._target_of)
            return True
        finally:
            extending.cancel()

    async def _keep_extending(self, deliveries: Sequence[Delivery]) -> None:
        while True:
            await asyncio.sleep(self._source.lease_seconds / 3)
            # At worst the lease expires, and the redelivery is detected as a duplicate.
            with contextlib.suppress(BrokerError):
                await self._source.extend(self._destination, deliveries)

    @contextlib.contextmanager
    def _recording_failure(self, call: Call, expiry_seconds: float) -> Iterator[None]:
        try:
            yield
        except BrokerError as error:
            self.error_counts[error.code] += 1
            self._failures[call] = (error.code, time.monotonic() + expiry_seconds)
            if call == "receive":
                self._receive_error = str(error)
            raise
        self._failures.pop(call, None)


async def _apply_all(apply: Apply, deliveries: Sequence[Delivery], target_of: Callable[[Delivery], str | None]) -> None:
    """Apply the deliveries of each ordering key and target in order, and everything else concurrently."""
    targets = {index: target_of(each) for index, each in enumerate(deliveries) if each.ordering_key is not None}
    if None in targets.values():
        targets = dict.fromkeys(targets)
    sequences: defaultdict[object, list[Delivery]] = defaultdict(list)
    for index, delivery in enumerate(deliveries):
        sequences[(delivery.ordering_key, targets[index]) if index in targets else index].append(delivery)

    async def apply_in_order(sequence: list[Delivery]) -> None:
        for delivery in sequence:
            await apply(delivery)

    # Wait for all of them even if one fails, so that none is still being applied when the batch is redelivered.
    for result in await asyncio.gather(*map(apply_in_order, sequences.values()), return_exceptions=True):
        if result is not None:
            raise result
