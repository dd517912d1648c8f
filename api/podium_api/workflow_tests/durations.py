"""Lengths of virtual time, written as a WAIT's `duration` is, with milliseconds added."""

import re

from podium_api.workflow_tests.nodes import Node
from podium_engine.plan.waits import duration_seconds

_WITH_MS = re.compile(r"(.*?)(?:(?<!\d)(\d{1,12}) ?ms)?", re.DOTALL)
_UNITS = (("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1))


def read_duration(node: Node) -> int:
    """In milliseconds."""
    if isinstance(node.value, str) and (found := _WITH_MS.fullmatch(text := node.value.strip())) and text:
        try:
            return duration_seconds(found[1]) * 1000 + int(found[2] or 0)
        except ValueError:
            pass
    raise node.wrong("whole numbers with units, such as 1d 2h 30m 5s or 250ms")


def duration_text(ms: int) -> str:
    parts = []
    for unit, size in _UNITS:
        count, ms = divmod(ms, size)
        if count:
            parts.append(f"{count}{unit}")
    return " ".join(parts) or "0s"
