"""The order of a consumer's calls to its source."""

import asyncio

import pytest

from podium_engine.features.messaging.inbound.consumer import Consumer
from podium_engine.net.brokers import BrokerError, Delivery, Source


class ScriptedSource(Source):
    """Returns the given batches in turn, as a partitioned log does: without waiting for earlier ones to be acked.

    A delivery is written as its ordering key and a number, such as "a1". One that begins with "_" has no key.
    """

    lease_seconds = 30

    def __init__(self, *batches):
        self.batches = [[Delivery(id, "", None if id[0] == "_" else id[0]) for id in each.split()] for each in batches]
        self.log = []
        # Applying one of these waits for its future, and raises if that does.
        self.blocked = {}
        self.has_handler = True
        self.consumer = Consumer(self, "queue", self._subscriber)

    async def receive(self, destination):
        return self.batches.pop(0)

    async def ack(self, destination, deliveries):
        self.log.append(f"ack {_ids(deliveries)}")

    async def nack(self, destination, deliveries, delay_seconds):
        self.log.append(f"nack {_ids(deliveries)} for {delay_seconds} s")

    async def extend(self, destination, deliveries):
        self.log.append(f"extend {_ids(deliveries)}")

    def block(self, id):
        return self.blocked.setdefault(id, asyncio.get_running_loop().create_future())

    async def start(self):
        """Start one `receive_once` for each batch, and let them run until they finish or block."""
        tasks = [asyncio.create_task(self.consumer.receive_once()) for _ in self.batches]
        for _ in range(20):
            await asyncio.sleep(0)
        return asyncio.gather(*tasks, return_exceptions=True)

    async def _subscriber(self):
        return self._apply if self.has_handler else None

    async def _apply(self, delivery):
        if delivery.id in self.blocked:
            await self.blocked[delivery.id]
        self.log.append(f"commit {delivery.id}")


def _ids(deliveries):
    return " ".join(each.id for each in deliveries)


def test_a_slow_delivery_holds_up_only_its_own_key_and_the_ack():
    async def scenario(source):
        slow, slow_without_key = source.block("a1"), source.block("_1")
        finished = await source.start()
        assert sorted(source.log) == ["commit _2", "commit b1"]
        slow_without_key.set_result(None)
        slow.set_result(None)
        await finished
        assert source.log[2:] == ["commit _1", "commit a1", "commit a2", "ack a1 b1 a2 _1 _2"]

    asyncio.run(scenario(ScriptedSource("a1 b1 a2 _1 _2")))


@pytest.mark.parametrize(("last", "not_waiting"), [("a4", ["commit a2", "commit a4"]), ("a?", [])])
def test_other_targets_of_a_key_do_not_wait_unless_a_target_is_unknown(last, not_waiting):
    async def scenario(source):
        target_of = {"a1": "odd", "a2": "even", "a3": "odd", "a4": "even"}.get
        source.consumer = Consumer(source, "queue", source._subscriber, lambda delivery: target_of(delivery.id))
        slow = source.block("a1")
        finished = await source.start()
        assert source.log == not_waiting
        slow.set_result(None)
        await finished
        assert source.log.index("commit a1") < source.log.index("commit a3")

    asyncio.run(scenario(ScriptedSource(f"a1 a2 a3 {last}")))


def test_batches_that_share_a_key_are_committed_and_acked_in_order():
    async def scenario(source):
        slow = source.block("a1")
        finished = await source.start()
        assert source.log == ["commit b1", "ack b1"]
        slow.set_result(None)
        await finished
        assert source.log[2:] == ["commit a1", "ack a1", "commit a2", "ack a2"]

    asyncio.run(scenario(ScriptedSource("a1", "a2", "b1")))


def test_a_batch_behind_one_that_failed_is_nacked_and_the_redelivery_is_applied():
    async def scenario(source):
        failing = source.block("a1")
        finished = await source.start()
        failing.set_exception(error := RuntimeError("a bug"))
        assert await finished == [error, 0]
        assert source.log == ["nack a1 for 30 s", "nack a2 for 0 s"]

        source.blocked.clear()
        source.batches = ScriptedSource("a1 a2").batches
        await source.consumer.receive_once()
        assert source.log[2:] == ["commit a1", "commit a2", "ack a1 a2"]

    asyncio.run(scenario(ScriptedSource("a1", "a2")))


def test_a_batch_whose_handler_was_removed_during_the_poll_is_nacked():
    class LosingItsHandler(ScriptedSource):
        async def receive(self, destination):
            self.has_handler = False
            return await super().receive(destination)

    source = LosingItsHandler("a1")
    asyncio.run(source.consumer.receive_once())
    assert source.log == ["nack a1 for 0 s"]


def test_a_lease_is_extended_until_the_commit():
    class ExtendedOnce(ScriptedSource):
        lease_seconds = 0

        async def extend(self, destination, deliveries):
            await super().extend(destination, deliveries)
            self.lease_seconds = 30
            self.blocked["a1"].set_result(None)

    async def scenario(source):
        source.block("a1")
        await source.consumer.receive_once()
        assert source.log == ["extend a1", "commit a1", "ack a1"]

    asyncio.run(scenario(ExtendedOnce("a1")))


def test_a_failed_ack_is_reported_under_its_code():
    class Denying(ScriptedSource):
        async def ack(self, destination, deliveries):
            raise BrokerError("No.", "AccessDenied")

    source = Denying("a1")
    with pytest.raises(BrokerError):
        asyncio.run(source.consumer.receive_once())
    assert (source.consumer.failures, source.log) == ({"delete": "AccessDenied"}, ["commit a1"])
