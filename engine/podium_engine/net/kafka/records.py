"""Kafka's records, as Podium writes and reads them."""

import re
import time
from typing import Any, NamedTuple

from podium_engine.net.brokers import Delivery
from podium_engine.net.id_headers import id_headers, id_in

MAX_BYTES = 10 * 1024 * 1024

_TOPIC = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")


def topic_problem(topic: str) -> str | None:
    if _TOPIC.fullmatch(topic):
        return None
    return "is not the name of a Kafka topic, which has 1 to 249 letters, digits, dots, hyphens and underscores"


class Record(NamedTuple):
    id: str
    key: bytes
    value: bytes
    headers: dict[str, str] = {}

    def all_headers(self) -> list[tuple[str, bytes]]:
        headers = id_headers(self.id, self.key, self.value) | self.headers
        return [(name, value.encode()) for name, value in headers.items()]


def delivery_of(record: Any, topic_id: str, handle: Any) -> Delivery:
    key, value, headers = record.key or b"", record.value or b"", {name: _text(each) for name, each in record.headers}
    # An offset is used again in a topic that is created again, and after an unclean election.
    place = f"{record.partition}-{record.offset}-{record.timestamp}-{topic_id}".rstrip("-")
    # A record that has no timestamp shows -1.
    age_ms = max(round(time.time() * 1000) - record.timestamp, 0) if (record.timestamp or 0) > 0 else 0
    ordering_key = key.hex() or f"partition {record.partition}"
    delivery = Delivery.of_bytes(id_in(headers, key, value) or place, value, ordering_key, handle, age_ms)
    return delivery._replace(attributes={"key": _text(key), "headers": headers})


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="backslashreplace")
