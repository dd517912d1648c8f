"""A stack with Podium's queues and bucket, and a policy for each side. Deploy it with `cdk deploy`."""

from aws_cdk import App, CfnOutput, Stack
from aws_cdk import aws_iam as iam
from podium_resources import PodiumResources

app = App()
stack = Stack(app, app.node.try_get_context("stack") or "podium")
podium = PodiumResources(stack, "Podium", queue_prefix=app.node.get_context("queuePrefix"))

for name, grant in (("PodiumPolicy", podium.grant_server), ("ProducerPolicy", podium.grant_reply)):
    policy = iam.ManagedPolicy(stack, name)
    grant(policy)
    CfnOutput(stack, f"{name}Arn", value=policy.managed_policy_arn)
CfnOutput(stack, "BlobUrl", value=podium.environment["PODIUM_BLOB_URL"])

app.synth()
