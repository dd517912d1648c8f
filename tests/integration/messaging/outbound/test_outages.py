"""An outage of a destination delays its messages, and fails nothing until they have been kept for a day."""

import asyncio
import json
import threading
from email.utils import formatdate

import pytest
from sqlalchemy import select

from podium_engine.store.schema import outbox
from tests.support.aws_relay import AwsRelay
from tests.support.definitions import event, fork, wait, workflow
from tests.support.outbox import advance_in_steps, tried, waiting
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub

DAY = 24 * 3600
LISTENED = {"workflowStatusListenerEnabled": True}


@pytest.fixture
def relay(aws, sqs_endpoint, monkeypatch):
    """Servers reach AWS through it. The test's own `aws` does not."""
    with AwsRelay(sqs_endpoint) as running:
        monkeypatch.setenv("AWS_ENDPOINT_URL", running.url)
        yield running


@pytest.fixture
def start(embed, aws, tmp_path):
    def start(url=f"sqlite:///{tmp_path}/podium.db", **settings):
        return embed(url, sqs_enabled=True, sqs_queue_prefix=aws.prefix, **settings)

    return start


@pytest.fixture
def peer(podium):
    with WebStub(status=503) as stub:
        podium.call("PUT", "/podium/webhooks/shop", {"url": stub.url})
        yield stub


def drain(aws, queue, count):
    bodies = [json.loads(aws.receive(queue)["Body"]) for _ in range(count)]
    assert aws.depth(queue) == 0
    return bodies


def test_runs_complete_within_a_minute_of_the_end_of_a_five_minute_outage(relay, start, database_url, aws, clock):
    podium = start(database_url, workflow_status_sink=aws.sink("status.fifo"))
    relay.set("unavailable")
    runs = [podium.start(workflow(event("e", aws.sink("out")), **LISTENED)) for _ in range(3)]
    advance_in_steps(podium, clock, 150, step=15)
    relay.set("refused")
    advance_in_steps(podium, clock, 150, step=15)
    assert [podium.records(run_id) for run_id in runs] == [["e IN_PROGRESS"]] * 3

    relay.set(None)
    clock.advance(60)

    for run_id in runs:
        podium.wait_for(run_id)
    assert sorted(body["workflowInstanceId"] for body in drain(aws, "out", 3)) == runs
    news = drain(aws, "status.fifo", 6)
    for run_id in runs:
        assert [each["change"] for each in news if each["workflowId"] == run_id] == ["STARTED", "COMPLETED"]
    assert podium.dead_letters() == []


def test_each_service_is_waited_for_through_each_kind_of_fault(relay, start, aws, clock):
    topic = aws.client("sns").create_topic(Name=f"{aws.prefix}news")["TopicArn"]
    aws.client("events").create_event_bus(Name=f"{aws.prefix}bus")
    sinks = aws.sink("out"), f"sns:{topic}", f"sns:{aws.prefix}news", f"eventbridge:{aws.prefix}bus"
    podium = start()
    relay.set("refused")
    run_id = podium.start(workflow(fork(*([event(f"e{index}", sink)] for index, sink in enumerate(sinks)))))
    advance_in_steps(podium, clock, 600)
    for fault in "unavailable", "throttled", "expired":
        relay.set(fault)
        advance_in_steps(podium, clock, 120)
    # A service that is coming back may deny a call that it would take a moment later.
    relay.set("denied")
    advance_in_steps(podium, clock, 60)
    assert len(waiting(podium)) == 4

    relay.set(None)
    clock.advance(60)
    podium.wait_for(run_id)


def test_a_call_that_times_out_is_made_again(relay, start, aws, clock, monkeypatch):
    monkeypatch.setattr("podium_engine.net.aws._READ_TIMEOUT_SECONDS", 0.05)
    relay.set("silent")
    podium = start()
    run_id = podium.start(workflow(event("e", aws.sink("out"))))
    advance_in_steps(podium, clock, 660)
    [reason] = podium.get(f"/podium/workflows/{run_id}/explain")["reasons"]
    assert "has tried 12 times" in reason["message"] and "Read timeout" in reason["message"]


def test_a_server_that_starts_during_an_outage_serves_and_catches_up_on_a_fifo_queue_in_order(relay, start, aws, clock):
    relay.set("refused")
    podium = start()
    sends = fork(*([event(f"e{n}", aws.sink("out.fifo"), {"n": n})] for n in range(4)))
    run_id = podium.start(workflow(sends, wait("w")))
    tried(podium, clock)
    podium.stop()

    # The messages are now past their day, but have had only one try.
    clock.advance(2 * DAY)
    podium = start()
    advance_in_steps(podium, clock, 300)
    assert podium.http.get(f"{podium.url}/health/ready").status_code == 200
    relay.set(None)
    clock.advance(60)

    podium.wait_for(run_id, "w IN_PROGRESS")
    assert [body["n"] for body in drain(aws, "out.fifo", 4)] == [0, 1, 2, 3]
    aws.reply(run_id, "w")
    podium.wait_for(run_id)


@pytest.mark.parametrize("at_first", [None, "old"], ids=["missing", "expired"])
def test_new_credentials_are_picked_up_without_a_restart(relay, start, aws, clock, tmp_path, monkeypatch, at_first):
    def write(key):
        file.write_text(f"[default]\naws_access_key_id={key}\naws_secret_access_key=test\n" if key else "")

    file = tmp_path / "credentials"
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(file))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setattr("podium_engine.net.aws._RENEWAL_PAUSE_SECONDS", 0)
    write(at_first)
    relay.expired_keys.add("old")
    podium = start()
    run_id = podium.start(workflow(event("e", aws.sink("out"))))
    assert len(tried(podium, clock)) == 1

    write("new")
    eventually(lambda: clock.advance(1) or podium.status(run_id) == "COMPLETED", 10)


def test_a_destination_that_keeps_denying_a_message_fails_its_task_after_ten_tries(relay, start, aws, clock):
    relay.set("denied")
    podium = start()
    run_id = podium.start(workflow(event("e", aws.sink("out"))))
    advance_in_steps(podium, clock, 540)
    assert "in 10 tries. An error occurred (AccessDenied)" in podium.wait_for(run_id, "FAILED")["reasonForIncompletion"]


def test_a_message_is_tried_every_minute_for_a_day_and_then_the_tasks_retry_policy_applies(podium, peer, clock):
    run_id = podium.start(workflow(event("e", "webhook:shop", taskDefinition={"retryCount": 1})))
    advance_in_steps(podium, clock, 600)
    clock.advance(DAY - 661)
    [(due_at, tries)] = tried(podium, clock)
    assert (tries, 30_000 <= due_at - clock.now <= 60_000) == (12, True)
    advance_in_steps(podium, clock, 60)
    assert podium.records(run_id) == ["e IN_PROGRESS"]

    clock.advance(60)

    failed, _ = podium.wait_for(run_id, "e FAILED")["tasks"]
    assert failed["reasonForIncompletion"] == "Could not publish to webhook:shop in 14 tries. It returned 503."


def test_the_time_for_which_a_message_is_kept_can_be_set(embed, tmp_path, clock):
    podium = embed(f"sqlite:///{tmp_path}/podium.db", keep_unsent_seconds=900)
    with WebStub(status=404) as peer:
        podium.call("PUT", "/podium/webhooks/shop", {"url": peer.url})
        run_id = podium.start(workflow(event("e", "webhook:shop")))
        advance_in_steps(podium, clock, 840)
        assert podium.status(run_id) == "RUNNING"
        clock.advance(60)
        podium.wait_for(run_id, "FAILED")


def test_the_tasks_own_timeout_ends_the_wait_and_cancels_the_message(podium, peer, clock):
    limits = {"timeoutSeconds": 900, "responseTimeoutSeconds": 5, "retryCount": 0}
    run_id = podium.start(workflow(event("e", "webhook:shop", taskDefinition=limits)))
    advance_in_steps(podium, clock, 840)
    [reason] = podium.get(f"/podium/workflows/{run_id}/explain")["reasons"]
    assert "It times out at 2030-03-17 18:01:40 UTC (in 60 seconds)" in reason["message"]
    clock.advance(61)
    assert (podium.records(run_id), waiting(podium)) == (["e TIMED_OUT"], [])


def test_the_time_that_a_try_took_counts_towards_the_wait_for_the_next(podium, peer, clock):
    podium.start(workflow(event("e", "webhook:shop")))
    advance_in_steps(podium, clock, 480)
    peer.may_answer.clear()
    clock.advance(60)
    eventually(lambda: len(peer.requests) == 10)
    clock.advance(60)
    peer.may_answer.set()
    eventually(lambda: len(peer.requests) == 11)


def test_a_sink_that_declines_every_message_has_its_backlog_tried_slowly_and_gets_it_all_when_it_is_back(
    podium, peer, clock, monkeypatch
):
    paused, may_go_on = [], threading.Event()

    async def pause():
        paused.append(True)
        await asyncio.to_thread(may_go_on.wait, 60)

    monkeypatch.setattr("podium_engine.features.messaging.outbox._pause", pause)
    peer.status = 404
    run_id = podium.start(workflow(fork(*([event(f"e{n}", "webhook:shop")] for n in range(60)))))
    eventually(lambda: len(paused) == 4)
    clock.advance(1)
    assert len(peer.requests) == 40

    peer.status = 200
    may_go_on.set()
    podium.wait_for(run_id)


def test_messages_behind_one_that_waits_are_not_due_before_it(podium, peer, clock):
    peer.headers = {"Retry-After": "30"}
    run_id = podium.start(workflow(wait("w"), workflowStatusListenerSink="webhook:shop", **LISTENED))
    tried(podium, clock)
    for change in "pause", "resume":
        podium.call("PUT", f"/workflow/{run_id}/{change}")
    advance_in_steps(podium, clock, 30, step=30)
    assert podium.sql(select(outbox.c.due_at)) == [(clock.now + 30_000,)] * 3

    peer.status = 200
    clock.advance(30)
    eventually(lambda: not waiting(podium))
    assert [json.loads(each.body)["change"] for each in peer.requests] == [*["STARTED"] * 3, "PAUSED", "RESUMED"]


@pytest.mark.parametrize(
    ("status", "asked", "seconds"),
    [(429, "60", 60), (503, formatdate(1_900_007_200, usegmt=True), 7200), (429, "9" * 400, DAY)],
    ids=["seconds", "date", "past the day"],
)
def test_a_webhook_is_not_called_again_before_the_time_that_it_asks_for(podium, peer, clock, status, asked, seconds):
    peer.status, peer.headers = status, {"Retry-After": asked}
    run_id = podium.start(workflow(event("e", "webhook:shop")))
    tried(podium, clock)
    clock.advance(seconds - 0.001)
    tried(podium, clock)
    assert len(peer.requests) == 1
    peer.status = 200
    clock.advance(0.001)
    podium.wait_for(run_id)


def test_a_message_that_was_told_to_wait_on_its_first_try_is_explained(podium, peer, clock):
    peer.status, peer.headers = 429, {"Retry-After": "7200"}
    run_id = podium.start(workflow(event("e", "webhook:shop")))
    tried(podium, clock)
    [reason] = podium.get(f"/podium/workflows/{run_id}/explain")["reasons"]
    for words in "has tried 1 time.", "It returned 429.", "(in 2 hours)", "fails at 2030-03-18 17:46:40 UTC":
        assert words in reason["message"]
    [concern] = podium.get("/podium/overview")["attention"]
    assert (concern["kind"], concern["sink"], concern["workflowId"]) == ("UNDELIVERED", "webhook:shop", run_id)
