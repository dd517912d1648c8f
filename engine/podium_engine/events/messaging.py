"""Connecting an engine to its brokers."""

from podium_engine.events.brokers.base import Broker
from podium_engine.events.brokers.eventbridge import EventBridge
from podium_engine.events.brokers.sns import Sns
from podium_engine.events.brokers.sqs import Sqs
from podium_engine.events.brokers.webhook import WebhookSender
from podium_engine.events.dead_letters import DeadLetters
from podium_engine.events.dispatch import Dispatcher
from podium_engine.events.outbox import Outbox
from podium_engine.events.queues import Queues, SqsOptions
from podium_engine.events.registry import Registry
from podium_engine.events.webhooks import Webhooks
from podium_engine.runtime.background import Background
from podium_engine.runtime.engine import Engine
from podium_engine.runtime.hints import OUTBOX


class Messaging:
    def __init__(self, engine: Engine, options: SqsOptions, keep_unsent_seconds: int) -> None:
        self._engine = engine
        self._loops = Background()
        sqs = Sqs(create_queues=options.create_queues)
        on_aws: dict[str, Broker] = {"sqs": sqs, "sns": Sns(), "eventbridge": EventBridge()}
        brokers: dict[str, Broker | None] = {
            name: broker if options.enabled else None for name, broker in on_aws.items()
        }
        brokers["webhook"] = WebhookSender(engine.database, engine.vault, engine.system_tasks.guard)
        self.dispatcher = Dispatcher(engine, replies_end_only_waits=options.replies_end_only_waits)
        self.outbox = Outbox(engine, brokers, self.dispatcher, keep_unsent_seconds)
        self.queues = Queues(engine, sqs, options, self.dispatcher)
        self.registry = Registry(engine, [f"sqs:{queue}" for queue in self.queues.reply_queues.values()])
        self.webhooks = Webhooks(engine)
        self.dead_letters = DeadLetters(engine, self.dispatcher)

    def start(self) -> None:
        if self._engine.options.decides:
            self.queues.start()
            self._loops.repeat("Sending from the outbox", self.outbox.send_due, self._engine.nudges[OUTBOX])
            self._loops.repeat("Renewing outbox leases", self.outbox.leases.renew)

    async def stop(self) -> None:
        """Call this before the engine stops. A message that is in hand comes again, and is then recognised."""
        await self.queues.stop()
        await self._loops.stop()
        await self.outbox.stop()
