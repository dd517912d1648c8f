"""NATS, as the schemes `nats` and, with JetStream, `jsm`."""

from dataclasses import dataclass, field

from podium_engine.brokers.nats.addresses import address_problem, in_own_group, parse_address, sink_problem
from podium_engine.net.brokers import Broker, BrokerClient, BrokerContext

# The most that a server can be configured to take. It reports its own limit, which is 1 MiB by default.
_MAX_BYTES = 64 * 1024 * 1024


@dataclass(frozen=True)
class NatsSettings:
    nats_url: str = ""


@dataclass(frozen=True)
class JetStreamSettings(NatsSettings):
    jsm_subject_prefix: str = field(default="", metadata={"pattern": r"^([A-Za-z0-9_-]+\.)*[A-Za-z0-9_-]*$"})
    jsm_ack_wait_seconds: int = field(default=15, metadata={"ge": 1, "le": 3600})


def _open_core(settings: NatsSettings, context: BrokerContext) -> BrokerClient:
    from podium_engine.brokers.nats.core import CoreNats

    client = CoreNats(settings.nats_url)
    return BrokerClient(sink=client, source=client, close=client.close)


def _open_jetstream(settings: JetStreamSettings, context: BrokerContext) -> BrokerClient:
    from podium_engine.brokers.nats.jetstream import JetStream

    client = JetStream(settings.nats_url, settings.jsm_subject_prefix, settings.jsm_ack_wait_seconds)
    return BrokerClient(sink=client, source=client, close=client.close)


CORE = Broker(
    name="nats",
    redelivers=False,
    destination_kind="subject",
    receives=True,
    is_ordered=lambda destination: True,
    destination_problem=address_problem,
    sink_problem=sink_problem,
    batch_size=100,
    max_bytes=_MAX_BYTES,
    settings=NatsSettings,
    enabled_by="nats_url",
    extra="nats",
    library="nats",
    granted_as=lambda destination: [f"nats:{parse_address(destination).subject}"],
    in_own_group=in_own_group,
    open=_open_core,
)
JETSTREAM = Broker(
    name="jsm",
    replaces={"nats_stream": "NATS Streaming is discontinued. Move the subject to JetStream, and write jsm:<subject>."},
    destination_kind="subject",
    receives=True,
    is_ordered=lambda destination: True,
    destination_problem=address_problem,
    sink_problem=sink_problem,
    batch_size=100,
    max_bytes=_MAX_BYTES,
    settings=JetStreamSettings,
    enabled_by="nats_url",
    extra="nats",
    library="nats",
    granted_as=lambda destination: [f"jsm:{parse_address(destination).subject}"],
    in_own_group=in_own_group,
    open=_open_jetstream,
)
