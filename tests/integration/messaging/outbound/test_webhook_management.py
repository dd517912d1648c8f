"""Conditional changes of a webhook, its health, and the replay of what it did not take."""

from tests.integration.messaging.test_dead_letters import replay
from tests.support.definitions import event, wait, workflow
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub

SECRET, OTHER_SECRET = "whsec_" + "A" * 32, "whsec_" + "B" * 32


def health(server, name):
    return next(each["health"] for each in server.get("/podium/webhooks", health=True) if each["name"] == name)


def test_a_conditional_change_refuses_one_that_it_has_not_seen_and_can_be_repeated(shared_podium):
    http, path = shared_podium.http, "/podium/webhooks/partner"

    def put(body, header, tag):
        return http.put(path, json=body, headers={header: tag})

    first, repeat = (put({"secret": SECRET}, "If-None-Match", "*") for _ in range(2))
    tag = first.headers["ETag"]
    assert (repeat.headers["ETag"], http.get(path).headers["ETag"]) == (tag, tag)
    assert http.get(path).json() == repeat.json() == {"name": "partner", "scheme": "standard"}
    assert [put(body, "If-None-Match", "*").status_code for body in ({}, {"secret": OTHER_SECRET})] == [412, 412]

    assert [put({"secret": OTHER_SECRET}, "If-Match", tag).status_code for _ in range(2)] == [200, 200]
    assert put({"scheme": "github"}, "If-Match", tag).status_code == 412
    tags = (tag, *[http.get(path).headers["ETag"]] * 2)
    assert [http.delete(path, headers={"If-Match": each}).status_code for each in tags] == [412, 200, 404]


def test_a_webhook_that_is_being_retried_shows_its_error_and_what_waits(podium):
    with WebStub() as stub:
        stub.status = 503
        podium.call("PUT", "/podium/webhooks/shop", {"url": stub.url})
        podium.call("PUT", "/podium/webhooks/ci", {})
        podium.start(workflow(event("e", "webhook:shop")))
        assert eventually(lambda: health(podium, "shop").get("lastError")) == "It returned 503."
    assert health(podium, "shop")["waitingMessages"] == 1
    idle = {"waitingMessages": 0, "oldestWaitingAgeMs": 0, "deadLetters": 0, "hasActiveHandler": False}
    assert health(podium, "ci") == idle


def test_the_history_says_whether_a_replayed_notification_was_delivered(podium):
    def outcomes_of_replay():
        [letter] = eventually(podium.dead_letters)
        assert replay(podium, letter).json() == []
        return podium.outcomes(2, messageId=f"replay-{letter['id']}")

    with WebStub() as stub:
        stub.status = 410
        podium.call("PUT", "/podium/webhooks/news", {"url": stub.url})
        podium.start(workflow(wait("w"), workflowStatusListenerEnabled=True, workflowStatusListenerSink="webhook:news"))
        assert outcomes_of_replay() == ["KEPT", "DEAD_LETTER"]
        assert (health(podium, "news")["deadLetters"], "410" in health(podium, "news")["deadLetterReason"]) == (1, True)
        stub.status = 200
        assert outcomes_of_replay() == ["KEPT", "APPLIED"]
    assert (podium.dead_letters(), health(podium, "news")["deadLetters"]) == ([], 0)
