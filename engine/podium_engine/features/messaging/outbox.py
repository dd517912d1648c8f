"""Sending the outbox's messages. Each was committed with the change that caused it, and is delivered at least once."""

import asyncio
import contextlib
import functools
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from podium_engine.expressions import ExpressionTooLarge, MissingSetting, references_in, reveal
from podium_engine.features.messaging import handler_queries, outbox_queries, retries
from podium_engine.features.messaging.broker_clients import BrokerClients
from podium_engine.features.messaging.inbound.dispatch import Dispatcher, subscribers_of
from podium_engine.features.messaging.outbox_circuits import OutboxCircuits
from podium_engine.features.secrets.service import Undecryptable, Vault
from podium_engine.model.changes import Changes
from podium_engine.model.commands import JobDone
from podium_engine.model.errors import NotFound, Unavailable
from podium_engine.model.ids import Ids, made_at
from podium_engine.model.messages import FOR_HANDLERS, Publication
from podium_engine.model.payload import storable
from podium_engine.model.records import Outgoing
from podium_engine.net.brokers import BrokerError, Failure, Message, message_body
from podium_engine.runtime.background import until_available
from podium_engine.runtime.circuits.breakers import Breakers
from podium_engine.runtime.commands import Commands
from podium_engine.runtime.jobs.leases import Leases
from podium_engine.store.circuits import Circuit
from podium_engine.store.database import Database
from podium_engine.store.saving import save

_BATCHES_AT_ONCE_PER_SINK = 4
_PAUSE_SECONDS = 1
_MAX_ERROR_LENGTH = 10_000
_EXPIRED_PER_BATCH = 100
_MAX_SHARED_ERROR_LENGTH = 500
_WORD = re.compile(r"\w{3,}")

# By message id: a failure, or None for a message that the broker accepted.
_Outcomes = dict[str, Failure | None]


class Outbox:
    def __init__(
        self,
        database: Database,
        commands: Commands,
        vault: Vault,
        ids: Ids,
        brokers: BrokerClients,
        dispatcher: Dispatcher,
        breakers: Breakers,
        keep_seconds: int,
    ) -> None:
        self._database = database
        self._commands = commands
        self._vault = vault
        self._ids = ids
        self._brokers = brokers
        self._dispatcher = dispatcher
        self._circuits = OutboxCircuits(database, breakers)
        self._keep_ms = keep_seconds * 1000
        self._max_bytes: dict[str, int] = {}
        self._sender_count: Counter[str] = Counter()
        self.leases = Leases(self._database, "outbox")
        self._is_stopping = False

    async def send_due(self) -> None:
        async with self._database.reading() as connection:
            sinks = await outbox_queries.sinks_due(connection, await handler_queries.handled_events(connection))
        for sink in await self._circuits.ready(sinks):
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
        """Lease and send one batch. Return False if there was nothing to send."""
        event = sink.removeprefix(FOR_HANDLERS) if sink.startswith(FOR_HANDLERS) else None
        handlers = await self._dispatcher.handlers_of(event) if event else None
        if handlers == []:
            return False
        batch_size = self._brokers.batch_size(sink)
        async with self._database.transaction() as connection:
            began_at = await connection.now()
            leased, call = await self._circuits.lease(connection, sink, batch_size)
            batch = [each for each in leased if each.id not in self.leases.held]
            # A handler may have been paused since it was read, and a message may have arrived after that.
            if event and batch:
                handlers = await subscribers_of(connection, event) or handlers
        if len(batch) == batch_size:
            self._add_sender(sink)
        self.leases.held.update(each.id for each in batch)
        circuit = None
        try:
            if event and handlers:
                origins = {each.id: replace(outbox_queries.origin_of(each), source=event, kind=None) for each in batch}
                await asyncio.gather(*(self._dispatcher.handle(origin, handlers, id) for id, origin in origins.items()))
                failures: _Outcomes = {}
            else:
                unsent, answers = await self._publish(sink, batch) if batch else ({}, {})
                shown = {each.id: self._for_everyone(each, answers[each.id]) for each in batch if each.id in answers}
                circuit = await self._circuits.note(call, shown)
                failures = unsent | answers
            retried = await self._store_outcomes(batch, failures, began_at, circuit)
        finally:
            self.leases.held.difference_update(each.id for each in batch)
        if circuit:
            if call.is_probe and circuit.steps >= retries.MIN_TRIES:
                await self._give_up_expired(circuit)
            return False
        if retried == batch_size:
            await _pause()
        return bool(batch)

    async def _give_up_expired(self, circuit: Circuit) -> None:
        """End the messages that have been kept for long enough. The probes stand in for their own tries."""
        failure = Failure(f"Its circuit stayed open until the message expired. {circuit.last_error}", is_final=True)
        while not self._is_stopping:
            async with self._database.transaction() as connection:
                now = await connection.now()
                batch = await outbox_queries.lease_older(
                    connection, circuit.peer, now - self._keep_ms, _EXPIRED_PER_BATCH
                )
            if not batch:
                return
            await self._store_outcomes(batch, dict.fromkeys((each.id for each in batch), failure), now, circuit)

    async def _publish(self, sink: str, batch: list[Outgoing]) -> tuple[_Outcomes, _Outcomes]:
        """Return the outcomes of the messages that were not passed to the broker, and of those that were."""
        outcomes: _Outcomes = {}
        answers: _Outcomes = {}
        try:
            broker, destination = self._brokers.sink(sink)
            payloads = [outbox_queries.read_payload(each.payload) for each in batch]
            if any(each.secret_uses for each in payloads):
                await self._vault.catch_up()
            messages, fitting = [], []
            for row, payload in zip(batch, payloads, strict=True):
                if isinstance(built := self._message(row, payload), Failure):
                    outcomes[row.id] = built
                else:
                    messages.append(built)
            # The limit may have been raised since it was cached, so fetch it again before rejecting a message.
            limit = self._max_bytes.get(sink)
            if limit is None or any(message.size > limit for message in messages):
                limit = self._max_bytes[sink] = await self._brokers.max_bytes(sink)
            # A message that waits for its body to be stored is not overtaken by the later ones of its key.
            delayed: dict[str, Failure] = {}
            for message in messages:
                if message.ordering_key in delayed:
                    outcomes[message.id] = delayed[message.ordering_key]
                    continue
                try:
                    fitting.append(await broker.offload(message, limit) if message.size > limit else message)
                except BrokerError as error:
                    outcomes[message.id] = error.failure
                    if not error.failure.is_final:
                        delayed[message.ordering_key] = error.failure
            for part in _split_by_size(fitting, limit):
                answers |= zip((message.id for message in part), await broker.send(destination, part), strict=True)
        except (BrokerError, Undecryptable, ValueError) as error:
            failure = error.failure if isinstance(error, BrokerError) else Failure(str(error))
            rest = [each.id for each in batch if each.id not in outcomes and each.id not in answers]
            (answers if isinstance(error, BrokerError) else outcomes).update(dict.fromkeys(rest, failure))
        if any(outcomes.values()) or any(answers.values()):
            self._max_bytes.pop(sink, None)
        return outcomes, answers

    def _redacted(self, payload: Publication, failure: Failure) -> str:
        """An error may quote its message, whose secrets were filled in."""
        redactor = self._vault.redactor(references_in(payload.secret_uses))
        return storable(redactor.message(failure.reason))[:_MAX_ERROR_LENGTH]

    def _for_everyone(self, message: Outgoing, failure: Failure | None) -> Failure | None:
        """Return the failure with a reason that can be shown where the masks of the message's run are not known."""
        if not failure:
            return None
        payload = outbox_queries.read_payload(message.payload)
        reason = self._redacted(payload, failure)[:_MAX_SHARED_ERROR_LENGTH]
        if payload.masked_fields:
            # Any part of the message may be a copy of a masked value.
            reason = _WORD.sub(lambda word: "***" if word[0] in message.payload else word[0], reason)
        return failure._replace(reason=reason)

    def _message(self, row: Outgoing, payload: Publication) -> Message | Failure:
        """Fill in the message's secrets. A failure is returned, not raised, so that the rest of the batch is sent."""
        try:
            body = reveal(payload.body, payload.secret_uses, self._vault.secrets)
        except Undecryptable as error:
            return Failure(str(error))
        except (ExpressionTooLarge, MissingSetting) as error:
            return Failure(str(error), is_final=True)
        return Message(row.id, row.execution_id or row.id, payload.kind, message_body(body))

    async def _store_outcomes(
        self, batch: list[Outgoing], failures: Mapping[str, Failure | None], began_at: int, circuit: Circuit | None
    ) -> int:
        """Store each message's outcome, and return how many messages will be retried."""
        waits_ms: dict[str, int] = {}
        for message in batch:
            if (failure := failures.get(message.id)) and not failure.is_final:
                wait_ms = await until_available(
                    functools.partial(self._plan_retry, message, failure, began_at, circuit)
                )
                if wait_ms is not None:
                    waits_ms[message.id] = wait_ms
        done = [(each, failures.get(each.id)) for each in batch if each.id not in waits_ms]
        # A task's message leaves no dead letter, so nothing else would show that its destination refused it.
        for message, failure in done:
            if message.task_id and (shown := self._for_everyone(message, failure)):
                await self._circuits.note_given_up(message.sink, shown.reason)
                break
        await asyncio.gather(*(self._end_task(message, failure) for message, failure in done if message.task_id))
        if without_task := [(message, failure) for message, failure in done if not message.task_id]:
            await until_available(lambda: self._drop(without_task))
        await until_available(lambda: self.leases.give_back(waits_ms))
        return len(waits_ms)

    async def _plan_retry(
        self, message: Outgoing, failure: Failure, began_at: int, circuit: Circuit | None
    ) -> int | None:
        """Store the error for explanations. Return the wait before the retry, or None if there is no retry."""
        error = self._redacted(outbox_queries.read_payload(message.payload), failure)
        async with self._database.transaction() as connection:
            now, is_new = await connection.now(), await outbox_queries.set_last_error(connection, message.id, error)
            wait_ms = retries.wait_ms(
                failure,
                tries=message.attempts,
                left_ms=made_at(message.id) + self._keep_ms - now,
                is_repeat=not is_new,
                took_ms=now - began_at,
            )
            # The circuit paces the tries, and a wait of its own would hold the message back after the recovery.
            if wait_ms and circuit and failure.retry_after_seconds * 1000 <= circuit.due_at - began_at:
                wait_ms = 0
            if wait_ms is not None and message.group_id:
                await outbox_queries.delay_group(connection, message, now + wait_ms)
        return wait_ms

    async def _end_task(self, message: Outgoing, failure: Failure | None) -> None:
        """Report the outcome to the EVENT task. The commit that applies it also deletes the message."""
        assert message.execution_id and message.task_id
        run_id, done = (
            message.execution_id,
            JobDone(message.task_id, message.id, error=failure and _failure_text(message, failure)),
        )
        with contextlib.suppress(NotFound):
            await until_available(lambda: self._commands.send(run_id, done))

    async def _drop(self, without_task: list[tuple[Outgoing, Failure | None]]) -> None:
        """Delete messages that no task waits for. One that has failed permanently becomes a dead letter.

        The delivery of a replayed dead letter is recorded, since someone waits to hear of it.
        """
        async with self._database.transaction() as connection:
            changes, now = (
                Changes(dropped_outgoing_ids=[message.id for message, _ in without_task]),
                await connection.now(),
            )
            for message, failure in without_task:
                if failure:
                    origin = outbox_queries.origin_of(message)
                    dead_letter_id, reason = self._ids.new(now), _failure_text(message, failure)
                    changes.record(
                        origin, "DEAD_LETTER", reason, id=dead_letter_id, run_id=message.execution_id, now=now
                    )
                elif outbox_queries.is_outgoing_replay(message):
                    origin, entry_id = outbox_queries.origin_of(message), self._ids.new(now)
                    detail = f"Delivered to {message.sink}."
                    changes.record(origin, "APPLIED", detail, id=entry_id, run_id=message.execution_id, now=now)
            await save(connection, changes)


def _split_by_size(messages: list[Message], limit: int) -> Iterator[list[Message]]:
    """Split the messages into batches of at most `limit` bytes."""
    part: list[Message] = []
    for message in messages:
        if sum(each.size for each in [*part, message]) > limit:
            yield part
            part = []
        part.append(message)
    if part:
        yield part


async def _pause() -> None:
    """Throttle a failing sink, so that its backlog neither loads the database nor floods it when it recovers."""
    await asyncio.sleep(_PAUSE_SECONDS)


def _failure_text(message: Outgoing, failure: Failure) -> str:
    tries = "" if failure.is_final else f" in {message.attempts} tries"
    return f"Could not publish to {message.sink}{tries}. {failure.reason}"
