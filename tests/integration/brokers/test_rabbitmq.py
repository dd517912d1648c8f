"""What is particular to RabbitMQ, on its real server."""

import asyncio
import json
import uuid

import pytest

from podium_engine.brokers.amqp import EXCHANGE, QUEUE
from podium_engine.brokers.amqp.identities import Identities
from podium_engine.net.brokers import BrokerError
from tests.integration.brokers.listening import clients, history, listen, numbered, numbers_of
from tests.integration.brokers.replies import counting, reply
from tests.integration.brokers.selection import in_every_run
from tests.integration.brokers.servers.base import Queue
from tests.integration.brokers.servers.rabbitmq import QUOTED_PASSWORD, RabbitServer
from tests.support.definitions import wait, workflow
from tests.support.waiting import eventually

pytest.importorskip("aio_pika")


@pytest.fixture
def rabbit(broker_servers):
    return broker_servers(RabbitServer)


@pytest.fixture
def connect(rabbit):
    with clients() as open_client:
        yield lambda broker=QUEUE, url=None: open_client(broker, amqp_url=url or rabbit.url)


@pytest.fixture
def name():
    return f"n{uuid.uuid4().hex[:12]}"


def queue_named(name):
    return Queue(f"amqp_queue:{name}", f"amqp_queue:{name}")


def test_a_message_is_persistent_json_with_its_id_in_a_durable_queue(rabbit, connect, name):
    assert connect().send(name, id="m-1") is None
    # Declaring it with other arguments than it has would fail.
    rabbit.on_channel(lambda channel: channel.declare_queue(name, durable=True))
    [message] = rabbit.read_messages(queue_named(name), 1)
    assert (message.delivery_mode, message.content_type, message.message_id) == (2, "application/json", "m-1")


def test_the_options_shape_what_is_created(rabbit, connect, name):
    options = f"exchangeType=direct&routingKey=paid&bindQueueName={name}&durable=false&deliveryMode=1&maxPriority=5"
    assert connect(EXCHANGE).send(f"{name}?{options}&autoDelete=true") is None
    rabbit.on_channel(lambda channel: channel.declare_exchange(name, "direct", auto_delete=True))
    rabbit.on_channel(lambda channel: channel.declare_queue(name, auto_delete=True, arguments={"x-max-priority": 5}))
    [message] = rabbit.read_messages(queue_named(name), 1)
    assert (message.delivery_mode, message.routing_key) == (1, "paid")


def test_an_exchange_is_read_through_conductors_queue_and_a_message_that_no_queue_takes_fails(rabbit, connect, name):
    client = connect(EXCHANGE)

    async def receive_after_binding():
        receiving = asyncio.create_task(client.source.receive(f"{name}?routingKey=order.*"))
        await asyncio.to_thread(eventually, lambda: sender.send(f"{name}?routingKey=order.paid") is None)
        return await receiving

    with clients() as open_client:
        sender = open_client(EXCHANGE, amqp_url=rabbit.url)
        assert numbers_of(client.run(receive_after_binding())) == [0]
    failure = client.send(f"{name}?routingKey=refund.paid")
    assert failure.is_refusal and "No queue took" in failure.reason
    assert connect().run(connect().source.depth(f"bound_to_{name}")) == 0
    with pytest.raises(BrokerError, match="bindQueueName"):
        client.poll(f"{name}?routingKey=refund.*")


@pytest.mark.parametrize("arguments", [{"x-queue-type": "quorum"}, {"x-dead-letter-exchange": "dead"}])
def test_an_existing_queue_is_used_as_it_is(rabbit, connect, arguments):
    queue, client = rabbit.new_queue("amqp_queue", **arguments), connect()
    assert client.send(f"{queue.name}?durable=false") is None
    assert numbers_of(client.drain(queue.name, 1)) == [0]


def test_an_existing_exchange_is_used_as_it_is(rabbit, connect, name):
    rabbit.on_channel(lambda channel: channel.declare_exchange(name, "fanout"))
    assert connect(EXCHANGE).send(f"{name}?bindQueueName={name}") is None


def test_a_full_queue_delays_a_message(rabbit, connect):
    queue, client = rabbit.new_queue("amqp_queue", **{"x-max-length": 1, "x-overflow": "reject-publish"}), connect()
    assert client.send(queue.name) is None
    failure = client.send(queue.name)
    assert "did not accept" in failure.reason and not (failure.is_refusal or failure.is_final)


def test_a_deleted_queue_is_reported_and_created_again(rabbit, connect, name):
    client = connect()
    client.send(name)
    client.drain(name, 1)
    rabbit.on_channel(lambda channel: channel.queue_delete(name))
    with pytest.raises(BrokerError, match="cancelled the consumer"):
        client.poll(name)
    assert client.send(name, '{"n":1}') is None
    assert numbers_of(client.drain(name, 1)) == [1]


def test_one_server_at_a_time_reads_a_queue_and_the_next_gets_what_it_held_in_order(rabbit, connect):
    queue, first, second = rabbit.new_queue("amqp_queue"), connect(), connect()
    rabbit.publish(queue, numbered(0))
    first.run(first.source.nack(queue.name, first.receive(queue.name), 0))
    rabbit.publish(queue, numbered(1, 2))
    assert second.poll(queue.name) == []
    first.run(first.source.release(queue.name))
    assert numbers_of(second.drain(queue.name, 3)) == [0, 1, 2]


def test_equal_bodies_are_all_applied_through_a_clean_restart(rabbit, embed, database_url):
    queue, first = rabbit.new_queue("amqp_queue"), embed(database_url, **rabbit.settings)
    rabbit.publish(queue, numbered(*[0] * 300))
    listen(first, queue.source)
    eventually(lambda: first.get("/podium/messages")["totalHits"] > 70)
    first.stop()
    second = embed(database_url, **rabbit.settings)
    eventually(lambda: second.get("/podium/messages", outcome="APPLIED")["totalHits"] == 300)
    assert second.dead_letters() == []


def test_equal_bodies_and_reused_ids_are_all_applied_and_a_repeat_is_not(rabbit, embed, database_url):
    queue, podium = rabbit.new_queue("amqp_queue"), embed(database_url, **rabbit.settings)
    rabbit.publish(queue, numbered(0, 0))
    rabbit.publish(queue, numbered(1, 2, 2), message_id="same")
    listen(podium, queue.source)
    entries = history(podium, 5)
    assert [(outcome, run["n"]) for outcome, run in entries] == [
        *(("APPLIED", n) for n in (0, 0, 1, 2)),
        ("DUPLICATE", 2),
    ]
    assert entries[2][1]["conductor.event.messageId"] == "same"


def lose_connection_once(monkeypatch, owner, method):
    real = getattr(owner, method)

    async def lose_connection(*arguments, **options):
        monkeypatch.setattr(owner, method, real)
        raise BrokerError("The connection was lost.", "ConnectionFailed")

    monkeypatch.setattr(owner, method, lose_connection)


def test_a_message_with_no_id_that_was_applied_but_not_acknowledged_is_recognised(
    rabbit, embed, database_url, monkeypatch
):
    lose_connection_once(monkeypatch, Identities, "before_ack")
    queue, podium = rabbit.new_queue("amqp_queue"), embed(database_url, **rabbit.settings)
    rabbit.publish(queue, numbered(0))
    listen(podium, queue.source)
    assert [outcome for outcome, _ in history(podium, 2)] == ["APPLIED", "DUPLICATE"]
    rabbit.publish(queue, numbered(0))
    assert history(podium, 3)[2][0] == "APPLIED"


@in_every_run
def test_a_new_message_that_looks_like_a_redelivery_can_be_replayed(rabbit, embed, database_url, monkeypatch):
    queue, podium = rabbit.new_queue("amqp_queue"), embed(database_url, **rabbit.settings)
    rabbit.publish(queue, numbered(0))
    listen(podium, queue.source)
    history(podium, 1)
    lose_connection_once(monkeypatch, Identities, "assign")
    rabbit.publish(queue, numbered(0))
    [letter] = eventually(podium.dead_letters)
    assert "may be a repeat" in letter["reason"]
    podium.call("POST", f"/podium/dead-letters/{letter['id']}/replay")
    applied = podium.get("/podium/messages", outcome="APPLIED")["results"]
    assert len({each["workflowId"] for each in applied}) == 2


@in_every_run
def test_a_reply_that_may_be_a_repeat_is_a_dead_letter_only_if_it_could_take_effect(
    rabbit, embed, database_url, monkeypatch
):
    queue = rabbit.new_queue("amqp_queue")
    podium = embed(database_url, completed_sources=[queue.source], **rabbit.settings)
    ended, looping, keyed = (podium.start(each) for each in (workflow(wait("count")), counting(3), counting(3)))
    with_key = {"externalId": {"workflowId": keyed, "taskRefName": "count", "idempotencyKey": "k"}}
    bodies = [reply(ended, "count"), reply(looping, "count"), json.dumps(with_key).encode()]
    rabbit.publish(queue, bodies)
    podium.outcomes(3)
    lose_connection_once(monkeypatch, Identities, "assign")
    rabbit.publish(queue, bodies)
    assert sorted(podium.outcomes(6)) == [*["APPLIED"] * 3, "DEAD_LETTER", *["DUPLICATE"] * 2]
    [letter] = podium.dead_letters()
    assert letter["workflowId"] == looping and "may be a repeat" in letter["reason"]


def test_properties_that_cannot_be_decoded_do_not_block_the_queue(rabbit, connect, monkeypatch):
    from pamqp import encode

    queue, nanoseconds = rabbit.new_queue("amqp_queue"), (1_800_000_000 * 10**9).to_bytes(8)
    raw = {"binary": b"\x02\xff\xfe", "time": nanoseconds, "headers": b"\0\0\0\x0b\x01aT" + nanoseconds}
    real = encode.by_type
    with monkeypatch.context() as patch:
        patch.setattr(encode, "by_type", lambda value, kind: raw.get(str(value)) or real(value, kind))
        rabbit.publish(queue, numbered(0, 1), message_id="binary", correlation_id="binary")
        rabbit.publish(queue, numbered(2), timestamp="time")
        rabbit.publish(queue, numbered(3), headers="headers")
    assert numbers_of(connect().drain(queue.name, 4)) == [0, 1, 2, 3]


def test_a_user_who_may_only_read_receives_and_is_refused_a_send(rabbit, connect):
    queue, url = rabbit.new_queue("amqp_exchange"), rabbit.url.replace("podium:", "reader:")
    rabbit.publish(queue, numbered(0))
    client = connect(EXCHANGE, url)
    assert numbers_of(client.drain(queue.source.partition(":")[2], 1)) == [0]
    failure = client.send(queue.name)
    assert failure.is_refusal and "ACCESS_REFUSED" in failure.reason


def test_a_virtual_host_has_its_own_queues(rabbit, connect, name):
    url = f"{rabbit.url}shop%2Feu"
    assert connect(url=url).send(name) is None
    assert len(rabbit.read_messages(queue_named(name), 1, url)) == 1
    with pytest.raises(BrokerError, match="NOT_FOUND"):
        connect().run(connect().source.depth(name))


def test_tls_checks_both_sides_and_a_certificate_can_stand_for_the_password(rabbit, connect, name):
    trust, login = f"ca_file={rabbit.folder}/authority.crt", f"podium:{QUOTED_PASSWORD}@"
    own = f"cert_file={rabbit.folder}/client.crt&key_file={rabbit.folder}/client.key"

    def send(authority, query):
        return connect(url=f"amqps://{authority}:{rabbit.tls_port}/?{query}").send(name)

    assert send(f"{login}localhost", f"{trust}&{own}") is None
    assert send("localhost", f"{trust}&{own}&auth=external") is None
    assert "CERTIFICATE_VERIFY_FAILED" in send(f"{login}localhost", own).reason
    assert "mismatch" in send(f"{login}127.0.0.1", f"{trust}&{own}").reason
    assert send(f"{login}localhost", trust)


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("amqp://podium:wrong-word@127.0.0.1:{}/", "refused the credentials"),
        ("amqp://podium:wrong-word/x@127.0.0.1:{}/", "Percent-encode"),
        ("amqp://podium:wrong-word@127.0.0.1:{}/?ca_file=ca.crt", "amqps://"),
        ("amqp://podium:wrong-word@127.0.0.1:{}/?no_verify_ssl=1", "unknown option"),
    ],
)
def test_a_bad_url_delays_work_and_its_password_is_not_shown(rabbit, connect, name, caplog, form, cause):
    failure = connect(url=form.format(rabbit.port)).send(name)
    assert cause in failure.reason and not (failure.is_final or failure.is_refusal)
    assert "wrong-word" not in failure.reason + caplog.text


def test_a_memory_alarm_delays_sending_without_a_copy_and_does_not_stop_receiving(rabbit, connect, monkeypatch):
    incoming, outgoing, client = rabbit.new_queue("amqp_queue"), rabbit.new_queue("amqp_queue"), connect()
    rabbit.publish(incoming, numbered(0))
    rabbit.control("set_vm_memory_high_watermark", "0")
    try:
        with monkeypatch.context() as patch:
            patch.setattr("podium_engine.brokers.amqp.sink.TIMEOUT_SECONDS", 0.5)
            failures = [client.send(outgoing.name, id=each) for each in ("a", "a", "b")]
        assert all("short of memory" in each.reason and not each.is_refusal for each in failures)
        assert numbers_of(client.drain(incoming.name, 1)) == [0]
    finally:
        rabbit.control("set_vm_memory_high_watermark", "0.4")
    assert [client.send(outgoing.name, id=each) for each in ("a", "b")] == [None, None]
    assert rabbit.state(outgoing).message_count == 2
