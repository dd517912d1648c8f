"""Amazon SQS, through boto3."""

import asyncio
import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from podium_engine.events.brokers import SendFailed
from podium_engine.model.errors import Unavailable

if TYPE_CHECKING:
    from mypy_boto3_sqs import SQSClient

T = TypeVar("T")

MAX_MESSAGE_BYTES = 1024 * 1024
_LONG_POLL_SECONDS = 20
_NO_SUCH_QUEUE = ("AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist")
_BAD_MESSAGE = ("InvalidParameterValue", "InvalidMessageContents")


class Received(NamedTuple):
    message_id: str
    body: str
    receipt_handle: str


class SqsError(Unavailable):
    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class Sqs:
    def __init__(self, *, create_queues: bool) -> None:
        self._create_queues = create_queues
        self._urls: dict[str, str] = {}
        self._making_client = threading.Lock()

    async def url(self, queue: str) -> str:
        """`queue` is a name, a URL or an ARN. Only a name is created when it is missing."""
        if queue not in self._urls:
            self._urls[queue] = await self._look_up(queue)
        return self._urls[queue]

    async def send(self, destination: str, body: str, *, message_id: str, group_id: str) -> None:
        if len(body) > MAX_MESSAGE_BYTES:
            raise SendFailed(f"The message is {len(body)} bytes; SQS takes at most {MAX_MESSAGE_BYTES}.", is_final=True)
        fifo: dict[str, Any] = {"MessageGroupId": group_id, "MessageDeduplicationId": message_id}
        try:
            url = await self.url(destination)
            extra = fifo if url.endswith(".fifo") else {}
            await self._call(lambda sqs: sqs.send_message(QueueUrl=url, MessageBody=body, **extra))
        except SqsError as error:
            raise SendFailed(str(error), is_final=error.code in _BAD_MESSAGE) from error

    async def receive(self, queue: str) -> list[Received]:
        url = await self.url(queue)
        answer = await self._call(
            lambda sqs: sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10, WaitTimeSeconds=_LONG_POLL_SECONDS)
        )
        return [Received(each["MessageId"], each["Body"], each["ReceiptHandle"]) for each in answer.get("Messages", ())]

    async def delete(self, queue: str, messages: list[Received]) -> None:
        """A message that cannot be deleted comes again, and is then recognised."""
        url = await self.url(queue)
        entries: Any = [{"Id": str(index), "ReceiptHandle": each.receipt_handle} for index, each in enumerate(messages)]
        answer = await self._call(lambda sqs: sqs.delete_message_batch(QueueUrl=url, Entries=entries))
        if failed := answer.get("Failed"):
            raise SqsError(f"SQS did not delete {len(failed)} messages: {failed[0]['Code']}")

    async def _look_up(self, queue: str) -> str:
        if queue.startswith(("https://", "http://")):
            return queue
        if queue.startswith("arn:") and queue.count(":") == 5:
            *_, account, name = queue.split(":")
            found = await self._call(lambda sqs: sqs.get_queue_url(QueueName=name, QueueOwnerAWSAccountId=account))
            return found["QueueUrl"]
        try:
            return (await self._call(lambda sqs: sqs.get_queue_url(QueueName=queue)))["QueueUrl"]
        except SqsError as error:
            if error.code not in _NO_SUCH_QUEUE:
                raise
            if not self._create_queues:
                raise SqsError(
                    f"The SQS queue {queue} does not exist, and PODIUM_SQS_CREATE_QUEUES is false."
                ) from None
        attributes: Any = {"FifoQueue": "true"} if queue.endswith(".fifo") else {}
        return (await self._call(lambda sqs: sqs.create_queue(QueueName=queue, Attributes=attributes)))["QueueUrl"]

    @functools.cached_property
    def _client(self) -> "SQSClient":
        import boto3
        from botocore.config import Config

        session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
        config = Config(
            connect_timeout=5,
            read_timeout=_LONG_POLL_SECONDS + 10,
            retries={"mode": "standard", "total_max_attempts": 1},
            max_pool_connections=64,
        )
        return session.client("sqs", region_name=session.region_name or "us-east-1", config=config)

    async def _call(self, request: "Callable[[SQSClient], T]") -> T:
        """boto3 blocks. Each call gets a daemon thread, so that a long poll never delays the server's exit."""
        outcome: Future[T] = Future()
        outcome.set_running_or_notify_cancel()
        threading.Thread(target=self._perform, args=(request, outcome), daemon=True).start()
        try:
            return await asyncio.wrap_future(outcome)
        except SqsError as error:
            if error.code in _NO_SUCH_QUEUE:
                self._urls.clear()
            raise

    def _perform(self, request: "Callable[[SQSClient], T]", outcome: "Future[T]") -> None:
        try:
            with self._making_client:
                client = self._client
            outcome.set_result(request(client))
        except Exception as error:
            code = (getattr(error, "response", None) or {}).get("Error", {}).get("Code", "")
            outcome.set_exception(SqsError(f"SQS: {error}", code))
