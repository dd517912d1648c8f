"""What is particular to Redis streams."""

import asyncio

import pytest

from bench.programs import free_port
from podium_engine.brokers.redis import BROKER
from podium_engine.model.errors import CannotStart
from podium_engine.net.brokers import BrokerError, Message
from tests.integration.brokers.replies import counting, counts_in, reply
from tests.integration.brokers.servers.redis import RedisServer
from tests.integration.store.certificates import Authority
from tests.support.definitions import wait, workflow
from tests.support.waiting import eventually

MESSAGE = Message("id-1", "run-1", "Workflow Event", '{"card":"4111"}')


@pytest.fixture
def server(broker_servers):
    return broker_servers(RedisServer)


@pytest.fixture
def redis(server):
    with server.client() as client:
        yield client


@pytest.fixture
def queue(server):
    return server.new_queue("redis")


class Reader:
    def __init__(self, run, settings, stream):
        self.run, self.stream, self.client = run, stream, BROKER.client(settings, None)

    def __call__(self, method, *arguments):
        return self.run(getattr(self.client.source, method)(self.stream, *arguments))

    def take(self):
        self("ack", batch := eventually(lambda: self("receive")))
        return batch


@pytest.fixture
def connect(server, queue):
    """Return a new client, as another Podium server would have."""
    with asyncio.Runner() as runner:
        readers = []

        def connect(**settings):
            readers.append(Reader(runner.run, server.settings | settings, queue.name))
            return readers[-1]

        yield connect
        for reader in readers:
            runner.run(reader.client.close())


def bodies(deliveries):
    return [each.body for each in deliveries]


def identities(deliveries):
    return [(each.id, each.id_scope) for each in deliveries]


def test_a_dead_consumers_entries_come_before_newer_ones_and_it_is_removed(server, redis, queue, connect):
    server.publish(queue, [b"1"])
    dead, living = connect(redis_lease_seconds=1), connect(redis_lease_seconds=1)
    first = dead("receive")
    server.publish(queue, [b"2"])
    assert identities(living.take()) == identities(first)
    assert bodies(living.take()) == ["2"]
    assert len(redis.xinfo_consumers(queue.name, "podium")) == 1


def test_a_server_that_stops_hands_its_batch_over_at_once(server, queue, connect):
    server.publish(queue, [b"1"])
    leaving, staying = connect(redis_lease_seconds=3600), connect(redis_lease_seconds=3600)
    assert leaving("receive") and not staying("receive")
    leaving.run(leaving.client.close())
    assert bodies(staying("receive")) == ["1"]


@pytest.mark.parametrize("entry_id", ["1-1", "*"])
def test_entries_keep_their_identity_when_the_group_is_deleted(redis, queue, connect, entry_id):
    redis.xadd(queue.name, {"body": "1"}, entry_id)
    reader = connect()
    before = reader.take()
    redis.xgroup_destroy(queue.name, "podium")
    assert identities(reader.take()) == identities(before)


@pytest.mark.parametrize(("entry_id", "body"), [("1-1", "same"), ("1700000000000-0", "other")])
def test_an_id_that_repeats_in_a_new_stream_is_another_message(redis, queue, connect, entry_id, body):
    redis.xadd(queue.name, {"body": "same"}, entry_id)
    reader = connect()
    before = reader("receive")
    redis.delete(queue.name)
    redis.xadd(queue.name, {"body": body}, entry_id)
    reader("ack", before)
    after = reader.take()
    assert bodies(after) == [body] and identities(after) != identities(before)


def test_a_pending_entry_that_was_deleted_blocks_nothing(server, redis, queue, connect):
    server.publish(queue, [b"1"])
    reader = connect()
    reader("nack", reader("receive"), 0)
    redis.xtrim(queue.name, maxlen=0, approximate=False)
    server.publish(queue, [b"2"])
    assert bodies(reader.take()) == ["2"]


def test_a_batch_is_bounded_in_bytes_and_an_oversized_body_is_cut(server, queue, connect, monkeypatch):
    monkeypatch.setattr("podium_engine.brokers.redis.streams.MAX_PAYLOAD_BYTES", 20_000)
    monkeypatch.setattr("podium_engine.brokers.redis.streams._BATCH_BYTES", 30_000)
    server.publish(queue, [b"x" * 20_001, b"x" * 20_000, b"last"])
    cut, whole = connect().take()
    assert (len(cut.body), len(whole.body), whole.problem) == (10_000, 20_000, None)
    assert "20,001 bytes" in cut.problem


def test_earlier_entries_are_read_and_one_without_a_body_is_a_dead_letter(server, redis, queue, embed, tmp_path):
    entry_id = redis.xadd(queue.name, {"payload": "{}"}).decode()
    podium = embed(f"sqlite:///{tmp_path}/podium.db", completed_sources=[queue.source], **server.settings)
    [letter] = eventually(podium.dead_letters)
    assert "no field named body" in str(letter) and podium.outcomes(messageId=entry_id) == ["DEAD_LETTER"]

    run_id = podium.start(workflow(wait("pay")))
    [reason] = podium.get(f"/podium/workflows/{run_id}/explain")["reasons"]
    assert f"Or send this to {queue.source}:" in reason["message"] and "failedQueue" not in reason["sqs"]
    podium.call("POST", f"/queue/update/{run_id}/pay/COMPLETED", {"n": 1})
    assert podium.wait_for(run_id)["output"]["n"] == 1
    assert redis.xrevrange(queue.name, count=1)[0][1][b"key"] == run_id.encode()


def test_two_servers_keep_the_order_of_a_stream(server, queue, embed, postgres_url):
    first, _ = (embed(postgres_url, completed_sources=[queue.source], **server.settings) for _ in range(2))
    run_id = first.start(counting(20))
    for n in range(20):
        server.publish(queue, [reply(run_id, "count", n=n)])
    assert counts_in(first.wait_for(run_id)) == list(range(20))


def test_a_key_of_another_type_is_a_refusal_that_quotes_no_message(redis, queue, connect):
    redis.set(queue.name, "text")
    with pytest.raises(BrokerError) as raised:
        connect()("send", [MESSAGE])
    assert raised.value.failure.is_refusal and "4111" not in str(raised.value)


def test_the_documented_permissions_are_enough_and_a_denial_is_a_refusal(server, redis, queue, connect):
    commands = ("+@stream", "+@transaction", "+eval", "+exists", "+time", "+select")
    redis.execute_command("ACL SETUSER", "app", "on", ">p@ss/word", f"~{queue.name}", *commands)
    reader = connect(redis_url=f"redis://app:p%40ss%2Fword@127.0.0.1:{server.port}/1")
    assert reader("send", [MESSAGE]) == [None] and bodies(reader.take()) == [MESSAGE.body]
    with pytest.raises(BrokerError) as raised:
        reader.run(reader.client.sink.send("another", [MESSAGE]))
    assert raised.value.failure.is_refusal and "4111" not in str(raised.value)


def test_a_wrong_password_is_an_outage_and_is_not_shown(server, connect):
    with pytest.raises(BrokerError) as raised:
        connect(redis_url=f"redis://:hunter2@127.0.0.1:{server.port}")("send", [MESSAGE])
    assert raised.value.code == "AuthenticationError" and not raised.value.failure.is_refusal
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("url", ["host:1", "redis://:1/hunter2@h", "redis://:hunter2@h:x", "redis://:hunter2@h?no=1"])
def test_a_malformed_url_stops_the_server_without_showing_its_password(url):
    with pytest.raises(CannotStart, match="PODIUM_REDIS_URL") as raised:
        BROKER.client({"redis_url": url}, None)
    assert "hunter2" not in str(raised.value)


def test_tls_verifies_the_server(tmp_path, connect):
    Authority(tmp_path, "ca").sign("localhost")
    secure, port = RedisServer(tmp_path), free_port()
    files = ("--tls-cert-file", "localhost.crt", "--tls-key-file", "localhost.key")
    secure.options = ("--tls-port", port, "--tls-auth-clients", "no", *files)
    url = secure.settings["redis_url"].replace("redis:", "rediss:").replace(str(secure.port), str(port))
    by_name, trust = url.replace("127.0.0.1", "localhost"), f"?ssl_ca_certs={tmp_path}/ca.crt"
    try:
        secure.start()
        assert connect(redis_url=by_name + trust)("send", [MESSAGE]) == [None]
        for unverified in (by_name, url + trust):
            with pytest.raises(BrokerError, match="certificate"):
                connect(redis_url=unverified)("send", [MESSAGE])
    finally:
        secure.kill()
