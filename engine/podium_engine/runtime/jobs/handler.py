"""The part of a task type that runs its jobs, outside any transaction."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple

from podium_engine.definitions.registry import task_types
from podium_engine.expressions.secrets.redaction import Redactor
from podium_engine.expressions.secrets.values import Secrets
from podium_engine.model.commands import JobDone
from podium_engine.model.records import Job
from podium_engine.model.secret_text import SecretUse
from podium_engine.net.address_guard import AddressGuard
from podium_engine.runtime.background import until_available
from podium_engine.runtime.circuits.outcomes import PeerCall
from podium_engine.runtime.memory import MemoryBudget

# The command line loads every task type, and this import would make it load the store.
if TYPE_CHECKING:
    from podium_engine.runtime.protocols import SecretSource


class JobSecrets(NamedTuple):
    """A job fills secrets into a copy of its input that is never stored, and redacts them from its result.

    Reading a secret that this server cannot decrypt raises `Unavailable`. The job's lease then ends, and it is retried.
    """

    source: "SecretSource"

    async def values(self, uses: Sequence[SecretUse]) -> Secrets:
        if uses:
            await until_available(self.source.catch_up)
        return self.source.secrets

    def redactor(self, uses: Sequence[SecretUse]) -> Redactor:
        return self.source.redactor(reference for use in uses for reference in use.parts[1::2])


class JobExecutor(ABC):
    """Runs the jobs of one kind in one process. A job is run again if its server dies, so it may run twice."""

    @abstractmethod
    async def perform(self, job: Job, until_committed: ExitStack, secrets: JobSecrets) -> JobDone | PeerCall:
        """Raise `Shortage` to be called again shortly. `until_committed` is closed after the result's commit.

        Return a `PeerCall` if the job has learned whether its peer is up. That drives the peer's circuit breaker.
        """

    async def close(self) -> None:  # noqa: B027
        """Release connections when the server stops."""


class JobHandler(NamedTuple):
    # Types that share a kind share one handler.
    kind: str
    executor: Callable[[AddressGuard, MemoryBudget], JobExecutor]
    # How many of these jobs one server runs concurrently. One root run gets about half of them.
    at_once: int
    # From a job's payload, what it asks of its peer. A probe is chosen to differ in this from the calls that failed.
    path_of: Callable[[str], Sequence[str]] | None = None


def job_handlers() -> dict[str, JobHandler]:
    """Return the handlers of all registered task types, by job kind."""
    return {handler.kind: handler for each in task_types().values() if (handler := each.part(JobHandler))}
