"""What is particular to Kafka, on the real server.

Outside `make test-brokers`, no other file starts Kafka, since each of pytest's workers would start its own.
"""

import asyncio
import contextlib
import json
import shutil
import signal
import time
import uuid
from urllib.parse import quote

import pytest

from podium_engine.brokers.kafka import BROKER
from podium_engine.net.address_guard import AddressGuard
from podium_engine.net.brokers import BrokerContext, BrokerError, Message
from tests.integration.brokers.replies import reply
from tests.integration.brokers.servers.base import ALL_BROKERS, SLOW, Queue
from tests.integration.brokers.servers.kafka import PASSWORD, USER, CreatingKafkaServer, KafkaServer
from tests.support.definitions import task, wait, workflow
from tests.support.waiting import eventually

SENT_AT = int(time.time()) * 1000

slow = pytest.mark.skipif(not ALL_BROKERS, reason=SLOW)


@pytest.fixture
def kafka(broker_servers):
    return broker_servers(KafkaServer, even_if_slow=True)


@pytest.fixture
def queue(kafka):
    return kafka.new_queue("kafka")


class Client:
    def __init__(self, run, topic, settings):
        self.run, self.topic = run, topic
        self.client = BROKER.client(settings, BrokerContext(AddressGuard(), None))

    def send(self, body="{}", key="run-1"):
        """Return the failure, or None."""
        try:
            return self.run(self.client.sink.send(self.topic, [Message(str(uuid.uuid4()), key, "Reply", body)]))[0]
        except BrokerError as error:
            return error.failure

    def source(self, method, *arguments):
        return self.run(getattr(self.client.source, method)(self.topic, *arguments))

    def receive(self, count=1):
        deliveries = []

        def has_enough():
            with contextlib.suppress(BrokerError):
                deliveries.extend(self.source("receive"))
            return len(deliveries) >= count

        eventually(has_enough, what=lambda: deliveries)
        return deliveries


@pytest.fixture
def connect(kafka, queue):
    clients = []
    with asyncio.Runner() as runner:

        def add(topic=queue.name, **settings):
            clients.append(Client(runner.run, topic, kafka.settings | settings))
            return clients[-1]

        yield add
        for each in clients:
            runner.run(each.client.close())


def bodies(deliveries):
    return [each.body for each in deliveries]


def secure_url(kafka, kind, password=PASSWORD):
    trust = f"?ca_file={kafka.folder}/authority.crt"
    if kind == "certificate":
        own = f"&cert_file={kafka.folder}/client.crt&key_file={kafka.folder}/client.key&key_password=key-word"
        return f"kafkas://localhost:{kafka.mutual_port}{trust}{own}"
    return f"kafkas://{USER}:{quote(password, safe='')}@localhost:{kafka.sasl_port}{trust}&sasl_mechanism={kind}"


@pytest.mark.parametrize("kind", ["certificate", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_tls_and_authentication(kafka, connect, kind):
    client = connect(kafka_url=secure_url(kafka, kind))
    assert client.send('"hello"') is None
    assert bodies(client.receive()) == ['"hello"']


@pytest.mark.parametrize("kind", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_is_a_refusal_that_does_not_quote_it(kafka, connect, kind):
    failure = connect(kafka_url=secure_url(kafka, kind, "wrong-word")).send()
    assert failure.is_refusal and "Authentication" in failure.reason and "wrong-word" not in failure.reason


def test_a_certificate_is_checked_on_both_sides(kafka, connect):
    url = secure_url(kafka, "PLAIN")
    assert "certificate verify failed" in connect(kafka_url=url.partition("?")[0]).send().reason
    assert "mismatch" in connect(kafka_url=url.replace("@localhost", "@127.0.0.1")).send().reason
    assert connect(kafka_url=secure_url(kafka, "certificate").partition("&")[0]).send()


def test_one_server_that_answers_is_enough(kafka, connect, tmp_path):
    assert connect(kafka_url=f"kafka://{KafkaServer(tmp_path).address},{kafka.address}").send() is None


def test_a_record_is_keyed_by_its_run_and_carries_its_id(kafka, queue, connect):
    client = connect()
    client.run(client.client.sink.send(queue.name, [Message("m1", "run-7", "Reply", "{}")]))
    [record] = kafka.records(queue, 1)
    assert (record.key, dict(record.headers)["podium-message-id"]) == (b"run-7", b"m1")

    kafka.publish(queue, [b"1", b"2"], "run-7", headers=list(record.headers))
    ids = [each.id for each in client.receive(3)]
    assert ids[0] == "m1" and len(set(ids)) == 3, "Records that only copy the headers are not repeats."


def test_a_record_that_is_too_large_for_kafka_fails_alone(connect):
    client = connect()
    assert client.send("1") is None
    assert client.send("2" * 2_000_000).is_final
    assert client.send("3") is None
    assert bodies(client.receive(2)) == ["1", "3"]


def test_no_offset_is_committed_past_a_record_that_is_not_acknowledged(kafka, queue, connect):
    kafka.publish(queue, [b"0", b"1", b"2"], partition=0)
    client = connect()
    first, second, third = client.receive(3)
    client.source("ack", [first, third])
    assert (kafka.committed(queue)[0], client.source("depth")) == (1, 2)
    client.source("release")

    again = connect().receive(2)
    assert [each.id for each in again] == [second.id, third.id]


def test_an_ack_from_before_a_rebalance_commits_nothing(kafka, queue, connect):
    kafka.publish(queue, [b"0"], partition=0)
    first, second = connect(), connect()
    held = first.receive()
    eventually(lambda: second.source("receive") or kafka.member_count(queue) == 2)
    first.source("ack", held)
    assert not kafka.committed(queue).get(0)


@pytest.mark.parametrize("new_count", [1, 2, 3])
def test_a_topic_that_is_created_again_is_read_from_its_start_with_new_ids(kafka, queue, connect, new_count):
    client = connect()
    kafka.publish(queue, [b"{}"] * 2, partition=0, timestamp_ms=SENT_AT)
    client.source("ack", old := client.receive(2))
    kafka.delete(queue)
    kafka.create(queue)
    kafka.publish(queue, [b"{}"] * new_count, partition=0, timestamp_ms=SENT_AT)
    assert len({each.id for each in old + client.receive(new_count)}) == 2 + new_count


def test_a_topic_is_read_once_it_exists(kafka, queue, connect):
    later = Queue(*[f"{queue.sink}-later"] * 2)
    client = connect(later.name)
    with pytest.raises(BrokerError, match="does not exist"):
        client.source("receive")
    assert client.source("depth") == 0
    kafka.create(later)
    kafka.publish(later, [b"1"])
    assert bodies(client.receive()) == ["1"]


@slow
def test_a_cluster_that_creates_topics_creates_them_for_sinks_and_sources(broker_servers, connect):
    settings = broker_servers(CreatingKafkaServer).settings
    sent_first, read_first = connect("sent-first", **settings), connect("read-first", **settings)
    assert read_first.source("receive") == []
    for client in (sent_first, read_first):
        assert client.send("1") is None
        assert bodies(client.receive()) == ["1"]


@slow
def test_a_frozen_broker_is_an_outage_and_does_not_hold_up_closing(kafka, connect):
    client, closed = connect(), connect(kafka_group="other")
    for each in (client, closed):
        assert each.send("1") is None
    closed.receive()
    client.source("ack", client.receive(2))
    kafka.process.signal_all(signal.SIGSTOP)
    try:
        closed.run(asyncio.wait_for(closed.client.close(), 30))
        failure = client.send("2")
        with pytest.raises(BrokerError):
            client.source("receive")
    finally:
        kafka.process.signal_all(signal.SIGCONT)
    assert not (failure.is_final or failure.is_refusal)
    eventually(lambda: client.send("3") is None)
    eventually(lambda: "3" in bodies(client.receive()))


def test_topics_can_share_a_group(kafka, queue, connect):
    client, other = connect(kafka_group=queue.name), kafka.new_queue("kafka")
    for each in (queue, other):
        kafka.publish(each, [each.name.encode()])
        client.topic = each.name
        client.source("ack", deliveries := client.receive())
        assert bodies(deliveries) == [each.name]


def test_releasing_a_topic_with_fetches_pending_does_not_cancel_the_caller(queue, connect):
    """In an outage, aiokafka always has such fetches, and its `stop` raises their cancellation."""
    client = connect()
    client.source("receive")

    async def release():
        consumer = client.client.source._members[queue.name].consumer
        consumer._fetcher._pending_tasks.update(fetches := [asyncio.create_task(asyncio.Event().wait()) for _ in "abc"])
        await client.client.source.release(queue.name)
        return all(each.cancelled() for each in fetches), consumer._client._sync_task

    assert client.run(release()) == (True, None)


@slow
def test_a_topic_that_is_released_in_an_outage_is_read_again_afterwards(kafka, queue, connect):
    client = connect()
    kafka.publish(queue, [b"1"])
    client.source("ack", client.receive())
    kafka.kill()
    for _ in range(5):
        with pytest.raises(BrokerError):
            client.source("receive")
        client.run(asyncio.sleep(0.2))
    client.source("release")
    kafka.start()
    kafka.publish(queue, [b"2"])
    assert bodies(client.receive()) == ["2"]


def test_records_with_no_key_keep_their_partitions_order(kafka, queue, connect):
    for partition in (0, 0, 1):
        kafka.publish(queue, [b"%d" % partition], partition=partition)
    keys = {(each.body, each.ordering_key) for each in connect().receive(3)}
    assert len(keys) == len({key for _, key in keys} - {None}) == 2


def test_aborted_records_are_not_read_and_leave_no_lag(kafka, queue, connect):
    async def send(producer):
        for body in (b"aborted", b"committed", b"aborted"):
            await producer.begin_transaction()
            await producer.send_and_wait(queue.name, body, partition=0)
            await (producer.commit_transaction() if body == b"committed" else producer.abort_transaction())

    kafka.produce(send, transactional_id=queue.name)
    client = connect()
    client.source("ack", deliveries := client.receive())
    assert bodies(deliveries) == ["committed"]
    eventually(lambda: deliveries.extend(client.source("receive")) or client.source("depth") == 0)
    assert len(deliveries) == 1


def test_compressed_records_are_read(kafka, queue, connect):
    codecs = ["gzip", "lz4", "snappy", "zstd"]
    for codec in codecs:
        body = codec.encode() * 100
        kafka.produce(lambda each, body=body: each.send_and_wait(queue.name, body, b"k"), compression_type=codec)
    assert bodies(connect().receive(4)) == [codec * 100 for codec in codecs]


def test_a_handler_reads_the_key_the_headers_and_the_payload(kafka, queue, embed, sqlite_template, tmp_path):
    podium = embed(f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}", **kafka.settings)
    podium.register(workflow(wait("pay")))

    def handler(name, **inputs):
        action = {"action": "start_workflow", "start_workflow": {"name": "flow", "input": inputs}}
        return {"name": name, "event": queue.source, "active": True, "actions": [action]}

    def inputs_of(name):
        entries = podium.get("/podium/messages", source=queue.source, outcome="APPLIED")["results"]
        inputs = [podium.run(each["workflowId"])["input"] for each in reversed(entries) if each["handler"] == name]
        return [{key: value for key, value in each.items() if "." not in key} for each in inputs]

    podium.call("POST", "/event", handler("whole", k="${key}", h="${headers.from}", p="${payload}"))
    podium.call("POST", "/event", members := handler("members", a="${payload.id}", b="${id}"))
    tried = podium.call("POST", "/podium/handlers/test", {"handler": members, "body": '{"id": 7}'}).json()
    assert json.loads(tried["actions"][0]["resolved"])["input"]["a"] == 7
    order = {"id": 7, "key": "inner"}
    kafka.publish(
        queue, [json.dumps(order).encode(), b'say "hi"', None], "k1", headers=[("from", b"shop"), ("x", None)]
    )

    podium.outcomes(6, source=queue.source)
    assert inputs_of("whole") == [{"k": "k1", "h": "shop", "p": each} for each in (order, 'say "hi"', None)]
    assert inputs_of("members") == [{"a": 7, "b": 7}]
    letter, _ = podium.dead_letters()
    podium.call("POST", f"/podium/dead-letters/{letter['id']}/replay", {"body": '{"id": 8}'})
    assert inputs_of("members")[1] == {"a": 8, "b": 8}


def test_a_run_sends_records_and_takes_a_reply(kafka, queue, embed, sqlite_template, tmp_path, monkeypatch):
    monkeypatch.setenv("PODIUM_KAFKA_URL", secure_url(kafka, "PLAIN"))
    done = kafka.new_queue("kafka")
    database = f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}"
    podium = embed(database, completed_sources=[done.source], **kafka.settings)
    request = {"topic": queue.name, "value": {"n": 2}, "bootStrapServers": kafka.address}
    tasks = (
        task("EVENT", "first", {"n": 1}, sink=queue.sink),
        task("KAFKA_PUBLISH", "second", {"kafka_request": request}),
    )
    run_id = podium.start(workflow(*tasks, wait("pay")))
    kafka.publish(done, [reply(run_id, "pay", n=3)])
    assert podium.wait_for(run_id)["output"]["n"] == 3
    assert [json.loads(each)["n"] for each in kafka.read(queue, 2)] == [1, 2]
