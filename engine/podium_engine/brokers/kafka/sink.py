"""Sending to Kafka. A run's messages have one key, so they stay in order in one partition."""

from collections.abc import Sequence

from podium_engine.net.brokers import Failure, Message, Sink
from podium_engine.net.kafka.cluster import Cluster
from podium_engine.net.kafka.producers import Producers
from podium_engine.net.kafka.records import Record


class KafkaSink(Sink):
    def __init__(self, cluster: Cluster, max_bytes: int) -> None:
        self._cluster = cluster
        self._max_bytes = max_bytes
        self._producers = Producers()
        self.close = self._producers.close

    async def max_bytes(self, destination: str) -> int:
        return self._max_bytes

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        records = [Record(each.id, each.ordering_key.encode(), each.body.encode()) for each in messages]
        errors = await self._producers.send(self._cluster, destination, records)
        return [error.failure if error else None for error in errors]
