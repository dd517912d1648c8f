"""Sending to Kafka, with acks=all and idempotence."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from aiokafka import AIOKafkaProducer

from podium_engine.net.brokers import BrokerError
from podium_engine.net.kafka.cluster import Cluster, Server
from podium_engine.net.kafka.connecting import (
    CALL_SECONDS,
    CLOSE_SECONDS,
    broker_error,
    calling,
    client_options,
    finish,
    first_contact,
)
from podium_engine.net.kafka.records import MAX_BYTES, Record, topic_problem
from podium_engine.net.kafka.response_limit import LIMITED_CLIENT_ID

# Returns the addresses of a host, or raises `AddressRefused`.
Resolve = Callable[[str], Awaitable[list[str]]]

_MAX_PRODUCERS = 32
_MAX_HOSTS = 1000


class _Producer:
    def __init__(self) -> None:
        self.client: Any = None
        self.user_count = 0
        # Held while a call starts the client or queues its records, so that calls keep their order.
        self.lock = asyncio.Lock()

    async def close(self) -> None:
        if client := self.client:
            # `stop` would wait for the unconfirmed records, which an idempotent producer retries without end.
            client._closed = True
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(CLOSE_SECONDS):
                    await finish(client._sender.close())
            await finish(client.client.close())


class Producers:
    """A producer for each topic. One that fails is discarded: Kafka refuses what follows a gap in its sequence."""

    def __init__(self) -> None:
        # The least recently used comes first.
        self._current: dict[tuple[Cluster, str], _Producer] = {}
        self._closing: set[asyncio.Task[None]] = set()

    async def send(
        self,
        cluster: Cluster,
        topic: str,
        records: Sequence[Record],
        *,
        seconds: float = CALL_SECONDS,
        resolve: Resolve | None = None,
    ) -> list[BrokerError | None]:
        """With `resolve`, connect only to the addresses that it gives, without TLS, and limit the responses."""
        if problem := topic_problem(topic):
            raise BrokerError(f"{topic!r} {problem}.", "InvalidTopic", is_final=True)
        key = (cluster, topic)
        self._current[key] = producer = self._current.pop(key, None) or _Producer()
        producer.user_count += 1
        sending: list[asyncio.Future[Any]] = []
        is_healthy = False
        try:
            async with calling(cluster, topic, seconds):
                async with producer.lock:
                    if not producer.client:
                        await _start(producer, cluster, topic, resolve)
                    for each in records:
                        sending.append(
                            await producer.client.send(topic, each.value, each.key, headers=each.all_headers())
                        )
                results = await asyncio.gather(*sending, return_exceptions=True)
            failures = [
                broker_error(each, cluster, topic) if isinstance(each, BaseException) else None for each in results
            ]
            is_healthy = not any(failures)
            return failures
        finally:
            for future in sending:
                if not future.cancel() and not future.cancelled():
                    future.exception()
            producer.user_count -= 1
            self._after_use(key, producer, is_healthy)

    async def close(self) -> None:
        while self._current:
            self._close(self._current.popitem()[1])
        await asyncio.gather(*self._closing)

    def _after_use(self, key: tuple[Cluster, str], producer: _Producer, is_healthy: bool) -> None:
        if not is_healthy and self._current.get(key) is producer:
            del self._current[key]
        if self._current.get(key) is not producer and not producer.user_count:
            self._close(producer)
        if (excess := len(self._current) - _MAX_PRODUCERS) > 0:
            for idle in [key for key, each in self._current.items() if not each.user_count][:excess]:
                self._close(self._current.pop(idle))

    def _close(self, producer: _Producer) -> None:
        self._closing.add(task := asyncio.create_task(producer.close()))
        task.add_done_callback(self._closing.discard)


async def _start(producer: _Producer, cluster: Cluster, topic: str, resolve: Resolve | None) -> None:
    servers, options = list(cluster.servers), await client_options(cluster)
    if resolve:
        options["client_id"] = LIMITED_CLIENT_ID
        found = await _resolve_all([each.host for each in servers], resolve)
        servers = [Server(address, each.port) for each in servers for address in found.get(each.host, ())]
    server, described = await first_contact(servers, options, topic)
    advertised = await _resolve_all(described.hosts, resolve) if resolve else None
    producer.client = AIOKafkaProducer(
        bootstrap_servers=str(server),
        enable_idempotence=True,
        max_request_size=2 * MAX_BYTES,
        request_timeout_ms=CALL_SECONDS * 1000,
        **options,
    )
    if advertised is not None:
        _connect_only_to(producer.client.client.cluster, advertised, server)
    try:
        await producer.client.start()
    except BaseException:
        # Other calls may be waiting for the lock, and must not find a client that has not started.
        await producer.close()
        producer.client = None
        raise


async def _resolve_all(hosts: Sequence[str], resolve: Resolve) -> dict[str, list[str]]:
    """Leave out the names that do not resolve, unless none does. A refusal of any host is raised."""
    addresses = {}
    for host in dict.fromkeys(hosts[:_MAX_HOSTS]):
        with contextlib.suppress(socket.gaierror, UnicodeError):
            addresses[host] = await resolve(host)
    if not addresses:
        raise socket.gaierror(f"The name {', '.join(hosts[:3])} does not resolve.")
    return addresses


def _connect_only_to(metadata: Any, addresses: dict[str, list[str]], server: Server) -> None:
    """aiokafka looks up a broker here before each connection. Give it a checked address, or nothing.

    A broker that joins later is thus unreachable, until the failure replaces this producer.
    """
    look_up = metadata.broker_metadata

    def checked(node_id: int) -> Any:
        broker = look_up(node_id)
        if not (known := broker and addresses.get(broker.host)):
            return None
        # Of a name's addresses, prefer the one that has answered, and then one of its family.
        best = min(known, key=lambda each: (each != server.host, (":" in each) != (":" in server.host)))
        return broker._replace(host=best)

    metadata.broker_metadata = checked
