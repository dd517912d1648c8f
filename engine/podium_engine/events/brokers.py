"""What the outbox needs of a destination."""

from typing import Protocol


class SendFailed(Exception):
    """The destination did not take the message. It may on another try, unless the failure is final."""

    def __init__(self, reason: str, *, is_final: bool = False) -> None:
        super().__init__(reason)
        self.is_final = is_final


class Broker(Protocol):
    async def send(self, destination: str, body: str, *, message_id: str, group_id: str) -> None:
        """`message_id` is the same on every try of one message. Those with one `group_id` belong to one run."""


class InternalBroker:
    """The `conductor` sink. Only event handlers could hear it, so with none a message ends here."""

    async def send(self, destination: str, body: str, *, message_id: str, group_id: str) -> None:
        return
