"""Sending to streams, and reading them through a consumer group.

A consumer group by itself would hand a key's entries to several servers at once. So a stream has one batch in flight:
a server takes entries only while no other has any pending, or once their lease has expired.
"""

import asyncio
import contextlib
import socket
import time
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import Redis
from redis.exceptions import NoPermissionError, ReadOnlyError, RedisError

from podium_engine.brokers.redis import scripts
from podium_engine.model.errors import CannotStart
from podium_engine.model.payload import MAX_PAYLOAD_BYTES
from podium_engine.net.brokers import (
    BrokerError,
    Delivery,
    Failure,
    Message,
    Sink,
    Source,
    hide_password,
    without_password,
)

_ID_FIELD = "podium-message-id"
_BATCH_SIZE = 500
_BATCH_BYTES = 4 * 1024 * 1024
_TIMEOUT_SECONDS = 15
# A blocked read does not notice that its stream was created again with lower ids, so it is short.
_WAIT_SECONDS = 2
_WHILE_HELD_SECONDS = 0.25
# Each stream that is read keeps a connection blocked.
_MAX_CONNECTIONS = 10_000


@dataclass
class _Reader:
    # Held from a `receive` that returns entries until their `ack` or `nack`.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    resumes_at: float = 0


class Streams(Sink, Source):
    def __init__(self, url: str, group: str, lease_seconds: int) -> None:
        self.lease_seconds = lease_seconds
        self._url, self._group = url, group
        self._consumer = f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}"
        self._readers: defaultdict[str, _Reader] = defaultdict(_Reader)
        self._redis = _client(url)

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        async with self._calling(), self._redis.pipeline(transaction=True) as transaction:
            for each in messages:
                transaction.xadd(destination, {"body": each.body, "key": each.ordering_key, _ID_FIELD: each.id})
            await transaction.execute()
        return [None] * len(messages)

    async def receive(self, destination: str) -> list[Delivery]:
        reader, deliveries = self._readers[destination], list[Delivery]()
        try:
            async with asyncio.timeout(_WAIT_SECONDS):
                await reader.turn.acquire()
        except TimeoutError:
            return []
        try:
            if (delay_seconds := reader.resumes_at - time.monotonic()) > 0:
                await asyncio.sleep(min(delay_seconds, _WAIT_SECONDS))
            else:
                deliveries = await self._take_or_wait(destination)
            return deliveries
        finally:
            if not deliveries:
                reader.turn.release()

    async def ack(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        try:
            await self._run(scripts.ACK, destination, *(each.handle for each in deliveries))
        finally:
            self._readers[destination].turn.release()

    async def nack(self, destination: str, deliveries: Sequence[Delivery], delay_seconds: int) -> None:
        reader = self._readers[destination]
        reader.resumes_at = time.monotonic() + delay_seconds
        try:
            await self._set_lease(destination, delay_seconds)
        finally:
            reader.turn.release()

    async def extend(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        await self._set_lease(destination, self.lease_seconds)

    async def depth(self, destination: str) -> int | None:
        depth: int | None = await self._run(scripts.DEPTH, destination)
        return depth

    async def close(self) -> None:
        """Give back the batches in flight, so that another server need not wait for their lease."""
        with contextlib.suppress(BrokerError, TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                for stream in list(self._readers):
                    await self._set_lease(stream, 0)
        await self._redis.aclose()

    async def _take_or_wait(self, stream: str) -> list[Delivery]:
        limits = _BATCH_SIZE, _BATCH_BYTES, MAX_PAYLOAD_BYTES
        state, *values = await self._run(scripts.TAKE, stream, *limits, _ID_FIELD, uuid.uuid4().hex)
        if state == b"entries":
            return [_delivery(*values[start : start + 7]) for start in range(0, len(values), 7)]
        if state == b"held":
            await asyncio.sleep(_WHILE_HELD_SECONDS)
        else:
            async with self._calling():
                await self._redis.xread({stream: values[0]}, count=1, block=_WAIT_SECONDS * 1000)
        return []

    async def _set_lease(self, stream: str, seconds: int) -> None:
        await self._run(scripts.SET_LEASE, stream, _BATCH_SIZE, seconds * 1000)

    async def _run(self, script: str, stream: str, *arguments: str | bytes | int) -> Any:
        common = self._group, self._consumer, self.lease_seconds * 1000
        async with self._calling():
            return await self._redis.eval(script, 1, stream, *common, *arguments)

    @contextlib.asynccontextmanager
    async def _calling(self) -> AsyncIterator[None]:
        try:
            yield
        except (RedisError, OSError) as error:
            if isinstance(error, ReadOnlyError):
                # After a failover, the host name leads to the new primary but the open connections do not.
                await self._redis.connection_pool.disconnect(inuse_connections=False)
            # An error in a transaction begins by quoting the command, and so the message.
            cause = str(error).rpartition(" of pipeline caused error: ")[2]
            is_wrong_type = "WRONGTYPE" in cause
            raise BrokerError(
                f"Redis at {without_password(self._url)}: {hide_password(cause, self._url)}",
                "WrongType" if is_wrong_type else type(error).__name__,
                is_refusal=is_wrong_type or isinstance(error, NoPermissionError),
            ) from None


def _client(url: str) -> Redis:
    try:
        if url.count("@") != urlsplit(url).netloc.count("@"):
            raise ValueError("A password must be percent-encoded.")
        client: Redis = Redis.from_url(
            url,
            protocol=2,
            max_connections=_MAX_CONNECTIONS,
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
        )
        # This checks the URL's parameters, and does not connect.
        client.connection_pool.make_connection()  # type: ignore[no-untyped-call]
    except (ValueError, TypeError, RedisError) as error:
        raise CannotStart(
            f"PODIUM_REDIS_URL is {without_password(url)!r}: {hide_password(str(error), url)} "
            "It should look like redis://user:password@host:6379/0, or begin with rediss:// for TLS."
        ) from None
    return client


def _delivery(
    entry_id: bytes, size: int, body: bytes, key: bytes, message_id: bytes, scope: bytes, age_ms: int
) -> Delivery:
    id = message_id.decode(errors="backslashreplace")
    delivery = Delivery.of_bytes(id, body, key.decode("latin-1"), entry_id, age_ms)._replace(id_scope=scope.decode())
    if size < 0:
        return delivery._replace(problem="The entry has no field named body. Its fields are kept here as JSON.")
    if size > MAX_PAYLOAD_BYTES:
        problem = f"The body has {size:,} bytes, and the limit is {MAX_PAYLOAD_BYTES:,}. Only its start is kept."
        return delivery._replace(problem=problem)
    return delivery
