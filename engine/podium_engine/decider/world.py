"""What a decision may know beyond its own run."""

from collections.abc import Callable, Hashable, Iterable, Mapping

import msgspec

from podium_engine.expressions.redaction import Redactor, no_secrets
from podium_engine.model.definitions import SchemaChecks
from podium_engine.model.errors import Violation
from podium_engine.model.messages import Listeners
from podium_engine.plan.catalog import Catalog


class World(msgspec.Struct, frozen=True):
    now: int
    new_id: Callable[[], str]
    # A uniform whole number from 0 up to and including the argument.
    jitter: Callable[[int], int]
    catalog: Catalog
    # The process variables that definitions may read.
    env: Mapping[str, str]
    keep_replies_ms: int
    listeners: Listeners
    schema_checks: SchemaChecks
    # From references to secrets, to what takes their values out of a task's result.
    redactor: Callable[[Iterable[str]], Redactor] = no_secrets
    # What long schema checks have found, and their steps, so that a decision that is made again need not repeat them.
    verdicts: dict[Hashable, tuple[list[Violation], float]] = {}
