"""Receiving from Kafka, as a member of a consumer group.

Records with different keys are applied concurrently, and so are acknowledged out of order. The offset that is committed
for a partition is that of its first record that has not been acknowledged.
"""

import asyncio
import contextlib
import itertools
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors

from podium_engine.brokers.fetched import Fetched
from podium_engine.net.brokers import Delivery, Source
from podium_engine.net.kafka.cluster import Cluster
from podium_engine.net.kafka.connecting import (
    CALL_SECONDS,
    CLOSE_SECONDS,
    calling,
    client_options,
    finish,
    first_contact,
)
from podium_engine.net.kafka.metadata import Topic, TopicRequest, topic_in
from podium_engine.net.kafka.records import delivery_of

_BATCH_SIZE = 250
_POLL_SECONDS = 1
_DEPTH_SECONDS = 5
# A server that has not received for this long, as when only it has lost the database, leaves its partitions to others.
_MAX_IDLE_SECONDS = 60
# Kafka answers a connection's requests in order, so asking about the topic needs one that no fetch or join waits on.
_OWN_CONNECTION = 2


@dataclass(eq=False)
class _Progress:
    """Of one partition, for as long as it is assigned to this member."""

    # The offsets that were fetched and are not yet acknowledged.
    unacknowledged: set[int] = field(default_factory=set)
    next_offset: int | None = None
    committed: int | None = None

    @property
    def safe_offset(self) -> int | None:
        return min(self.unacknowledged, default=self.next_offset)


class _Handle(NamedTuple):
    number: int
    offset: int
    progress: _Progress


class _Member(ConsumerRebalanceListener):
    """One membership of a group, for one topic."""

    def __init__(self, consumer: Any, name: str, topic: Topic, session_seconds: int) -> None:
        self.consumer = consumer
        self.is_stale = False
        self._name = name
        self._topic = topic
        self._session_seconds = session_seconds
        self._partitions: dict[TopicPartition, _Progress] = {}
        self._fetched = Fetched()
        self._numbers = itertools.count()
        self._committing = asyncio.Lock()
        self._in_flight_count = 0
        self._settled = asyncio.Event()
        # The broker that last answered about the topic, and when.
        self._node_id: int | None = None
        self._answered_at = time.monotonic()

    async def on_partitions_revoked(self, revoked: Any) -> None:
        """Let the batches in flight finish, so that the next owner does not get them again."""
        self._fetched = Fetched()
        with contextlib.suppress(errors.KafkaError, TimeoutError):
            async with asyncio.timeout(self._session_seconds / 2):
                while self._in_flight_count:
                    self._settled.clear()
                    await self._settled.wait()
                await self.commit()
        self._partitions, self._fetched = {}, Fetched()

    async def on_partitions_assigned(self, assigned: Any) -> None:
        # aiokafka starts to fetch just before it calls this.
        for partition in assigned:
            self._partitions.setdefault(partition, _Progress())

    async def receive(self) -> list[Delivery]:
        if self._fetched:
            await self._fetched.wait(_POLL_SECONDS)
        else:
            await self._fetch()
        # This also finds an outage, which aiokafka does not report.
        await self._check_topic()
        if deliveries := self._fetched.take():
            self._in_flight_count += len(deliveries)
        else:
            await self.commit()
        return deliveries

    def settle(self, deliveries: Sequence[Delivery]) -> list[Delivery]:
        """Note that these are no longer in flight, and return those whose partitions have not been revoked since."""
        self._in_flight_count = max(self._in_flight_count - len(deliveries), 0)
        self._settled.set()
        assigned = set(self._partitions.values())
        return [each for each in deliveries if each.handle.progress in assigned]

    def put_back(self, deliveries: Sequence[Delivery], delay_seconds: int) -> None:
        self._fetched.add(self.settle(deliveries), delay_seconds)

    async def commit(self) -> None:
        async with self._committing:
            if not self._uncommitted():
                return
            # An offset of a deleted topic would skip the first records of the one that has taken its name.
            await self._check_topic()
            if due := self._uncommitted():
                # If the group has been rebalanced, the next owner gets these records again.
                with contextlib.suppress(errors.CommitFailedError, errors.IllegalStateError):
                    await self.consumer.commit({partition: offset for partition, _, offset in due})
                    for _, progress, offset in due:
                        progress.committed = offset

    def _uncommitted(self) -> list[tuple[TopicPartition, _Progress, int | None]]:
        offsets = ((partition, each, each.safe_offset) for partition, each in self._partitions.items())
        return [(partition, each, offset) for partition, each, offset in offsets if offset != each.committed]

    async def _fetch(self) -> None:
        try:
            # `getmany` outlasts its own timeout while the group is being rebalanced.
            async with asyncio.timeout(2 * _POLL_SECONDS):
                fetched = await self.consumer.getmany(timeout_ms=_POLL_SECONDS * 1000, max_records=_BATCH_SIZE)
                self._keep(fetched)
                if not fetched:
                    await self._pass_transaction_markers()
        except TimeoutError:
            pass
        except Exception:
            # The consumer's position may be past records that it has not returned.
            self.is_stale = True
            raise

    def _keep(self, fetched: dict[TopicPartition, list[Any]]) -> None:
        for partition, records in fetched.items():
            progress = self._partitions.setdefault(partition, _Progress())
            progress.unacknowledged.update(each.offset for each in records)
            progress.next_offset = records[-1].offset + 1
            handles = (_Handle(next(self._numbers), each.offset, progress) for each in records)
            self._fetched.add([delivery_of(each, self._topic.id, next(handles)) for each in records])

    async def _pass_transaction_markers(self) -> None:
        """Markers and aborted records have offsets, and would otherwise count as lag until a later record came."""
        for partition, progress in list(self._partitions.items()):
            with contextlib.suppress(errors.IllegalStateError):
                progress.next_offset = await self.consumer.position(partition)

    async def _check_topic(self) -> None:
        """Kafka's clients keep their offsets when a topic is created again, and would skip its first records."""
        client, request = self.consumer._client, TopicRequest(self._name, may_create=False)
        node_id = client.get_random_node() if self._node_id is None else self._node_id
        try:
            self.is_stale |= topic_in(await client.send(node_id, request, group=_OWN_CONNECTION)).id != self._topic.id
        except errors.UnknownTopicOrPartitionError:
            self.is_stale = True
            raise
        except (errors.KafkaError, asyncio.CancelledError):
            self._node_id = None
            # The brokers may have moved to other addresses, which only the bootstrap servers can tell.
            self.is_stale |= time.monotonic() - self._answered_at > self._session_seconds
            raise
        self._node_id, self._answered_at = node_id, time.monotonic()
        if self.is_stale:
            raise errors.StaleMetadata("The topic has been created again, or the consumer has failed.")

    async def close(self) -> None:
        self.is_stale = True
        stopping = asyncio.create_task(self.consumer.stop())
        # In an outage, or during a rebalance, leaving the group can take as long as that does.
        await asyncio.wait([stopping], timeout=CLOSE_SECONDS)
        stopping.cancel()
        await finish(stopping)
        coordinator, fetcher = self.consumer._coordinator, self.consumer._fetcher
        tasks = coordinator._coordination_task, coordinator._heartbeat_task, coordinator._commit_refresh_task
        for task in filter(None, (*tasks, *fetcher._pending_tasks)):
            task.cancel()
            # Otherwise asyncio logs the traceback of a task that had failed.
            task.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
        if stopping.cancelled() or stopping.exception():
            await finish(fetcher.close())
            await finish(self.consumer._client.close())


class KafkaSource(Source):
    def __init__(self, cluster: Cluster, group: str, session_seconds: int) -> None:
        self.lease_seconds = session_seconds
        self._cluster = cluster
        self._group = group
        self._members: dict[str, _Member] = {}
        self._receiving: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def receive(self, destination: str) -> list[Delivery]:
        async with self._receiving[destination]:
            if (member := self._members.get(destination)) and member.is_stale:
                await self.release(destination)
            async with calling(self._cluster, destination):
                if destination not in self._members:
                    self._members[destination] = await self._join(destination)
                return await self._members[destination].receive()

    async def ack(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        if member := self._members.get(destination):
            for each in member.settle(deliveries):
                each.handle.progress.unacknowledged.discard(each.handle.offset)
            async with calling(self._cluster, destination):
                await member.commit()

    async def nack(self, destination: str, deliveries: Sequence[Delivery], delay_seconds: int) -> None:
        if member := self._members.get(destination):
            member.put_back(deliveries, delay_seconds)

    async def extend(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        """The consumer's heartbeats keep its partitions."""

    async def release(self, destination: str) -> None:
        if member := self._members.get(destination):
            await member.close()
            del self._members[destination]

    async def depth(self, destination: str) -> int:
        """Return the group's lag. A consumer that does not subscribe reads it without joining the group."""
        async with calling(self._cluster, destination, _DEPTH_SECONDS):
            try:
                consumer, topic = await self._consumer(destination, may_create=False)
            except errors.UnknownTopicOrPartitionError:
                return 0
            member = _Member(consumer, destination, topic, self.lease_seconds)
            try:
                partitions = [TopicPartition(destination, index) for index in range(topic.partition_count)]
                committed = await consumer._coordinator.fetch_committed_offsets(partitions)
                ends, starts = await consumer.end_offsets(partitions), await consumer.beginning_offsets(partitions)
            finally:
                await member.close()
        read_to = {each: max(starts[each], committed[each].offset if each in committed else 0) for each in partitions}
        return sum(max(ends[each] - read_to[each], 0) for each in partitions)

    async def close(self) -> None:
        await asyncio.gather(*map(self.release, list(self._members)))

    async def _join(self, name: str) -> _Member:
        consumer, topic = await self._consumer(name, may_create=True)
        member = _Member(consumer, name, topic, self.lease_seconds)
        consumer.subscribe([name], listener=member)
        return member

    async def _consumer(self, name: str, *, may_create: bool) -> tuple[Any, Topic]:
        options = await client_options(self._cluster)
        server, topic = await first_contact(self._cluster.servers, options, name, may_create=may_create)
        consumer = AIOKafkaConsumer(
            bootstrap_servers=str(server),
            group_id=self._group.replace("{topic}", name),
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_bytes=8 * 1024 * 1024,
            session_timeout_ms=self.lease_seconds * 1000,
            heartbeat_interval_ms=self.lease_seconds * 100,
            max_poll_interval_ms=_MAX_IDLE_SECONDS * 1000,
            # It must outlast a rebalance, which can take a session.
            request_timeout_ms=(self.lease_seconds + CALL_SECONDS) * 1000,
            # How soon partitions that are added to the topic are read.
            metadata_max_age_ms=10_000,
            **options,
        )
        try:
            await consumer.start()
        except BaseException:
            await finish(consumer.stop())
            raise
        return consumer, topic
