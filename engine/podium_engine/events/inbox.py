"""The COMPLETED and FAILED queues. A message is deleted only once its effect, or its dead letter, is committed."""

import asyncio

from podium_engine.events.reply_format import ReplyStatus, read_reply
from podium_engine.events.sqs import Received, Sqs
from podium_engine.model.errors import Invalid, NotFound, Unavailable
from podium_engine.model.payload import storable
from podium_engine.model.records import DeadLetter, receipt_key
from podium_engine.runtime.engine import Engine
from podium_engine.store import dead_letters


class ReplyQueue:
    def __init__(self, engine: Engine, sqs: Sqs, name: str, status: ReplyStatus) -> None:
        self._engine = engine
        self._sqs = sqs
        self._status: ReplyStatus = status
        self._source = f"sqs:{name}"
        self.name = name

    async def receive_once(self) -> float:
        # Each receive counts towards the queue's maxReceiveCount, so none is made while the database is down.
        async with self._engine.database.reading() as connection:
            await connection.now()
        messages = await self._sqs.receive(self.name)
        outcomes = await asyncio.gather(*map(self._take, messages), return_exceptions=True)
        if taken := [message for message, outcome in zip(messages, outcomes, strict=True) if outcome is None]:
            await self._sqs.delete(self.name, taken)
        for outcome in filter(None, outcomes):
            raise outcome
        return 0

    async def _take(self, message: Received) -> None:
        try:
            workflow_id, reply = read_reply(self._source, message.message_id, self._status, message.body)
            await self._engine.commands.submit(workflow_id, reply, size=len(message.body))
        except (Invalid, NotFound) as error:
            await self._dead_letter(message, str(error))

    async def _dead_letter(self, message: Received, reason: str) -> None:
        async with self._engine.database.transaction() as connection:
            now = await connection.now()
            letter = DeadLetter(
                id=self._engine.ids.new(now),
                source=self._source,
                message_id=message.message_id,
                execution_id=None,
                created_at=now,
                reason=storable(reason),
                body=storable(message.body),
            )
            if not await dead_letters.add_once(
                connection, letter, receipt_key("message", self._source, message.message_id)
            ):
                raise Unavailable(f"Another server is recording the message {message.message_id}.")
