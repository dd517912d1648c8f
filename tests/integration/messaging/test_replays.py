"""A dead letter has its own effect, once, whatever has changed since it was made."""

import hmac

import pytest

from tests.integration.messaging.inbound.test_duplicate_replies import send_each
from tests.integration.messaging.test_dead_letters import replay
from tests.integration.retention.test_expiry import sweep_after
from tests.support.definitions import event, loop, simple, task, wait, workflow
from tests.support.sqs import reply_body
from tests.support.waiting import eventually


def starts(*names, **fields):
    return [{"action": "start_workflow", "start_workflow": {"name": name, **fields}} for name in names]


def handle(server, actions):
    server.call("PUT", "/event", {"name": "h", "event": "conductor:flow:paid", "active": True, "actions": actions})


def test_a_replay_finds_its_action_in_a_handler_that_has_been_edited(podium):
    podium.register(*(workflow(simple(name), name=name) for name in ("audit", "charge")))
    podium.call(
        "POST",
        "/event",
        {"name": "h", "event": "conductor:flow:paid", "active": True, "actions": starts("charge", "shipp")},
    )
    podium.start(workflow(event("paid", "conductor")))
    [letter] = eventually(podium.dead_letters)
    podium.register(workflow(simple("shipp"), name="shipp"))

    handle(podium, starts("audit", "charge", "ship"))
    assert replay(podium, letter).status_code == 409
    handle(podium, starts("audit", "charge", "shipp"))
    replay(podium, letter).raise_for_status()

    assert [len(podium.poll_many(name, 5)) for name in ("audit", "charge", "shipp")] == [0, 1, 1]


def test_a_key_with_a_missing_part_makes_a_dead_letter(podium):
    podium.register(workflow(wait("w"), name="order"))
    podium.call(
        "POST",
        "/event",
        {
            "name": "h",
            "event": "conductor:flow:paid",
            "active": True,
            "actions": starts("order", idempotencyKey="order-${id}"),
        },
    )
    podium.start(workflow(event("paid", "conductor")))
    assert "${id}" in eventually(podium.dead_letters)[0]["reason"]


@pytest.mark.parametrize("then", ["corrected", "applied elsewhere", "discarded"])
def test_a_kept_replay_gives_way_to_what_is_done_with_its_letter_later(messaging, aws, then):
    first, other = messaging.start(workflow(simple("x"), wait("w"))), messaging.start(workflow(wait("w")))
    send_each(messaging, aws, "COMPLETED", reply_body(first, "typo"))
    [letter] = messaging.dead_letters()
    replay(messaging, letter, reply_body(first, "w", sum=1000))

    if then == "discarded":
        messaging.call("DELETE", f"/podium/dead-letters/{letter['id']}")
    else:
        replay(messaging, letter, reply_body(first if then == "corrected" else other, "w", sum=100))
    messaging.complete("x")

    assert messaging.task(first, "w")["outputData"].get("sum") == (100 if then == "corrected" else None)


def test_a_second_reply_to_a_pass_that_has_ended_does_not_answer_the_next(messaging, aws):
    run_id = messaging.start(workflow(loop(2, wait("approve"), simple("work"))))
    bodies = (reply_body(run_id, "approve", target={"idempotencyKey": name}) for name in ("ann", "bob"))
    assert send_each(messaging, aws, "COMPLETED", *bodies) == ["APPLIED", "DEAD_LETTER"]


def test_an_early_reply_waits_until_the_request_has_been_sent(messaging, aws):
    run_id = messaging.start(workflow(simple("x"), event("ask", aws.sink("requests"), asyncComplete=True)))
    send_each(messaging, aws, "COMPLETED", reply_body(run_id, "ask"))
    messaging.complete("x")
    messaging.wait_for(run_id)
    assert run_id in aws.receive("requests")["Body"]


@pytest.mark.parametrize("way", ["another status", "a rerun"])
def test_a_used_key_does_not_swallow_another_answer(messaging, aws, way):
    run_id = messaging.start(workflow(task("HUMAN", "pay", retryCount=1), wait("end")))
    body = reply_body(run_id, "pay", target={"idempotencyKey": "pay-1"})
    send_each(messaging, aws, "FAILED" if way == "another status" else "COMPLETED", body)
    if way == "a rerun":
        messaging.call("DELETE", f"/workflow/{run_id}")
        messaging.call(
            "POST", f"/workflow/{run_id}/rerun", {"reRunFromTaskId": messaging.task(run_id, "pay")["taskId"]}
        )

    answer = messaging.http.post(f"/tasks/{run_id}/pay/COMPLETED", json={}, headers={"Idempotency-Key": "pay-1"})
    assert (answer.status_code, send_each(messaging, aws, "COMPLETED", body)) == (409, ["DEAD_LETTER"])

    replay(messaging, messaging.dead_letters()[0])
    assert messaging.task(run_id, "pay")["status"] == "COMPLETED"


def test_an_expired_call_keeps_its_letter_if_the_handler_skips_the_replay(podium, clock):
    secret, body = "a secret of some length", b'{"ref": "main"}'
    podium.call("PUT", "/podium/webhooks/ci", {"scheme": "github", "secret": secret})
    signature = f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"
    podium.http.post("/podium/webhooks/ci", content=body, headers={"x-hub-signature-256": signature})
    sweep_after(podium, clock, 31)
    [letter] = podium.dead_letters()
    handler = {"name": "h", "event": "webhook:ci", "active": True, "actions": starts("build")}
    podium.call("POST", "/event", handler | {"condition": "$.ref == 'release'"})

    assert [entry["outcome"] for entry in replay(podium, letter).json()] == ["SKIPPED"]
    assert podium.dead_letters() == [letter]
