"""The CDK app, held against the CloudFormation template, which is held against the calls that Podium makes."""

import json
import os
import re
import shutil
import subprocess
import sys
import uuid

import pytest

from tests.support.processes import ROOT
from tests.system.deploy.cloudformation import Stack

pytestmark = pytest.mark.skipif(not shutil.which("node") and not os.getenv("CI"), reason="The CDK needs Node.js.")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cdk")
    variables = {"CDK_OUTDIR": str(folder), "CDK_CONTEXT_JSON": json.dumps({"queuePrefix": "p_"})}
    command = [sys.executable, ROOT / "deploy/cdk/app.py"]
    synthesized = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert synthesized.returncode == 0, synthesized.stderr
    return Stack(folder / "podium.template.json")


def policy(stack, name):
    [found] = [each for each in stack.names("AWS::IAM::ManagedPolicy") if each.startswith(name)]
    return stack.grants(found)


def test_the_queues_are_those_of_the_template(stack):
    assert stack.queues() == Stack(QueuePrefix="p_").queues()


def test_a_producer_gets_what_the_template_grants_and_may_write_only_the_bodies_of_large_replies(stack):
    bodies = ("s3:PutObject", "bucket/" + re.sub(r"\w", "?", str(uuid.UUID(int=0))))

    assert policy(stack, "ProducerPolicy") == Stack(QueuePrefix="p_").grants("ProducerPolicy") | {bodies}


def test_podium_gets_what_the_template_grants_and_the_objects_of_its_bucket(stack):
    on_objects = {(f"s3:{action}", "bucket/*") for action in ("GetObject", "PutObject", "DeleteObject")}
    on_bucket = {("s3:ListBucket", "bucket"), ("s3:AbortMultipartUpload", "bucket/*"), *on_objects}

    assert policy(stack, "PodiumPolicy") == Stack(QueuePrefix="p_").grants("PodiumPolicy") | on_bucket


def test_the_bucket_is_private_and_no_data_is_deleted_with_the_stack(stack):
    [bucket] = stack.names("AWS::S3::Bucket")

    assert list(stack.properties(bucket)["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert stack.properties(bucket)["VersioningConfiguration"] == {"Status": "Enabled"}
    assert all(map(stack.is_retained, [bucket, *stack.names("AWS::SQS::Queue")]))
