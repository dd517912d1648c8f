"""The registered brokers. Importing this module imports no broker's library."""

from importlib import import_module

from podium_engine.definitions.schemes import Schemes
from podium_engine.net.brokers import Broker

# Each is a module of this package that declares `BROKER`.
_MODULES = (
    "sqs",
    "sns",
    "eventbridge",
    "webhook",
    "kafka",
    "pubsub",
    "redis",
)

BROKERS: tuple[Broker, ...] = tuple(import_module(f"{__package__}.{name}").BROKER for name in _MODULES)
SCHEMES = Schemes(BROKERS)
