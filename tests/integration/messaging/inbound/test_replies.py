import json

import boto3
import pytest

from tests.support.definitions import event, fork, loop, simple, switch, task, wait, workflow
from tests.support.sqs import reply_body
from tests.support.waiting import eventually

NO_ID = "00000000-0000-7000-8000-000000000000"


def reasons(server):
    return [letter["reason"] for letter in server.dead_letters()]


def test_the_queues_have_conductors_names_and_are_given_with_or_without_a_slash(embed, database_url, aws, aws_calls):
    aws_calls.tamper["receive_message"] = lambda call, _: call(WaitTimeSeconds=1)
    podium = embed(database_url, sqs_enabled=True)
    urls = podium.get("/queue")
    assert urls == podium.get("/queue/")
    assert {status: url.rpartition("/")[2] for status, url in urls.items()} == {
        status: f"conductor_sqs_notify_test_{status}" for status in ("COMPLETED", "FAILED")
    }
    assert podium.get("/queue/size") == {url.rpartition("/")[2]: 0 for url in urls.values()}
    receive = eventually(lambda: aws_calls.to("receive_message"))[0]
    assert (receive["WaitTimeSeconds"], receive["MaxNumberOfMessages"]) == (20, 10)


def test_without_sqs_there_are_no_queues(podium):
    assert podium.get("/queue") == {}
    assert podium.http.post(f"/queue/update/{NO_ID}/w/COMPLETED", json={}).status_code == 400


def test_a_reply_finds_its_task_by_id_by_reference_or_as_the_first_wait(messaging, aws):
    run_id = messaging.start(workflow(fork([task("HUMAN", "h")], [wait("w")], [simple("a")])))
    messaging.call("POST", f"/tasks/{run_id}/h/IN_PROGRESS", {"kept": 1})
    aws.reply(run_id, "wrong", target={"taskId": messaging.task(run_id, "a")["taskId"]}, by="id")
    aws.reply(run_id, "h", by="reference")
    aws.reply(run_id, by="nothing")
    joined = messaging.wait_for(run_id)["output"]
    assert {ref: output["by"] for ref, output in joined.items()} == {"a": "id", "h": "reference", "w": "nothing"}
    assert joined["h"] == {"kept": 1} | json.loads(reply_body(run_id, "h", by="reference"))


def test_the_failed_queue_gives_the_reason_and_the_retry_policy_applies(messaging, aws):
    run_id = messaging.start(workflow(wait("w") | {"taskDefinition": {"retryCount": 1, "retryDelaySeconds": 0}}))
    aws.reply(run_id, "w", status="FAILED", reasonForIncompletion="card declined")
    first, second = messaging.wait_for(run_id, "w FAILED")["tasks"]
    assert (first["reasonForIncompletion"], second["status"]) == ("card declined", "IN_PROGRESS")


def test_the_update_routes_reply_through_the_queues(messaging):
    run_id = messaging.start(workflow(wait("first"), wait("second")))
    messaging.call("POST", f"/queue/update/{run_id}/first/COMPLETED", {"n": 1})
    second = messaging.wait_for(run_id, "second IN_PROGRESS")["tasks"][1]
    messaging.call("POST", f"/queue/update/{run_id}/task/{second['taskId']}/FAILED", {})
    assert messaging.wait_for(run_id, "FAILED")["tasks"][0]["outputData"]["n"] == 1


def test_an_external_id_may_be_an_object_and_may_lie_deep(messaging, aws):
    run_id = messaging.start(workflow(wait("w")))
    aws.send("COMPLETED", json.dumps({"detail": [{"externalId": {"workflowId": run_id, "taskRefName": "w"}}]}))
    messaging.wait_for(run_id)
    assert messaging.outcomes() == ["APPLIED"]


def test_an_sns_envelope_is_opened_and_its_own_id_is_what_counts(messaging, aws):
    run_id = messaging.start(workflow(loop(2, wait("w"))))
    envelope = {"Type": "Notification", "MessageId": "sns-1", "TopicArn": "arn:aws:sns:us-east-1:1:t"}
    for _ in range(2):
        aws.send("COMPLETED", json.dumps(envelope | {"Message": reply_body(run_id, "w", note="hi")}))
    assert messaging.outcomes(2, messageId="sns-1") == ["APPLIED", "DUPLICATE"]
    assert messaging.task(run_id, "w__1")["outputData"].keys() == {"externalId", "note"}


def test_a_reply_published_to_an_sns_topic_reaches_its_task(messaging, aws):
    sns = boto3.Session().client("sns")
    topic = sns.create_topic(Name=f"{aws.prefix}payments")["TopicArn"]
    attributes = aws.sqs.get_queue_attributes(QueueUrl=aws.url("COMPLETED"), AttributeNames=["QueueArn"])["Attributes"]
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=attributes["QueueArn"])
    run_id = messaging.start(workflow(wait("w")))
    sns.publish(TopicArn=topic, Message=reply_body(run_id, "w", note="hi"))
    assert messaging.wait_for(run_id)["output"]["note"] == "hi"


def test_bad_messages_are_recorded_leave_the_queue_and_block_nothing(messaging, aws):
    done, waiting = (messaging.start(workflow(wait("w"))) for _ in range(2))
    aws.reply(done, "w", note="first")
    messaging.wait_for(done)
    bad = ["not json", "{}", reply_body(NO_ID, "w"), reply_body(done, "w", note="second"), '{"externalId": "{}"}']
    for body in bad:
        aws.send("COMPLETED", body)
    aws.reply(waiting, "w")

    messaging.wait_for(waiting)
    aws.wait_until_empty()
    letters = {letter["body"]: letter for letter in messaging.dead_letters()}
    words = ["is not JSON", "has no externalId", "No such workflow", "already ended as COMPLETED", "has no workflowId"]
    assert [word in letters[body]["reason"] for body, word in zip(bad, words, strict=True)] == [True] * 5
    assert [letters[body].get("workflowId") for body in bad] == [None, None, None, done, None]
    assert messaging.run(done)["output"]["note"] == "first"


@pytest.mark.usefixtures("first_delete_fails")
@pytest.mark.parametrize("is_good", [True, False])
def test_a_redelivery_has_no_second_effect(messaging, aws, is_good):
    run_id = messaging.start(workflow(loop(2, wait("w"))))
    aws.reply(run_id if is_good else "nobody", "w")
    assert messaging.outcomes(2) == ["APPLIED" if is_good else "DEAD_LETTER", "DUPLICATE"]
    aws.wait_until_empty()
    assert (messaging.status(run_id), len(messaging.dead_letters())) == ("RUNNING", 0 if is_good else 1)


@pytest.mark.parametrize(
    ("ref", "target", "second"),
    [("w", {"idempotencyKey": "pay-1"}, "DUPLICATE"), ("w__1", {}, "DEAD_LETTER"), ("w", {}, "DEAD_LETTER")],
)
def test_a_resend_in_a_loop_does_not_end_the_next_pass(messaging, aws, ref, target, second):
    run_id = messaging.start(workflow(loop(3, wait("w"))))
    aws.reply(run_id, ref, target=target)
    messaging.wait_for(run_id, "w__2 IN_PROGRESS")
    aws.reply(run_id, ref, target=target)
    assert messaging.outcomes(2) == ["APPLIED", second]


def test_a_reply_that_comes_before_its_wait_is_kept_for_it(messaging, aws, clock):
    run_id = messaging.start(workflow(event("ask", aws.sink("requests")), simple("a"), wait("w")))
    aws.reply(json.loads(aws.receive("requests")["Body"])["workflowInstanceId"], "w", note="hi")
    aws.wait_until_empty()
    clock.advance(3)
    messaging.complete("a")
    assert (messaging.status(run_id), messaging.run(run_id)["output"]["note"]) == ("COMPLETED", "hi")
    assert messaging.outcomes(workflowId=run_id) == ["KEPT", "APPLIED"]


def test_early_replies_each_end_one_task_in_their_order(embed, database_url, aws):
    # With the fixture's short visibility timeout, a slow delete would add a redelivery to the history.
    messaging = embed(database_url, sqs_enabled=True, sqs_queue_prefix=aws.prefix)
    run_id = messaging.start(workflow(simple("a"), loop(4, wait("w"))))
    early = [("w__3", "x"), ("w", "y"), ("w", "y"), ("w", "z")]
    for count, (ref, key) in enumerate(early, 1):
        aws.reply(run_id, ref, target={"idempotencyKey": key}, note=key)
        messaging.outcomes(count)
    assert messaging.outcomes() == ["KEPT", "KEPT", "DUPLICATE", "KEPT"]
    messaging.complete("a")
    records = messaging.wait_for(run_id, "w__4 IN_PROGRESS")["tasks"][2:]
    assert [record["outputData"].get("note") for record in records] == ["y", "z", "x", None]


def test_an_early_reply_becomes_a_dead_letter_after_a_day(messaging, aws, clock):
    run_id = messaging.start(workflow(simple("a"), wait("w")))
    aws.reply(run_id, "w")
    messaging.outcomes()
    clock.advance(24 * 3600 - 1)
    assert messaging.dead_letters() == []
    clock.advance(1)
    [letter] = messaging.get("/podium/dead-letters", workflowId=run_id)["results"]
    assert "time to keep it ran out" in letter["reason"]
    messaging.complete("a")
    assert messaging.records(run_id) == ["a COMPLETED", "w IN_PROGRESS"]


def test_an_early_reply_is_given_up_as_soon_as_its_case_is_not_taken(messaging, aws):
    run_id = messaging.start(workflow(simple("a"), switch("${a.output.way}", {"card": [wait("w")]}), wait("last")))
    aws.reply(run_id, "w")
    messaging.outcomes()
    messaging.complete("a", {"way": "cash"})
    assert reasons(messaging) == ["The SWITCH switch took another case than the one with w."]


def test_a_kept_reply_does_not_outlive_a_restart(messaging, aws):
    run_id = messaging.start(workflow(simple("a"), wait("w")))
    aws.reply(run_id, "w")
    messaging.outcomes()
    messaging.fail("a")
    messaging.call("POST", f"/workflow/{run_id}/restart")
    messaging.complete("a")
    assert messaging.records(run_id) == ["a COMPLETED", "w IN_PROGRESS"]
    assert reasons(messaging) == ["It came before its task, and the workflow ended as FAILED without it."]


def test_a_reply_that_a_restart_overtakes_in_the_queue_is_a_dead_letter(embed, database_url, aws):
    without_sqs = embed(database_url)
    run_id = without_sqs.start(workflow(wait("w")))
    aws.reply(run_id, "w")
    without_sqs.call("DELETE", f"/workflow/{run_id}")
    without_sqs.call("POST", f"/workflow/{run_id}/restart")
    without_sqs.stop()
    podium = embed(database_url, sqs_enabled=True, sqs_queue_prefix=aws.prefix)
    podium.outcomes()
    assert (reasons(podium), podium.status(run_id)) == (["It was sent before the workflow was restarted."], "RUNNING")


def test_a_payment_confirmed_after_its_deadline_is_seen_and_does_not_end_the_next_pass(messaging, aws, clock):
    deadline = {"optional": True, "taskDefinition": {"retryCount": 0, "timeoutSeconds": 60, "timeoutPolicy": "RETRY"}}
    run_id = messaging.start(workflow(loop(2, wait("w") | deadline, simple("remind"))))
    clock.advance(60)
    aws.reply(run_id, "w")
    messaging.outcomes()
    [letter] = messaging.dead_letters()
    assert (letter["workflowId"], letter["reason"]) == (run_id, "The task w__1 had already timed out.")


def test_a_reply_for_a_reference_that_the_workflow_lacks_is_not_kept(messaging, aws):
    aws.reply(messaging.start(workflow(wait("w"))), "typo")
    assert (messaging.outcomes(), reasons(messaging)) == (
        ["DEAD_LETTER"],
        ["The workflow has no task with the reference 'typo'."],
    )


def test_replies_can_be_limited_to_tasks_that_wait_for_one(embed, database_url, aws):
    podium = embed(database_url, sqs_enabled=True, sqs_queue_prefix=aws.prefix, sqs_replies_end_only_waits=True)
    run_id = podium.start(workflow(fork([simple("a")], [wait("w")], [event("e", "conductor", asyncComplete=True)])))
    for ref in "awe":
        aws.reply(run_id, ref)
    podium.outcomes(3)
    assert podium.records(run_id)[1:4] == ["a SCHEDULED", "w COMPLETED", "e COMPLETED"]
    assert reasons(podium) == ["a is a SIMPLE task, and replies are set to end only WAIT and asyncComplete tasks."]


def test_an_outage_of_the_database_neither_loses_a_message_nor_uses_up_its_receives(
    embed, postgres_url, cluster, aws, aws_calls
):
    dead = aws.sqs.get_queue_attributes(QueueUrl=aws.url("redrive"), AttributeNames=["QueueArn"])["Attributes"]
    aws.url("COMPLETED", RedrivePolicy=json.dumps({"deadLetterTargetArn": dead["QueueArn"], "maxReceiveCount": 1}))
    podium = embed(postgres_url, sqs_enabled=True, sqs_queue_prefix=aws.prefix, sqs_visibility_seconds=6)
    runs = [podium.start(workflow(wait("w"))) for _ in range(25)]
    eventually(lambda: len(aws_calls.to("receive_message")) == 4)

    cluster.stop()
    try:
        for run_id in runs:
            aws.reply(run_id, "w")
        # Each of at most four batches is extended every two seconds, so by then its first lease is over.
        eventually(lambda: len(aws_calls.to("change_message_visibility_batch")) >= 13)
        assert (aws.depth("COMPLETED"), len(aws_calls.to("receive_message"))) == (25, 4)
    finally:
        cluster.start()

    aws.wait_until_empty()
    assert ({podium.status(run_id) for run_id in runs}, aws.depth("redrive")) == ({"COMPLETED"}, 0)


def test_authorized_accounts_are_added_beside_the_queues_other_statements(embed, database_url, aws):
    theirs = {
        "Sid": "FromSns",
        "Effect": "Allow",
        "Principal": {"Service": "sns.amazonaws.com"},
        "Action": "sqs:SendMessage",
    }
    url = aws.url("COMPLETED", Policy=json.dumps({"Version": "2012-10-17", "Statement": [theirs]}))

    def statements():
        policy = aws.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["Policy"])["Attributes"]["Policy"]
        return json.loads(policy)["Statement"]

    for accounts in (["111111111111"], ["222222222222", "333333333333"]):
        podium = embed(database_url, sqs_enabled=True, sqs_queue_prefix=aws.prefix, sqs_authorized_accounts=accounts)
        eventually(lambda accounts=accounts: statements()[-1]["Principal"] == {"AWS": accounts})
        podium.stop()
    assert (len(statements()), statements()[0]) == (2, theirs)


def test_a_restart_forgets_the_idempotency_keys_that_its_run_had_used(messaging, aws, clock):
    run_id = messaging.start(workflow(wait("w")))
    aws.reply(run_id, "w", target={"idempotencyKey": "pay-1"})
    messaging.wait_for(run_id)
    clock.advance(1)
    messaging.call("POST", f"/workflow/{run_id}/restart")
    clock.advance(60)
    aws.reply(run_id, "w", target={"idempotencyKey": "pay-1"})
    assert messaging.outcomes(2) == ["APPLIED", "APPLIED"]
