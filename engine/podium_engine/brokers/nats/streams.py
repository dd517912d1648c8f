"""Finding or creating the JetStream stream of a subject, and its durable consumer."""

import contextlib
from typing import NamedTuple

from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError

from podium_engine.brokers.nats.addresses import CONDUCTOR_PREFIX, Address, stream_name
from podium_engine.net.brokers import BrokerError

_CONDUCTOR_CONSUMER = "defaultQueue"
_REPLICAS = 3
# JetStream's error codes for a server that has no cluster, and for a cluster that is too small.
_TOO_FEW_SERVERS = (10074, 10005, 10023)
_MAX_UNACKED = 256


class Stream(NamedTuple):
    name: str
    # With its prefix, if it has one.
    subject: str


async def find_stream(jetstream: JetStreamContext, subject: str, prefix: str) -> Stream:
    """Return the stream that stores the subject, and create one if none does.

    Where Conductor has made a stream, producers and consumers use the subject with its prefix, so Podium does too.
    """
    if not prefix:
        prefixed = CONDUCTOR_PREFIX + subject
        with contextlib.suppress(NotFoundError):
            if (name := await jetstream.find_stream_name_by_subject(prefixed)) == stream_name(prefixed):
                return Stream(name, prefixed)
    subject = prefix + subject
    with contextlib.suppress(NotFoundError):
        return Stream(await jetstream.find_stream_name_by_subject(subject), subject)
    name = stream_name(subject)
    try:
        await jetstream.add_stream(name=name, subjects=[subject], num_replicas=_REPLICAS)
    except APIError as error:
        if error.err_code not in _TOO_FEW_SERVERS:
            raise
        await jetstream.add_stream(name=name, subjects=[subject], num_replicas=1)
    return Stream(name, subject)


async def find_consumer(
    jetstream: JetStreamContext, stream: Stream, address: Address, ack_wait_seconds: int
) -> api.ConsumerInfo:
    """Return the address's consumer. A new one starts at the stream's beginning, or where Conductor's has stopped."""
    with contextlib.suppress(NotFoundError):
        found: api.ConsumerInfo = await jetstream.consumer_info(stream.name, address.consumer_name)
        if found.config.deliver_subject or found.config.ack_policy != api.AckPolicy.EXPLICIT:
            reason = f"The consumer {found.name} must be a pull consumer with explicit acknowledgement."
            raise BrokerError(reason, "BadConsumer")
        return found
    config = api.ConsumerConfig(
        durable_name=address.consumer_name,
        description=f"Podium: jsm:{address.subject}:{address.group}",
        filter_subject=stream.subject,
        ack_policy=api.AckPolicy.EXPLICIT,
        ack_wait=ack_wait_seconds,
        max_ack_pending=_MAX_UNACKED,
    )
    if stream.name == stream_name(stream.subject):
        with contextlib.suppress(NotFoundError):
            earlier = await jetstream.consumer_info(stream.name, _CONDUCTOR_CONSUMER)
            if done := earlier.ack_floor if earlier.num_ack_pending else earlier.delivered:
                config.deliver_policy, config.opt_start_seq = api.DeliverPolicy.BY_START_SEQUENCE, done.stream_seq + 1
    return await jetstream.add_consumer(stream.name, config)
