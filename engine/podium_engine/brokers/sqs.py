"""Amazon SQS. A queue is given by its name, its URL or its ARN."""

import functools
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, get_args
from urllib.parse import unquote

from podium_engine.brokers.aws import BATCH_SIZE, AwsSettings, is_fifo, send_batch
from podium_engine.brokers.extended_clients import S3Bodies
from podium_engine.model.http.aws_addresses import address_problem, is_queue_url, parse_arn
from podium_engine.model.messages import ReplyStatus
from podium_engine.net.aws import NO_SUCH_QUEUE, AwsError, Regions, short_code
from podium_engine.net.brokers import (
    LONG_POLL_SECONDS,
    Broker,
    BrokerClient,
    BrokerContext,
    Delivery,
    Failure,
    Message,
    ReplyQueue,
    Sink,
    Source,
)

_OWN_STATEMENT = "PodiumAuthorizedAccounts"
_MAX_NAME_LENGTH = 80
_AUTHORIZE_AGAIN_SECONDS = 3600


@dataclass(frozen=True)
class SqsSettings(AwsSettings):
    sqs_queue_prefix: str = field(default="conductor_sqs_notify_test_", metadata={"pattern": r"^[A-Za-z0-9_-]{0,71}$"})
    sqs_create_queues: bool = True
    sqs_visibility_seconds: int = field(default=30, metadata={"ge": 1, "le": 12 * 3600})
    sqs_authorized_accounts: list[str] = field(default_factory=list)


class Sqs(Sink, Source):
    def __init__(self, settings: SqsSettings, bodies: S3Bodies) -> None:
        self._bodies = bodies
        self.lease_seconds = settings.sqs_visibility_seconds
        self._aws = Regions("sqs")
        self._create_queues = settings.sqs_create_queues
        self._urls: dict[str, str] = {}

    async def url(self, queue: str) -> str:
        if queue not in self._urls:
            self._urls[queue] = await self._look_up(queue)
        return self._urls[queue]

    async def max_bytes(self, destination: str) -> int | None:
        try:
            limit = (await self._attributes(destination, "MaximumMessageSize")).get("MaximumMessageSize")
        except AwsError as error:
            # The owner of a queue may grant only SendMessage. SQS itself then rejects a message that is too large.
            if not error.is_denial:
                raise
            return None
        return int(limit) if limit else None

    async def offload(self, message: Message, limit: int) -> Message:
        return await self._bodies.offload(message, limit)

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        return await send_batch(
            lambda entries: self._on(destination, "send_message_batch", Entries=entries),
            destination,
            messages,
            "MessageBody",
            self._bodies.offload,
        )

    async def receive(self, destination: str) -> list[Delivery]:
        response = await self._on(
            destination,
            "receive_message",
            MaxNumberOfMessages=BATCH_SIZE,
            WaitTimeSeconds=LONG_POLL_SECONDS,
            VisibilityTimeout=self.lease_seconds,
            MessageSystemAttributeNames=["SentTimestamp", "ApproximateFirstReceiveTimestamp"],
        )
        return [_delivery(destination, each) for each in response.get("Messages", ())]

    async def ack(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        await self._on_each(destination, "delete_message_batch", deliveries)

    async def nack(self, destination: str, deliveries: Sequence[Delivery], delay_seconds: int) -> None:
        await self._hide(destination, deliveries, delay_seconds)

    async def extend(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        await self._hide(destination, deliveries, self.lease_seconds)

    async def depth(self, destination: str) -> int:
        return int((await self._attributes(destination, "ApproximateNumberOfMessages"))["ApproximateNumberOfMessages"])

    async def let_accounts_send(self, queue: str, accounts: Sequence[str]) -> None:
        """Set Podium's own statement in the queue's policy, and leave the other statements unchanged."""
        attributes = await self._attributes(queue, "Policy", "QueueArn")
        policy = json.loads(attributes.get("Policy") or '{"Version": "2012-10-17"}')
        statements = policy.get("Statement", [])
        statements = statements if isinstance(statements, list) else [statements]
        own = {
            "Sid": _OWN_STATEMENT,
            "Effect": "Allow",
            "Principal": {"AWS": list(accounts)},
            "Action": "sqs:SendMessage",
            "Resource": attributes["QueueArn"],
        }
        policy["Statement"] = [*(each for each in statements if each.get("Sid") != _OWN_STATEMENT), own]
        await self._on(queue, "set_queue_attributes", Attributes={"Policy": json.dumps(policy)})

    async def _look_up(self, queue: str) -> str:
        if is_queue_url(queue):
            return queue
        aws, arn = self._aws.of(queue), parse_arn("sqs", queue)
        name, owner = (arn.resource, {"QueueOwnerAWSAccountId": arn.account}) if arn else (queue, {})
        try:
            response = await aws.call("get_queue_url", QueueName=name, **owner)
        except AwsError as error:
            if short_code(error.code) not in NO_SUCH_QUEUE or arn:
                raise
            if not self._create_queues:
                problem = f"The SQS queue {name} does not exist, and PODIUM_SQS_CREATE_QUEUES is false."
                raise AwsError(problem, error.code) from None
            fifo = {"Attributes": {"FifoQueue": "true"}} if is_fifo(name) else {}
            response = await aws.call("create_queue", QueueName=name, **fifo)
        return str(response["QueueUrl"])

    async def _on(self, queue: str, operation: str, **parameters: Any) -> dict[str, Any]:
        try:
            return await self._aws.of(queue).call(operation, QueueUrl=await self.url(queue), **parameters)
        except AwsError:
            # The queue may have been deleted, so look its URL up again on the next call.
            self._urls.pop(queue, None)
            raise

    async def _hide(self, queue: str, deliveries: Sequence[Delivery], seconds: int) -> None:
        await self._on_each(queue, "change_message_visibility_batch", deliveries, VisibilityTimeout=seconds)

    async def _on_each(self, queue: str, operation: str, deliveries: Sequence[Delivery], **fields: int) -> None:
        entries = [{"Id": str(index), "ReceiptHandle": each.handle, **fields} for index, each in enumerate(deliveries)]
        if failed := (await self._on(queue, operation, Entries=entries)).get("Failed"):
            code = failed[0]["Code"]
            raise AwsError(f"{operation} failed for {len(failed)} of {len(deliveries)} messages: {code}", code)

    async def _attributes(self, queue: str, *names: str) -> dict[str, str]:
        return dict((await self._on(queue, "get_queue_attributes", AttributeNames=list(names))).get("Attributes", {}))


def _delivery(queue: str, message: dict[str, Any]) -> Delivery:
    attributes = message.get("Attributes", {})
    sent_at, received_at = (
        int(attributes.get(name, 0)) for name in ("SentTimestamp", "ApproximateFirstReceiveTimestamp")
    )
    return Delivery(
        message["MessageId"],
        message["Body"],
        # One key for the whole queue, so that its messages are handled one at a time, whatever their groups.
        ordering_key=queue if is_fifo(queue) else None,
        handle=message["ReceiptHandle"],
        age_ms=max(received_at - sent_at, 0) if sent_at else 0,
    )


def _reply_queue(prefix: str, namespace: str, status: str) -> str:
    if not namespace:
        return prefix + status
    if len(name := f"{prefix}ns_{namespace}_{status}") > _MAX_NAME_LENGTH:
        name = f"{prefix}ns_{hashlib.sha256(namespace.encode()).hexdigest()[:12]}_{status}"
    return name


def _open(settings: SqsSettings, context: BrokerContext) -> BrokerClient:
    bodies = S3Bodies(settings, context)
    sqs = Sqs(settings, bodies)
    names = {
        status: _reply_queue(settings.sqs_queue_prefix, context.namespace, status) for status in get_args(ReplyStatus)
    }
    # The accounts are those that reply to the default namespace.
    authorizes = settings.sqs_authorized_accounts and not context.namespace
    of_any_namespace = re.compile(
        rf"(?:^|[/:])({settings.sqs_queue_prefix}(?:ns_[a-z0-9_-]+_)?(?:{'|'.join(names)}))(?![\w.-])"
    )

    def is_reserved(destination: str) -> bool:
        return any(name not in names.values() for name in of_any_namespace.findall(unquote(destination)))

    async def authorize() -> float:
        for queue in names.values():
            await sqs.let_accounts_send(queue, settings.sqs_authorized_accounts)
        return _AUTHORIZE_AGAIN_SECONDS

    return BrokerClient(
        sink=sqs,
        source=sqs,
        reply_queues=[ReplyQueue(status, name, functools.partial(sqs.url, name)) for status, name in names.items()],
        loops=({"Authorizing accounts": authorize} if authorizes else {})
        | ({"Deleting old message bodies": bodies.delete_old} if bodies.can_store else {}),
        open_body=bodies.open,
        is_reserved=is_reserved,
    )


BROKER = Broker(
    name="sqs",
    destination_kind="queue",
    receives=True,
    is_ordered=is_fifo,
    destination_problem=functools.partial(address_problem, "sqs"),
    batch_size=BATCH_SIZE,
    max_bytes=1024 * 1024,
    settings=SqsSettings,
    enabled_by="sqs_enabled",
    open=_open,
)
