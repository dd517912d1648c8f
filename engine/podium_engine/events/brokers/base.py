"""What the outbox needs of a broker."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

MAX_BATCH_MESSAGES = 10


class Message(NamedTuple):
    # The same on every try, so that a destination can recognise a repeat.
    id: str
    # The messages of one run share a group.
    group_id: str
    kind: str
    # ASCII, so its length is its size.
    body: str


class Failure(NamedTuple):
    reason: str
    # Whether another try would be refused in the same way.
    is_final: bool = False


class SendFailed(Exception):
    """No message of a batch was taken."""

    def __init__(self, reason: str, *, is_final: bool = False) -> None:
        super().__init__(reason)
        self.failure = Failure(reason, is_final)


class Broker(Protocol):
    async def max_bytes(self, destination: str) -> int:
        """The size of the largest message. The outbox keeps the sum of a batch under it too."""

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        """Give each message's outcome, in order."""


def batch_entries(destination: str, messages: Sequence[Message], body_member: str) -> list[dict[str, str]]:
    """The entries of a batch as SQS and SNS both take them."""
    is_fifo = destination.endswith(".fifo")
    return [
        {"Id": str(index), body_member: message.body}
        | ({"MessageGroupId": message.group_id, "MessageDeduplicationId": message.id} if is_fifo else {})
        for index, message in enumerate(messages)
    ]


def batch_outcomes(count: int, failed: Iterable[Mapping[str, Any]]) -> list[Failure | None]:
    """A batch can succeed as a whole and still list entries that did not."""
    failures = {
        each["Id"]: Failure(f"{each['Code']}: {each.get('Message', '')}", each["Code"] in _BAD_MESSAGE)
        for each in failed
    }
    return [failures.get(str(index)) for index in range(count)]


_BAD_MESSAGE = ("InvalidMessageContents", "InvalidParameter", "InvalidParameterValue")
