"""Sending a KAFKA_PUBLISH task's record.

The server's credentials go only to the servers in PODIUM_KAFKA_URL. Any other cluster is reached in plain text, with no
credentials, and through the address guard.
"""

import contextlib
from collections.abc import AsyncIterator

from podium_engine.net.brokers import BrokerError
from podium_engine.net.kafka.cluster import Cluster, parse_url
from podium_engine.net.kafka.connecting import CALL_SECONDS
from podium_engine.net.kafka.producers import Producers
from podium_engine.plugin import JobContext, JsonObject, TaskFailed, TryLater
from podium_engine.task_types.kafka_publish.request import read_request

_MAX_CALL_SECONDS = 300


async def publish(task_input: JsonObject, context: JobContext) -> JsonObject:
    request = read_request(task_input.get("kafka_request"), task_id=context.task_id, workflow_id=context.workflow_id)
    # Also for another cluster, which may be the server's own under another name.
    context.require_sink(f"kafka:{request.topic}")
    cluster, resolve = parse_url(context.environment["PODIUM_KAFKA_URL"]), None
    if request.servers and not set(request.servers) <= set(cluster.servers):
        cluster, resolve = Cluster(request.servers), context.allowed_addresses
    seconds = min(max(request.timeout_seconds, CALL_SECONDS), _MAX_CALL_SECONDS)
    producers = await context.resource(_producers)
    try:
        [error] = await producers.send(cluster, request.topic, [request.record], seconds=seconds, resolve=resolve)
    except BrokerError as raised:
        error = raised
    if not error:
        return {}
    if error.failure.is_final or error.failure.is_refusal:
        raise TaskFailed(error.failure.reason, is_terminal=error.failure.is_final)
    raise TryLater(error.failure.reason)


@contextlib.asynccontextmanager
async def _producers() -> AsyncIterator[Producers]:
    producers = Producers()
    try:
        yield producers
    finally:
        await producers.close()
