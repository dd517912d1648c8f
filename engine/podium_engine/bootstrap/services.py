"""The services of one namespace, and the order in which they start and stop."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from podium_engine.features.access.audit_log import AuditLog
from podium_engine.features.access.service import AccessKeys
from podium_engine.features.apply.service import Applier
from podium_engine.features.blob_store.service import CheckedStore
from podium_engine.features.bulk.service import BulkJobs
from podium_engine.features.circuits.service import Circuits
from podium_engine.features.explain.explainer import Explainer
from podium_engine.features.files.service import Files
from podium_engine.features.history.service import History
from podium_engine.features.human_tasks.service import HumanTasks
from podium_engine.features.kept_replies.service import KeptReplies
from podium_engine.features.loop_items.service import LoopItems
from podium_engine.features.messaging.service import Messaging
from podium_engine.features.metadata.service import Metadata
from podium_engine.features.outline.service import Outlines
from podium_engine.features.overview.service import Overviews
from podium_engine.features.queues.pausing import Pausing
from podium_engine.features.queues.service import TaskQueues
from podium_engine.features.quotas.service import QuotaMeter
from podium_engine.features.recovery.service import Recoveries
from podium_engine.features.retention.service import Retention
from podium_engine.features.runs.service import Runs
from podium_engine.features.schedules.service import Schedules
from podium_engine.features.schemas.service import SchemaRegistry
from podium_engine.features.search.service import Searches
from podium_engine.features.secrets.service import Vault
from podium_engine.features.simulations.service import Simulations
from podium_engine.features.tags.service import Tags
from podium_engine.features.termination.service import TreeTerminations
from podium_engine.features.tokens.meter import TokenMeter
from podium_engine.features.tokens.service import TokenUsage
from podium_engine.features.usage.service import Usages
from podium_engine.features.waiting.service import Waiting
from podium_engine.features.workers.service import Workers
from podium_engine.model.messages import Listeners
from podium_engine.model.namespaces import Namespace
from podium_engine.runtime.background import Background, Loop
from podium_engine.runtime.commands import Commands
from podium_engine.runtime.commit.loop import CommitLoop
from podium_engine.runtime.dispatch.notifications import Notifications
from podium_engine.runtime.dispatch.timers import Timers
from podium_engine.runtime.dispatch.watches import Watches
from podium_engine.runtime.in_flight import InFlight
from podium_engine.runtime.jobs.runner import JobRunner
from podium_engine.runtime.memory import MemoryBudget
from podium_engine.runtime.namespaces.shares import Share
from podium_engine.runtime.namespaces.standby import Standby
from podium_engine.runtime.payloads.service import Payloads
from podium_engine.runtime.payloads.showing import Showing
from podium_engine.runtime.plans import Plans
from podium_engine.store.database import Database
from podium_engine.task_types.added.job import AddedTypes

_DRAIN_SECONDS = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class Services:
    """Everything that serves one namespace."""

    namespace: Namespace
    database: Database
    listeners: Listeners
    blobs: CheckedStore
    # False under the role api, which runs no loop of the kind "decider".
    decides: bool
    # The same one as `Shared.memory`.
    memory: MemoryBudget

    # The runtime.
    commands: Commands
    commit_loop: CommitLoop
    notifications: Notifications
    payloads: Payloads
    plans: Plans
    runners: Mapping[str, JobRunner]
    added_types: AddedTypes
    share: Share
    showing: Showing
    standby: Standby
    timers: Timers
    watches: Watches
    # By kind of work, the event that wakes the loop that takes it.
    wakeups: Mapping[str, asyncio.Event]

    # The features. `access_keys` is the same in every namespace, and None while authentication is off.
    access_keys: AccessKeys | None
    applier: Applier
    audit_log: AuditLog
    bulk_jobs: BulkJobs
    circuits: Circuits
    explainer: Explainer
    files: Files
    human_tasks: HumanTasks
    loop_items: LoopItems
    kept_replies: KeptReplies
    history: History
    messaging: Messaging
    metadata: Metadata
    outlines: Outlines
    overview: Overviews
    pausing: Pausing
    queues: TaskQueues
    quotas: QuotaMeter
    recoveries: Recoveries
    retention: Retention
    runs: Runs
    schedules: Schedules
    schemas: SchemaRegistry
    searches: Searches
    simulations: Simulations
    tags: Tags
    terminations: TreeTerminations
    token_meter: TokenMeter
    tokens: TokenUsage
    usages: Usages
    vault: Vault
    waiting: Waiting
    workers: Workers

    # Counted only outside the default namespace, which stops after the listener.
    requests: InFlight = field(default_factory=InFlight)
    # Every background loop except those of messaging, which stop earlier.
    loops: Sequence[Loop]
    # The three groups of background tasks, in the order in which they stop.
    _sending: Background = field(default_factory=Background)
    _intake: Background
    _core: Background = field(default_factory=Background)

    async def start(self) -> None:
        await self.database.open()
        try:
            await self.vault.open()
            await self.blobs.open()
            await self.messaging.webhooks.encrypt_stored_secrets()
        except BaseException:
            await self.database.close()
            raise
        self._core.spawn(self.commit_loop.run())
        loops = [loop for loop in self.loops if self.decides or loop.kind != "decider"]
        self._core.start((loop for loop in loops if loop.kind == "core"), self.standby)
        self._intake.start((loop for loop in loops if loop.kind != "core"), self.standby)
        for runner in self.runners.values():
            runner.takes_new_jobs = self.decides
        if self.decides:
            self.messaging.queues.start(self.standby)
            self._sending.start(self.messaging.loops(), self.standby)
        self.standby.start()

    @property
    def is_alive(self) -> bool:
        """False once the commit loop or another core loop has crashed."""
        return not self._core.has_crashed

    def release_waiters(self) -> None:
        """Make current and future long polls and synchronous requests return as if they had timed out."""
        self.commit_loop.polls.close()
        self.watches.close()

    async def stop_intake(self) -> None:
        """Stop every loop that takes on new work. A message in flight is delivered again, and is then deduplicated."""
        for runner in self.runners.values():
            runner.takes_new_jobs = False
        await self.messaging.queues.stop()
        await self._sending.stop()
        await self.messaging.outbox.stop()
        await self._intake.stop()

    async def stop(self) -> None:
        self.release_waiters()
        await self.stop_intake()
        await self._release_jobs()
        # A follow-up that is still in flight after this stays in its mailbox, where a decider finds it.
        await self.commit_loop.wait_until_idle(_DRAIN_SECONDS)
        await self.payloads.background.stop()
        await self._core.stop()
        # The last commits may have started more jobs.
        await self._release_jobs()
        await self.standby.stop()
        await self.added_types.close()
        await self.messaging.brokers.close()
        await self.database.close()

    async def _release_jobs(self) -> None:
        await asyncio.gather(*(runner.leases.stop() for runner in self.runners.values()))
