"""What is particular to Google Pub/Sub. Those that need a server run on Google's fake."""

import asyncio
import json

import pytest

from podium_engine.brokers.pubsub import BROKER
from podium_engine.net.brokers import BrokerError, Message
from tests.integration.brokers.servers.pubsub import PubSubServer, subscription_of, topic_of
from tests.support.definitions import event, inline, wait, workflow
from tests.support.sqs import reply_body
from tests.support.waiting import eventually


@pytest.fixture
def pubsub(broker_servers):
    return broker_servers(PubSubServer)


def send(settings, destination, *keys):
    async def attempt():
        client = BROKER.client(settings, None)
        try:
            return await client.sink.send(destination, [Message(f"m{n}", key, "", "{}") for n, key in enumerate(keys)])
        finally:
            await client.close()

    return asyncio.run(attempt())


@pytest.mark.parametrize(
    ("destination", "is_sink", "is_source"),
    [
        ("orders", True, True),
        ("projects/example.com:shop/subscriptions/orders", True, True),
        ("projects/shop/topics/orders", True, False),
        ("projects/shop/orders", False, False),
        ("two words", False, False),
    ],
)
def test_a_destination_is_a_name_or_a_path(destination, is_sink, is_source):
    assert (not BROKER.sink_problem(destination), not BROKER.destination_problem(destination)) == (is_sink, is_source)


def test_a_server_on_google_cloud_starts_without_the_extra(embed, tmp_path, monkeypatch):
    monkeypatch.setattr(type(BROKER), "is_installed", property(lambda broker: broker is not BROKER))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
    server = embed(f"sqlite:///{tmp_path}/podium.db")
    run = server.wait_for(server.start(workflow(event("out", "pubsub:orders"))), "out FAILED")
    assert "pip install '.[pubsub]'" in run["tasks"][0]["reasonForIncompletion"]


def test_a_missing_credentials_file_is_an_outage(pubsub, monkeypatch, tmp_path):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", path := str(tmp_path / "key.json"))
    with pytest.raises(BrokerError, match="json was not found") as raised:
        send({"google_credentials": path}, "orders", "a")
    assert not raised.value.failure.is_final and not raised.value.failure.is_refusal


def test_messages_of_several_runs_carry_their_ids_and_ordering_keys(pubsub):
    queue = pubsub.new_queue("pubsub")
    assert send(pubsub.settings, topic_of(queue), "a", "b", "a") == [None] * 3
    found = {each.attributes["podium-message-id"]: each.ordering_key for each in pubsub.messages(queue, 3)}
    assert found == {"m0": "a", "m1": "b", "m2": "a"}


def test_a_subscription_as_a_sink_stands_for_its_topic(pubsub):
    queue = pubsub.new_queue("pubsub")
    for destination in (subscription_of(queue), f"{queue.name}-reader"):
        assert send(pubsub.settings, destination, "a") == [None]
        assert pubsub.read(queue, 1) == [b"{}"]


@pytest.mark.parametrize(("topic", "code"), [("missing", "NotFound"), ("denied", "PermissionDenied")])
def test_a_missing_or_forbidden_topic_is_a_refusal_that_names_it(pubsub, topic, code):
    [failure] = send(pubsub.settings, topic, "a")
    assert failure.is_refusal and f"/topics/{topic}: {code}" in failure.reason


def test_a_short_name_needs_a_project(pubsub):
    [failure] = send(pubsub.settings | {"google_cloud_project": ""}, "orders", "a")
    assert failure.is_final and "GOOGLE_CLOUD_PROJECT" in failure.reason


def test_an_id_that_a_restarted_emulator_reuses_is_no_duplicate(pubsub, embed, tmp_path):
    server = embed(f"sqlite:///{tmp_path}/podium.db", **pubsub.settings)
    server.register(workflow(wait("w")))
    start = {"action": "start_workflow", "start_workflow": {"name": "flow"}}
    handler = {"name": "h", "event": "pubsub:orders-reader", "active": True, "actions": [start]}
    server.call("POST", "/event", handler)
    for count in (1, 2):
        pubsub.kill()
        pubsub.start()
        assert pubsub.publish(pubsub.new_queue("pubsub", name="orders"), [json.dumps({"n": count}).encode()]) == ["m0"]
        eventually(lambda count=count: len(server.get("/podium/messages")["results"]) == count)
    assert server.outcomes(2, messageId="m0") == ["APPLIED"] * 2


def test_a_server_process_reads_googles_variables_and_still_runs_scripts(pubsub, launch):
    queue = pubsub.new_queue("pubsub")
    server = launch(**pubsub.variables, PODIUM_COMPLETED_SOURCES=queue.source)
    run_id = server.start(workflow(wait("a"), inline("script", "1 + 1"), wait("b")))
    pubsub.publish(queue, [reply_body(run_id, "a").encode()])
    server.wait_for(run_id, "b IN_PROGRESS")
    server.call("POST", f"/queue/update/{run_id}/b/COMPLETED", {"paid": True})
    assert server.wait_for(run_id)["output"]["paid"]
    assert "fork" not in server.log
