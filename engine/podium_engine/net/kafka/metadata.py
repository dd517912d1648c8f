"""Asking Kafka about a topic. Version 10 of the request gives the topic's id, and aiokafka stops at version 5."""

from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest_v4
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Int64, Schema


class Topic(NamedTuple):
    # A topic that is deleted and created again gets a new id. It is empty before Kafka 2.8.
    id: str
    partition_count: int
    # The name of each of the cluster's brokers, as it advertises it.
    hosts: list[str]


def _fields(**fields: Any) -> Any:
    return Schema(*fields.items(), tagged_fields=())


_TEXT, _NUMBERS = CompactString("utf-8"), CompactArray(Int32)
_ID = Schema(("high", Int64), ("low", Int64))
_PARTITION = _fields(
    error=Int16, index=Int32, leader=Int32, epoch=Int32, replicas=_NUMBERS, in_sync=_NUMBERS, offline=_NUMBERS
)


class _Response10(Response):
    API_KEY, API_VERSION = 3, 10
    SCHEMA = _fields(
        throttle_time_ms=Int32,
        brokers=CompactArray(_fields(id=Int32, host=_TEXT, port=Int32, rack=_TEXT)),
        cluster_id=_TEXT,
        controller_id=Int32,
        topics=CompactArray(
            _fields(
                error=Int16, name=_TEXT, id=_ID, is_internal=Boolean, partitions=CompactArray(_PARTITION), rights=Int32
            )
        ),
        rights=Int32,
    )


class _Request10(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE = 3, 10, _Response10
    SCHEMA = _fields(
        topics=CompactArray(_fields(id=_ID, name=_TEXT)),
        may_create=Boolean,
        with_cluster_rights=Boolean,
        with_topic_rights=Boolean,
    )


class TopicRequest(Request[MetadataRequest_v4 | _Request10]):
    API_KEY = 3

    def __init__(self, topic: str, *, may_create: bool) -> None:
        """With `may_create`, a cluster that has `auto.create.topics.enable` creates a missing topic."""
        self._topic = topic
        self._may_create = may_create

    def build(self, version: Any) -> Any:
        if version is _Request10:
            return version([((0, 0), self._topic)], self._may_create, False, False)
        return version([self._topic], self._may_create)


def topic_in(response: Any) -> Topic:
    """Read the response to a `TopicRequest`, or raise its error."""
    [(code, *fields)] = response.topics
    if code:
        raise errors.for_code(code)()
    hosts = [broker[1] for broker in response.brokers]
    if isinstance(response, _Response10):
        _, halves, _, partitions, _ = fields
        return Topic("".join(f"{half % 2**64:016x}" for half in halves), len(partitions), hosts)
    return Topic("", len(fields[-1]), hosts)
