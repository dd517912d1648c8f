"""The destinations that Podium receives from: the reply queues, and those that active event handlers name."""

import asyncio
import functools
import json
import logging
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from podium_engine.definitions.schemes import INTERNAL_SCHEME
from podium_engine.features.messaging import handler_queries
from podium_engine.features.messaging.broker_clients import BrokerClients
from podium_engine.features.messaging.inbound.consumer import Apply, Consumer
from podium_engine.features.messaging.inbound.dispatch import Dispatcher, Subscriber
from podium_engine.features.messaging.inbound.envelopes import unwrap
from podium_engine.features.messaging.inbound.reply_format import run_named_by
from podium_engine.features.queues import backlog_queries
from podium_engine.model.errors import CannotStart, Invalid, TooLarge, Unavailable
from podium_engine.model.messages import Origin, ReplyStatus
from podium_engine.model.payload import MAX_PAYLOAD_BYTES, JsonObject
from podium_engine.model.records import receipt_key
from podium_engine.model.wire import name_problem
from podium_engine.net.brokers import BrokerError, Delivery, Message, message_body, without_password
from podium_engine.runtime.background import ON_USE, Background, Loop, Waits
from podium_engine.runtime.commands import Commands
from podium_engine.store import run_status
from podium_engine.store.copying.freezing import FreezeWatch
from podium_engine.store.database import Database

log = logging.getLogger(__name__)

_WITHOUT_SOURCES_SECONDS = 60
_RECEIVERS_PER_REPLY_QUEUE = 2
_UNKNOWN_DEPTH = -1
_DEPTH_SECONDS = 5
# How much of a body that is too large its dead letter keeps.
_KEPT_CHARACTERS = 10_000


class Queues:
    def __init__(
        self,
        database: Database,
        commands: Commands,
        brokers: BrokerClients,
        dispatcher: Dispatcher,
        reply_sources: Mapping[ReplyStatus, Sequence[str]],
    ) -> None:
        self._database = database
        self._commands = commands
        self._brokers = brokers
        self._dispatcher = dispatcher
        self._receivers = Background()
        self._freeze = FreezeWatch(database)
        # The events that have been logged as having no broker.
        self._unread: set[str] = set()
        # These are keyed by address, such as "sqs:orders".
        self._consumers: dict[str, Consumer] = {}
        self._own_queues = {
            f"{scheme}:{queue.destination}": queue
            for scheme, client in brokers.enabled.items()
            for queue in client.reply_queues
        }
        self._replies = {address: queue.status for address, queue in self._own_queues.items()}
        for status, addresses in reply_sources.items():
            for address in addresses:
                problem = brokers.reply_source_problem(address)
                if self._replies.setdefault(address, status) != status:
                    problem = f"That is also a source of {self._replies[address]} replies."
                if problem:
                    raise CannotStart(f"PODIUM_{status}_SOURCES has {without_password(address)!r}. {problem}")
        # Conductor's routes know one queue for each status, so they use the first.
        self._first_for_status: dict[ReplyStatus, str] = {}
        for address, status in self._replies.items():
            self._first_for_status.setdefault(status, address)

    @property
    def reply_addresses(self) -> list[str]:
        return list(self._replies)

    @property
    def reply_queues(self) -> dict[ReplyStatus, str]:
        """The name of the queue for each status."""
        return {status: self._name(address) for status, address in self._first_for_status.items()}

    @property
    def source_schemes(self) -> list[str]:
        """The scheme of each broker that has a source, whether or not it is turned on."""
        return self._brokers.source_schemes

    def active_consumers(self, scheme: str) -> dict[str, Consumer]:
        """Return the consumers of reply queues and of active handlers on one broker, by destination."""
        return {
            _destination(address): consumer
            for address, consumer in self._consumers.items()
            if address.startswith(f"{scheme}:") and consumer.has_subscriber
        }

    def start(self, waits: Waits | None = None) -> None:
        for address in filter(self._brokers.source, self._replies):
            if self._brokers.namespace.is_default or address not in self._own_queues:
                self._start_consumer(address)
        self._receivers.start([Loop("Looking for handlers' queues", self.subscribe, due=[ON_USE])], waits)

    async def stop(self) -> None:
        await self._receivers.stop()

    async def urls(self) -> dict[str, str]:
        """Return where to send each status. A status's later sources are under keys such as COMPLETED_2."""
        urls, counts = {}, Counter[str]()
        for address, status in self._replies.items():
            counts[status] += 1
            queue = self._own_queues.get(address)
            urls[status if counts[status] == 1 else f"{status}_{counts[status]}"] = (
                await queue.url() if queue else address
            )
        return urls

    async def listened_to(self, scheme: str) -> list[str]:
        """Return the destinations on one broker that are sources of replies, or that have an active handler."""
        addresses = sorted(self._replies.keys() | await self._handled_events())
        return [_destination(each) for each in addresses if each.startswith(f"{scheme}:") and self._may_read(each)]

    async def source_problems(self) -> dict[str, str]:
        """Return each address that is listened to but whose messages do not reach this server, with the cause."""
        failing = {
            address: f"Receiving fails, and is tried again: {error}"
            for address, consumer in self._consumers.items()
            if (error := consumer.receive_error)
        }
        refused = {each: why for each in await self._handled_events() if (why := self._brokers.refusal("read", each))}
        return (
            failing
            | refused
            | {
                f"{scheme}:{destination}": problem
                for scheme, client in self._brokers.enabled.items()
                if client.why_not_pushed
                for destination in await self.listened_to(scheme)
                if (problem := await client.why_not_pushed(destination))
            }
        )

    async def push(self, address: str, delivery: Delivery) -> bool:
        """Apply a message that came over HTTP, and return once that is committed. Return False if nothing listens."""
        if apply := await self._subscriber(address):
            await apply(delivery)
        return apply is not None

    async def sizes(self) -> dict[str, int]:
        depths = await asyncio.gather(*map(self._depth, self._replies))
        return dict(zip(map(self._name, self._replies), depths, strict=True))

    async def handled(self) -> dict[str, str]:
        """Return the queue of each event that has an active handler. Webhook events have no queue, and are omitted."""
        return {
            event: _destination(event)
            for event in sorted(await self._handled_events())
            if event.startswith(f"{INTERNAL_SCHEME}:") or self._brokers.source(event)
        }

    async def handled_sizes(self) -> dict[str, dict[str, int]]:
        queues = await self.handled()
        on_brokers = [event for event in queues if self._brokers.source(event)]
        async with backlog_queries.counting(self._database) as connection:
            sizes = await backlog_queries.waiting_for_handlers(connection)
        sizes |= zip(on_brokers, await asyncio.gather(*map(self._depth, on_brokers)), strict=True)
        return {event: {queue: sizes.get(event, 0)} for event, queue in queues.items()}

    async def post_reply(self, status: str, target: dict[str, str], output: JsonObject, key: str | None) -> None:
        address = next((address for each, address in self._first_for_status.items() if each == status), None)
        if address is None:
            fix = "COMPLETED and FAILED have one with SQS on, or by PODIUM_COMPLETED_SOURCES and PODIUM_FAILED_SOURCES"
            raise Invalid.at("status", f"there is no queue for {status}. {fix}")
        external_id = json.dumps(target | ({"idempotencyKey": key} if key else {}))
        body, message_id = message_body(output | {"externalId": external_id}), self._commands.new_id()
        message = Message(message_id, target["workflowId"], "Reply", body)
        sink, destination = self._brokers.sink(address)
        if message.size > (limit := await self._brokers.max_bytes(address)):
            try:
                message = await sink.offload(message, limit)
            except BrokerError as error:
                raise TooLarge(str(error)) if error.failure.is_final else error from None
        [failure] = await sink.send(destination, [message])
        if failure:
            raise Unavailable(f"Could not publish to {address}. {failure.reason}")

    def _name(self, address: str) -> str:
        return _destination(address) if address in self._own_queues else address

    def _may_read(self, address: str) -> bool:
        return not self._brokers.refusal("read", address)

    async def _depth(self, address: str) -> int:
        source = self._brokers.source(address) if self._may_read(address) else None
        try:
            async with asyncio.timeout(_DEPTH_SECONDS):
                depth = await source.depth(self._brokers.source_destination(address)) if source else None
        except (BrokerError, TimeoutError):
            depth = None
        return _UNKNOWN_DEPTH if depth is None else depth

    async def _handled_events(self) -> set[str]:
        async with self._database.reading() as connection:
            return await handler_queries.handled_events(connection)

    async def subscribe(self) -> float | None:
        """Start a consumer for each new event. A consumer is never removed: with no active handler it is idle."""
        await self._start_own_queues()
        for event in await self._handled_events() - self._consumers.keys():
            if self._brokers.source(event):
                self._start_consumer(event)
            elif (reason := self._brokers.schemes.off.get(event.partition(":")[0])) and event not in self._unread:
                self._unread.add(event)
                log.warning("Nothing reads %s, which has an active handler. %s", event, reason)
        return None if any(client.source for client in self._brokers.enabled.values()) else _WITHOUT_SOURCES_SECONDS

    async def _start_own_queues(self) -> None:
        """Outside the default namespace they are not polled until there is a run that a reply could be for."""
        if self._brokers.namespace.is_default or self._own_queues.keys() <= self._consumers.keys():
            return
        async with self._database.reading() as connection:
            has_open_run = await run_status.has_open_run(connection)
        for address in self._own_queues.keys() - self._consumers.keys() if has_open_run else ():
            self._start_consumer(address)

    def _start_consumer(self, address: str) -> None:
        source = self._brokers.source(address)
        assert source
        is_reply = address in self._replies
        consumer = Consumer(
            source,
            self._brokers.source_destination(address),
            functools.partial(self._subscriber_unless_frozen, address),
            lambda delivery: run_named_by(delivery.body) if is_reply else None,
        )
        self._consumers[address] = consumer
        for _ in range(_RECEIVERS_PER_REPLY_QUEUE if is_reply else 1):
            self._receivers.repeat(f"Receiving from {address}", consumer.receive_once)

    async def _subscriber_unless_frozen(self, address: str) -> Apply | None:
        """A frozen namespace leaves the messages to its copy."""
        apply = await self._subscriber(address)
        return apply if apply and not await self._freeze.is_frozen() else None

    async def _subscriber(self, address: str) -> Apply | None:
        if address in self._replies:
            # This also shows that the database is up.
            await self._dispatcher.load_secrets()
            return functools.partial(self._apply, address, [])
        handlers = await self._dispatcher.handlers_of(address) if self._may_read(address) else []
        return functools.partial(self._apply, address, handlers) if handlers else None

    async def _apply(self, address: str, handlers: list[Subscriber], delivery: Delivery) -> None:
        status, delivery = self._replies.get(address), _storable(delivery)
        envelope_id = None if status else unwrap(delivery.body).message_id
        if delivery.id_scope and not envelope_id:
            envelope_id = receipt_key("id", delivery.id_scope, delivery.id)
        origin = Origin(address, delivery.id, delivery.body, status, age_ms=delivery.age_ms, envelope_id=envelope_id)
        origin = origin if status else replace(origin, attributes=delivery.attributes)
        if delivery.problem:
            await self._dispatcher.refuse(origin, handlers, delivery.problem)
        elif delivery.may_be_repeat:
            await self._dispatcher.set_aside(origin, handlers)
        elif status:
            await self._dispatcher.reply(origin, has_loaded_secrets=True)
        else:
            await self._dispatcher.handle(origin, handlers)


def _storable(delivery: Delivery) -> Delivery:
    """A producer chooses the body, and often the id. Neither may fail the commit, which would block the queue."""
    if name_problem(delivery.id):
        delivery = delivery._replace(id=receipt_key("id", ascii(delivery.id)))
    if len(delivery.body) > MAX_PAYLOAD_BYTES:
        problem = (
            f"The body has {len(delivery.body):,} characters, and the limit is {MAX_PAYLOAD_BYTES:,}. "
            f"Only the first {_KEPT_CHARACTERS:,} are kept."
        )
        delivery = delivery._replace(body=delivery.body[:_KEPT_CHARACTERS], problem=problem)
    return delivery


def _destination(address: str) -> str:
    return address.partition(":")[2]
