"""The composition root: the one place where services are constructed, connected, started and stopped.

Each constructor is passed only what it uses. Nothing in `podium_engine` imports this module.
"""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from podium_engine.brokers.registry import BROKERS
from podium_engine.features.access.audit_log import AuditLog
from podium_engine.features.access.keyring import Keyring
from podium_engine.features.access.service import AccessKeys
from podium_engine.features.apply.service import Applier
from podium_engine.features.blob_store.service import CheckedStore
from podium_engine.features.bulk.service import BulkJobs
from podium_engine.features.checkpoints.service import Checkpoints
from podium_engine.features.circuits.service import Circuits
from podium_engine.features.earlier_tasks.service import EarlierTasks
from podium_engine.features.explain.explainer import Explainer
from podium_engine.features.files.model import FileOptions
from podium_engine.features.files.service import Files
from podium_engine.features.history.service import History
from podium_engine.features.human_tasks.service import HumanTasks
from podium_engine.features.kept_replies.service import KeptReplies
from podium_engine.features.loop_items.service import LoopItems
from podium_engine.features.messaging.broker_clients import BrokerClients
from podium_engine.features.messaging.dead_letters import DeadLetters
from podium_engine.features.messaging.delivery_id_queries import StoredDeliveryIds
from podium_engine.features.messaging.dry_runs.service import DryRuns
from podium_engine.features.messaging.inbound.dispatch import Dispatcher
from podium_engine.features.messaging.inbound.queues import Queues
from podium_engine.features.messaging.outbox import Outbox
from podium_engine.features.messaging.pauses.service import HandlerPauses
from podium_engine.features.messaging.pointers import Pointers
from podium_engine.features.messaging.registry import Registry
from podium_engine.features.messaging.service import Messaging
from podium_engine.features.messaging.webhooks import Webhooks
from podium_engine.features.metadata.service import Metadata
from podium_engine.features.outline.service import Outlines
from podium_engine.features.output_cache import service as output_cache
from podium_engine.features.overview.service import Overviews
from podium_engine.features.queues.pausing import Pausing
from podium_engine.features.queues.service import TaskQueues
from podium_engine.features.recovery.service import Recoveries
from podium_engine.features.retention.archive import Archive
from podium_engine.features.retention.blobs import BlobCollector
from podium_engine.features.retention.model import RetentionOptions
from podium_engine.features.retention.removal import Removal
from podium_engine.features.retention.service import Retention
from podium_engine.features.run_limits.service import RunLimits
from podium_engine.features.runs.reader import Reads
from podium_engine.features.runs.service import Runs
from podium_engine.features.schedules.service import Schedules
from podium_engine.features.schemas.service import SchemaRegistry
from podium_engine.features.search.backfill import Backfills
from podium_engine.features.search.service import Searches
from podium_engine.features.secrets.service import Vault
from podium_engine.features.simulations.service import Simulations
from podium_engine.features.tags.service import Tags
from podium_engine.features.termination.service import TreeTerminations
from podium_engine.features.tokens.meter import TokenMeter
from podium_engine.features.tokens.service import TokenUsage
from podium_engine.features.trends import service as trends
from podium_engine.features.usage.service import Usages
from podium_engine.features.waiting.service import Waiting
from podium_engine.features.workers.service import Workers
from podium_engine.model.changes import Changes
from podium_engine.model.errors import CannotStart
from podium_engine.model.ids import Ids
from podium_engine.model.messages import ReplyStatus
from podium_engine.net.address_guard import AddressGuard
from podium_engine.net.blobs import BlobStore
from podium_engine.net.brokers import BrokerContext
from podium_engine.runtime.background import Background, Loop
from podium_engine.runtime.circuits.breakers import Breakers
from podium_engine.runtime.circuits.job_gate import JobGate
from podium_engine.runtime.commands import Commands
from podium_engine.runtime.commit.deciding import Deciding
from podium_engine.runtime.commit.loop import CommitLoop
from podium_engine.runtime.dispatch.notifications import OUTBOX, Notifications
from podium_engine.runtime.dispatch.timers import Timers
from podium_engine.runtime.dispatch.watches import Watches
from podium_engine.runtime.jobs.handler import JobExecutor, JobSecrets, job_handlers
from podium_engine.runtime.jobs.runner import JobRunner
from podium_engine.runtime.jobs.scripts import SCRIPT_JOBS_AT_ONCE, ScriptJobs
from podium_engine.runtime.jobs.watch import JobWatch
from podium_engine.runtime.maintenance import Maintenance
from podium_engine.runtime.memory import MemoryBudget
from podium_engine.runtime.options import Options
from podium_engine.runtime.payloads.service import Payloads
from podium_engine.runtime.payloads.showing import Showing
from podium_engine.runtime.plans import Plans
from podium_engine.runtime.protocols import SaveChanges
from podium_engine.sandbox import Sandbox
from podium_engine.store import saving
from podium_engine.store.database import Connection, Database
from podium_engine.task_types.added.job import AddedTypes, ServerParts

_DRAIN_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class SharedOptions:
    http_allow: Sequence[str]
    http_deny: Sequence[str]
    script_workers: int
    script_timeout_seconds: float
    memory_budget_bytes: int


@dataclass(frozen=True, kw_only=True)
class ServiceOptions:
    runtime: Options
    retention: RetentionOptions
    archive_url: str | None
    blob_url: str | None
    files: FileOptions
    # The settings that the brokers declare, by field name.
    broker_settings: Mapping[str, Any] = field(repr=False)
    reply_sources: Mapping[ReplyStatus, Sequence[str]]
    replies_end_only_waits: bool
    keep_unsent_seconds: int
    circuit_wait_seconds: int
    # The lifetime of an access token, or None while authentication is off.
    token_seconds: int | None


@dataclass(frozen=True, kw_only=True)
class Shared:
    """The parts that hold no database's state, so that several `Services` in one process can use the same ones."""

    sandbox: Sandbox
    address_guard: AddressGuard
    memory: MemoryBudget
    # By job kind.
    executors: Mapping[str, JobExecutor]

    async def close(self) -> None:
        """Call this after every `Services` that uses these parts has stopped."""
        for executor in self.executors.values():
            await executor.close()
        await self.sandbox.close()


@dataclass(frozen=True, kw_only=True, eq=False)
class Services:
    """Everything that serves one database."""

    database: Database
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
    showing: Showing
    timers: Timers
    watches: Watches
    # By kind of work, the event that wakes the loop that takes it.
    wakeups: Mapping[str, asyncio.Event]

    # The features. `access_keys` is None while authentication is off.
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
        self._core.start(loop for loop in loops if loop.kind == "core")
        self._intake.start(loop for loop in loops if loop.kind != "core")
        if self.decides:
            self.messaging.queues.start()
            self._sending.start(self.messaging.loops())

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
        await self.added_types.close()
        await self.messaging.brokers.close()
        await self.database.close()

    async def _release_jobs(self) -> None:
        await asyncio.gather(*(runner.leases.stop() for runner in self.runners.values()))


def build_shared(options: SharedOptions) -> Shared:
    try:
        guard = AddressGuard(options.http_allow, options.http_deny)
    except ValueError as error:
        raise CannotStart(f"The allow or deny list for HTTP tasks is wrong: {error}") from None
    sandbox = Sandbox(workers=options.script_workers, timeout_seconds=options.script_timeout_seconds)
    memory = MemoryBudget(options.memory_budget_bytes)
    executors = {kind: handler.executor(guard, memory) for kind, handler in job_handlers().items()}
    return Shared(sandbox=sandbox, address_guard=guard, memory=memory, executors=executors)


def build(database: Database, options: ServiceOptions, shared: Shared) -> Services:
    """Construct the services. No connection is opened and no task runs until `Services.start`."""
    ids, plans, intake = Ids(), Plans(options.runtime.plan_cache_bytes), Background()
    vault = Vault(database, options.runtime)
    blobs = CheckedStore(database, options.blob_url)
    files = Files(database, blobs, options.files, options.retention.runs_days)
    payloads = Payloads(database, blobs, options.runtime.blob_threshold_bytes)
    showing = Showing(payloads, vault, shared.memory)
    # The worker that last polled each task type and domain. `Workers` writes it and `Deciding` reads it.
    recent_polls: dict[tuple[str, str], str | None] = {}

    # The commit loop and the services that send it commands depend on each other. These closures break the cycle.
    def on_notification(queue_names: Collection[str], job_kinds: Collection[str]) -> None:
        workers.mark_ready(queue_names)
        for kind in wakeups.keys() & job_kinds:
            wakeups[kind].set()

    async def save(connection: Connection, changes: Changes) -> None:
        await saving.save(connection, changes, notifications.describe(changes))

    watches = Watches(database)
    notifications = Notifications(on_notification, watches, is_shared=database.is_shared)
    deciding = Deciding(options.runtime, vault, plans, ids, recent_polls, payloads)
    commit_loop = CommitLoop(
        database,
        deciding,
        plans,
        notifications,
        lambda job, latches: runners["scripts"].run(job, latches),
        options.runtime.max_open_runs_per_tree,
    )
    commands = Commands(commit_loop, ids)
    timers = Timers(database, commands)
    scripts = ScriptJobs(shared.sandbox, vault).perform
    runners = {"scripts": JobRunner(database, "scripts", scripts, commands.send, at_once=SCRIPT_JOBS_AT_ONCE)}
    breakers = Breakers(database)
    for kind, handler in job_handlers().items():
        gate = JobGate(database, breakers, kind, options.circuit_wait_seconds, handler.path_of)
        perform = partial(shared.executors[kind].perform, secrets=JobSecrets(vault))
        runners[kind] = JobRunner(database, kind, perform, commands.send, at_once=handler.at_once, gate=gate)
    token_meter, tokens = TokenMeter(database), TokenUsage(database)
    earlier = EarlierTasks(database, plans, payloads)
    added_types = AddedTypes(
        ServerParts(
            shared.address_guard, shared.memory, files, earlier, Checkpoints(database), database.file, token_meter
        )
    )
    for kind, added in added_types.executors.items():
        gate = JobGate(database, breakers, kind, options.circuit_wait_seconds)
        perform = partial(added.perform, secrets=JobSecrets(vault))
        runners[kind] = JobRunner(database, kind, perform, commands.send, at_once=added.at_once, gate=gate)
    wakeups = {kind: runner.wakeup for kind, runner in runners.items()} | {OUTBOX: asyncio.Event()}

    workers = Workers(database, commands, commit_loop.polls, vault, recent_polls, showing)
    pausing = Pausing(database, save, workers.mark_ready)
    terminations = TreeTerminations(database, commands, intake)
    recoveries = Recoveries(database, commands, plans, deciding.read_context, terminations.require_finished, payloads)
    run_limits = RunLimits(database, commands, intake)
    backfills = Backfills(database, plans, payloads)
    metadata = Metadata(database, shared.sandbox, run_limits, options.runtime.schemes, backfills.catch_up)
    messaging = _build_messaging(
        database,
        options,
        shared,
        commands,
        vault,
        plans,
        ids,
        save,
        wakeups[OUTBOX],
        deciding,
        breakers,
        blobs,
        payloads,
    )
    schedules = Schedules(database, metadata, commands, ids, intake, vault)
    reads = Reads(database, shared.memory)
    searches = Searches(database, plans, reads, backfills)
    bulk_jobs = BulkJobs(database, commands, recoveries, searches, vault, options.retention.history_days)
    archive = Archive(reads, plans, vault, files, showing, options.archive_url) if options.archive_url else None
    removal = Removal(database, commands, save, archive, files.collector.wakeup)
    retention = Retention(database, ids, removal, options.retention)
    commit_loop.observers.append(retention.removal.note_missing_runs)
    access_keys = AccessKeys(database, Keyring(database, options.token_seconds)) if options.token_seconds else None

    return Services(
        database=database,
        blobs=blobs,
        decides=options.runtime.decides,
        memory=shared.memory,
        commands=commands,
        commit_loop=commit_loop,
        notifications=notifications,
        payloads=payloads,
        plans=plans,
        runners=runners,
        added_types=added_types,
        showing=showing,
        timers=timers,
        watches=watches,
        wakeups=wakeups,
        access_keys=access_keys,
        applier=Applier(database, metadata, messaging.registry, schedules),
        audit_log=AuditLog(database),
        bulk_jobs=bulk_jobs,
        circuits=Circuits(database),
        explainer=Explainer(database, plans, workers, recoveries, payloads),
        files=files,
        human_tasks=HumanTasks(database, commands, plans, reads),
        loop_items=LoopItems(reads, plans),
        kept_replies=KeptReplies(reads, plans),
        history=History(reads, plans),
        messaging=messaging,
        metadata=metadata,
        outlines=Outlines(reads, plans, recoveries),
        pausing=pausing,
        overview=Overviews(database, workers, lambda: blobs.problem, decides=options.runtime.decides),
        queues=TaskQueues(database, commands, workers),
        recoveries=recoveries,
        retention=retention,
        runs=Runs(database, plans, vault, reads),
        schedules=schedules,
        schemas=SchemaRegistry(database),
        searches=searches,
        simulations=Simulations(database, shared.sandbox, vault, options.runtime.schema_checks),
        tags=Tags(database, vault.variable_for),
        terminations=terminations,
        token_meter=token_meter,
        tokens=tokens,
        usages=Usages(database, options.runtime.listeners),
        vault=vault,
        waiting=Waiting(database, commands, watches),
        workers=workers,
        loops=[
            *_runtime_loops(database, commit_loop, notifications, runners, timers, watches),
            *JobWatch(database, breakers, runners, added_types.executors).loops(),
            *workers.loops(),
            *pausing.loops(),
            *run_limits.loops(),
            *backfills.loops(),
            *terminations.loops(),
            *(Loop(f"Cancelling {kind} jobs", runners[kind].cancel_unwanted) for kind in added_types.executors),
            *bulk_jobs.loops(),
            *retention.loops(),
            *blobs.loops(),
            *files.collector.loops(),
            *BlobCollector(database, blobs).loops(),
            *schedules.loops(),
            *trends.loops(database),
            *token_meter.loops(),
            *tokens.loops(),
            *output_cache.loops(database),
            *(access_keys.loops() if access_keys else ()),
        ],
        _intake=intake,
    )


def _runtime_loops(
    database: Database,
    commit_loop: CommitLoop,
    notifications: Notifications,
    runners: Mapping[str, JobRunner],
    timers: Timers,
    watches: Watches,
) -> list[Loop]:
    loops = [
        Loop("Checking watched runs", watches.check, kind="core"),
        Loop("Quarantining faulty runs", commit_loop.faults.quarantine, kind="core"),
        Loop("Cancelling unwanted scripts", runners["scripts"].cancel_unwanted, kind="core"),
        Loop("Firing timers", timers.fire_due),
        *Maintenance(database, commit_loop).loops(),
    ]
    for kind, runner in runners.items():
        loops.append(Loop(f"Renewing {kind} leases", runner.leases.renew, kind="core"))
    if database.is_shared:
        loops.append(Loop("Listening to other servers", lambda: notifications.listen(database), kind="core"))
    return loops


def _build_messaging(
    database: Database,
    options: ServiceOptions,
    shared: Shared,
    commands: Commands,
    vault: Vault,
    plans: Plans,
    ids: Ids,
    save: SaveChanges,
    outbox_wakeup: asyncio.Event,
    deciding: Deciding,
    breakers: Breakers,
    blobs: BlobStore,
    payloads: Payloads,
) -> Messaging:
    webhooks = Webhooks(database, vault, ids, save, outbox_wakeup)
    context = BrokerContext(
        shared.address_guard,
        webhooks.target,
        StoredDeliveryIds(database),
        is_auth_enabled=options.token_seconds is not None,
        blobs=blobs,
    )
    brokers = BrokerClients(BROKERS, options.broker_settings, context)
    dispatcher = Dispatcher(
        database,
        commands,
        vault,
        plans,
        ids,
        shared.sandbox,
        Pointers(brokers, shared.memory, payloads),
        replies_end_only_waits=options.replies_end_only_waits,
    )
    queues = Queues(database, commands, brokers, dispatcher, options.reply_sources)
    return Messaging(
        brokers=brokers,
        dispatcher=dispatcher,
        dry_runs=DryRuns(database, vault, plans, dispatcher, deciding.read_context, brokers.schemes),
        outbox=Outbox(database, commands, vault, ids, brokers, dispatcher, breakers, options.keep_unsent_seconds),
        outbox_wakeup=outbox_wakeup,
        pauses=HandlerPauses(database, ids, dispatcher, queues.source_problems),
        queues=queues,
        registry=Registry(database, shared.sandbox, outbox_wakeup, brokers.schemes, queues.reply_addresses),
        webhooks=webhooks,
        dead_letters=DeadLetters(database, vault, plans, ids, save, outbox_wakeup, dispatcher),
    )
