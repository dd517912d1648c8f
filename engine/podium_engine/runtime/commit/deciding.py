"""The first part of a batch: lock its runs, load what their decisions need, and decide."""

import asyncio
import logging
import random
import time
from collections.abc import Collection, Iterable, Mapping
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from podium_engine.decider.context import DecisionContext
from podium_engine.decider.decide import Decision
from podium_engine.decider.idempotency import AlreadyStarted
from podium_engine.decider.loading import Loading, RunStore, Target, load_and_decide, resume
from podium_engine.definitions.catalog import Catalog
from podium_engine.model.changes import Changes
from podium_engine.model.commands import CancelChild, Start, Wake
from podium_engine.model.errors import Busy, no_such_workflow
from podium_engine.model.ids import Ids
from podium_engine.model.large.reading import Fetched, NotFetched, current_fetched
from podium_engine.model.needs import MAILBOX, Contended, Need
from podium_engine.model.pauses import NO_PAUSES, QueuePauses
from podium_engine.model.payload import decode
from podium_engine.runtime.commit.indexed_fields import IndexedFields
from podium_engine.runtime.commit.large_starts import LargeStarts
from podium_engine.runtime.commit.large_values import NotUploaded, blob_uses_in
from podium_engine.runtime.commit.pending import PendingCommand
from podium_engine.runtime.commit.quarantine import SlowDecisions
from podium_engine.runtime.commit.run_store import DatabaseRunStore
from podium_engine.runtime.options import Options
from podium_engine.runtime.pacing import CpuClock
from podium_engine.runtime.payloads.service import Payloads
from podium_engine.runtime.plans import Plans
from podium_engine.runtime.protocols import SecretSource
from podium_engine.store import pauses, receipts, runs
from podium_engine.store.database import Connection

log = logging.getLogger(__name__)

# Once a batch has decided one run and has used this much processor time, its other runs are deferred. Otherwise every
# caller of the batch would wait for many slow decisions in a row.
DECIDING_SECONDS = 0.05
# A batch gets that time again for this many runs. Quick decisions that have loaded their data would otherwise be
# discarded for their number alone, and be made again in every batch.
_RUNS_PER_DECIDING_SECONDS = 100
# A run that has already taken this long is not deferred. Otherwise a slow decision that needs a second round of loading
# would start again in every batch that it shared with a quick one, and never finish.
_WORTH_FINISHING_SECONDS = 0.005
# After this long, a run's decision starts no further action, and continues in a later transaction.
SLICE_SECONDS = 0.01
# Each command adds to that time. Otherwise results could join a run's agenda faster than they leave it.
_SECONDS_PER_COMMAND = 0.0003
# How much longer a fork may take before it is opened in slices, which costs more than it saves for a small one.
_FAR_SECONDS = 0.05
# One action cannot be split. A run whose slice has taken this long pauses for as long as it took, up to a limit.
_PAUSE_AFTER_SECONDS = 0.025
_MAX_PAUSE_SECONDS = 0.5
# A batch lets the event loop serve other requests after deciding for this long.
_YIELD_SECONDS = 0.005
# The text whose values a batch's decisions may keep while they wait for loading. Values take up to 30 times as much.
MAX_KEPT_DECODED_LENGTH = 1_000_000
# A command is deferred while a thread compiles its plan. After this many times, its batch waits for the plan.
_MAX_DEFERRALS_FOR_PLAN = 80


# Those of a run that is not decided. It is shared, so it holds tuples, which cannot be added to.
_NO_CHANGES = Changes(*cast(Any, [()] * len(Changes.__struct_fields__)))


class RunBatch(Target, kw_only=True):
    """The commands of one batch that address one run, and their outcome."""

    entries: list[PendingCommand]
    changes: Changes = msgspec.field(default_factory=lambda: _NO_CHANGES)
    # One for each entry; a refusal is an exception. None if the run is locked elsewhere, or the batch ran out of time.
    answers: list[Any] | None = None
    # The time spent deciding, without the waits for loading.
    seconds: float = 0
    # The same in processor time, so that a busy machine does not split small decisions.
    cpu_seconds: float = 0
    cpu_resumed_at: float = 0
    cpu_clock: CpuClock
    # Set if the decision was discarded, and is to be made again after this work with the blob store.
    lacking: NotFetched | NotUploaded | None = None
    # Whether its namespace gives way to another, which makes its slices shorter.
    gives_way: bool = False

    @property
    def is_cancelled_by_mailbox(self) -> bool:
        mailbox = self.loaded.met.get(MAILBOX, ()) if self.loaded else ()
        return any(decode(body)["type"] == CancelChild.__name__ for _, body in mailbox)

    @property
    def pause_seconds(self) -> float:
        """How long to wait before continuing. Without a pause, each step of other runs would wait for a long slice."""
        return min(self.cpu_seconds, _MAX_PAUSE_SECONDS) if self.cpu_seconds > _PAUSE_AFTER_SECONDS else 0

    def is_far_out_of_time(self) -> bool:
        return self.is_out_of_time(0 if self.gives_way else _FAR_SECONDS)

    def is_out_of_time(self, extra_seconds: float = 0) -> bool:
        seconds = self.cpu_seconds + self.cpu_clock.seconds() - self.cpu_resumed_at - extra_seconds
        slice_seconds = SLICE_SECONDS / 4 if self.gives_way else SLICE_SECONDS
        if seconds < slice_seconds:
            return False
        mailbox = self.loaded.met.get(MAILBOX, ()) if self.loaded else ()
        return seconds >= slice_seconds + _SECONDS_PER_COMMAND * (len(self.entries) + len(mailbox) - 1)

    def refuse(self, error: Exception) -> None:
        self.changes, self.answers = Changes(), [error] * len(self.entries)

    def wait_for(self, lacking: NotFetched | NotUploaded) -> None:
        self.refuse(lacking)
        self.lacking = lacking

    def fetched(self, shared: Fetched) -> Fetched:
        """Return the reads that have been made for any of its commands."""
        if len(self.entries) == 1:
            return self.entries[0].fetched or shared
        if not (own := [entry.fetched for entry in self.entries if entry.fetched]):
            return shared
        if len(own) == 1:
            return own[0]
        reads = {read: result for each in own for read, result in each.own.items()}
        return Fetched(shared.shared, reads, next((each.refusal for each in own if each.refusal), None))


class Deciding:
    def __init__(
        self,
        options: Options,
        vault: SecretSource,
        plans: Plans,
        ids: Ids,
        recent_polls: Mapping[tuple[str, str], object],
        payloads: Payloads,
    ) -> None:
        self.payloads = payloads
        self._options = options
        self._vault = vault
        self._plans = plans
        self._ids = ids
        self.recent_polls = recent_polls
        self._catalog = Catalog()
        self._indexed_fields = IndexedFields()
        # The pauses of queues, and the catalog's revision before they were read.
        self._pauses: tuple[int | None, QueuePauses] = None, NO_PAUSES
        self._slow = SlowDecisions()
        self._large_starts = LargeStarts(plans)

    async def decide(self, store: DatabaseRunStore, groups: dict[str, RunBatch]) -> DecisionContext:
        """Fill in each group's outcome, and return the context of the batch's decisions."""
        connection = store.connection
        repeated = await _answer_repeated_starts(connection, groups)
        addressed: dict[str, str | None] = {}
        starts = {}
        for run_id, group in groups.items():
            if isinstance(command := group.entries[0].command, Start):
                starts[run_id] = command.request
            else:
                addressed[run_id] = next(iter(command.task_ids()), None)
        now, revision, locked = await runs.lock(connection, addressed)
        self._catalog = self._catalog.at_revision(revision)
        await self._vault.refresh(connection, revision)
        indexed_fields = await self._indexed_fields.at_revision(connection, revision)
        if self._pauses[0] != revision:
            self._pauses = revision, await pauses.read(connection)
        context = self._context(now, self._catalog, indexed_fields, self._pauses[1])
        if unlocked := addressed.keys() - locked.keys():
            for run_id in unlocked - await runs.existing(connection, unlocked):
                groups[run_id].refuse(no_such_workflow(run_id))
        skipped = unlocked | repeated
        waits = any(group.entries[0].times_deferred > _MAX_DEFERRALS_FOR_PLAN for group in groups.values())
        hashes = {run_id: loaded.execution.snapshot_hash for run_id, loaded in locked.items()}
        plans = await self._plans.get(connection, hashes.values(), waits=waits)
        for run_id, key in hashes.items():
            if key not in plans and self._plans.is_known(key):
                skipped.add(run_id)
            else:
                groups[run_id].loaded, groups[run_id].plan = locked[run_id], plans[key]
        if starts and not waits:
            for run_id in await self._large_starts.not_ready(connection, context.catalog, starts):
                skipped.add(run_id)
                groups[run_id].entries[0].stores_large_snapshot = True
        undecided = [group for run_id, group in groups.items() if run_id not in skipped]
        await _decide_together(store, undecided, context, self._slow, self.payloads.new_fetched())
        for group in undecided:
            if uses := blob_uses_in(group.changes):
                group.changes.blob_uses = uses
                if new := self.payloads.not_uploaded({key for _, key in uses}):
                    group.wait_for(NotUploaded(new))
        return context

    async def read_context(self, connection: Connection) -> DecisionContext:
        """Return a context for a dry run outside a batch. It may read older data, so it has its own catalog."""
        return self._context(await connection.now(), Catalog(), {}, NO_PAUSES)

    def _context(
        self, now: int, catalog: Catalog, indexed_fields: Mapping[str, Collection[str]], queue_pauses: QueuePauses
    ) -> DecisionContext:
        return DecisionContext(
            now=now,
            new_id=lambda: self._ids.new(now),
            jitter=lambda most: random.randint(0, most),
            catalog=catalog,
            indexed_fields=indexed_fields,
            pauses=queue_pauses,
            env=self._vault.env,
            secrets=self._vault.secrets,
            buffer_replies_ms=self._options.keep_replies_seconds * 1000,
            finally_ms=self._options.finally_seconds * 1000,
            listeners=self._options.listeners,
            schemes=self._options.schemes,
            schema_checks=self._options.schema_checks,
        )


async def _decide_together(
    store: RunStore, groups: list[RunBatch], context: DecisionContext, slow: SlowDecisions, fetched: Fetched
) -> None:
    """Decide in rounds. Each round loads the needs of all the undecided runs together."""
    undecided = []
    # A run that only continues its own work goes last, so that it is the one to be deferred and not a caller.
    for group in sorted(groups, key=lambda group: type(group.entries[-1].command) is Wake):
        check = slow.failing_check(group) or group.is_out_of_time
        commands, skips = [], False
        for entry in group.entries:
            commands.append(entry.command)
            skips |= entry.skips_steps
        own = replace(context, is_out_of_time=check, is_far_out_of_time=group.is_far_out_of_time, skips_steps=skips)
        undecided.append((group, load_and_decide(group, commands, own)))
    seconds, yielded_at, has_decided = 0.0, 0.0, False
    cpu_seconds, allowed_seconds = 0.0, DECIDING_SECONDS * (1 + len(groups) / _RUNS_PER_DECIDING_SECONDS)
    deferred: set[str] = set()
    try:
        while undecided:
            needs: list[tuple[Target, Need]] = []
            room = MAX_KEPT_DECODED_LENGTH
            for group, loading in undecided:
                if has_decided and cpu_seconds > allowed_seconds and group.seconds < _WORTH_FINISHING_SECONDS:
                    loading.close()
                    _keep_values(group, 0)
                    deferred.add(group.run_id)
                    continue
                if seconds > yielded_at + _YIELD_SECONDS:
                    yielded_at = seconds
                    await asyncio.sleep(0)
                resumed_at, group.cpu_resumed_at = time.perf_counter(), group.cpu_clock.seconds()
                current_fetched.set(group.fetched(fetched))
                for need in _resume(group, loading):
                    needs.append((group, need))
                room -= _keep_values(group, room)
                cpu_spent = group.cpu_clock.seconds() - group.cpu_resumed_at
                group.cpu_seconds += cpu_spent
                cpu_seconds += cpu_spent
                spent = time.perf_counter() - resumed_at
                group.seconds += spent
                seconds += spent
                has_decided |= group.answers is not None
            undecided = [each for each in undecided if each[0].answers is None and each[0].run_id not in deferred]
            if needs:
                await store.load(needs, context)
    finally:
        for group in groups:
            # A request that was refused must not count against its run.
            if group.answers is None or group.changes.executions:
                slow.note(group, group.seconds)


def _keep_values(group: RunBatch, room: int) -> int:
    """Return the length of the text whose values the group keeps. Past `room`, it will have to decode them again."""
    if not (group.loaded and group.loaded.decoded):
        return 0
    if (length := sum(len(payload.column) for payload in group.loaded.decoded.values())) <= room:
        return length
    group.loaded.forget_values()
    return 0


async def _answer_repeated_starts(connection: Connection, groups: dict[str, RunBatch]) -> set[str]:
    """Answer the starts whose `once_key` has been used. Return their ids, and those of starts whose key is locked."""
    once_keys = {
        run_id: command.once_key
        for run_id, group in groups.items()
        if isinstance(command := group.entries[0].command, Start) and command.once_key
    }
    found = await receipts.lock(connection, set(once_keys.values())) if once_keys else {}
    repeated = set()
    for run_id, key in once_keys.items():
        if key in found and found[key] is None:
            del found[key]
            continue
        repeated.add(run_id)
        if receipt := found.get(key):
            groups[run_id].answers = [receipt.execution_id]
    return repeated


def _resume(group: RunBatch, loading: Loading) -> Iterable[Need]:
    """Return what the group needs next, or fill in its outcome."""
    try:
        outcome = resume(loading)
    except AlreadyStarted as earlier:
        group.answers = [earlier.execution_id]
    except NotFetched as lacking:
        # Its traceback would keep the decision's values in memory.
        group.wait_for(lacking.with_traceback(None))
    except Contended as contended:
        group.refuse(Busy(str(contended)))
    except Exception as error:
        group.refuse(error)
    else:
        if not isinstance(outcome, Decision):
            return outcome
        group.changes, group.answers, faults = outcome
        for fault in faults:
            run_id = group.run_id
            log.error("Workflow %s has been paused by a fault", run_id, exc_info=fault, extra={"workflow_id": run_id})
    return ()
