"""The settings of the runtime."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from podium_engine.definitions.schemes import Schemes
from podium_engine.model.definitions import SchemaChecks
from podium_engine.model.messages import Listeners
from podium_engine.model.payload import MAX_PAYLOAD_BYTES

ENV_PREFIX = "CONDUCTOR_ENV_"
SECRET_PREFIX = "CONDUCTOR_SECRET_"
DEFAULT_PLAN_CACHE_BYTES = 32 * 1024 * 1024


@dataclass(frozen=True)
class Options:
    schemes: Schemes
    # Whether this server does the work that no request waits for: timers, mailboxes and jobs.
    decides: bool = True
    # The process's environment. Definitions can read the variables with the prefixes above or in `exposed_variables`.
    variables: Mapping[str, str] = field(default_factory=dict)
    exposed_variables: Sequence[str] = ()
    keep_replies_seconds: int = 24 * 3600
    finally_seconds: int = 600
    max_open_runs_per_tree: int = 10_000
    listeners: Listeners = field(default_factory=Listeners)
    # The first key encrypts. Any key can decrypt.
    secret_keys: Sequence[str] = field(default=(), repr=False)
    schema_checks: SchemaChecks = "enforce"
    # A larger payload from a client goes to the blob store.
    blob_threshold_bytes: int = MAX_PAYLOAD_BYTES
    plan_cache_bytes: int = DEFAULT_PLAN_CACHE_BYTES

    @property
    def env(self) -> dict[str, str]:
        return {
            name: value
            for name, value in self.variables.items()
            if name.startswith(ENV_PREFIX) or name in self.exposed_variables
        }

    @property
    def secrets(self) -> dict[str, str]:
        return {
            name.removeprefix(SECRET_PREFIX): value
            for name, value in self.variables.items()
            if name.startswith(SECRET_PREFIX)
        }
