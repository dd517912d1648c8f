"""Simple JavaScript conditions, evaluated without the sandbox.

A condition gives the result that the sandbox would give, or none at all. It never gives an error: whatever could throw
is left to the sandbox, as is all syntax outside the subset (`parser`) and every value that would be coerced (`values`).
"""

import re
from functools import lru_cache
from typing import NamedTuple

from podium_engine.expressions.conditions.parser import MAX_SOURCE_LENGTH, Code, parse
from podium_engine.expressions.conditions.values import NeedsSandbox, as_result, read
from podium_engine.expressions.omitted_lists import LISTS
from podium_engine.model.payload import Json
from podium_engine.model.scripts import ScriptResult

# The sandbox refuses a script with one of these words if any part of its input lacks that list.
_NAMES_A_LIST = re.compile(rf"\b(?:{'|'.join(LISTS)})\b")


class Condition(NamedTuple):
    code: Code

    def result(self, given: Json) -> ScriptResult | None:
        """Return the result with `given` as `$`, or None if only the sandbox can tell."""
        try:
            return ScriptResult(as_result(self.code({"$": read(given)})))
        except NeedsSandbox:
            return None


def compile_condition(source: str) -> Condition | None:
    """Return None if the source is outside the subset."""
    return _compile(source) if len(source) <= MAX_SOURCE_LENGTH else None


@lru_cache(maxsize=256)
def _compile(source: str) -> Condition | None:
    try:
        return None if _NAMES_A_LIST.search(source) else Condition(parse(source))
    except NeedsSandbox:
        return None
