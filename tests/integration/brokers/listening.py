"""For tests of one broker: a handler that starts a run for each message, and a broker's client on its own."""

import asyncio
import contextlib
import json
import uuid

from podium_engine.net.address_guard import AddressGuard
from podium_engine.net.brokers import BrokerContext, BrokerError, Message
from tests.support.definitions import wait, workflow
from tests.support.waiting import eventually


def handler(event, name="on_message"):
    start = {"name": "receiver", "input": {"n": "${n}"}}
    actions = [{"action": "start_workflow", "start_workflow": start}]
    return {"name": name, "event": event, "active": True, "actions": actions}


def listen(podium, event):
    podium.register(workflow(wait("hold"), name="receiver"))
    podium.call("POST", "/event", handler(event))


def history(podium, count):
    """Wait for this many messages, and return each one's outcome and its run's input, oldest first."""

    def entries():
        found = podium.get("/podium/messages")["results"]
        return len(found) >= count and found[::-1]

    return [(each["outcome"], podium.run(each["workflowId"])["input"]) for each in eventually(entries)]


def numbered(*numbers):
    return [json.dumps({"n": n}).encode() for n in numbers]


def numbers_of(deliveries):
    return [json.loads(each.body)["n"] for each in deliveries]


class Client:
    """A broker's sink and source, with blocking calls."""

    def __init__(self, client, run):
        self.sink, self.source, self.close, self.run = client.sink, client.source, client.close, run

    def send(self, destination, body='{"n":0}', id=None):
        """Return the failure, or None."""
        message = Message(id or str(uuid.uuid4()), "run-1", "Workflow Event", body)
        try:
            return self.run(self.sink.send(destination, [message]))[0]
        except BrokerError as error:
            return error.failure

    def poll(self, destination):
        return self.run(self.source.receive(destination))

    def receive(self, destination):
        return eventually(lambda: self.poll(destination))

    def drain(self, destination, count):
        deliveries = []
        while len(deliveries) < count:
            deliveries += (batch := self.receive(destination))
            self.run(self.source.ack(destination, batch))
        return deliveries


@contextlib.contextmanager
def clients():
    """Give a function that opens a broker with some settings. All its clients share one event loop."""
    opened = []
    with asyncio.Runner() as runner:

        def open_client(broker, **settings):
            opened.append(Client(broker.client(settings, BrokerContext(AddressGuard(), None)), runner.run))
            return opened[-1]

        try:
            yield open_client
        finally:
            for each in opened:
                runner.run(each.close())
