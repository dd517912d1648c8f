"""A local SQS server, and boto3 pointed at it."""

import contextlib
import functools
import json
import os
import secrets
import socket
import subprocess
import sys

import boto3
import botocore.session

from bench.programs import free_port
from tests.support.waiting import eventually

_REPLACED = ("AWS_", "GOOGLE_", "PUBSUB_", "DAPR_", "APP_API_TOKEN", "PODIUM_", "CONDUCTOR_")


def keep_boto3_on_loopback():
    """Replace the developer's cloud and Podium variables, so that no test can reach a real account."""
    for name in [name for name in os.environ if name.startswith(_REPLACED)]:
        del os.environ[name]
    os.environ.update(
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}",
        no_proxy="127.0.0.1,localhost",
    )


def read_service_models_once():
    """Share one loader among boto3 sessions. Otherwise each parses megabytes of the same JSON."""
    botocore.session.create_loader = functools.cache(botocore.session.create_loader)


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def local_server():
    """Start moto, unless TEST_SQS_PORT names the loopback port of another server, such as ElasticMQ."""
    if port := os.environ.get("TEST_SQS_PORT"):
        yield f"http://127.0.0.1:{int(port)}"
        return
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as moto:
        try:
            eventually(lambda: _accepts(port), 60)
            yield f"http://127.0.0.1:{port}"
        finally:
            moto.kill()


def reply_body(workflow_id, ref=None, target=None, **fields):
    named = {"workflowId": workflow_id} | ({"taskRefName": ref} if ref else {}) | (target or {})
    return json.dumps({"externalId": json.dumps(named), **fields})


@functools.cache
def _session():
    return boto3.Session()


class Aws:
    """A boto3 client for one test. The name of each of the test's queues begins with `prefix`."""

    def __init__(self, region=None, prefix=None):
        self.client = functools.partial(
            _session().client, region_name=region, endpoint_url=os.environ["AWS_ENDPOINT_URL"]
        )
        self.sqs = self.client("sqs")
        self.prefix = prefix or f"t{secrets.token_hex(4)}_"

    def url(self, name, **attributes):
        """Return the queue's URL, creating the queue if it is missing."""
        try:
            return self.sqs.get_queue_url(QueueName=self.prefix + name)["QueueUrl"]
        except self.sqs.exceptions.QueueDoesNotExist:
            return self.sqs.create_queue(QueueName=self.prefix + name, Attributes=attributes)["QueueUrl"]

    def arn(self, name):
        found = self.sqs.get_queue_attributes(QueueUrl=self.url(name), AttributeNames=["QueueArn"])
        return found["Attributes"]["QueueArn"]

    def sink(self, name):
        return f"sqs:{self.prefix}{name}"

    def send(self, name, body):
        return self.sqs.send_message(QueueUrl=self.url(name), MessageBody=body)["MessageId"]

    def reply(self, workflow_id, ref=None, *, status="COMPLETED", target=None, **fields):
        return self.send(status, reply_body(workflow_id, ref, target, **fields))

    def receive(self, name):
        """Wait for one message, delete it, and return it."""
        url = self.url(name)
        options = {"QueueUrl": url, "WaitTimeSeconds": 1, "MessageSystemAttributeNames": ["All"]}
        [message] = eventually(lambda: self.sqs.receive_message(**options).get("Messages"))
        self.sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
        return message

    def depth(self, name):
        """Count the messages that have not been deleted, including those in flight."""
        counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        found = self.sqs.get_queue_attributes(QueueUrl=self.url(name), AttributeNames=counts)["Attributes"]
        return sum(int(found[count]) for count in counts)

    def wait_until_empty(self, name="COMPLETED"):
        eventually(lambda: self.depth(name) == 0)
