"""Redis streams. A message is the field `body` of an entry."""

from dataclasses import dataclass, field

from podium_engine.model.payload import MAX_PAYLOAD_BYTES
from podium_engine.net.brokers import Broker, BrokerClient, BrokerContext


@dataclass(frozen=True)
class RedisSettings:
    redis_url: str = field(default="", repr=False)
    redis_group: str = "podium"
    redis_lease_seconds: int = field(default=15, metadata={"ge": 1, "le": 3600})


def _open(settings: RedisSettings, context: BrokerContext) -> BrokerClient:
    from podium_engine.brokers.redis.streams import Streams

    streams = Streams(settings.redis_url, context.own_group(settings.redis_group), settings.redis_lease_seconds)
    return BrokerClient(sink=streams, source=streams, close=streams.close)


BROKER = Broker(
    name="redis",
    destination_kind="stream",
    receives=True,
    is_ordered=lambda destination: True,
    batch_size=100,
    max_bytes=MAX_PAYLOAD_BYTES,
    settings=RedisSettings,
    enabled_by="redis_url",
    extra="redis",
    library="redis",
    open=_open,
)
