"""The services that send and receive messages."""

import asyncio
from dataclasses import dataclass

from podium_engine.features.messaging.broker_clients import BrokerClients
from podium_engine.features.messaging.dead_letters import DeadLetters
from podium_engine.features.messaging.dry_runs.service import DryRuns
from podium_engine.features.messaging.inbound.dispatch import Dispatcher
from podium_engine.features.messaging.inbound.queues import Queues
from podium_engine.features.messaging.outbox import Outbox
from podium_engine.features.messaging.pauses.service import HandlerPauses
from podium_engine.features.messaging.registry import Registry
from podium_engine.features.messaging.webhooks import Webhooks
from podium_engine.runtime.background import Loop
from podium_engine.store import due


@dataclass(frozen=True)
class Messaging:
    brokers: BrokerClients
    dispatcher: Dispatcher
    dry_runs: DryRuns
    outbox: Outbox
    outbox_wakeup: asyncio.Event
    pauses: HandlerPauses
    queues: Queues
    registry: Registry
    webhooks: Webhooks
    dead_letters: DeadLetters

    def loops(self) -> list[Loop]:
        return [
            Loop("Sending from the outbox", self.outbox.send_due, self.outbox_wakeup, due=due.OUTBOX),
            Loop("Renewing outbox leases", self.outbox.leases.renew, due=[self.outbox.leases.holds_any]),
            *self.pauses.loops(),
            *(Loop(name, run) for client in self.brokers.enabled.values() for name, run in client.loops.items()),
        ]
