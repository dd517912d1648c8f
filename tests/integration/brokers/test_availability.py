"""A broker without its address or its library, and the settings that name sources of replies."""

import dataclasses

import pytest

from podium_api.server import Server
from podium_api.settings import Settings
from podium_engine.brokers import redis
from podium_engine.model.errors import CannotStart
from podium_engine.net.brokers import Delivery, hide_password, without_password
from tests.support.definitions import event, wait, workflow

URL = "redis://127.0.0.1:1"
WITHOUT_LIBRARY = dataclasses.replace(redis.BROKER, library="not_installed.client")
ENDS_A_TASK = {"action": "complete_task", "complete_task": {"taskId": "${id}"}}
HANDLER = {"name": "on_paid", "event": "redis:paid", "active": True, "actions": [ENDS_A_TASK]}


@pytest.fixture
def start(embed, tmp_path):
    return lambda **settings: embed(f"sqlite:///{tmp_path}/podium.db", **settings)


def test_a_missing_library_names_its_extra():
    with pytest.raises(CannotStart, match=r"PODIUM_REDIS_URL is set.*pip install '\.\[redis\]'"):
        WITHOUT_LIBRARY.client({"redis_url": URL}, None)
    assert WITHOUT_LIBRARY.client({}, None) is None
    assert "podium[redis], and set PODIUM_REDIS_URL" in WITHOUT_LIBRARY.why_off({})


@pytest.mark.parametrize(
    ("completed", "failed", "words"),
    [
        ("sqs:done", "", "Set PODIUM_SQS_ENABLED=true"),
        ("done", "", "A source is one of sqs:<queue>"),
        ("webhook:done", "", "A source is one of"),
        ("redis:", "", "A source is one of"),
        ("redis:a, redis:b", "redis:b", "PODIUM_FAILED_SOURCES has 'redis:b'. That is also a source of COMPLETED"),
    ],
)
def test_a_bad_source_of_replies_stops_the_server(tmp_path, completed, failed, words):
    sources = {"completed_sources": completed, "failed_sources": failed}
    with pytest.raises(CannotStart, match=words):
        Server(Settings(db=f"sqlite:///{tmp_path}/podium.db", redis_url=URL, **sources), None, {})


def test_a_broker_that_is_off_is_named_by_lint_the_run_explain_and_the_log(start, caplog):
    podium, fix = start(), "Set PODIUM_REDIS_URL"
    assert fix in podium.call("POST", "/podium/handlers/validate", HANDLER).text
    assert fix in podium.wait_for(podium.start(workflow(event("send", "redis:out"))), "FAILED")["reasonForIncompletion"]

    podium.call("POST", "/event", HANDLER)
    reasons = podium.get(f"/podium/workflows/{podium.start(workflow(wait('pay')))}/explain")["reasons"]
    assert [each["kind"] for each in reasons] == ["BROKER_OFF", "AWAITING_MESSAGE"]
    assert "'on_paid'" in reasons[0]["message"] and fix in reasons[0]["message"]
    podium.on_loop(podium.engine.messaging.queues.subscribe())
    assert caplog.text.count("Nothing reads redis:paid") == 1


def test_sqs_sources_are_read_and_listed_beside_the_reply_queues(start, aws):
    extra = f"sqs:{aws.prefix}extra"
    podium = start(sqs_enabled=True, sqs_queue_prefix=aws.prefix, completed_sources=[extra])
    run_id = podium.start(workflow(wait("pay")))
    aws.sqs.send_message(QueueUrl=aws.url("extra"), MessageBody=f'{{"externalId": {{"workflowId": "{run_id}"}}}}')
    podium.wait_for(run_id)
    listed = podium.get("/queue")
    assert (list(listed), listed["COMPLETED_2"]) == (["COMPLETED", "FAILED", "COMPLETED_2"], extra)


def test_no_id_or_size_of_a_message_blocks_its_queue(podium, monkeypatch):
    monkeypatch.setattr("podium_engine.features.messaging.inbound.queues.MAX_PAYLOAD_BYTES", 20_000)
    podium.call("POST", "/event", HANDLER)
    push = podium.engine.messaging.queues.push
    for delivery in (Delivery("\x00" * 5000, "{"), Delivery("large", "x" * 20_001)):
        assert podium.on_loop(push("redis:paid", delivery))
    assert not podium.on_loop(push("redis:unheard", Delivery("1", "{}")))
    assert len(podium.dead_letters()) == 2 and "20,001 characters" in str(podium.dead_letters())


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("amqp://user:hunter2@host:5672/v", "amqp://host:5672/v"),
        ("redis://:a/b#hunter2,@x@host", "redis://host"),
        ("nats://hunter2@one,nats://u:hunter2@two", "nats://one,nats://two"),
        ("rediss://host?password=hunter2", "rediss://host"),
        ("rediss://host?password=a@hunter2", "rediss://***"),
        ("user:hunter2@host", "host"),
    ],
)
def test_a_password_is_hidden(url, shown):
    assert without_password(url) == shown
    assert hide_password(f"Cannot reach {url}.", url) == f"Cannot reach {shown}."
