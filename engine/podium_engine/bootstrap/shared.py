"""The parts that every namespace of a server uses."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from podium_engine.bootstrap.options import SharedOptions
from podium_engine.model.errors import CannotStart
from podium_engine.net.address_guard import AddressGuard
from podium_engine.runtime.jobs.handler import JobExecutor, job_handlers
from podium_engine.runtime.memory import MemoryBudget
from podium_engine.runtime.namespaces.shares import FairShares
from podium_engine.sandbox import Sandbox


@dataclass(frozen=True, kw_only=True)
class Shared:
    """The parts that hold no database's state, so that several `Services` in one process can use the same ones."""

    sandbox: Sandbox
    address_guard: AddressGuard
    memory: MemoryBudget
    # By job kind.
    executors: Mapping[str, JobExecutor]
    fair_shares: FairShares = field(default_factory=FairShares)

    async def close(self) -> None:
        """Call this after every `Services` that uses these parts has stopped."""
        for executor in self.executors.values():
            await executor.close()
        await self.sandbox.close()


def build_shared(options: SharedOptions) -> Shared:
    try:
        guard = AddressGuard(options.http_allow, options.http_deny)
    except ValueError as error:
        raise CannotStart(f"The allow or deny list for HTTP tasks is wrong: {error}") from None
    sandbox = Sandbox(workers=options.script_workers, timeout_seconds=options.script_timeout_seconds)
    memory = MemoryBudget(options.memory_budget_bytes)
    executors = {kind: handler.executor(guard, memory) for kind, handler in job_handlers().items()}
    return Shared(sandbox=sandbox, address_guard=guard, memory=memory, executors=executors)
