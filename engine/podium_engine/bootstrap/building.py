"""Constructing and connecting the services of one namespace. Each constructor is passed only what it uses."""

import asyncio
from collections.abc import Collection, Mapping
from functools import partial

from podium_engine.bootstrap.messaging import build_messaging
from podium_engine.bootstrap.options import ServiceOptions
from podium_engine.bootstrap.separation import grants_of
from podium_engine.bootstrap.services import Services
from podium_engine.bootstrap.shared import Shared
from podium_engine.features.access.audit_log import AuditLog
from podium_engine.features.access.keyring import Keyring
from podium_engine.features.access.service import AccessKeys
from podium_engine.features.apply.service import Applier
from podium_engine.features.blob_store.service import CheckedStore
from podium_engine.features.bulk.service import BulkJobs
from podium_engine.features.checkpoints.service import Checkpoints
from podium_engine.features.circuits.service import Circuits
from podium_engine.features.earlier_tasks.service import EarlierTasks
from podium_engine.features.explain import deciders
from podium_engine.features.explain.explainer import Explainer
from podium_engine.features.files.service import Files
from podium_engine.features.history.service import History
from podium_engine.features.human_tasks.service import HumanTasks
from podium_engine.features.kept_replies.service import KeptReplies
from podium_engine.features.loop_items.service import LoopItems
from podium_engine.features.metadata.service import Metadata
from podium_engine.features.outline.service import Outlines
from podium_engine.features.output_cache import service as output_cache
from podium_engine.features.overview.service import Overviews
from podium_engine.features.queues.pausing import Pausing
from podium_engine.features.queues.service import TaskQueues
from podium_engine.features.quotas.service import QuotaMeter
from podium_engine.features.recovery.service import Recoveries
from podium_engine.features.retention.archive import Archive
from podium_engine.features.retention.blobs import BlobCollector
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
from podium_engine.model.ids import Ids
from podium_engine.model.namespaces import Namespace
from podium_engine.runtime.background import ON_USE, Background, Loop
from podium_engine.runtime.circuits.breakers import Breakers
from podium_engine.runtime.circuits.job_gate import JobGate
from podium_engine.runtime.commands import Commands
from podium_engine.runtime.commit.deciding import Deciding
from podium_engine.runtime.commit.loop import CommitLoop
from podium_engine.runtime.dispatch.notifications import OUTBOX, Notifications
from podium_engine.runtime.dispatch.timers import Timers
from podium_engine.runtime.dispatch.watches import Watches
from podium_engine.runtime.jobs.handler import JobSecrets, job_handlers
from podium_engine.runtime.jobs.runner import JobRunner
from podium_engine.runtime.jobs.scripts import SCRIPT_JOBS_AT_ONCE, ScriptJobs
from podium_engine.runtime.jobs.starts import JobStarts
from podium_engine.runtime.jobs.watch import JobWatch
from podium_engine.runtime.maintenance import Maintenance
from podium_engine.runtime.namespaces.shares import Share
from podium_engine.runtime.namespaces.standby import Standby, Standbys
from podium_engine.runtime.payloads.service import Payloads
from podium_engine.runtime.payloads.showing import Showing
from podium_engine.runtime.plans import Plans
from podium_engine.store import due, saving
from podium_engine.store.database import Connection, Database
from podium_engine.task_types.added.job import AddedTypes, ServerParts


def build(
    database: Database,
    options: ServiceOptions,
    shared: Shared,
    namespace: Namespace | None = None,
    default: Services | None = None,
) -> Services:
    """Construct the services. No connection is opened and no task runs until `Services.start`.

    Any namespace but the default one needs `default`, whose services hold what is server-wide.
    """
    namespace = namespace or Namespace()
    ids, plans, intake = Ids(), Plans(options.runtime.plan_cache_bytes), Background()
    standbys = default.standby.standbys if default else Standbys(database)
    standby, share = Standby(namespace, database, standbys), Share(shared.fair_shares)
    days_kept = partial(options.retention.days, namespace)
    quotas = QuotaMeter(database, namespace, intake)
    absence_of_deciders = partial(
        deciders.absence, default.database if default else database, decides=options.runtime.decides
    )
    grants = grants_of(namespace, options.reply_sources, options.runtime.listeners)
    vault = Vault(database, options.runtime)
    blobs = CheckedStore(database, options.blob_url)
    files = Files(database, blobs, options.files, partial(days_kept, "runs_days"))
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
    notifications = Notifications(
        on_notification, watches, is_shared=database.is_shared, default=default.notifications if default else None
    )
    deciding = Deciding(options.runtime, vault, plans, ids, recent_polls, payloads)
    commit_loop = CommitLoop(
        database,
        deciding,
        plans,
        notifications,
        lambda job, latches: runners["scripts"].run(job, latches),
        JobStarts(lambda: runners),
        options.runtime.max_open_runs_per_tree,
        standby,
        share,
    )
    commands = Commands(commit_loop, ids)
    timers = Timers(database, commands)
    scripts = ScriptJobs(shared.sandbox, vault, share).perform
    runners = {"scripts": JobRunner(database, "scripts", scripts, commands.send, share, at_once=SCRIPT_JOBS_AT_ONCE)}
    breakers = Breakers(database)
    for kind, handler in job_handlers().items():
        gate = JobGate(database, breakers, kind, options.circuit_wait_seconds, handler.path_of)
        perform = partial(shared.executors[kind].perform, secrets=JobSecrets(vault))
        runners[kind] = JobRunner(database, kind, perform, commands.send, share, at_once=handler.at_once, gate=gate)
    token_meter, tokens = TokenMeter(database), TokenUsage(database)
    earlier = EarlierTasks(database, plans, payloads)
    added_types = AddedTypes(
        ServerParts(
            shared.address_guard,
            shared.memory,
            files,
            earlier,
            Checkpoints(database),
            database.file,
            token_meter,
            grants,
        )
    )
    for kind, added in added_types.executors.items():
        gate = JobGate(database, breakers, kind, options.circuit_wait_seconds)
        perform = partial(added.perform, secrets=JobSecrets(vault))
        runners[kind] = JobRunner(database, kind, perform, commands.send, share, at_once=added.at_once, gate=gate)
    wakeups = {kind: runner.wakeup for kind, runner in runners.items()} | {OUTBOX: asyncio.Event()}

    workers = Workers(
        database, commands, commit_loop.polls, vault, recent_polls, showing, lambda: notifications.is_alone
    )
    pausing = Pausing(database, save, workers.mark_ready)
    terminations = TreeTerminations(database, commands, intake)
    recoveries = Recoveries(database, commands, plans, deciding.read_context, terminations.require_finished, payloads)
    run_limits = RunLimits(database, commands, intake)
    backfills = Backfills(database, plans, payloads)
    metadata = Metadata(database, shared.sandbox, run_limits, options.runtime.schemes, backfills.catch_up)
    messaging = build_messaging(
        database,
        grants,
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
    schedules = Schedules(database, metadata, commands, ids, intake, vault, quotas.take_start)
    reads = Reads(database, shared.memory)
    searches = Searches(database, plans, reads, backfills)
    bulk_jobs = BulkJobs(database, commands, recoveries, searches, vault, partial(days_kept, "history_days"))
    archive = Archive(reads, plans, vault, files, showing, options.archive_url) if options.archive_url else None
    removal = Removal(database, commands, save, archive, files.collector.wakeup)
    retention = Retention(database, ids, removal, days_kept)
    commit_loop.observers.append(retention.removal.note_missing_runs)
    access_keys = default.access_keys if default else None
    if options.token_seconds and not default:
        access_keys = AccessKeys(database, Keyring(database, options.token_seconds), options.oidc)

    return Services(
        namespace=namespace,
        listeners=options.runtime.listeners,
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
        share=share,
        showing=showing,
        standby=standby,
        timers=timers,
        watches=watches,
        wakeups=wakeups,
        access_keys=access_keys,
        applier=Applier(database, metadata, messaging.registry, schedules),
        audit_log=AuditLog(database),
        bulk_jobs=bulk_jobs,
        circuits=Circuits(database),
        explainer=Explainer(database, plans, workers, recoveries, payloads, absence_of_deciders),
        files=files,
        human_tasks=HumanTasks(database, commands, plans, reads),
        loop_items=LoopItems(reads, plans),
        kept_replies=KeptReplies(reads, plans),
        history=History(reads, plans),
        messaging=messaging,
        metadata=metadata,
        outlines=Outlines(reads, plans, recoveries),
        pausing=pausing,
        overview=Overviews(database, workers, lambda: blobs.problem, absence_of_deciders, is_default=not default),
        queues=TaskQueues(database, commands, workers),
        quotas=quotas,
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
            *Maintenance(database, commit_loop, standby).loops(),
            *JobWatch(database, breakers, runners, added_types.executors).loops(),
            *workers.loops(),
            *pausing.loops(),
            *run_limits.loops(),
            *backfills.loops(),
            *terminations.loops(),
            *(
                Loop(f"Cancelling {kind} jobs", runners[kind].cancel_unwanted, due=[runners[kind].is_performing])
                for kind in added_types.executors
            ),
            *bulk_jobs.loops(),
            *retention.loops(),
            *blobs.loops(),
            *files.collector.loops(),
            *BlobCollector(database, blobs).loops(),
            *schedules.loops(),
            *trends.loops(database),
            *token_meter.loops(),
            *tokens.loops(),
            *quotas.loops(),
            *(() if default else standbys.loops()),
            *output_cache.loops(database),
            *(access_keys.loops() if access_keys and not default else ()),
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
    scripts = runners["scripts"]
    loops = [
        Loop("Checking watched runs", watches.check, kind="core", due=[ON_USE]),
        Loop("Quarantining faulty runs", commit_loop.faults.quarantine, kind="core", due=[commit_loop.faults.has_any]),
        Loop("Cancelling unwanted scripts", scripts.cancel_unwanted, kind="core", due=[scripts.is_performing]),
        Loop("Firing timers", timers.fire_due, due=due.TIMERS),
    ]
    for kind, runner in runners.items():
        loops.append(Loop(f"Renewing {kind} leases", runner.leases.renew, kind="core", due=[runner.leases.holds_any]))
    if database.is_shared:
        loops.append(Loop("Listening to other servers", lambda: notifications.listen(database), kind="core"))
    return loops
