"""An AWS CDK construct for Podium's reply queues and blob store. Copy this file into your own CDK app."""

import re

from aws_cdk import Duration, RemovalPolicy, Token
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sqs as sqs
from constructs import Construct

_CONSUME = (
    "sqs:GetQueueUrl",
    "sqs:GetQueueAttributes",
    "sqs:ReceiveMessage",
    "sqs:ChangeMessageVisibility",
    "sqs:DeleteMessage",
)


class PodiumResources(Construct):
    """Two reply queues, a redrive queue for each, and a private bucket. All outlive their stack.

    `max_receive_count` is how often a reply may be received before SQS moves it to a redrive queue. `keep_deleted` is
    how long a deleted blob can be brought back, so make it at least the age of your oldest database backup.
    """

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        queue_prefix: str = "conductor_sqs_notify_test_",
        max_receive_count: int = 20,
        keep_deleted: Duration | None = None,
    ) -> None:
        super().__init__(scope, construct_id)
        # A queue's name has at most 80 characters, and the longest here ends in COMPLETED_redrive.
        if not Token.is_unresolved(queue_prefix) and not re.fullmatch(r"[A-Za-z0-9_-]{0,63}", queue_prefix):
            raise ValueError(f"queue_prefix must be at most 63 letters, digits, _ or -, not {queue_prefix!r}.")
        if not 2 <= max_receive_count <= 1000:
            raise ValueError(f"max_receive_count must be from 2 to 1000, not {max_receive_count}.")

        self.completed_queue = self._reply_queue(queue_prefix, "COMPLETED", max_receive_count)
        self.failed_queue = self._reply_queue(queue_prefix, "FAILED", max_receive_count)
        self.bucket = s3.Bucket(
            self,
            "Blobs",
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            encryption=s3.BucketEncryption.S3_MANAGED,
            enforce_ssl=True,
            versioned=True,
            lifecycle_rules=[
                s3.LifecycleRule(
                    noncurrent_version_expiration=keep_deleted or Duration.days(35),
                    expired_object_delete_marker=True,
                    abort_incomplete_multipart_upload_after=Duration.days(7),
                )
            ],
            removal_policy=RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
        )
        # The variables for Podium's servers.
        self.environment = {
            "PODIUM_SQS_ENABLED": "true",
            "PODIUM_SQS_QUEUE_PREFIX": queue_prefix,
            "PODIUM_SQS_CREATE_QUEUES": "false",
            "PODIUM_BLOB_URL": self.bucket.s3_url_for_object(),
        }

    def grant_server(self, role: iam.IGrantable) -> None:
        """Let Podium's servers use the reply queues and the bucket."""
        for queue in (self.completed_queue, self.failed_queue):
            self.grant_handler_queue(role, queue)
            # For POST /api/queue/update.
            queue.grant(role, "sqs:SendMessage")
        iam.Grant.add_to_principal(grantee=role, actions=["s3:ListBucket"], resource_arns=[self.bucket.bucket_arn])
        iam.Grant.add_to_principal(
            grantee=role,
            actions=["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"],
            resource_arns=[self.bucket.arn_for_objects("*")],
        )

    def grant_reply(self, role: iam.IGrantable) -> None:
        """Let a system complete and fail Podium's tasks, with an SQS extended client if its replies are large."""
        for queue in (self.completed_queue, self.failed_queue):
            queue.grant(role, "sqs:GetQueueUrl", "sqs:SendMessage")
        # Those clients name each object by a UUID. Podium's own blobs have other keys.
        bodies = self.bucket.arn_for_objects("????????-????-????-????-????????????")
        iam.Grant.add_to_principal(grantee=role, actions=["s3:PutObject"], resource_arns=[bodies])

    def grant_handler_queue(self, role: iam.IGrantable, queue: sqs.IQueue) -> None:
        """Let Podium's servers read one of your queues for an event handler."""
        queue.grant(role, *_CONSUME)
        if queue.encryption_master_key:
            queue.encryption_master_key.grant_decrypt(role)

    def _reply_queue(self, prefix: str, status: str, max_receive_count: int) -> sqs.Queue:
        # One redrive queue for each status, because only a reply's queue says whether it completes or fails its task.
        redrive = self._queue(f"{status.title()}Redrive", f"{prefix}{status}_redrive", days=14)
        policy = sqs.DeadLetterQueue(queue=redrive, max_receive_count=max_receive_count)
        # A message keeps its age when it is moved, so 7 days here leave at least 7 in the redrive queue.
        return self._queue(status.title(), prefix + status, days=7, redrive=policy)

    def _queue(self, construct_id: str, name: str, days: int, redrive: sqs.DeadLetterQueue | None = None) -> sqs.Queue:
        return sqs.Queue(
            self,
            construct_id,
            queue_name=name,
            retention_period=Duration.days(days),
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            dead_letter_queue=redrive,
            removal_policy=RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
        )
