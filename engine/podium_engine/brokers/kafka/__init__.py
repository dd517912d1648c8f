"""Apache Kafka."""

from dataclasses import dataclass, field

from podium_engine.model.errors import CannotStart
from podium_engine.net.brokers import Broker, BrokerClient, BrokerContext
from podium_engine.net.kafka.cluster import parse_url
from podium_engine.net.kafka.records import MAX_BYTES, topic_problem


@dataclass(frozen=True)
class KafkaSettings:
    kafka_url: str = field(default="", repr=False)
    kafka_group: str = field(default="podium.{topic}", metadata={"pattern": r"^\S+$"})
    # Kafka's own default is 1,048,588 bytes, which includes the key and the headers.
    kafka_max_message_bytes: int = field(default=1_048_000, metadata={"ge": 1, "le": MAX_BYTES})
    kafka_session_seconds: int = field(default=10, metadata={"ge": 1, "le": 1800})


def _open(settings: KafkaSettings, context: BrokerContext) -> BrokerClient:
    from podium_engine.brokers.kafka.sink import KafkaSink
    from podium_engine.brokers.kafka.source import KafkaSource

    try:
        cluster = parse_url(settings.kafka_url)
        cluster.tls_context()
    except ValueError as error:
        raise CannotStart(f"PODIUM_KAFKA_URL {error}.") from None
    sink = KafkaSink(cluster, settings.kafka_max_message_bytes)
    source = KafkaSource(cluster, context.own_group(settings.kafka_group), settings.kafka_session_seconds)

    async def close() -> None:
        await source.close()
        await sink.close()

    return BrokerClient(sink=sink, source=source, close=close)


BROKER = Broker(
    name="kafka",
    destination_kind="topic",
    receives=True,
    is_ordered=lambda topic: True,
    destination_problem=topic_problem,
    sink_problem=topic_problem,
    blank_attributes={"key": "", "headers": {}},
    batch_size=100,
    max_bytes=MAX_BYTES,
    settings=KafkaSettings,
    enabled_by="kafka_url",
    extra="kafka",
    library="aiokafka",
    open=_open,
)
