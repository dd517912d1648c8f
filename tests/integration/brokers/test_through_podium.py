"""What every broker guarantees, seen through a Podium server and the broker's own client.

The tests of one scheme share a server, which runs on the real clock.
"""

import asyncio
import json
import shutil
import threading
import uuid

import pytest

from podium_engine.brokers.registry import BROKERS
from podium_engine.net.brokers import Message
from podium_engine.runtime.commands import Commands
from tests.integration.brokers.replies import counting, counts_in, reply
from tests.integration.brokers.selection import in_every_run
from tests.integration.brokers.servers import SERVERS
from tests.support.definitions import event, simple, wait, workflow
from tests.support.embedded import Clock, Embedded
from tests.support.waiting import eventually, size

BY_SCHEME = {broker.name: broker for broker in BROKERS}
CASES = [(kind, scheme) for kind in SERVERS for scheme in kind.schemes if scheme in BY_SCHEME]
PAYING = workflow(wait("pay"), name="paying")
TEXT = 'ж 😀 "quoted" \\ \n'


class RealClock(Clock):
    def __call__(self, database_ms):
        return database_ms


class Rig:
    def __init__(self, server, scheme, database_path):
        self.server, self.scheme, self.broker = server, scheme, BY_SCHEME[scheme]
        self.is_ordered = "ordered" in server.schemes[scheme]
        self.completed, self.failed = self.new_queue(), self.new_queue()
        sources = {"completed_sources": [self.completed.source], "failed_sources": [self.failed.source]}
        self.podium = Embedded(f"sqlite:///{database_path}", RealClock(), {}, server.settings | sources)
        self.client = self.podium.engine.messaging.brokers.enabled[scheme]

    def new_queue(self):
        return self.server.new_queue(self.scheme, self.is_ordered)

    def publish(self, queue, *values, key=None):
        bodies = [each if isinstance(each, bytes) else json.dumps(each, ensure_ascii=False).encode() for each in values]
        self.server.publish(queue, bodies, key)

    def handle(self, queue, action=None):
        """Add a handler, and return it. By default it starts a run with the message's `n`."""
        action = action or {"action": "start_workflow", "start_workflow": {"name": "paying", "input": {"n": "${n}"}}}
        handler = {"name": f"on_{uuid.uuid4().hex}", "event": queue.source, "active": True, "actions": [action]}
        self.podium.call("POST", "/event", handler)
        self.server.wait_for_listener(self.podium, queue)
        return handler

    def started_by(self, queue, count):
        """Wait for this many runs, and return their `n`, oldest first."""

        def applied():
            return self.podium.get("/podium/messages", source=queue.source, outcome="APPLIED", size=1000)["results"]

        eventually(lambda: len(applied()) >= count, 60, applied)
        return [self.podium.run(each["workflowId"])["input"]["n"] for each in reversed(applied())]

    def dead_letters(self, queue, count):
        def found():
            return [each for each in self.podium.dead_letters() if each["source"] == queue.source]

        eventually(lambda: len(found()) >= count, what=found)
        return found()

    def wait_until_acknowledged(self, queue):
        eventually(lambda: not self.server.unacknowledged(queue))


@pytest.fixture(scope="module", params=CASES, ids=[scheme for _, scheme in CASES])
def rig(request, broker_servers, sqlite_template, tmp_path_factory):
    kind, scheme = request.param
    server = broker_servers(kind)
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        rig = Rig(server, scheme, shutil.copy(sqlite_template, tmp_path_factory.mktemp(scheme)))
        try:
            rig.podium.register(PAYING)
            for queue in (rig.completed, rig.failed):
                server.wait_for_listener(rig.podium, queue)
            yield rig
        finally:
            rig.podium.stop()


def where(condition):
    """Run a test only on the cases for which `condition(server class, broker)` holds. See conftest.py."""

    def mark(test):
        test.applies_to = lambda kind, scheme: condition(kind, BY_SCHEME[scheme])
        return test

    return mark


with_redelivery = where(lambda kind, broker: broker.redelivers and broker.has_source)
with_order = where(lambda kind, broker: "ordered" in kind.schemes[broker.name])


@in_every_run
def test_an_event_task_ends_once_its_message_is_confirmed(rig):
    queue = rig.new_queue()
    run_id = rig.podium.start(workflow(event("send", queue.sink, {"text": TEXT})))
    rig.podium.wait_for(run_id)
    [sent] = map(json.loads, rig.server.read(queue, 1))
    assert (sent["text"], sent["workflowInstanceId"]) == (TEXT, run_id)


def test_a_status_listener_reports_a_runs_changes_in_order(rig):
    queue = rig.new_queue()
    listened = PAYING | {"workflowStatusListenerEnabled": True, "workflowStatusListenerSink": queue.sink}
    run_id = rig.podium.start(listened)
    for action in ("pause", "resume"):
        rig.podium.call("PUT", f"/workflow/{run_id}/{action}")
    changes = [json.loads(each)["change"] for each in rig.server.read(queue, 3)]
    arrange = list if rig.is_ordered else sorted
    assert arrange(changes) == arrange(["STARTED", "PAUSED", "RESUMED"])


@in_every_run
def test_a_handler_gets_equal_messages_once_each(rig):
    rig.handle(queue := rig.new_queue())
    rig.publish(queue, {"n": TEXT}, {"n": TEXT})
    assert rig.started_by(queue, 2) == [TEXT, TEXT]
    rig.wait_until_acknowledged(queue)


@in_every_run
def test_replies_complete_and_fail_tasks(rig):
    paid, declined = rig.podium.start("paying"), rig.podium.start("paying")
    rig.publish(rig.completed, reply(paid, "pay", text=TEXT))
    rig.publish(rig.failed, reply(declined, "pay", reasonForIncompletion="No funds."))
    assert rig.podium.wait_for(paid)["output"]["text"] == TEXT
    assert "No funds." in rig.podium.wait_for(declined, "FAILED")["reasonForIncompletion"]
    assert rig.podium.get("/queue") == {"COMPLETED": rig.completed.source, "FAILED": rig.failed.source}
    assert rig.podium.get("/queue/size").keys() == {rig.completed.source, rig.failed.source}


def test_an_early_reply_is_kept_until_its_task_opens(rig):
    run_id = rig.podium.start(workflow(simple("prepare"), wait("pay")))
    rig.publish(rig.completed, reply(run_id, "pay", n=1))
    assert rig.podium.outcomes(workflowId=run_id) == ["KEPT"]
    rig.podium.complete("prepare")
    assert rig.podium.wait_for(run_id)["output"]["n"] == 1


@in_every_run
def test_bad_replies_become_dead_letters_and_block_nothing(rig):
    run_id = rig.podium.start("paying")
    rig.publish(rig.completed, b"not JSON \x00", {"no": "target"}, b'{"a": "\xff"}', reply(run_id, "pay"), key="k")
    rig.podium.wait_for(run_id)
    reasons = str(rig.dead_letters(rig.completed, 3))
    assert all(each in reasons for each in ("is not JSON", "has no externalId", "not UTF-8"))
    rig.wait_until_acknowledged(rig.completed)


def test_an_unreadable_message_is_a_dead_letter_of_its_handler(rig):
    handler = rig.handle(queue := rig.new_queue())
    rig.publish(queue, b'{"n": "\xff"}', {"n": 1}, key="k")
    assert rig.started_by(queue, 1) == [1]
    [letter] = rig.dead_letters(queue, 1)
    assert handler["name"] in str(letter) and "not UTF-8" in str(letter)


@in_every_run
def test_a_message_that_the_outbox_sends_twice_is_applied_once(rig):
    rig.handle(queue := rig.new_queue())
    first, second = (Message(str(uuid.uuid4()), "run-1", "Workflow Event", f'{{"n":{n}}}') for n in (1, 2))
    for message in (first, first, second):
        assert rig.podium.on_loop(rig.client.sink.send(queue.name, [message])) == [None]
    rig.started_by(queue, 2)
    rig.wait_until_acknowledged(queue)
    assert sorted(rig.started_by(queue, 2)) == [1, 2]


@with_redelivery
@in_every_run
def test_a_redelivery_is_recognised(rig, monkeypatch):
    source, queue, acknowledge = rig.client.source, rig.new_queue(), rig.client.source.ack

    async def lose_the_ack(destination, deliveries):
        if not queue.source.endswith(destination):
            return await acknowledge(destination, deliveries)
        monkeypatch.setattr(source, "ack", acknowledge)
        return await source.nack(destination, deliveries, 0)

    monkeypatch.setattr(source, "ack", lose_the_ack)
    rig.handle(queue)
    rig.publish(queue, {"n": 1})
    assert rig.podium.outcomes(2, source=queue.source) == ["APPLIED", "DUPLICATE"]


@with_redelivery
@in_every_run
def test_a_message_is_acknowledged_only_after_its_commit(rig, monkeypatch):
    run_id, arrived, may_commit, send = rig.podium.start("paying"), threading.Event(), threading.Event(), Commands.send

    async def send_later(*arguments):
        arrived.set()
        await asyncio.to_thread(may_commit.wait, 30)
        return await send(*arguments)

    def hold(commands, to, *rest, **named):
        return send_later(commands, to, *rest) if to == run_id else send(commands, to, *rest, **named)

    rig.wait_until_acknowledged(rig.completed)
    monkeypatch.setattr(Commands, "send", hold)
    rig.publish(rig.completed, reply(run_id, "pay"))
    assert arrived.wait(30)
    assert rig.server.unacknowledged(rig.completed) in (1, None)
    may_commit.set()
    rig.podium.wait_for(run_id)
    rig.wait_until_acknowledged(rig.completed)


@with_order
@in_every_run
def test_the_replies_of_a_key_are_applied_in_order(rig):
    run_ids = [rig.podium.start(counting(8)) for _ in range(2)]
    rig.publish(rig.completed, *(reply(each, "count", n=n) for n in range(8) for each in run_ids), key="k")
    assert [counts_in(rig.podium.wait_for(each)) for each in run_ids] == [list(range(8))] * 2


@with_order
def test_a_handler_gets_the_messages_of_a_key_in_order(rig):
    run_id = rig.podium.start(PAYING | {"variables": {"seen": []}})
    append = {"workflowId": run_id, "variables": {"seen": "${n}"}, "appendArray": True}
    rig.handle(queue := rig.new_queue(), {"action": "update_workflow_variables", "update_workflow_variables": append})
    rig.publish(queue, *({"n": [n]} for n in range(30)), key="k")
    rig.podium.outcomes(30, source=queue.source)
    assert rig.podium.run(run_id)["variables"]["seen"] == list(range(30))


def test_a_paused_handler_holds_its_messages(rig):
    handler = rig.handle(queue := rig.new_queue())
    rig.podium.call("PUT", f"/podium/handlers/{handler['name']}/pause")
    rig.publish(queue, {"n": 1})
    assert rig.podium.outcomes(source=queue.source) == ["KEPT"]
    rig.wait_until_acknowledged(queue)
    rig.podium.call("PUT", f"/podium/handlers/{handler['name']}/resume")
    assert rig.started_by(queue, 1) == [1]


@with_redelivery
def test_messages_wait_in_the_broker_while_their_handler_is_inactive(rig, monkeypatch):
    handler, released, release = rig.handle(queue := rig.new_queue()), threading.Event(), rig.client.source.release

    async def note_release(destination):
        await release(destination)
        released.set()

    monkeypatch.setattr(rig.client.source, "release", note_release)
    rig.publish(queue, {"n": 1})
    rig.started_by(queue, 1)
    rig.podium.call("PUT", "/event", handler | {"active": False})
    rig.publish(queue, {"n": 2})
    assert released.wait(40)
    assert rig.started_by(queue, 1) == [1]
    rig.podium.call("PUT", "/event", handler)
    assert rig.started_by(queue, 2) == [1, 2]


@where(lambda kind, broker: broker.name in kind.durable_schemes and size(True, kind.starts_quickly))
def test_an_outage_delays_messages_in_both_directions(rig):
    queue = rig.new_queue()
    rig.server.kill()
    try:
        run_id = rig.podium.start(workflow(event("send", queue.sink), wait("pay")))
        eventually(lambda: "cannot get its message" in str(rig.podium.get(f"/podium/workflows/{run_id}/explain")), 90)
        assert rig.podium.records(run_id) == ["send IN_PROGRESS"]
    finally:
        rig.server.start()
    rig.publish(rig.completed, reply(run_id, "pay"))
    rig.podium.wait_for(run_id, seconds=120)
    assert json.loads(rig.server.read(queue, 1)[0])["workflowInstanceId"] == run_id


@in_every_run
@where(lambda kind, broker: broker.name in size(("redis", "jsm", "amqp_queue"), ("redis",)))
def test_an_outage_opens_the_sinks_circuit_and_a_probe_closes_it(rig):
    podium, queue = rig.podium, rig.new_queue()
    rig.server.kill()
    try:
        run_ids = [podium.start(workflow(event("send", queue.sink))) for _ in range(6)]
        eventually(lambda: [each["waiting"] for each in podium.get("/podium/circuits")["results"]] == [6], 60)
        eventually(lambda: "CIRCUIT_OPEN" in str(podium.get(f"/podium/workflows/{run_ids[-1]}/explain")))
        assert podium.get("/podium/circuits")["results"][0]["peer"] == queue.sink
    finally:
        rig.server.start()
    for run_id in run_ids:
        podium.wait_for(run_id, seconds=120)
        assert podium.records(run_id) == ["send COMPLETED"]
    assert sorted(json.loads(each)["workflowInstanceId"] for each in rig.server.read(queue, 6)) == sorted(run_ids)
    eventually(lambda: podium.get("/podium/circuits")["total"] == 0)


@in_every_run
@where(lambda kind, broker: broker.name in size(("redis", "jsm", "amqp_queue"), ("redis",)))
def test_a_source_that_cannot_be_read_is_explained_until_it_is_back(rig):
    handler, run_id = rig.handle(rig.new_queue()), rig.podium.start("paying")

    def problems():
        reasons = rig.podium.get(f"/podium/workflows/{run_id}/explain")["reasons"]
        health = rig.podium.get(f"/podium/handlers/{handler['name']}")
        return any(
            f"Messages on {rig.completed.source}" in each["summary"] for each in reasons
        ), "sourceProblem" in health

    rig.server.kill()
    try:
        eventually(lambda: problems() == (True, True), 60, problems)
    finally:
        rig.server.start()
    rig.publish(rig.completed, reply(rig.podium.start("paying"), "pay"))
    eventually(lambda: problems() == (False, False), 90, problems)


@in_every_run
@where(lambda kind, broker: broker.name == "redis")
def test_the_size_of_a_queue_whose_broker_hangs_is_unknown(rig, monkeypatch):
    monkeypatch.setattr(rig.client.source, "depth", lambda destination: asyncio.Event().wait())
    monkeypatch.setattr("podium_engine.features.messaging.inbound.queues._DEPTH_SECONDS", 0.01)
    assert rig.podium.get("/queue/size") == {rig.completed.source: -1, rig.failed.source: -1}
