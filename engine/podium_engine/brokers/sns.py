"""Amazon SNS. A topic is given by its name or its ARN, and is never created: a new one would have no subscriber."""

from collections.abc import Sequence
from typing import Any

from podium_engine.brokers.aws import BATCH_SIZE, AwsSettings, is_fifo, send_batch
from podium_engine.brokers.extended_clients import S3Bodies
from podium_engine.net.aws import AwsError, Regions
from podium_engine.net.brokers import Broker, BrokerClient, BrokerError, Failure, Message, Sink

# A topic has the attribute MaximumMessageSize only if its owner has set it.
_DEFAULT_MAX_BYTES = 256 * 1024


class Sns(Sink):
    def __init__(self, bodies: S3Bodies) -> None:
        self._bodies = bodies
        self._aws = Regions("sns")
        self._arns: dict[str, str] = {}

    async def max_bytes(self, destination: str) -> int | None:
        try:
            response = await self._on(destination, "get_topic_attributes")
        except AwsError as error:
            # The owner of a topic may grant only Publish. SNS itself then rejects a message that is too large.
            if not error.is_denial:
                raise
            return None
        return int(response.get("Attributes", {}).get("MaximumMessageSize") or _DEFAULT_MAX_BYTES)

    async def offload(self, message: Message, limit: int) -> Message:
        return await self._bodies.offload(message, limit)

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        return await send_batch(
            lambda entries: self._on(destination, "publish_batch", PublishBatchRequestEntries=entries),
            destination,
            messages,
            "Message",
            self._bodies.offload,
        )

    async def _on(self, topic: str, operation: str, **parameters: Any) -> dict[str, Any]:
        arn = topic if ":" in topic else await self._arn(topic)
        return await self._aws.of(topic).call(operation, TopicArn=arn, **parameters)

    async def _arn(self, name: str) -> str:
        page: dict[str, str] | None = {}
        while name not in self._arns:
            if page is None:
                raise BrokerError(f"There is no SNS topic named {name}.", "NotFound", is_refusal=True)
            response = await self._aws.of(name).call("list_topics", **page)
            self._arns |= {
                topic["TopicArn"].rpartition(":")[2]: topic["TopicArn"] for topic in response.get("Topics", ())
            }
            page = {"NextToken": response["NextToken"]} if response.get("NextToken") else None
        return self._arns[name]


BROKER = Broker(
    name="sns",
    destination_kind="topic",
    is_ordered=is_fifo,
    batch_size=BATCH_SIZE,
    max_bytes=1024 * 1024,
    settings=AwsSettings,
    enabled_by="sqs_enabled",
    open=lambda settings, context: BrokerClient(Sns(S3Bodies(settings, context))),
)
