import json
from itertools import pairwise

import boto3
import pytest
from sqlalchemy import select

from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.store.schema import outbox
from tests.support.definitions import event, fork, simple, workflow
from tests.support.outbox import tried
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub


def events(count, sink, **input):
    return fork(*([event(f"e{index}", sink, {"n": index, **input})] for index in range(count)))


def backing_off(server, clock, tries):
    """Wait until a message in the outbox has failed this often, and give the milliseconds until its next try."""
    is_not_leased = outbox.c.due_at != clock.now + JOB_LEASE_MS
    waiting = select(outbox.c.due_at).where(outbox.c.attempts == tries, is_not_leased)
    [(due_at,)] = eventually(lambda: server.sql(waiting))
    return due_at - clock.now


def test_the_message_and_the_tasks_output_are_the_same_object(messaging, aws):
    sink = f"sqs:{aws.prefix}${{workflow.input.queue}}"
    run_id = messaging.start(workflow(event("e", sink, {"text": "雪\uffff", "workflowType": "mine"})), {"queue": "out"})
    body = aws.receive("out")["Body"]
    assert '"雪\\uffff"' in body
    assert (
        json.loads(body)
        == messaging.wait_for(run_id)["output"]
        == {
            "text": "雪\uffff",
            "sink": aws.sink("out"),
            "asyncComplete": False,
            "workflowInstanceId": run_id,
            "workflowType": "flow",
            "workflowVersion": 1,
            "correlationId": None,
            "taskToDomain": {},
            "event_produced": aws.sink("out"),
        }
    )


def test_a_queue_is_found_by_its_exact_name_its_url_or_its_arn(messaging, aws):
    aws.url("orders_dlq")
    url = aws.url("orders")
    arn = aws.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    steps = event("name", aws.sink("orders")), event("url", f"sqs:{url}"), event("arn", f"sqs:{arn}")
    messaging.wait_for(messaging.start(workflow(*steps)))
    assert (aws.depth("orders"), aws.depth("orders_dlq")) == (3, 0)


def test_an_event_that_waits_for_an_answer_is_published_once(messaging, aws, clock):
    run_id = messaging.start(workflow(fork([event("e", aws.sink("out"), asyncComplete=True)], [simple("a")])))
    eventually(lambda: aws.depth("out") == 1 and not messaging.sql(select(outbox.c.sink)))
    messaging.complete("a")
    messaging.call("PUT", f"/workflow/decide/{run_id}")
    clock.advance(3600)
    assert messaging.task(run_id, "e")["status"] == "IN_PROGRESS"
    aws.reply(run_id, "e")
    messaging.wait_for(run_id)
    assert aws.depth("out") == 1


def test_messages_leave_in_batches_that_fit_the_queue(messaging, aws, aws_calls):
    aws.url("small", MaximumMessageSize="2048")
    messaging.wait_for(messaging.start(workflow(events(25, aws.sink("out")))))
    assert sorted(len(call["Entries"]) for call in aws_calls.to("send_message_batch")) == [5, 10, 10]

    aws_calls.clear()
    messaging.wait_for(messaging.start(workflow(events(6, aws.sink("small"), pad="x" * 600))))
    assert [len(call["Entries"]) for call in aws_calls.to("send_message_batch")] == [2, 2, 2]
    assert (aws.depth("out"), aws.depth("small")) == (25, 6)


def test_an_entry_that_fails_inside_a_good_batch_is_sent_again_alone(messaging, aws, aws_calls, clock):
    async def lose_the_first(call, parameters):
        del aws_calls.tamper["send_message_batch"]
        first, *others = parameters["Entries"]
        return await call(Entries=others) | {
            "Failed": [{"Id": first["Id"], "Code": "InternalError", "SenderFault": False}]
        }

    aws_calls.tamper["send_message_batch"] = lose_the_first
    run_id = messaging.start(workflow(events(3, aws.sink("out"))))
    backing_off(messaging, clock, 1)
    assert (messaging.records(run_id)[1:4], aws.depth("out")) == (["e0 IN_PROGRESS", "e1 COMPLETED", "e2 COMPLETED"], 2)
    clock.advance(0.5)
    messaging.wait_for(run_id)
    assert aws.depth("out") == 3


def test_a_fifo_queue_gets_a_runs_messages_in_order_even_when_the_first_has_to_wait(messaging, aws, aws_calls, clock):
    async def refuse(_, parameters):
        del aws_calls.tamper["send_message_batch"]
        return {
            "Failed": [{"Id": entry["Id"], "Code": "Throttled", "SenderFault": True} for entry in parameters["Entries"]]
        }

    aws_calls.tamper["send_message_batch"] = refuse
    run_id = messaging.start(workflow(events(4, aws.sink("out.fifo"))))
    backing_off(messaging, clock, 1)
    clock.advance(0.5)
    messaging.wait_for(run_id)

    received = [aws.receive("out.fifo") for _ in range(4)]
    assert [json.loads(message["Body"])["n"] for message in received] == [0, 1, 2, 3]
    assert {message["Attributes"]["MessageGroupId"] for message in received} == {run_id}
    tried = [call["Entries"][0]["MessageDeduplicationId"] for call in aws_calls.to("send_message_batch")]
    assert tried[0] == tried[1] and len(set(tried)) == 4


def test_tries_back_off_and_then_the_tasks_own_retry_policy_applies(embed, database_url, aws, clock):
    podium = embed(database_url, sqs_enabled=True, sqs_queue_prefix=aws.prefix, sqs_create_queues=False)
    policy = {"retryCount": 1, "retryDelaySeconds": 600}
    run_id = podium.start(workflow(event("e", aws.sink("absent"), taskDefinition=policy)))
    waits = []
    for tries in range(1, 10):
        waits.append(backing_off(podium, clock, tries))
        clock.advance(waits[-1] / 1000)

    failed, _ = podium.wait_for(run_id, "e FAILED")["tasks"]
    assert "in 10 tries. The SQS queue" in failed["reasonForIncompletion"]
    assert "PODIUM_SQS_CREATE_QUEUES is false" in failed["reasonForIncompletion"]
    assert 250 <= waits[0] <= 500 and 30_000 <= waits[-1] <= 60_000
    assert all(earlier <= later for earlier, later in pairwise(waits[:7]))
    assert aws.sqs.list_queues(QueueNamePrefix=aws.prefix).get("QueueUrls", []) == []
    aws.url("absent")
    clock.advance(600)
    podium.wait_for(run_id)


def test_ending_a_run_cancels_its_unsent_message(podium, clock):
    with WebStub(status=500) as stub:
        podium.call("PUT", "/podium/webhooks/shop", {"url": stub.url})
        run_id = podium.start(workflow(event("e", "webhook:shop")))
        backing_off(podium, clock, 1)
        podium.call("DELETE", f"/workflow/{run_id}")
        assert podium.sql(select(outbox.c.sink)) == []


def test_a_message_too_big_for_its_queue_fails_at_once_with_both_sizes(messaging, aws):
    aws.url("small", MaximumMessageSize="1024")
    run_id = messaging.start(workflow(event("e", aws.sink("small"), {"pad": "x" * 2000})))
    [record] = messaging.wait_for(run_id, "FAILED")["tasks"]
    size = len(json.dumps(record["outputData"], separators=(",", ":")))
    assert f"The message is {size} bytes, and the destination takes at most 1024." in record["reasonForIncompletion"]


@pytest.mark.parametrize(
    ("sink", "words"),
    [
        ("pigeon:orders", "A sink is one of"),
        ("handlers;", "A sink is one of"),
        ("sqs:orders", "PODIUM_SQS_ENABLED=true"),
        ("handlers:webhook:ci", "is not a sink"),
        ("${workflow.input.nothing}", "is not a sink"),
    ],
)
def test_a_sink_that_cannot_work_fails_its_task_with_the_cause(shared_podium, sink, words):
    run = shared_podium.wait_for(shared_podium.start(workflow(event("e", sink))), "FAILED")
    assert words in run["reasonForIncompletion"]


def test_a_destination_that_hangs_holds_up_no_other(messaging, aws):
    with WebStub(held=True) as stub:
        messaging.call("PUT", "/podium/webhooks/slow", {"url": stub.url})
        stuck = messaging.start(workflow(events(100, "webhook:slow")))
        eventually(lambda: len(stub.requests) == 40)
        messaging.wait_for(messaging.start(workflow(event("e", aws.sink("out")))))
        assert len(stub.requests) == 40
        stub.may_answer.set()
        messaging.wait_for(stuck)
    assert len(stub.requests) == 100


def test_an_sns_topic_is_found_by_name_or_arn(messaging, aws):
    sns = boto3.Session().client("sns")
    topic = sns.create_topic(Name=f"{aws.prefix}news")["TopicArn"]
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=aws.arn("heard"), Attributes={"RawMessageDelivery": "true"})
    steps = event("name", f"sns:{aws.prefix}news", {"n": 1}), event("arn", f"sns:{topic}", {"n": 2})
    messaging.wait_for(messaging.start(workflow(*steps)))
    assert {json.loads(aws.receive("heard")["Body"])["n"] for _ in range(2)} == {1, 2}


def test_an_eventbridge_rule_can_match_on_the_messages_fields(messaging, aws):
    bridge, bus = boto3.Session().client("events"), f"{aws.prefix}bus"
    bridge.create_event_bus(Name=bus)
    bridge.put_rule(
        Name="paid", EventBusName=bus, EventPattern=json.dumps({"source": ["podium"], "detail": {"n": [1]}})
    )
    bridge.put_targets(Rule="paid", EventBusName=bus, Targets=[{"Id": "queue", "Arn": aws.arn("heard")}])
    messaging.wait_for(messaging.start(workflow(events(3, f"eventbridge:{bus}"))))
    heard = json.loads(aws.receive("heard")["Body"])
    assert (heard["detail-type"], heard["detail"]["n"], aws.depth("heard")) == ("Workflow Event", 1, 0)


def test_a_secret_is_in_the_message_but_not_in_the_tasks_output(embed, database_url, aws):
    podium = embed(database_url, {"CONDUCTOR_SECRET_KEY": "hunter2"}, sqs_enabled=True, sqs_queue_prefix=aws.prefix)
    run = podium.wait_for(podium.start(workflow(event("e", aws.sink("out"), {"key": "${workflow.secrets.KEY}"}))))
    assert (json.loads(aws.receive("out")["Body"])["key"], run["output"]["key"]) == (
        "hunter2",
        "${workflow.secrets.KEY}",
    )


def test_a_message_whose_secret_was_deleted_fails_alone_and_names_it(podium, clock):
    podium.call("PUT", "/secrets/KEY", "hunter2-hunter2")
    with WebStub(status=503) as stub:
        podium.call("PUT", "/podium/webhooks/shop", {"url": stub.url})
        inputs = {"key": "${workflow.secrets.KEY}"}, {}
        needy, other = (podium.start(workflow(event("e", "webhook:shop", input))) for input in inputs)
        tried(podium, clock)
        podium.call("DELETE", "/secrets/KEY")
        stub.status = 200
        clock.advance(1)
        assert "KEY" in podium.wait_for(needy, "FAILED")["reasonForIncompletion"]
        podium.wait_for(other)
    assert len(stub.requests) == 3
