"""The inputs of a decision other than its run: time, ids, definitions, secrets and settings."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping

import msgspec

from podium_engine.definitions.catalog import Catalog
from podium_engine.definitions.schemes import Schemes
from podium_engine.expressions.secrets.redaction import Redactor
from podium_engine.expressions.secrets.values import Secrets
from podium_engine.model.definitions import SchemaChecks
from podium_engine.model.errors import Violation
from podium_engine.model.messages import Listeners
from podium_engine.model.pauses import NO_PAUSES, QueuePauses

NO_SECRETS = Secrets({}, complete=False)


class DecisionContext(msgspec.Struct, frozen=True):
    now: int
    new_id: Callable[[], str]
    # Returns a uniformly random integer from 0 up to and including the argument.
    jitter: Callable[[int], int]
    catalog: Catalog
    # The environment variables that definitions may read.
    env: Mapping[str, str]
    buffer_replies_ms: int
    listeners: Listeners
    schema_checks: SchemaChecks
    secrets: Secrets = NO_SECRETS
    # By workflow name, the fields that its registered versions list in `indexedFields`.
    indexed_fields: Mapping[str, Collection[str]] = {}
    pauses: QueuePauses = NO_PAUSES
    # Empty in a simulation, which sends no messages.
    schemes: Schemes = Schemes()
    # False in a simulation, where an environment value that is not given is null.
    requires_env: bool = True
    # How long a run that is ending waits for its finally lists.
    finally_ms: int = 600_000
    # The results and costs of long schema checks, cached so that a repeated decision does not run them again.
    verdicts: dict[Hashable, tuple[list[Violation], float]] = {}
    # Whether the decision has used up its time in this transaction, and should continue in a later one.
    is_out_of_time: Callable[[], bool] = lambda: False
    # Whether it is so far past that time that a fork should give up on creating its branches in one action.
    is_far_out_of_time: Callable[[], bool] = lambda: False
    # Whether the agenda must be left to a later wakeup, because the blob store is slow or down.
    skips_steps: bool = False

    def redactor(self, references: Iterable[str]) -> Redactor:
        """Return a redactor that removes these secrets from a task's result."""
        return Redactor(references, self.secrets)
