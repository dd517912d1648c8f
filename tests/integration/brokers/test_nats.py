"""What is particular to NATS and JetStream, on their real server."""

import base64
import binascii
import json
import os
import uuid

import pytest

from podium_engine.brokers.nats import CORE, JETSTREAM
from podium_engine.net.brokers import BrokerError
from tests.integration.brokers.listening import clients, history, listen, numbered, numbers_of
from tests.integration.brokers.servers.base import Queue
from tests.integration.brokers.servers.nats import NatsServer
from tests.integration.store.certificates import Authority
from tests.support.waiting import eventually

nkeys = pytest.importorskip("nkeys")


@pytest.fixture
def nats(broker_servers):
    return broker_servers(NatsServer)


@pytest.fixture
def connect(nats):
    with clients() as open_client:
        yield lambda broker=JETSTREAM, **settings: open_client(broker, **nats.settings | settings)


@pytest.fixture
def configured(nats, tmp_path):
    """Start another server, with this configuration."""
    started = []

    def start(configuration):
        started.append(NatsServer(tmp_path, configuration))
        started[-1].start()
        return started[-1]

    yield start
    for each in started:
        each.kill()


@pytest.fixture
def name():
    return f"n{uuid.uuid4().hex[:12]}"


def publish(nats, subject, *numbers):
    nats.publish(Queue(f"jsm:{subject}", ""), numbered(*numbers))


def test_a_stream_is_created_under_conductors_name_and_stores_a_resent_message_once(nats, connect, name):
    client = connect()
    assert [client.send(f"{name}.paid:group", id="m-1") for _ in range(2)] == [None, None]
    stream = nats.on_jetstream(lambda jetstream: jetstream.stream_info(f"{name.upper()}_PAID"))
    assert (stream.config.subjects, stream.state.messages) == ([f"{name}.paid"], 1)


def test_an_existing_stream_is_used_and_each_subject_and_queue_has_its_own_place(nats, connect, name):
    nats.on_jetstream(lambda jetstream: jetstream.add_stream(name=name, subjects=[f"{name}.>"]))
    client = connect()
    for n, subject in enumerate("aba"):
        assert client.send(f"{name}.{subject}", json.dumps({"n": n})) is None
    assert numbers_of(client.drain(f"{name}.a", 2)) == numbers_of(client.drain(f"{name}.a:other", 2)) == [0, 2]
    assert numbers_of(client.drain(f"{name}.*", 3)) == [0, 1, 2]


def test_conductors_stream_is_read_from_where_conductor_stopped(nats, connect, name):
    subject = f"conductor_jsm_notify_{name}"
    nats.on_jetstream(lambda jetstream: jetstream.add_stream(name=subject.upper(), subjects=[subject]))
    publish(nats, subject, 0, 1)

    async def take_one(jetstream):
        [message] = await (await jetstream.pull_subscribe(subject, "defaultQueue")).fetch(1)
        await message.ack_sync()

    nats.on_jetstream(take_one)
    assert numbers_of(connect().drain(name, 1)) == [1]


def test_a_prefix_is_put_before_each_subject(nats, connect, name):
    assert connect(jsm_subject_prefix="shop.").send(name) is None
    assert nats.read(Queue(f"jsm:shop.{name}", ""), 1) == [b'{"n":0}']


def test_the_messages_of_a_recreated_stream_are_no_duplicates(nats, embed, tmp_path):
    queue, podium = nats.new_queue("jsm"), embed(f"sqlite:///{tmp_path}/podium.db", **nats.settings)
    listen(podium, queue.source)
    nats.publish(queue, numbered(0))
    history(podium, 1)
    eventually(lambda: nats.unacknowledged(queue) == 0)

    async def recreate(jetstream):
        await jetstream.delete_stream(queue.name)
        await jetstream.add_stream(name=queue.name, subjects=[queue.name])

    nats.on_jetstream(recreate)
    nats.publish(queue, numbered(0))
    assert [outcome for outcome, _ in history(podium, 2)] == ["APPLIED", "APPLIED"]


def test_later_messages_wait_for_those_that_a_dead_server_held(nats, connect, name):
    nats.on_jetstream(lambda jetstream: jetstream.add_stream(name=name, subjects=[name, f"{name}.other"]))
    publish(nats, f"{name}.other", 9)
    publish(nats, name, 0)
    connect().receive(name)
    publish(nats, f"{name}.other", 9)
    publish(nats, name, 1, 2)
    assert numbers_of(connect().drain(name, 3)) == [0, 1, 2]


def test_a_message_that_the_stream_refuses_fails(nats, connect, name):
    nats.on_jetstream(lambda jetstream: jetstream.add_stream(name=name, subjects=[name], max_msgs=1, discard="new"))
    client = connect()
    assert client.send(name) is None
    failure = client.send(name)
    assert "maximum messages" in failure.reason and not (failure.is_final or failure.is_refusal)


def test_two_servers_share_a_plain_subjects_messages(nats, connect):
    queue, both, received = nats.new_queue("nats"), (connect(CORE), connect(CORE)), []
    assert [each.poll(queue.name) for each in both] == [[], []]
    nats.publish(queue, numbered(*range(20)))
    while len(received) < 20:
        for each in both:
            if batch := each.poll(queue.name):
                received += numbers_of(batch)
                each.run(each.source.ack(queue.name, batch))
    assert sorted(received) == list(range(20)) and [each.poll(queue.name) for each in both] == [[], []]


def test_plain_messages_are_held_up_to_a_bound_and_the_rest_are_reported(connect, name, monkeypatch):
    monkeypatch.setattr("podium_engine.brokers.nats.core.MAX_HELD_COUNT", 3)
    client = connect(CORE)
    client.poll(name)
    for n in range(5):
        assert client.send(name, json.dumps({"n": n})) is None
    with pytest.raises(BrokerError, match="2 messages were dropped"):
        client.poll(name)
    client.run(client.source.nack(name, client.receive(name), 0))
    assert numbers_of(client.drain(name, 3)) == [0, 1, 2]


def test_a_plain_subject_is_listened_to_again_after_a_restart(configured, connect):
    server = configured("#")
    client = connect(CORE, nats_url=server.url)
    client.poll("orders")
    server.kill()
    assert client.send("orders")
    server.start()
    client.poll("orders")
    assert client.send("orders") is None and numbers_of(client.drain("orders", 1)) == [0]
    assert "not enabled" in connect(nats_url=server.url).send("orders").reason


def test_a_denied_subject_is_no_success(configured, connect):
    server = configured(
        'authorization {users: [{user: a, password: b, permissions: {publish: "ok", subscribe: "ok"}}]}'
    )
    client = connect(CORE, nats_url=f"nats://a:b@127.0.0.1:{server.port}")
    assert client.send("Secret").is_refusal and client.send("ok") is None
    with pytest.raises(BrokerError, match="denied access"):
        client.poll("Secret")


def test_a_token_signs_in_at_the_first_server_that_is_up_and_a_wrong_one_is_not_shown(configured, connect, tmp_path):
    port, closed_port = configured('authorization {token: "t0ken"}').port, NatsServer(tmp_path).port
    assert connect(CORE, nats_url=f"nats://t0ken@127.0.0.1:{closed_port},nats://127.0.0.1:{port}").send("a") is None
    failure = connect(CORE, nats_url=f"nats://wrong-word@127.0.0.1:{port}").send("a")
    assert failure.reason == "NATS refused the credentials in PODIUM_NATS_URL."
    assert not (failure.is_final or failure.is_refusal)


def test_tls_checks_both_sides(nats, configured, connect, tmp_path):
    authority = Authority(tmp_path, "authority")
    authority.sign("localhost")
    authority.sign("client")
    files = 'cert_file: "localhost.crt", key_file: "localhost.key", ca_file: "authority.crt"'
    port, trust = configured(f"tls {{{files}, verify: true}}").port, f"ca_file={tmp_path}/authority.crt"
    own = f"cert_file={tmp_path}/client.crt&key_file={tmp_path}/client.key"

    def send(url):
        return connect(CORE, nats_url=url).send("a")

    assert send(f"tls://localhost:{port}?{trust}&{own}") is None
    assert "CERTIFICATE_VERIFY_FAILED" in send(f"tls://localhost:{port}?{own}").reason
    assert "mismatch" in send(f"tls://127.0.0.1:{port}?{trust}&{own}").reason
    assert send(f"tls://localhost:{port}?{trust}")
    assert "secure connection" in send(nats.url.replace("nats://", "tls://")).reason


def new_key(prefix):
    raw = bytes([nkeys.PREFIX_BYTE_SEED | prefix >> 5, (prefix & 31) << 3]) + os.urandom(32)
    seed = base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).rstrip(b"=")
    return nkeys.from_seed(bytearray(seed))


def signed(issuer, subject, kind, **claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    body = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "iat": 1, "name": kind}
    parts = {"typ": "JWT", "alg": "ed25519-nkey"}, body | {"nats": {"type": kind, "version": 2, **claims}}
    text = b".".join(encoded(json.dumps(each).encode()) for each in parts)
    return (text + b"." + encoded(issuer.sign(text))).decode()


def test_an_nkey_signs_in(configured, connect, tmp_path):
    user = new_key(nkeys.PREFIX_BYTE_USER)
    (tmp_path / "user.nk").write_bytes(user.seed)
    url = f"nats://127.0.0.1:{configured(f'authorization {{users: [{{nkey: {user.public_key.decode()}}}]}}').port}"
    assert connect(CORE, nats_url=f"{url}?nkey_file={tmp_path}/user.nk").send("a") is None
    assert "refused the credentials" in connect(CORE, nats_url=url).send("a").reason


def test_a_credentials_file_signs_in(configured, connect, tmp_path):
    operator, account, user = map(
        new_key, (nkeys.PREFIX_BYTE_OPERATOR, nkeys.PREFIX_BYTE_ACCOUNT, nkeys.PREFIX_BYTE_USER)
    )
    unlimited = dict.fromkeys(("subs", "data", "payload"), -1)
    (tmp_path / "operator.jwt").write_text(signed(operator, operator, "operator"))
    (tmp_path / "user.creds").write_text(
        f"-----BEGIN NATS USER JWT-----\n{signed(account, user, 'user', **unlimited)}\n------END NATS USER JWT------\n"
        f"\n-----BEGIN USER NKEY SEED-----\n{user.seed.decode()}\n------END USER NKEY SEED------\n"
    )
    token = signed(operator, account, "account", limits=unlimited | {"conn": -1})
    known = f'{account.public_key.decode()}: "{token}"'
    server = configured(f'operator: "operator.jwt"\nresolver: MEMORY\nresolver_preload: {{{known}}}')
    url = f"nats://127.0.0.1:{server.port}"
    assert connect(CORE, nats_url=f"{url}?creds_file={tmp_path}/user.creds").send("a") is None
    assert "refused the credentials" in connect(CORE, nats_url=url).send("a").reason
