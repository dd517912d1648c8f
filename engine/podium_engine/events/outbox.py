"""Sending what is in the outbox. A message was committed with its cause, and is delivered at least once."""

import asyncio
import contextlib
import json
import random
from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from podium_engine.events.brokers.aws import AwsError
from podium_engine.events.brokers.base import MAX_BATCH_MESSAGES, Broker, Failure, Message, SendFailed
from podium_engine.events.dispatch import Dispatcher
from podium_engine.expressions import ExpressionTooLarge, references_in, reveal
from podium_engine.expressions.settings import SECRET_PREFIX
from podium_engine.model.changes import Changes
from podium_engine.model.commands import JobDone
from podium_engine.model.errors import NotFound, Unavailable
from podium_engine.model.messages import FOR_HANDLERS
from podium_engine.model.payload import storable
from podium_engine.model.records import Outgoing
from podium_engine.runtime.background import until_available
from podium_engine.runtime.engine import Engine
from podium_engine.runtime.leases import Leases
from podium_engine.runtime.vault import Undecryptable
from podium_engine.store import handlers, outbox
from podium_engine.store.saving import save

MAX_TRIES = 10
_FIRST_BACKOFF_MS = 500
_MAX_BACKOFF_MS = 60_000
_BATCHES_AT_ONCE_PER_SINK = 4
_MAX_ERROR_LENGTH = 10_000
_SINK_FORMS = "conductor[:name], sqs:<queue>, sns:<topic>, eventbridge:<bus> or webhook:<name>"


class Outbox:
    def __init__(self, engine: Engine, brokers: Mapping[str, Broker | None], dispatcher: Dispatcher) -> None:
        """A broker of None is one that has not been turned on."""
        self._engine = engine
        self._database = engine.database
        self._brokers = brokers
        self._dispatcher = dispatcher
        self._sender_count: Counter[str] = Counter()
        self.leases = Leases(engine.database, "outbox")
        self._is_stopping = False

    async def send_due(self) -> None:
        async with self._database.reading() as connection:
            sinks = await outbox.sinks_due(connection, await handlers.handled_events(connection))
        for sink in sinks:
            self._add_sender(sink)

    async def stop(self) -> None:
        self._is_stopping = True
        await self.leases.stop()

    def _add_sender(self, sink: str) -> None:
        if self._sender_count[sink] < _BATCHES_AT_ONCE_PER_SINK and not self._is_stopping:
            self._sender_count[sink] += 1
            self.leases.work.spawn(self._drain(sink))

    async def _drain(self, sink: str) -> None:
        try:
            with contextlib.suppress(Unavailable):
                has_more = True
                while has_more and not self._is_stopping:
                    has_more = await self._send_batch(sink)
        finally:
            self._sender_count -= Counter([sink])

    async def _send_batch(self, sink: str) -> bool:
        event = sink.removeprefix(FOR_HANDLERS) if sink.startswith(FOR_HANDLERS) else None
        listening = await self._dispatcher.handlers_of(event) if event else None
        if listening == []:
            return False
        async with self._database.transaction() as connection:
            batch = [
                each
                for each in await outbox.lease(connection, sink, MAX_BATCH_MESSAGES)
                if each.id not in self.leases.held
            ]
        if len(batch) == MAX_BATCH_MESSAGES:
            self._add_sender(sink)
        self.leases.held.update(each.id for each in batch)
        try:
            if event and listening:
                arrivals = (replace(outbox.origin_of(each), source=event, kind=None) for each in batch)
                await asyncio.gather(*(self._dispatcher.handle(origin, listening) for origin in arrivals))
                failures: dict[str, Failure | None] = {}
            else:
                failures = await self._publish(sink, batch) if batch else {}
            await self._conclude(batch, failures)
        finally:
            self.leases.held.difference_update(each.id for each in batch)
        return bool(batch)

    async def _publish(self, sink: str, batch: list[Outgoing]) -> dict[str, Failure | None]:
        """Give what went wrong for each message that was not taken."""
        provider, _, destination = sink.partition(":")
        outcomes: dict[str, Failure | None] = {}
        try:
            broker = self._broker(provider, destination)
            limit, fitting = await broker.max_bytes(destination), []
            if any(SECRET_PREFIX in each.payload for each in batch):
                await self._engine.vault.catch_up()
            for message in map(self._message, batch):
                if len(message.body) > limit:
                    reason = f"The message is {len(message.body)} bytes, and the destination takes at most {limit}."
                    outcomes[message.id] = Failure(reason, is_final=True)
                else:
                    fitting.append(message)
            for part in _parts(fitting, limit):
                outcomes |= zip((message.id for message in part), await broker.send(destination, part), strict=True)
        except (SendFailed, Undecryptable, AwsError, ExpressionTooLarge, ValueError) as error:
            failure = error.failure if isinstance(error, SendFailed) else Failure(str(error))
            outcomes = dict.fromkeys((each.id for each in batch), failure) | outcomes
        return outcomes

    def _broker(self, provider: str, destination: str) -> Broker:
        if provider not in self._brokers or not destination:
            raise SendFailed(f"A sink is one of {_SINK_FORMS}.", is_final=True)
        if not (broker := self._brokers[provider]):
            raise SendFailed("Sinks on AWS are off. Set PODIUM_SQS_ENABLED=true on every decider.", is_final=True)
        return broker

    def _message(self, row: Outgoing) -> Message:
        payload = outbox.read_payload(row.payload)
        # Escaped to ASCII, since SQS refuses some characters that JSON allows.
        body = json.dumps(reveal(payload.body, payload.secret_uses, self._engine.vault.secrets), separators=(",", ":"))
        return Message(row.id, row.execution_id or row.id, payload.kind, body)

    async def _conclude(self, batch: list[Outgoing], failures: Mapping[str, Failure | None]) -> None:
        put_off = [
            (each, failure)
            for each in batch
            if (failure := failures.get(each.id)) and not failure.is_final and each.attempts < MAX_TRIES
        ]
        delays_ms = {message.id: _backoff_ms(message) for message, _ in put_off}
        done = [(each, failures.get(each.id)) for each in batch if each.id not in delays_ms]
        await asyncio.gather(*(self._end_task(message, failure) for message, failure in done if message.task_id))
        if news := [(message, failure) for message, failure in done if not message.task_id]:
            await until_available(lambda: self._drop(news))
        with contextlib.suppress(Unavailable):
            for message, failure in put_off:
                await self._note(message, failure)
        await until_available(lambda: self.leases.give_back(delays_ms))

    async def _note(self, message: Outgoing, failure: Failure) -> None:
        """Keep the error for explanations. It may quote the message, whose secrets were filled in."""
        given = references_in(outbox.read_payload(message.payload).secret_uses)
        error = storable(self._engine.vault.redactor(given).message(failure.reason))[:_MAX_ERROR_LENGTH]
        async with self._database.transaction() as connection:
            await outbox.note_error(connection, message.id, error)

    async def _end_task(self, message: Outgoing, failure: Failure | None) -> None:
        """The decision that takes an EVENT task's outcome deletes its message."""
        assert message.execution_id and message.task_id
        run_id, done = (
            message.execution_id,
            JobDone(message.task_id, message.id, error=failure and _why(message, failure)),
        )
        with contextlib.suppress(NotFound):
            await until_available(lambda: self._engine.commands.send(run_id, done))

    async def _drop(self, news: list[tuple[Outgoing, Failure | None]]) -> None:
        """No task waits for these, so one that has failed for good becomes a dead letter."""
        async with self._database.transaction() as connection:
            changes, now = Changes(dropped_outgoing_ids=[message.id for message, _ in news]), await connection.now()
            for message, failure in news:
                if failure:
                    origin = outbox.origin_of(message)
                    letter_id, why = self._engine.ids.new(now), _why(message, failure)
                    changes.record(origin, "DEAD_LETTER", why, id=letter_id, run_id=message.execution_id, now=now)
            await save(connection, changes)


def _parts(messages: list[Message], limit: int) -> Iterator[list[Message]]:
    part: list[Message] = []
    for message in messages:
        if sum(len(each.body) for each in [*part, message]) > limit:
            yield part
            part = []
        part.append(message)
    if part:
        yield part


def _backoff_ms(message: Outgoing) -> int:
    ceiling = min(_FIRST_BACKOFF_MS * 2 ** (message.attempts - 1), _MAX_BACKOFF_MS)
    return random.randint(ceiling // 2, ceiling)


def _why(message: Outgoing, failure: Failure) -> str:
    tries = "" if failure.is_final else f" in {message.attempts} tries"
    return f"Could not publish to {message.sink}{tries}. {failure.reason}"
