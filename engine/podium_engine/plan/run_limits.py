"""A definition's `rateLimitConfig`: how many of its runs may be going at once, for each value of a key."""

from collections.abc import Iterator
from typing import Literal

from podium_engine.model.definitions import WorkflowDef
from podium_engine.model.errors import Invalid, Violation
from podium_engine.model.wire import Int, Wire, read


class RunLimit(Wire, kw_only=True):
    rate_limit_key: str = ""
    concurrent_exec_limit: Int = 0
    policy: Literal["QUEUE", "REJECT"] = "QUEUE"


def run_limit(definition: WorkflowDef) -> RunLimit | None:
    limit = read(definition.rate_limit_config, RunLimit) if definition.rate_limit_config else None
    return limit if limit and limit.concurrent_exec_limit > 0 else None


def check_run_limit(definition: WorkflowDef) -> Iterator[Violation]:
    try:
        run_limit(definition)
    except Invalid as error:
        yield from (Violation(f"rateLimitConfig.{path}", message) for path, message in error.violations)
