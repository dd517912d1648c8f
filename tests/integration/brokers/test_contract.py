"""The contract of `Sink` and `Source`. Every registered broker runs it, and so does the example broker.

Leases run on the broker's own clock, so the tests of them take a few seconds.
"""

import asyncio
import functools
import json
import time
import uuid

import pytest

from podium_engine.brokers.registry import BROKERS
from podium_engine.net.address_guard import AddressGuard
from podium_engine.net.brokers import BrokerContext, BrokerError, Message, message_body
from tests.integration.brokers import folder_broker
from tests.integration.brokers.harnesses import HARNESSES
from tests.support.waiting import eventually

ALL = [*BROKERS, folder_broker.BROKER]
AWKWARD = {"text": 'ж 😀 "quoted" \\ \n \x00 \uffff', "big": 2**70, "nested": {"empty": [], "none": None}}


def cases(*, sources=False, kind=None):
    """A source that cannot redeliver keeps nothing for a later `receive`, so only `test_through_podium` tests it."""
    chosen = [
        pytest.param((broker, each), id=f"{broker.name}-{each}")
        for broker in ALL
        if broker.name in HARNESSES and ((broker.has_source and broker.redelivers) or not sources)
        for each in HARNESSES[broker.name][1]
        if kind in (None, each)
    ]
    return pytest.mark.parametrize("subject", chosen, indirect=True)


class Subject:
    """One broker and one of its destinations, with blocking calls that all run on one event loop."""

    def __init__(self, broker, harness, is_ordered, run):
        self.broker, self.harness, self.is_ordered, self.run = broker, harness, is_ordered, run
        self.destination, self.source_name = harness.destination, harness.source or harness.destination

    @functools.cached_property
    def client(self):
        async def find_webhook(name):
            return self.harness.webhooks.get(name)

        return self.broker.client(self.harness.settings, BrokerContext(AddressGuard(), find_webhook))

    def try_send(self, *values, destination=None):
        """Return each message's outcome, whether the sink returns it or raises it for the batch."""
        messages = [Message(str(uuid.uuid4()), "run-1", "Workflow Event", message_body(each)) for each in values]
        try:
            return self.run(self.client.sink.send(destination or self.destination, messages))
        except BrokerError as error:
            return [error.failure] * len(messages)

    def send(self, *values):
        assert self.try_send(*values) == [None] * len(values)

    def source(self, method, *arguments):
        return self.run(getattr(self.client.source, method)(self.source_name, *arguments))

    def receive(self):
        return eventually(lambda: self.source("receive"))

    def drain(self, count):
        """Receive and acknowledge until `count` messages have come."""
        deliveries = []
        while len(deliveries) < count:
            deliveries += (batch := self.receive())
            self.source("ack", batch)
        return deliveries


@pytest.fixture
def subject(request):
    broker, kind = request.param
    with HARNESSES[broker.name][0](request, kind == "ordered") as harness, asyncio.Runner() as runner:
        subject = Subject(broker, harness, kind == "ordered", runner.run)
        yield subject
        if subject.client.close:
            runner.run(subject.client.close())


def numbered(count):
    return [{"n": n} for n in range(count)]


def values_of(deliveries):
    return [json.loads(each.body) for each in deliveries]


def test_every_broker_has_a_harness():
    assert HARNESSES.keys() >= {broker.name for broker in ALL}


@cases()
def test_the_declaration_matches_the_client(subject):
    assert subject.broker.is_ordered(subject.destination) == subject.is_ordered
    assert (subject.client.source is not None) == subject.broker.has_source
    assert subject.client.source or not subject.client.reply_queues


@cases()
def test_a_message_arrives_unchanged(subject):
    subject.send(AWKWARD)
    assert subject.harness.arrived(1) == [AWKWARD]


@cases()
def test_a_full_batch_arrives_and_an_ordered_destination_keeps_its_order(subject):
    sent = numbered(subject.broker.batch_size)
    subject.send(*sent)
    arrived = subject.harness.arrived(len(sent))
    assert (arrived if subject.is_ordered else sorted(arrived, key=lambda each: each["n"])) == sent


@cases()
def test_a_message_of_the_largest_size_arrives(subject):
    limit = subject.run(subject.client.sink.max_bytes(subject.destination)) or subject.broker.max_bytes
    largest = {"a": "x" * (limit - len('{"a":""}'))}
    assert limit <= subject.broker.max_bytes
    subject.send(largest)
    assert subject.harness.arrived(1) == [largest]


@cases()
def test_an_outage_fails_each_message_and_is_retried(subject):
    subject.harness.disconnect()
    assert [(each.is_final, each.is_refusal) for each in subject.try_send(*numbered(2))] == [(False, False)] * 2


@cases()
def test_a_missing_destination_is_created_or_reported_but_not_as_an_outage(subject):
    if subject.harness.missing_destination:
        [failure] = subject.try_send({}, destination=subject.harness.missing_destination)
        assert failure.is_refusal or failure.is_final
    else:
        assert subject.try_send({}, destination="not-yet-created") == [None]


@cases(sources=True)
def test_equal_messages_are_received_unchanged_with_different_ids(subject):
    subject.send(AWKWARD, AWKWARD)
    first, second = subject.drain(2)
    assert values_of([first, second]) == [AWKWARD] * 2 and first.id != second.id


@cases(sources=True, kind="ordered")
def test_the_messages_of_one_key_are_received_in_order_under_one_key(subject):
    sent = numbered(subject.broker.batch_size + 2)
    subject.send(*sent[:-2])
    subject.send(*sent[-2:])
    deliveries = subject.drain(len(sent))
    [key] = {each.ordering_key for each in deliveries}
    assert values_of(deliveries) == sent and key is not None


@cases(sources=True)
def test_a_nacked_message_is_redelivered_with_the_same_id(subject):
    subject.send({"n": 0})
    [first] = subject.receive()
    subject.source("nack", [first], 0)
    [second] = subject.receive()
    assert (second.id, second.body, second.ordering_key) == (first.id, first.body, first.ordering_key)


@cases(sources=True, kind="ordered")
def test_a_nacked_message_is_redelivered_after_its_delay_and_before_later_ones(subject):
    subject.send({"n": 0})
    batch, nacked_at = subject.receive(), time.monotonic()
    subject.source("nack", batch, 1)
    subject.send({"n": 1})
    assert values_of(subject.drain(2)) == numbered(2)
    assert time.monotonic() - nacked_at >= 1


@cases(sources=True)
def test_an_acked_message_is_not_redelivered(subject):
    subject.send({"n": 0})
    subject.drain(1)
    # The first message's lease would have expired by the time that the second one returns.
    subject.send({"n": 1})
    subject.source("nack", subject.receive(), subject.client.source.lease_seconds + 1)
    assert values_of(subject.receive()) == [{"n": 1}]


@cases(sources=True)
def test_an_extended_message_is_not_redelivered(subject):
    source, destination = subject.client.source, subject.source_name

    async def receive_some():
        while not (deliveries := await source.receive(destination)):
            pass
        return deliveries

    async def hold_past_the_lease(batch):
        receiving = asyncio.create_task(receive_some())
        for _ in range(5):
            await asyncio.sleep(source.lease_seconds / 3)
            await source.extend(destination, batch)
        await source.ack(destination, batch)
        await subject.client.sink.send(subject.destination, [Message("marker", "run-1", "Workflow Event", '{"n":1}')])
        return await asyncio.wait_for(receiving, 30)

    subject.send({"n": 0})
    assert values_of(subject.run(hold_past_the_lease(subject.receive()))) == [{"n": 1}]


@cases(sources=True)
def test_depth_is_the_number_of_waiting_messages_or_unknown(subject):
    subject.send(*numbered(3))
    assert subject.source("depth") in (3, None)


@cases(sources=True)
def test_receiving_during_an_outage_raises_a_broker_error_with_a_code(subject):
    subject.harness.disconnect()
    with pytest.raises(BrokerError) as raised:
        subject.source("receive")
    assert raised.value.code.replace(".", "").isidentifier()
