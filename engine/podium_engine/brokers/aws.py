"""What the AWS brokers share: the setting that turns them on, and the batch format of SQS and SNS."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from podium_engine.net.aws import AwsError, failure_of
from podium_engine.net.brokers import BrokerError, Failure, Message

Call = Callable[[list[dict[str, Any]]], Awaitable[dict[str, Any]]]

# The limit of SQS, SNS and EventBridge alike.
BATCH_SIZE = 10

_BAD_MESSAGE = (
    *("BatchRequestTooLong", "InvalidMessageContents"),
    *("InvalidParameter", "InvalidParameterValue", "ParameterValueInvalid"),
)
_TOO_LONG = re.compile("too ?long|shorter than", re.IGNORECASE)


@dataclass(frozen=True)
class AwsSettings:
    # Turns on SNS and EventBridge too.
    sqs_enabled: bool = False
    sqs_body_buckets: list[str] = field(default_factory=list)
    # A day more than SQS can keep a message.
    sqs_keep_bodies_seconds: int = field(default=15 * 86400, metadata={"ge": 1})


def is_fifo(destination: str) -> bool:
    return destination.endswith(".fifo")


async def send_batch(
    call: Call,
    destination: str,
    messages: Sequence[Message],
    body_field: str,
    offload: Callable[[Message, None], Awaitable[Message]],
) -> list[Failure | None]:
    outcomes = await _send(call, destination, messages, body_field)
    # Without the permission to read the destination's limit, only AWS's refusal shows that a message is over it.
    for index, (message, failure) in enumerate(zip(messages, outcomes, strict=True)):
        if failure and failure.is_final and _TOO_LONG.search(failure.reason) and not message.stored_size:
            try:
                [outcomes[index]] = await _send(call, destination, [await offload(message, None)], body_field)
            except BrokerError as error:
                outcomes[index] = error.failure._replace(reason=f"{failure.reason} {error}")
    return outcomes


def _entry(destination: str, message: Message) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    if is_fifo(destination):
        entry |= {"MessageGroupId": message.ordering_key, "MessageDeduplicationId": message.id}
    if message.stored_size:
        # The extended clients recognise a pointer by this attribute.
        size = {"DataType": "Number", "StringValue": str(message.stored_size)}
        entry["MessageAttributes"] = {"ExtendedPayloadSize": size}
    return entry


async def _send(call: Call, destination: str, messages: Sequence[Message], body_field: str) -> list[Failure | None]:
    entries = [
        {"Id": str(index), body_field: message.body} | _entry(destination, message)
        for index, message in enumerate(messages)
    ]
    try:
        response = await call(entries)
    except AwsError as error:
        failure = failure_of(error.code, str(error), _BAD_MESSAGE)
        if not failure.is_final or len(messages) == 1:
            return [failure] * len(messages)
        # Send them one by one: a single message may be invalid, or their sum may exceed a limit that Podium has no
        # permission to read.
        return [outcome for each in messages for outcome in await _send(call, destination, [each], body_field)]
    # A call can succeed and still list failed entries.
    failures = {
        each["Id"]: failure_of(each["Code"], f"{each['Code']}: {each.get('Message', '')}", _BAD_MESSAGE)
        for each in response.get("Failed", ())
    }
    return [failures.get(entry["Id"]) for entry in entries]
