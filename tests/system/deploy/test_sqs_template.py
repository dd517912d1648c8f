"""The CloudFormation template, held against the calls that Podium really makes."""

import asyncio
import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from botocore.client import BaseClient

from podium_engine.features.messaging.inbound.dispatch import Dispatcher
from tests.support.definitions import event, wait, workflow
from tests.support.waiting import eventually
from tests.system.deploy.cloudformation import ARN, TEMPLATE, Stack


@pytest.fixture
def calls(aws, monkeypatch):
    """The IAM action and the queue of every AWS call in this process, but for the test's own."""
    made, make_call = set(), BaseClient._make_api_call

    def recording(client, operation, parameters):
        if client is not aws.sqs:
            queue = parameters.get("QueueName") or parameters.get("QueueUrl", "").rpartition("/")[2]
            made.add((f"{client.meta.service_model.service_name}:{operation.removesuffix('Batch')}", queue))
        return make_call(client, operation, parameters)

    monkeypatch.setattr(BaseClient, "_make_api_call", recording)
    return made


@pytest.fixture
def may_dispatch(monkeypatch):
    """Until this is set, Podium holds each message that it has received, as it does when the database is slow."""
    allowed = threading.Event()

    def held(method):
        async def when_allowed(*arguments, **options):
            await asyncio.to_thread(allowed.wait)
            await method(*arguments, **options)

        return when_allowed

    monkeypatch.setattr(Dispatcher, "reply", held(Dispatcher.reply))
    monkeypatch.setattr(Dispatcher, "handle", held(Dispatcher.handle))
    yield allowed
    allowed.set()


def test_template_passes_cfn_lint():
    command = [Path(sys.executable).with_name("cfn-lint"), "--include-checks", "I", "--template", TEMPLATE]

    lint = subprocess.run(command, capture_output=True, text=True)

    assert (lint.returncode, lint.stdout) == (0, ""), lint.stderr


def test_each_reply_queue_has_its_own_redrive_queue_that_keeps_messages_longer():
    queues = {ARN + queue["QueueName"]: queue for queue in Stack(QueuePrefix="p_").queues()}

    for status in ("COMPLETED", "FAILED"):
        queue = queues[f"{ARN}p_{status}"]
        redrive = queues[queue["RedrivePolicy"]["deadLetterTargetArn"]]
        assert redrive["QueueName"] == f"p_{status}_redrive"
        assert redrive["MessageRetentionPeriod"] > queue["MessageRetentionPeriod"]
    assert all(queue["SqsManagedSseEnabled"] for queue in queues.values())


def test_producers_may_only_find_the_reply_queues_and_send_to_them():
    assert Stack(QueuePrefix="p_").grants("ProducerPolicy") == {
        (action, queue) for action in ("sqs:GetQueueUrl", "sqs:SendMessage") for queue in ("p_COMPLETED", "p_FAILED")
    }


@pytest.mark.parametrize("uses_options", [False, True], ids=["replies only", "every option"])
def test_podiums_policy_allows_exactly_the_calls_that_podium_makes(
    embed, aws, calls, may_dispatch, tmp_path, uses_options
):
    options = {
        "HandlerQueueArns": f"{ARN}{aws.prefix}orders",
        "EventQueueArns": f"{ARN}{aws.prefix}news",
        "ManageAuthorizedAccounts": "true",
    }
    stack = Stack(QueuePrefix=aws.prefix, **(options if uses_options else {}))
    stack.create_queues(aws.sqs)
    consumed = ["COMPLETED", "FAILED", *(["orders"] if uses_options else [])]
    podium = embed(
        f"sqlite:///{tmp_path}/podium.db",
        sqs_enabled=True,
        sqs_queue_prefix=aws.prefix,
        sqs_create_queues=False,
        sqs_visibility_seconds=1,
        sqs_authorized_accounts=["111122223333"] if uses_options else [],
    )
    if uses_options:
        for name in ("orders", "news"):
            aws.url(name)
        podium.register(workflow(event("tell", aws.sink("news")), name="announce"))
        action = {"action": "start_workflow", "start_workflow": {"name": "announce"}}
        podium.call("POST", "/event", {"name": "go", "event": aws.sink("orders"), "active": True, "actions": [action]})

    assert podium.get("/queue").keys() == {"COMPLETED", "FAILED"}
    assert list(podium.get("/queue/size").values()) == [0, 0]
    runs = {status: podium.start(workflow(wait("answer"))) for status in ("COMPLETED", "FAILED")}
    for status, run_id in runs.items():
        podium.call("POST", f"/queue/update/{run_id}/answer/{status}", {})
    if uses_options:
        aws.send("orders", "{}")
        podium.get("/admin/queues?verbose=true")
    extensions = {("sqs:ChangeMessageVisibility", aws.prefix + name) for name in consumed}
    eventually(lambda: extensions <= calls, what=lambda: extensions - calls)
    may_dispatch.set()
    for status, run_id in runs.items():
        podium.wait_for(run_id, f"answer {status}")
    if uses_options:
        assert json.loads(aws.receive("news")["Body"])["workflowType"] == "announce"
        for status in runs:
            asked = {"QueueUrl": aws.url(status), "AttributeNames": ["All"]}
            eventually(lambda asked=asked: "111122223333" in str(aws.sqs.get_queue_attributes(**asked)["Attributes"]))
    for name in consumed:
        aws.wait_until_empty(name)
    podium.stop()

    assert calls == stack.grants("PodiumPolicy")
