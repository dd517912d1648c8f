"""Amazon EventBridge. A message is the detail of an event whose source is "podium"."""

from collections.abc import Sequence

from podium_engine.events.brokers.aws import AwsService
from podium_engine.events.brokers.base import Failure, Message

# A request must stay under 1 MB, which also has to hold each entry's source and type.
_MAX_BYTES = 999_000


class EventBridge:
    def __init__(self) -> None:
        self._aws = AwsService("events")

    async def max_bytes(self, destination: str) -> int:
        return _MAX_BYTES

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        entries = [
            {"EventBusName": destination, "Source": "podium", "DetailType": message.kind, "Detail": message.body}
            for message in messages
        ]
        return [
            Failure(f"{each['ErrorCode']}: {each.get('ErrorMessage', '')}") if each.get("ErrorCode") else None
            for each in (await self._aws.call("put_events", Entries=entries))["Entries"]
        ]
