"""Amazon SNS. A topic is given by its name or its ARN, and is never created: a new one would have no listener."""

from collections.abc import Sequence

from podium_engine.events.brokers.aws import AwsService
from podium_engine.events.brokers.base import Failure, Message, SendFailed, batch_entries, batch_outcomes

_DEFAULT_MAX_BYTES = 256 * 1024


class Sns:
    def __init__(self) -> None:
        self._aws = AwsService("sns")
        self._arns: dict[str, str] = {}

    async def max_bytes(self, destination: str) -> int:
        return _DEFAULT_MAX_BYTES

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        arn = destination if destination.startswith("arn:") else await self._arn(destination)
        entries = batch_entries(destination, messages, "Message")
        answer = await self._aws.call("publish_batch", TopicArn=arn, PublishBatchRequestEntries=entries)
        return batch_outcomes(len(messages), answer.get("Failed", ()))

    async def _arn(self, name: str) -> str:
        page: dict[str, str] | None = {}
        while name not in self._arns:
            if page is None:
                raise SendFailed(f"There is no SNS topic named {name}.")
            answer = await self._aws.call("list_topics", **page)
            self._arns |= {
                topic["TopicArn"].rpartition(":")[2]: topic["TopicArn"] for topic in answer.get("Topics", ())
            }
            page = {"NextToken": answer["NextToken"]} if answer.get("NextToken") else None
        return self._arns[name]
