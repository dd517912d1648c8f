"""Limiting the responses of a cluster that a definition names.

aiokafka reads as many bytes as a response announces, up to 2 GiB, and a client cannot choose its class of connection.
So importing this module wraps that class's reader, for the clients that have `LIMITED_CLIENT_ID` and no others.
"""

from typing import Any

from aiokafka.conn import AIOKafkaConnection

LIMITED_CLIENT_ID = "podium-task"

# A producer's largest response lists the partitions of its topic, in about 50 bytes each.
_MAX_MIB = 1

_create_reader_task = AIOKafkaConnection._create_reader_task


class ResponseTooLarge(OSError):
    def __init__(self) -> None:
        super().__init__(f"It announced a response of more than {_MAX_MIB} MiB. Is that Kafka's port for plain text?")


def _create_limited_reader_task(connection: Any) -> Any:
    if connection._client_id == LIMITED_CLIENT_ID:
        read = connection._reader.readexactly

        async def read_limited(size: int) -> Any:
            if size > _MAX_MIB * 2**20:
                raise ResponseTooLarge
            return await read(size)

        connection._reader.readexactly = read_limited
    return _create_reader_task(connection)


AIOKafkaConnection._create_reader_task = _create_limited_reader_task
