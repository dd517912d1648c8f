"""The brokers of one server, looked up by address."""

from collections.abc import Mapping, Sequence
from typing import Any

from podium_engine.definitions.schemes import Schemes
from podium_engine.features.messaging.grants import Grants
from podium_engine.model.namespaces.settings import Use
from podium_engine.model.wire import name_problem
from podium_engine.net.brokers import Broker, BrokerClient, BrokerContext, BrokerError, Sink, Source

# For messages that go to no broker: those for event handlers, and those with an unknown scheme.
_DEFAULT_BATCH_SIZE = 10


def schemes_with(brokers: Sequence[Broker], settings: Mapping[str, Any]) -> Schemes:
    return Schemes(brokers, {broker.name: reason for broker in brokers if (reason := broker.why_off(settings))})


class BrokerClients:
    def __init__(
        self, brokers: Sequence[Broker], settings: Mapping[str, Any], context: BrokerContext, grants: Grants
    ) -> None:
        self._context, self._grants = context, grants
        self.namespace = grants.namespace
        self.schemes = schemes_with(brokers, settings)
        self._brokers = {broker.name: broker for broker in brokers}
        self.source_schemes = [broker.name for broker in brokers if broker.has_source]
        # By scheme.
        self.enabled: dict[str, BrokerClient] = {
            broker.name: client for broker in brokers if (client := broker.client(settings, context))
        }

    async def close(self) -> None:
        for client in self.enabled.values():
            if client.close:
                await client.close()

    def batch_size(self, address: str) -> int:
        broker = self._brokers.get(address.partition(":")[0])
        return broker.batch_size if broker else _DEFAULT_BATCH_SIZE

    def sink(self, address: str) -> tuple[Sink, str]:
        """Return the sink and the destination. Raise a final `BrokerError` if the broker is unknown or turned off."""
        scheme, _, destination = address.partition(":")
        if scheme not in self._brokers or not destination:
            reason = self.schemes.advice_to_replace(scheme) or f"A sink is one of {self.schemes.sink_forms}."
            raise BrokerError(reason, "UnknownScheme", is_final=True)
        if scheme not in self.enabled:
            raise BrokerError(self.schemes.off[scheme], "BrokerOff", is_final=True)
        broker = self._brokers[scheme]
        if problem := broker.sink_problem(destination):
            reason = f"The sink names a {broker.destination_kind} by something that {problem}."
            raise BrokerError(reason, "BadDestination", is_final=True)
        if refusal := self.refusal("write", address):
            raise BrokerError(refusal, "NotGranted", is_final=True)
        return self.enabled[scheme].sink, destination

    def refusal(self, use: Use, address: str) -> str | None:
        """Return why this namespace may not use an address. The grants can change at any time."""
        scheme, _, destination = address.partition(":")
        if not (broker := self._brokers.get(scheme)) or not broker.needs_grant:
            return None
        if client := self.enabled.get(scheme):
            if any(queue.destination == destination for queue in client.reply_queues):
                return None
            if client.is_reserved(destination):
                return f"{address[:300]} is a reply queue of another namespace."
        is_malformed = broker.destination_problem(destination)
        return self._grants.refusal(use, address, () if is_malformed else broker.granted_as(destination))

    def source_destination(self, address: str) -> str:
        """Return what to pass to the address's `Source`."""
        scheme, _, destination = address.partition(":")
        broker = self._brokers[scheme]
        return (
            destination if broker.destination_problem(destination) else broker.in_own_group(destination, self._context)
        )

    async def max_bytes(self, address: str) -> int:
        sink, destination = self.sink(address)
        return await sink.max_bytes(destination) or self._brokers[address.partition(":")[0]].max_bytes

    def reply_source_problem(self, address: str) -> str | None:
        """Return why replies cannot be read from the address, as a sentence."""
        scheme, _, destination = address.partition(":")
        able = {name: each for name, each in self._brokers.items() if each.receives and each.carries_replies}
        if scheme not in able or not destination or name_problem(address):
            forms = ", ".join(each.address_form for each in able.values())
            return self.schemes.advice_to_replace(scheme) or f"A source is one of {forms}."
        if problem := able[scheme].destination_problem(destination):
            return f"It names a {able[scheme].destination_kind} by something that {problem}."
        return self.schemes.off.get(scheme)

    def source(self, address: str) -> Source | None:
        """Return None if the broker is unknown, is turned off or has no source."""
        client = self.enabled.get(address.partition(":")[0])
        return client.source if client else None
