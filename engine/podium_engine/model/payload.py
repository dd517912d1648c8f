"""JSON values. They are shared freely, so nothing changes one in place."""

from datetime import datetime, timedelta
from typing import Any, TypeAlias

import msgspec

from podium_engine.model.secret_text import encode_shown, shown_size, write_stored

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

MAX_PAYLOAD_BYTES = 10 * 1024 * 1024
MAX_PAYLOAD_DEPTH = 250

_EPOCH = datetime(1970, 1, 1)

# Only `to_text` writes the references to secrets that a value holds, and only `read_stored` reads them again.
to_text = write_stored
encode = encode_shown
decode = msgspec.json.Decoder().decode


def iso_time(epoch_ms: int) -> str:
    return (_EPOCH + timedelta(milliseconds=epoch_ms)).isoformat(timespec="milliseconds") + "Z"


def storable(text: str) -> str:
    """Postgres text cannot hold NUL. Payloads keep it, escaped, inside their JSON; free text loses it."""
    return text.replace("\x00", "\ufffd")


def nests_deeper_than(limit: int, value: Json, text: str) -> bool:
    """`text` is the JSON of `value`. Its brackets rule out most values without a walk."""
    if len(text) <= 2 * limit or text.count("{") + text.count("[") <= limit:
        return False
    level = [value]
    for _ in range(limit):
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def size_problem(value: Json, text: str) -> str | None:
    """Say why a task's or a run's payload cannot be stored, if it cannot."""
    if len(text) > MAX_PAYLOAD_BYTES // 4 and (size := shown_size(text)) > MAX_PAYLOAD_BYTES:
        return f"is {size} bytes of JSON; the limit is {MAX_PAYLOAD_BYTES}"
    if isinstance(value, dict | list) and nests_deeper_than(MAX_PAYLOAD_DEPTH, value, text):
        return f"is nested more than {MAX_PAYLOAD_DEPTH} levels deep"
    return None
