"""Group commit. The commands that arrive during one transaction form the next, and get results only once it commits.

A batch is run again only after a definite rollback, and then from freshly loaded state. If it cannot be stored, it is
halved until the faulty command fails alone. That command is then tried without the polls, in case a claim failed.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from podium_engine.decider.attempts.results import PollNext
from podium_engine.model.changes import Changes
from podium_engine.model.commands import CancelChild, Wake
from podium_engine.model.errors import Busy, PodiumError, Unavailable
from podium_engine.model.records import Execution, Job, queue_name
from podium_engine.runtime.commit.deciding import Deciding, RunBatch
from podium_engine.runtime.commit.large_values import BlobWaits
from podium_engine.runtime.commit.load import KnownRoots, Load
from podium_engine.runtime.commit.partitions import Partitions
from podium_engine.runtime.commit.pending import Committed, FollowUpLatch, PendingCommand
from podium_engine.runtime.commit.permits import grant_permits, lock_permits
from podium_engine.runtime.commit.quarantine import Faults, is_runs_own_work
from podium_engine.runtime.commit.run_store import DatabaseRunStore
from podium_engine.runtime.commit.snapshots import StoredSnapshots
from podium_engine.runtime.commit.turns import MAX_BATCH_COMMANDS, MAX_LIGHT_BYTES, Turns
from podium_engine.runtime.dispatch.claims import claim_for
from podium_engine.runtime.dispatch.hand_offs import hand_off
from podium_engine.runtime.dispatch.notifications import Notifications
from podium_engine.runtime.dispatch.polls import Polls, Waiter
from podium_engine.runtime.jobs.starts import JobStarts
from podium_engine.runtime.namespaces.quotas import enforce_quotas
from podium_engine.runtime.namespaces.shares import BATCH_SECONDS, HEAVY_LOAD, Share, Stopwatch
from podium_engine.runtime.namespaces.standby import Standby
from podium_engine.runtime.pacing import CpuClock, current_pacer
from podium_engine.runtime.plans import Plans
from podium_engine.store.database import Database, LockTimedOut, RolledBack, RowLockTimedOut

log = logging.getLogger(__name__)

# Beyond these numbers of follow-ups, a wakeup for a mailbox is not queued. The timer loop finds that mailbox later.
MAX_FOLLOW_UPS_PER_ROOT = 1000
MAX_FOLLOW_UPS = 10_000
# Enough to use up every dead connection in the pool after a restart of the database.
_MAX_REPLAYS = 10
_MAX_TIMES_DEFERRED = 120
# Each try at a run with a locked row stalls its partition for the lock timeout, so tries are few and far apart.
_MAX_TIMES_BLOCKED = 6
_BLOCKED_SECONDS = 1
# A try without that delay takes this share of the time, so a command is given up after as long either way.
_SHARE_WITHOUT_DELAY = 0.2
_MIN_SHORT_BATCH_COMMANDS = 2


@dataclass(slots=True)
class _Batch:
    serves_polls: bool
    groups: dict[str, RunBatch] = field(default_factory=dict)
    changes: Changes = field(default_factory=Changes)
    handed: dict[str, list[Waiter]] = field(default_factory=dict)
    reserved: dict[str, list[Waiter]] = field(default_factory=dict)
    next_polls: dict[PendingCommand, Waiter] = field(default_factory=dict)
    claims: Changes = field(default_factory=Changes)
    grants: Changes = field(default_factory=Changes)
    contended_queues: set[str] = field(default_factory=set)
    leased_jobs: list[Job] = field(default_factory=list)
    began_at: float = field(default_factory=time.monotonic)


class CommitLoop:
    def __init__(
        self,
        database: Database,
        deciding: Deciding,
        plans: Plans,
        notifications: Notifications,
        run_scripts: Callable[[Job, tuple[FollowUpLatch, ...]], None],
        job_starts: JobStarts,
        max_open_runs_per_tree: int,
        standby: Standby,
        share: Share,
    ) -> None:
        self._standby = standby
        self._share = share
        # How many commands a batch takes while the namespace gives way to another.
        self._short_batch_commands = _MIN_SHORT_BATCH_COMMANDS
        self._max_open_runs_per_tree = max_open_runs_per_tree
        self._database = database
        self._deciding = deciding
        self._plans = plans
        self._notifications = notifications
        self._run_scripts = run_scripts
        self._job_starts = job_starts
        # With Postgres, a second partition decides while the first waits for it.
        self._partitions = Partitions(2 if database.is_shared else 1)
        self._snapshots = StoredSnapshots()
        self._cpu_clock = CpuClock()
        self.callers, self.follow_ups = Load(), Load()
        self.roots = KnownRoots()
        self._idle = asyncio.Event()
        self._idle.set()
        self.polls = Polls(self._wake_for_polls)
        self.faults = Faults(database, self._report)
        self._blob_waits = BlobWaits(deciding.payloads, self._enqueue, self._finish)
        self.closed_task_count = 0
        # When a batch of commands last committed.
        self._committed_at = 0.0
        self.observers: list[Callable[[Committed], None]] = []

    @property
    def commands_in_flight(self) -> int:
        return self.callers.total.count + self.follow_ups.total.count

    @property
    def wait_seconds(self) -> float:
        """How long the next command has been waiting, not counting the heavy queues."""
        now, waiting = time.monotonic(), (partition.next_light for partition in self._partitions.all)
        return max((now - entry.posted_at for entry in waiting if entry), default=0)

    @property
    def is_idle(self) -> bool:
        return self._idle.is_set()

    async def wait_until_idle(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), seconds)

    def post(self, entry: PendingCommand, delay_seconds: float = 0) -> None:
        entry.root_id = entry.root_id or self.roots.of(entry.execution_id)
        partition = self._partitions.of(entry.execution_id)
        if entry.is_follow_up and (partition.merge(entry) or self._leaves_to_timers(entry)):
            return
        (self.follow_ups if entry.is_follow_up else self.callers).add(entry)
        self._partitions.hold(entry.execution_id, partition)
        self._idle.clear()
        for latch in entry.latches:
            latch.open += 1
        if delay_seconds:
            asyncio.get_running_loop().call_later(delay_seconds, partition.add, entry)
        else:
            partition.add(entry)

    def _leaves_to_timers(self, entry: PendingCommand) -> bool:
        """Skip a mailbox's wakeup if too many are queued. A root with none queued always gets its first."""
        if entry.answer or entry.is_continuation or entry.goes_first:
            return False
        own = self.follow_ups.of(entry.root_id).count
        return own >= MAX_FOLLOW_UPS_PER_ROOT or (own > 0 and self.follow_ups.total.count >= MAX_FOLLOW_UPS)

    def _enqueue(self, entry: PendingCommand) -> None:
        """Queue a command again. If it is its run's only one, it may move away from a heavy batch."""
        self._partitions.release(entry.execution_id)
        self._partitions.hold(entry.execution_id, partition := self._partitions.of(entry.execution_id))
        partition.add(entry)

    def _wake_for_polls(self) -> None:
        # A partition with light commands makes the claims in its next batch. Otherwise prefer one with no heavy work.
        partitions = self._partitions.all
        if not any(partition.next_light and not partition.is_in_heavy_batch for partition in partitions):
            min(partitions, key=lambda partition: partition.heaviness).has_work.set()

    async def run(self) -> None:
        await asyncio.gather(self._partitions.give_turns(), *map(self._run_partition, self._partitions.all))

    async def _run_partition(self, partition: Turns) -> None:
        pacer = current_pacer()
        while True:
            await partition.has_work.wait()
            partition.has_work.clear()
            while partition or self.polls.has_work:
                self._share.note_load(max(self.commands_in_flight, HEAVY_LOAD if partition.has_heavy else 0))
                if gives_way := self._share.gives_way:
                    await self._share.rest()
                else:
                    await self._partitions.fill(partition)
                allows_heavy = partition.has_heavy and self._partitions.may_take_heavy(partition)
                if not (allows_heavy or partition.next_light or self.polls.has_work):
                    break
                most = self._short_batch_commands if gives_way else MAX_BATCH_COMMANDS
                entries = partition.take(has_polls=self.polls.has_work, allows_heavy=allows_heavy, most=most)
                began_at, cpu_began_at = time.monotonic(), time.thread_time()
                if is_light := not (partition.is_in_heavy_batch or gives_way) and self._partitions.has_light_root(
                    entries
                ):
                    pacer.begin_light_work()
                try:
                    await (self._commit_briefly(entries) if gives_way else self._commit(entries))
                finally:
                    if is_light:
                        pacer.end_light_work()
                if partition.is_in_heavy_batch:
                    self._partitions.end_heavy_batch(partition, entries, time.monotonic() - began_at)
                partition.note_time(time.thread_time() - cpu_began_at)
                await asyncio.sleep(0)

    async def _commit_briefly(self, entries: list[PendingCommand]) -> None:
        """Commit a batch of a namespace that gives way, and adjust the size of the next to how long it took."""
        stopwatch = Stopwatch()
        await self._share.measured(self._commit(entries), stopwatch)
        if stopwatch.seconds > BATCH_SECONDS or len(entries) == self._short_batch_commands:
            fitting = round(len(entries) * BATCH_SECONDS / max(stopwatch.seconds, BATCH_SECONDS / 2))
            self._short_batch_commands = min(max(fitting, _MIN_SHORT_BATCH_COMMANDS), MAX_BATCH_COMMANDS)

    async def _commit(self, entries: list[PendingCommand], replays: int = 0, *, serves_polls: bool = True) -> None:
        batch, gives_way = _Batch(serves_polls), self._share.gives_way
        for entry in entries:
            if group := batch.groups.get(run_id := entry.execution_id):
                group.entries.append(entry)
            else:
                batch.groups[run_id] = RunBatch(run_id, entries=[entry], cpu_clock=self._cpu_clock, gives_way=gives_way)
        try:
            if entries and not self._standby.is_recorded:
                await self._standby.record_use()
            await self._transact(batch)
        except Exception as error:
            # The commit may have happened.
            if entries or batch.claims.tasks:
                self._standby.note_use()
            self.polls.end_hand_offs(batch.handed, committed=False)
            self.polls.roll_back(batch.reserved)
            self._job_starts.end(batch.leased_jobs, committed=False)
            if isinstance(error, LockTimedOut) and entries:
                await self._defer_blocked_run(list(batch.groups.values()), error)
            elif isinstance(error, RolledBack) and replays < _MAX_REPLAYS:
                await self._commit(entries, replays + 1, serves_polls=serves_polls)
            elif not isinstance(error, Unavailable) and len(entries) > 1:
                await self._commit(entries[: len(entries) // 2])
                await self._commit(entries[len(entries) // 2 :])
            elif not isinstance(error, Unavailable) and entries and (batch.handed or batch.reserved):
                await self._commit(entries, serves_polls=False)
            else:
                self._give_up(entries, error)
        else:
            self._after_commit(batch)

    async def _defer_blocked_run(self, groups: list[RunBatch], error: LockTimedOut) -> None:
        """Find the run that needs a locked row, and defer it. A frozen server keeps its locks, such as a claim's."""
        if len(groups) > 1:
            for half in (groups[: len(groups) // 2], groups[len(groups) // 2 :]):
                await self._commit([entry for group in half for entry in group.entries])
            return
        for entry in groups[0].entries:
            # While a table's lock stops every commit, trying again stalls no other run, and a delay would outlast it.
            is_all_blocked = not isinstance(error, RowLockTimedOut) and self._committed_at < entry.posted_at
            is_delayed = not is_all_blocked or entry.size > MAX_LIGHT_BYTES
            entry.times_blocked += 1 if is_delayed else _SHARE_WITHOUT_DELAY
            if entry.times_blocked > _MAX_TIMES_BLOCKED:
                self._finish(entry, error)
            else:
                asyncio.get_running_loop().call_later(_BLOCKED_SECONDS if is_delayed else 0, self._enqueue, entry)

    async def _transact(self, batch: _Batch) -> None:
        async with self._database.transaction(has_short_lock_timeout=True) as connection:
            store = DatabaseRunStore(
                connection, self._deciding.recent_polls, self._notifications.describe, self._max_open_runs_per_tree
            )
            context = await self._deciding.decide(store, batch.groups)
            self.polls.note_paused(context.pauses.in_force)
            await lock_permits(connection, batch.groups.values())
            if (namespace := self._standby.namespace).settings.quotas:
                await enforce_quotas(connection, namespace, batch.groups.values(), context.now)
            changes = batch.changes
            for group in batch.groups.values():
                changes.extend(group.changes)
            changes.snapshots = await self._snapshots.lacking(connection, changes.snapshots, context.now)
            if batch.serves_polls:
                reporters = _next_polls(batch)
                batch.handed = hand_off(batch.groups.values(), changes, self.polls, reporters, context)
            batch.leased_jobs = self._job_starts.lease(changes, context.now)
            await store.save(changes)
            if changes.permit_keys:
                batch.grants = await grant_permits(connection, changes.permit_keys)
            if batch.serves_polls:
                batch.reserved = self.polls.reserve(set(changes.ready_queues), reporters)
            if batch.reserved:
                batch.claims, batch.contended_queues = await claim_for(
                    connection, self._plans, self.faults, batch.reserved, context
                )
                # Most claims find nothing, and an idle poll must not count as a use.
                if batch.claims.tasks and not self._standby.is_recorded:
                    await self._standby.record_use()
                await store.save(batch.claims)

    def _give_up(self, entries: list[PendingCommand], error: Exception) -> None:
        # If the batch had commands, one of them may have caused the error, so the polls get a batch of their own.
        if isinstance(error, Unavailable) or not entries:
            self.polls.fail(error)
        for entry in entries:
            self._finish(entry, error)

    def _after_commit(self, batch: _Batch) -> None:
        if batch.groups:
            self._committed_at = time.monotonic()
        if batch.groups or batch.claims.tasks:
            self._standby.note_use()
        self.polls.end_hand_offs(batch.handed, committed=True)
        self.polls.deliver(set(batch.changes.ready_queues), batch.reserved)
        self._job_starts.end(batch.leased_jobs, committed=True)
        self._notifications.act_on_own(batch.changes)
        self._notifications.act_on_own(batch.claims)
        self.closed_task_count += len(batch.changes.closed_task_ids)
        self._follow_up(batch.claims, [])
        if batch.grants.mailbox_messages:
            limited = (group for group in batch.groups.values() if group.changes.permit_keys)
            self._follow_up(batch.grants, [entry for group in limited for entry in group.entries])
        if batch.contended_queues:
            asyncio.get_running_loop().call_later(0.005, self.polls.mark_ready, batch.contended_queues)
        outcomes = []
        for group in batch.groups.values():
            if group.loaded:
                self.roots.note(group.run_id, group.loaded.execution.root)
                if group.changes.mailbox_messages or group.changes.jobs:
                    self._follow_up(group.changes, group.entries, group.loaded.execution, group.pause_seconds)
            if group.lacking:
                self._blob_waits.defer(group.entries, group.lacking, ends_run=group.is_cancelled_by_mailbox)
                continue
            answers = group.answers or [Busy("Another server is holding this workflow.")] * len(group.entries)
            for entry, answer in zip(group.entries, answers, strict=True):
                if isinstance(answer, Busy):
                    self._defer(entry, answer)
                    continue
                outcomes.append((entry, answer))
                if entry.next_poll and not isinstance(answer, Exception):
                    self._finish(entry, batch.next_polls[entry].claimed if entry in batch.next_polls else [])
                else:
                    self._finish(entry, answer)
        events = batch.changes.events + batch.claims.events
        self._report(Committed(outcomes, batch.changes, events, time.monotonic() - batch.began_at))

    def _report(self, committed: Committed) -> None:
        for run_id, text in committed.changes.warnings:
            log.warning("Workflow %s: %s", run_id, text, extra={"workflow_id": run_id})
        for observe in self.observers:
            try:
                observe(committed)
            except Exception:
                log.exception("An observer of commits failed")

    def _follow_up(
        self, changes: Changes, causes: list[PendingCommand], sender: Execution | None = None, pause_seconds: float = 0
    ) -> None:
        """`sender` is given for one run's decision. The runs that it sends messages to take turns under its root."""
        if changes.mailbox_messages or changes.jobs:
            latches = tuple({latch for entry in causes for latch in entry.latches if not latch.abandoned})
            cancelled = {addressee for addressee, message in changes.mailbox_messages if type(message) is CancelChild}
            for addressee in dict.fromkeys(addressee for addressee, _ in changes.mailbox_messages):
                wakeup = PendingCommand(addressee, Wake(), None, latches, is_follow_up=True)
                if sender:
                    wakeup.root_id = sender.root
                    wakeup.is_continuation = addressee == sender.id
                    wakeup.goes_first = addressee == sender.parent_id or addressee in cancelled
                self.post(wakeup, pause_seconds if wakeup.is_continuation else 0)
            for job in changes.jobs:
                if job.kind == "scripts":
                    self._run_scripts(job, latches)

    def _defer(self, entry: PendingCommand, why: Busy) -> None:
        """Queue the command again after a delay. Waiting inside the batch would stall every other run."""
        entry.times_deferred += 1
        if entry.times_deferred > _MAX_TIMES_DEFERRED:
            self._finish(entry, why)
        else:
            asyncio.get_running_loop().call_later(entry.times_deferred / 1000, self._enqueue, entry)

    def _finish(self, entry: PendingCommand, answer: Any) -> None:
        (self.follow_ups if entry.is_follow_up else self.callers).remove(entry)
        self._partitions.release(entry.execution_id)
        if not (self.callers.total.count or self.follow_ups.total.count):
            self._idle.set()
        if isinstance(answer, Exception) and not isinstance(answer, PodiumError):
            name, run_id = type(entry.command).__name__, entry.execution_id
            log.error("%s failed for workflow %s", name, run_id, exc_info=answer, extra={"workflow_id": run_id})
            if is_runs_own_work(entry):
                self.faults.count(run_id, answer)
        elif is_runs_own_work(entry) and not isinstance(answer, Exception):
            self.faults.forget(entry.execution_id)
        if entry.answer and not entry.answer.done():
            if isinstance(answer, Exception):
                entry.answer.set_exception(answer)
            else:
                entry.answer.set_result(answer)
        for latch in entry.latches:
            latch.release()


def _next_polls(batch: _Batch) -> dict[str, list[Waiter]]:
    by_queue: dict[str, list[Waiter]] = {}
    for group in batch.groups.values():
        for entry, answer in zip(group.entries, group.answers or (), strict=False):
            if entry.next_poll and isinstance(answer, PollNext):
                batch.next_polls[entry] = waiter = Waiter(entry.next_poll.worker_id, 1)
                by_queue.setdefault(queue_name(*answer), []).append(waiter)
    return by_queue
