import json

from tests.support.definitions import loop, simple, wait, workflow
from tests.support.sqs import reply_body
from tests.support.waiting import at_once


def replay(server, letter, body=None):
    return server.http.post(f"/podium/dead-letters/{letter['id']}/replay", json={"body": body})


def test_a_late_reply_can_be_replayed_once_its_run_is_retried(messaging, aws):
    run_id = messaging.start(workflow(wait("w")))
    messaging.call("DELETE", f"/workflow/{run_id}")
    aws.reply(run_id, "w", target={"idempotencyKey": "pay-1"}, paid=True)
    messaging.outcomes()
    messaging.call("POST", f"/workflow/{run_id}/retry")

    [entry] = replay(messaging, messaging.dead_letters()[0]).json()

    assert (entry["outcome"], entry["workflowId"], messaging.dead_letters()) == ("APPLIED", run_id, [])
    assert messaging.run(run_id)["output"]["paid"] is True


def test_a_replay_with_an_edited_body_keeps_the_status_of_its_queue(messaging, aws):
    run_id = messaging.start(workflow(wait("w")))
    aws.send("FAILED", "oops")
    messaging.outcomes()

    [entry] = replay(messaging, messaging.dead_letters()[0], "still wrong").json()
    [letter] = messaging.dead_letters()
    assert (entry["outcome"], letter["body"]) == ("DEAD_LETTER", "still wrong")

    replay(messaging, letter, json.loads(reply_body(run_id, "w")))
    assert (messaging.records(run_id), messaging.dead_letters()) == (["w FAILED"], [])


def test_replaying_one_letter_twice_at_once_has_one_effect(messaging, aws):
    run_id = messaging.start(workflow(loop(9, wait("w"), simple("a"))))
    aws.reply(run_id, "typo")
    messaging.outcomes()
    [letter] = messaging.dead_letters()
    at_once(*[lambda: replay(messaging, letter, reply_body(run_id, "w"))] * 4)
    messaging.complete("a")
    assert messaging.records(run_id)[-1] == "w__2 IN_PROGRESS"


def test_dead_letters_are_paged_newest_first_and_can_be_discarded(messaging, aws):
    for count in (1, 2, 3):
        aws.send("COMPLETED", f"bad {count}")
        messaging.outcomes(count)
    page = messaging.get("/podium/dead-letters", start=1, size=1)
    assert (page["totalHits"], [letter["body"] for letter in page["results"]]) == (3, ["bad 2"])

    path = f"/podium/dead-letters/{page['results'][0]['id']}"
    assert messaging.get(path) == page["results"][0]
    assert [messaging.http.delete(path).status_code for _ in range(2)] == [200, 404]
    assert [letter["body"] for letter in messaging.dead_letters()] == ["bad 3", "bad 1"]
    assert messaging.get("/podium/messages", workflowId="no\0id", source="\0")["totalHits"] == 0
