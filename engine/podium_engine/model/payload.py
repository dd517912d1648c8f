"""JSON values. They are shared freely, so nothing changes one in place."""

from typing import Any, TypeAlias

import msgspec

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

MAX_PAYLOAD_BYTES = 10 * 1024 * 1024

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder().decode


def to_text(value: Json) -> str:
    return encode(value).decode()
