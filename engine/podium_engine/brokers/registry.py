"""The registered brokers. Importing this module imports no broker's library."""

from pkgutil import resolve_name

from podium_engine.definitions.schemes import Schemes
from podium_engine.net.brokers import Broker

# Each is a module of this package that declares `BROKER`, or the name after the colon.
_MODULES = (
    "sqs",
    "sns",
    "eventbridge",
    "webhook",
    "kafka",
    "pulsar",
    "pubsub",
    "dapr",
    "redis",
    "amqp:QUEUE",
    "amqp:EXCHANGE",
    "nats:CORE",
    "nats:JETSTREAM",
)

BROKERS: tuple[Broker, ...] = tuple(
    resolve_name(f"{__package__}.{name}" if ":" in name else f"{__package__}.{name}:BROKER") for name in _MODULES
)
SCHEMES = Schemes(BROKERS)
