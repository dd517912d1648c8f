"""Leaving out of a scrape the workflows and task types that its caller may not see."""

import re

from podium_engine.model.access.limits import Limits, allows

_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(r"\\(.)")


def within_limits(scrape: bytes, limits: Limits) -> bytes:
    """A sample that lacks a limited label covers every name."""
    kept = (line for line in scrape.decode().split("\n") if not line or line[0] == "#" or _is_within(line, limits))
    return "\n".join(kept).encode()


def _is_within(sample: str, limits: Limits) -> bool:
    labels = {name: _ESCAPE.sub(r"\1", value) for name, value in _LABEL.findall(sample)}
    if "workflow" in labels:
        return allows(limits.workflows, labels["workflow"])
    return allows(limits.task_types, labels["task_type"]) if "task_type" in labels else not limits.is_partial
