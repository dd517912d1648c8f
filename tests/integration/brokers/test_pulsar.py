"""What is particular to Pulsar, on the real server."""

import asyncio

import pytest

from podium_engine.brokers.pulsar import BROKER
from podium_engine.net.address_guard import AddressGuard
from podium_engine.net.brokers import BrokerContext, BrokerError, Message
from tests.integration.brokers.servers.pulsar import TOKEN, PulsarServer, token_for


@pytest.fixture
def pulsar(broker_servers):
    return broker_servers(PulsarServer)


def exchange(url, topic, count=1):
    """Send a message, and return the first `count` deliveries."""

    async def run():
        client, deliveries = BROKER.client({"pulsar_url": url}, BrokerContext(AddressGuard(), None)), []
        try:
            assert await client.sink.send(topic, [Message("m1", "run-1", "Reply", "{}")]) == [None]
            while len(deliveries) < count:
                deliveries += await client.source.receive(topic)
            return deliveries
        finally:
            await client.close()

    return asyncio.run(asyncio.wait_for(run(), 60))


def tls_url(pulsar, host="localhost"):
    return f"pulsar+ssl://{host}:{pulsar.tls_port}?ca_file={pulsar.folder}/authority.crt"


@pytest.mark.parametrize(
    "options",
    [f"token={TOKEN}", "token_file={0}/token", "cert_file={0}/admin.crt&key_file={0}/admin.key"],
    ids=["token", "token_file", "certificate"],
)
def test_tls_and_authentication(pulsar, options):
    (pulsar.folder / "token").write_text(f"{TOKEN}\n")
    topic = f"persistent://public/default/{pulsar.new_queue('pulsar').name}"
    assert [each.id for each in exchange(f"{tls_url(pulsar)}&{options.format(pulsar.folder)}", topic)] == ["m1"]


def test_a_role_with_no_rights_is_refused(pulsar):
    with pytest.raises(BrokerError) as raised:
        exchange(f"{tls_url(pulsar)}&token={token_for('stranger')}", pulsar.new_queue("pulsar").name)
    assert raised.value.failure.is_refusal


def test_an_invalid_token_is_named_as_a_possible_cause_and_not_quoted(pulsar):
    token = token_for("admin", b"w" * 32)
    with pytest.raises(BrokerError, match="invalid token") as raised:
        exchange(f"{tls_url(pulsar)}&token={token}", pulsar.new_queue("pulsar").name)
    assert token not in str(raised.value)


def test_the_servers_certificate_and_name_are_checked(pulsar):
    topic = pulsar.new_queue("pulsar").name
    for url in (f"{tls_url(pulsar, '127.0.0.1')}&", f"{tls_url(pulsar).partition('?')[0]}?"):
        with pytest.raises(BrokerError):
            exchange(f"{url}token={TOKEN}", topic)


def test_batched_messages_have_ids_of_their_own_and_copied_properties_are_not_repeats(pulsar):
    queue, url = pulsar.new_queue("pulsar"), pulsar.settings["pulsar_url"]
    exchange(url, queue.name)
    [sent] = pulsar.messages(queue, 1)
    assert sent.partition_key() == "run-1"
    pulsar.publish(queue, [b"1"] * 3, "run-1", properties=sent.properties())
    ids = [each.id for each in exchange(url, queue.name, 5)]
    assert (ids.count("m1"), len(set(ids))) == (2, 4)
