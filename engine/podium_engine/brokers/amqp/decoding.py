"""Decoding of message properties that RabbitMQ accepts and the client library does not.

The library drops the connection at a binary correlation id, or at a timestamp in nanoseconds. That message would then
come first on every new connection, and block its queue for good.
"""

from pamqp import decode
from pamqp.common import FieldTable, FieldValue

_LENGTH_BYTES = 4
_TIMESTAMP_BYTES = 8


def tolerate_undecodable_properties() -> None:
    """The library has no hook for one connection, so this applies to the whole process."""
    decode.METHODS.update(shortstr=_short_string, timestamp=_timestamp, table=_table)


def _short_string(data: bytes) -> tuple[int, str]:
    end = 1 + data[0]
    return end, data[1:end].decode(errors="backslashreplace")


def _timestamp(data: bytes) -> tuple[int, FieldValue]:
    try:
        return decode.timestamp(data)
    except (ValueError, OverflowError, OSError):
        return _TIMESTAMP_BYTES, None


def _table(data: bytes) -> tuple[int, FieldTable]:
    try:
        return decode.field_table(data)
    except (ValueError, OverflowError, OSError, RecursionError):
        return _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES]), {}
