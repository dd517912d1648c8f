"""Message bodies in S3, in both directions, with AWS's own extended client at the other end."""

import json
import os
import uuid

import boto3
import pytest

from podium_engine.brokers.aws import AwsSettings
from podium_engine.brokers.extended_clients import S3Bodies
from podium_engine.features.messaging import pointers
from podium_engine.model.errors import Unavailable
from podium_engine.net.aws import AwsError
from podium_engine.net.blobs import blob_store_at
from podium_engine.net.brokers import BrokerContext
from tests.support.definitions import event, loop, wait, workflow
from tests.support.sqs import reply_body
from tests.support.waiting import eventually

TEXT = "ж" * 150_000
KEY = str(uuid.UUID(int=1))


def context_with(blobs):
    return BrokerContext(None, None, blobs=blobs)


@pytest.fixture
def start(embed, aws, bucket, tmp_path):
    defaults = {"sqs_enabled": True, "sqs_queue_prefix": aws.prefix, "blob_url": f"s3://{bucket}/podium"}
    return lambda **settings: embed(f"sqlite:///{tmp_path}/podium.db", **defaults | settings)


@pytest.fixture
def extended(aws, bucket, monkeypatch):
    # Importing it replaces boto3's sessions with its own, which Podium must not get.
    with monkeypatch.context() as restoring:
        restoring.setattr(boto3, "Session", boto3.Session)
        restoring.setattr(boto3.session, "Session", boto3.session.Session)
        from sqs_extended_client.client import SQSExtendedClientSession

    client = SQSExtendedClientSession().client("sqs", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
    client.large_payload_support = bucket
    return client


def pointer(bucket, key=KEY):
    return json.dumps(["software.amazon.payloadoffloading.PayloadS3Pointer", {"s3BucketName": bucket, "s3Key": key}])


def listen(server, aws, name, given, **fields):
    server.register(workflow(wait("w")))
    start = {"action": "start_workflow", "expandInlineJSON": True, "start_workflow": {"name": "flow", "input": given}}
    server.call("POST", "/event", {"name": name, "event": aws.sink(name), "active": True, "actions": [start]} | fields)


def input_of_run_started_by(server, handler):
    assert server.outcomes(handler=handler) == ["APPLIED"]
    return server.run(server.get("/podium/messages", handler=handler)["results"][0]["workflowId"])["input"]


def replay(server, letter):
    return [each["outcome"] for each in server.call("POST", f"/podium/dead-letters/{letter['id']}/replay").json()]


@pytest.mark.parametrize(
    ("store", "listed", "address", "may_read"),
    [
        ("s3://own", [], f"own/{KEY}", True),
        ("s3://own/p", [], f"own/{KEY}", True),
        ("s3://own/p", [], f"own/p/{KEY}", True),
        ("s3://own/p", [], f"own/p/messages/{'a' * 64}", True),
        ("s3://own", [], f"own/payloads/{KEY}", False),
        ("s3://own/p", [], f"own/archive/{KEY}", False),
        ("s3://own/p", [], "own/secrets.json", False),
        ("s3://own", [], f"owner/{KEY}", False),
        ("/folder", [], f"own/{KEY}", False),
        ("/folder", ["theirs"], "theirs/any/key", True),
        ("/folder", ["s3://theirs/in/"], "theirs/in/key", True),
        ("/folder", ["theirs/in"], "theirs/invoices/key", False),
        ("/folder", ["theirs/in"], "theirs/in/../key", False),
        ("s3://own", ["own"], "own/order-7", True),
        ("s3://own", ["own"], f"own/files/{KEY}", False),
        ("s3://own/p", ["own"], f"own/p/files/{KEY}", False),
        ("s3://own", ["own/incoming"], "own/incoming/key", True),
    ],
)
def test_a_pointer_may_lead_only_to_a_place_for_message_bodies(store, listed, address, may_read):
    assert (
        S3Bodies(AwsSettings(sqs_body_buckets=listed), context_with(blob_store_at(store))).may_read(f"s3://{address}")
        == may_read
    )


def test_the_extended_clients_messages_are_applied(start, aws, bucket, extended):
    server = start()
    run_id = server.start(workflow(wait("current"), wait("legacy"), name="replied"))
    for ref in ("current", "legacy"):
        extended.use_legacy_attribute = ref == "legacy"
        extended.send_message(QueueUrl=aws.url("COMPLETED"), MessageBody=reply_body(run_id, ref, text=TEXT))
    assert [each["outputData"]["text"] for each in server.wait_for(run_id)["tasks"]] == [TEXT] * 2

    listen(server, aws, "orders", {"text": "${text}"})
    extended.send_message(QueueUrl=aws.url("orders"), MessageBody=json.dumps({"text": TEXT}))
    assert input_of_run_started_by(server, "orders")["text"] == TEXT
    assert aws.client("s3").list_objects_v2(Bucket=bucket, Delimiter="/")["KeyCount"] >= 3


def test_a_large_message_goes_to_a_queue_or_a_topic_as_a_pointer_and_is_deleted_later(start, aws, bucket, extended):
    server, sns = start(sqs_keep_bodies_seconds=3600), aws.client("sns")
    topic = sns.create_topic(Name=f"{aws.prefix}topic")["TopicArn"]
    url = aws.url("out", MaximumMessageSize="262144")
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=aws.arn("out"), Attributes={"RawMessageDelivery": "true"})
    sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=aws.arn("wrapped"))
    listen(server, aws, "wrapped", {"text": "${Message.text}", "topic": "${TopicArn}"})
    for sink in (aws.sink("out"), f"sns:{topic}"):
        server.wait_for(server.start(workflow(event("send", sink, {"text": TEXT}), name="sender")))
        [message] = eventually(lambda: extended.receive_message(QueueUrl=url).get("Messages"))
        assert json.loads(message["Body"])["text"] == TEXT
    assert input_of_run_started_by(server, "wrapped").items() >= {"text": TEXT, "topic": topic}.items()

    def stored_after_keeping(seconds):
        server.on_loop(
            S3Bodies(AwsSettings(sqs_keep_bodies_seconds=seconds), context_with(server.engine.blobs)).delete_old()
        )
        return aws.client("s3").list_objects_v2(Bucket=bucket, Prefix="podium/messages/")["KeyCount"]

    assert [stored_after_keeping(3600), stored_after_keeping(-10)] == [2, 0]


def test_a_queue_whose_limit_cannot_be_read_gets_a_pointer_once_it_refuses(start, aws, aws_calls):
    async def deny(*_):
        raise AwsError("Denied.", "AccessDenied")

    aws.url("out", MaximumMessageSize="1024")
    aws_calls.tamper["get_queue_attributes"] = deny
    server = start()
    server.wait_for(server.start(workflow(event("send", aws.sink("out"), {"text": "x" * 2000}))))
    assert "PayloadS3Pointer" in aws.receive("out")["Body"]


def test_without_a_store_in_s3_a_large_message_fails_and_names_the_fix(start, aws):
    aws.url("out", MaximumMessageSize="1024")
    server = start(blob_url=None)
    run = server.wait_for(server.start(workflow(event("send", aws.sink("out"), {"text": "x" * 2000}))), "send FAILED")
    assert "PODIUM_BLOB_URL" in run["tasks"][0]["reasonForIncompletion"]


def test_an_object_that_cannot_be_used_is_a_dead_letter_whose_replay_reads_it_again(start, aws, bucket, monkeypatch):
    server, s3 = start(), aws.client("s3")
    run_id = server.start(workflow(wait("w")))
    s3.put_object(Bucket=bucket, Key="podium/files/private", Body=reply_body(run_id, "w"))
    aws.send("COMPLETED", pointer(bucket, "podium/files/private"))
    server.outcomes(1)
    aws.send("COMPLETED", pointer(bucket))
    assert server.outcomes(2) == ["DEAD_LETTER"] * 2
    missing, forbidden = server.dead_letters()
    assert "NoSuchKey" in missing["reason"] and "PODIUM_SQS_BODY_BUCKETS" in forbidden["reason"]

    monkeypatch.setattr(pointers, "MAX_PAYLOAD_BYTES", 1000)
    monkeypatch.setattr("podium_engine.model.payload.MAX_LARGE_PAYLOAD_BYTES", 1000)
    for content in (reply_body(run_id, "w", text="x" * 1000), b'{"a": "\xff"}'):
        s3.put_object(Bucket=bucket, Key=KEY, Body=content)
        assert replay(server, missing) == ["DEAD_LETTER"]
    s3.put_object(Bucket=bucket, Key=KEY, Body=reply_body(run_id, "w"))
    assert replay(server, missing) == ["APPLIED"]
    assert server.engine.memory.held["calls"] == 0


def test_an_outage_of_s3_delays_a_reply_and_the_later_ones_of_its_group(start, aws, bucket, aws_calls):
    async def fail_twice(call, _):
        if len(aws_calls.to("get_object")) <= 2:
            raise AwsError("Slow down.", "SlowDown")
        return await call()

    aws_calls.tamper["get_object"] = fail_twice
    url = aws.url("done.fifo", FifoQueue="true", ContentBasedDeduplication="true")
    first = start()
    run_id = first.start(workflow(loop(2, wait("w"))))
    aws.client("s3").put_object(Bucket=bucket, Key=KEY, Body=reply_body(run_id, "w", n=1))
    for body in (pointer(bucket), reply_body(run_id, "w", n=2)):
        aws.sqs.send_message(QueueUrl=url, MessageBody=body, MessageGroupId="run")
    first.stop()
    tasks = start(completed_sources=[aws.sink("done.fifo")]).wait_for(run_id)["tasks"]
    assert [each["outputData"]["n"] for each in tasks if each["taskType"] == "WAIT"] == [1, 2]


def test_an_outage_of_s3_delays_only_the_messages_that_need_it(start, aws, clock, monkeypatch):
    aws.url("out", MaximumMessageSize="1024")
    server = start()

    async def fail(*_):
        raise Unavailable("S3 is down.")

    def send(text):
        return server.start(workflow(event("send", aws.sink("out"), {"text": text})))

    with monkeypatch.context() as outage:
        outage.setattr(server.engine.blobs, "put", fail)
        large = [send("x" * 2000) for _ in range(6)]
        for run_id in large:
            eventually(lambda run_id=run_id: "S3 is down" in str(server.get(f"/podium/workflows/{run_id}/explain")))
        server.wait_for(send("small"))
    clock.advance(seconds=60)
    for run_id in large:
        server.wait_for(run_id)


def test_a_body_too_large_to_decode_at_once_becomes_a_large_payload(start, aws, bucket, monkeypatch):
    monkeypatch.setattr(pointers, "MAX_PAYLOAD_BYTES", 1000)
    server, rows = start(), [{"n": n, "text": "x" * 100} for n in range(3000)]

    def send(queue, body, wrap=lambda text: text):
        aws.client("s3").put_object(Bucket=bucket, Key=(key := str(uuid.uuid4())), Body=body)
        return aws.send(queue, wrap(pointer(bucket, key)))

    run_id = server.start(workflow(wait("first"), loop(2, wait("w")), name="replied"))
    assert server.outcomes(messageId=send("COMPLETED", reply_body(run_id, "w", rows=rows))) == ["KEPT"]
    many_members = {f"key{n}": "x" * 100 for n in range(3000)}
    send("COMPLETED", reply_body(run_id, "first", **many_members))
    tasks = server.wait_for(run_id, "w__2 IN_PROGRESS")["tasks"]
    assert tasks[0]["outputData"].items() >= many_members.items() and tasks[2]["outputData"]["rows"] == rows
    assert server.outcomes(messageId=send("COMPLETED", reply_body(run_id, "w", rows=rows))) == ["DEAD_LETTER"]
    assert "identical" in server.dead_letters()[0]["reason"]

    def from_sns(text):
        return json.dumps({"Type": "Notification", "TopicArn": "arn:t", "Message": text})

    given = {"rows": "${Message.rows}", "last": "${Message.rows[2999].n}"}
    listen(server, aws, "orders", given, condition="$.Message.amount > 0")
    send("orders", json.dumps({"amount": 1, "rows": rows}), from_sns)
    started = input_of_run_started_by(server, "orders")
    assert started["last"] == 2999
    assert started["rows"] == rows
