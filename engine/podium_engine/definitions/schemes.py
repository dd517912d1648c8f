"""What the layers that do no I/O know about brokers.

A sink or an event is an address of the form `<scheme>:<destination>`, such as `sqs:orders`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Final

from podium_engine.model.payload import JsonObject

# Needs no broker: its messages go from the outbox straight to Podium's own event handlers.
INTERNAL_SCHEME: Final = "conductor"


@dataclass(frozen=True, kw_only=True)
class Scheme:
    """The part of a broker's declaration that needs no connection. Its functions must be pure."""

    name: str
    # The broker's word for a destination, such as "queue" or "topic". It appears in error messages.
    destination_kind: str
    # Whether an event handler may listen to this scheme.
    receives: bool = False
    # Whether a destination keeps the order of messages. If so, a run's EVENT tasks are sent to it one at a time.
    is_ordered: Callable[[str], bool] = lambda destination: False
    # Why a handler's destination is malformed, as a predicate ("is not an ARN"), or None if it is well formed.
    destination_problem: Callable[[str], str | None] = lambda destination: None
    # The same for the destination of a sink.
    sink_problem: Callable[[str], str | None] = lambda destination: None
    # Whether the broker keeps a message until it is acknowledged.
    redelivers: bool = True
    # Whether a scheme that `receives` may be a source of replies.
    carries_replies: bool = True
    # If its deliveries have attributes, those of a message that sets none. A handler is tested with these.
    blank_attributes: JsonObject | None = None
    # Conductor's schemes that Podium lacks and this one stands in for, each with what to do, in sentences.
    replaces: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def address_form(self) -> str:
        return f"{self.name}:<{self.destination_kind}>"


class Schemes:
    """The scheme of every registered broker, whether or not the broker is turned on."""

    def __init__(self, schemes: Iterable[Scheme] = (), off: Mapping[str, str] | None = None) -> None:
        # For each broker that this server cannot use, the cause and the fix. Empty where there is no server.
        self.off = off or {}
        self._by_name: dict[str, Scheme] = {}
        for scheme in schemes:
            if scheme.name in self.sink_names:
                raise ValueError(f"The scheme {scheme.name} is already registered.")
            self._by_name[scheme.name] = scheme

    def get(self, name: str) -> Scheme | None:
        return self._by_name.get(name)

    def advice_to_replace(self, name: str) -> str | None:
        return next((each.replaces[name] for each in self._by_name.values() if name in each.replaces), None)

    @property
    def broker_names(self) -> list[str]:
        return list(self._by_name)

    @property
    def sink_names(self) -> list[str]:
        return [INTERNAL_SCHEME, *self._by_name]

    @property
    def event_names(self) -> list[str]:
        """The schemes that an event handler may listen to."""
        return [INTERNAL_SCHEME, *(name for name, scheme in self._by_name.items() if scheme.receives)]

    @property
    def sink_forms(self) -> str:
        return _alternatives(f"{INTERNAL_SCHEME}[:name]", *(each.address_form for each in self._by_name.values()))

    @property
    def event_forms(self) -> str:
        forms = (each.address_form for each in self._by_name.values() if each.receives)
        return _alternatives(f"{INTERNAL_SCHEME}:<workflow>:<name>", *forms)

    def is_ordered(self, sink: str) -> bool:
        name, _, destination = sink.partition(":")
        scheme = self._by_name.get(name)
        return scheme is not None and scheme.is_ordered(destination)


def _alternatives(*forms: str) -> str:
    return f"{', '.join(forms[:-1])} or {forms[-1]}" if forms[1:] else forms[0]
