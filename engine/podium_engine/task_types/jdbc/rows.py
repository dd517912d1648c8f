"""Turning a query's rows into JSON, within a limit and with no digit lost."""

import base64
import math
from collections import Counter
from collections.abc import Iterable
from datetime import time
from decimal import Decimal
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from uuid import UUID

import msgspec

from podium_engine.plugin import Json, JsonObject, TaskFailed

MAX_ROWS = 100_000
MAX_BYTES = 10 * 1024 * 1024


def too_large() -> TaskFailed:
    reason = f"The result has more than {MAX_ROWS} rows or {MAX_BYTES} bytes. Select less, or read it in pages."
    return TaskFailed(reason, is_terminal=True)


class Rows:
    def __init__(self, columns: list[str]) -> None:
        if not columns:
            raise TaskFailed("The statement returns no columns. If it writes, its type is UPDATE.", is_terminal=True)
        if repeated := [name for name, count in Counter(columns).items() if count > 1]:
            raise TaskFailed(f"Several columns are named {repeated[0]!r}. Rename them with AS.", is_terminal=True)
        self.rows: list[JsonObject] = []
        self._columns = columns
        self._bytes = 0

    def add(self, values: Iterable[object]) -> None:
        row = {name: _as_json(value, name) for name, value in zip(self._columns, values, strict=True)}
        self._bytes += len(msgspec.json.encode(row)) + 1
        if len(self.rows) == MAX_ROWS or self._bytes > MAX_BYTES:
            raise too_large()
        self.rows.append(row)


def _as_json(value: object, column: str) -> Json:
    match value:
        case None | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else str(Decimal(value))
        case Decimal():
            return _number(value)
        case bytes():
            return base64.b64encode(value).decode()
        case list():
            return [_as_json(each, column) for each in value]
        case dict():
            return {key: _as_json(each, column) for key, each in value.items()}
        case time() | UUID() | IPv4Address() | IPv6Address() | IPv4Network() | IPv6Network():
            return str(value)
    raise TaskFailed(f"The type of the column {column!r} has no form in JSON. Cast it to text.", is_terminal=True)


def _number(value: Decimal) -> Json:
    """Return a number if that keeps every digit, and otherwise a string."""
    if not value.is_finite() or abs(value.adjusted()) > 300:
        return str(value)
    if "." not in (text := f"{value:f}"):
        return int(text)
    return float(value) if Decimal(repr(float(value))) == value else text
