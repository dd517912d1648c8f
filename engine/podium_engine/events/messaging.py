"""Connecting an engine to its brokers."""

from dataclasses import dataclass
from typing import get_args

from podium_engine.events.brokers import Broker, InternalBroker
from podium_engine.events.inbox import ReplyQueue
from podium_engine.events.outbox import Outbox
from podium_engine.events.reply_format import ReplyStatus
from podium_engine.events.sqs import Sqs
from podium_engine.runtime.engine import Engine


@dataclass(frozen=True)
class SqsOptions:
    queue_prefix: str
    create_queues: bool


class Messaging:
    def __init__(self, engine: Engine, sqs: SqsOptions | None) -> None:
        """Call this before the engine starts."""
        self._engine = engine
        self._sqs = Sqs(create_queues=bool(sqs and sqs.create_queues))
        self._reply_queues = {
            status: ReplyQueue(engine, self._sqs, sqs.queue_prefix + status, status)
            for status in get_args(ReplyStatus)
            if sqs
        }
        brokers: dict[str, Broker] = {"conductor": InternalBroker()}
        if sqs:
            brokers["sqs"] = self._sqs
        engine.add_runner("publish", Outbox(brokers, engine.options.secrets).publish, at_once=32)

    def start(self) -> None:
        if self._engine.options.decides:
            for queue in self._reply_queues.values():
                self._engine.intake.repeat(f"Receiving from {queue.name}", queue.receive_once)

    async def reply_queue_urls(self) -> dict[str, str]:
        return {status: await self._sqs.url(queue.name) for status, queue in self._reply_queues.items()}
