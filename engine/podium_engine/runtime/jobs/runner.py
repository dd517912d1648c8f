"""Running durable jobs. A lease is renewed while its job runs; if the server dies, another runs the job again.

A job may itself be crashing its servers, so after `MAX_LOST_ATTEMPTS` it is reported as failed. A graceful stop or a
database outage does not count as a lost attempt.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from podium_engine.model.commands import Command, JobDone, ScriptsDone
from podium_engine.model.errors import NotFound, Shortage, Unavailable
from podium_engine.model.jobs import JOB_LEASE_MS, ScriptCall
from podium_engine.model.records import Job, JobKind
from podium_engine.model.scripts import ScriptResult
from podium_engine.net.shortages import shortage_behind
from podium_engine.runtime.background import until_available
from podium_engine.runtime.circuits.breakers import Call
from podium_engine.runtime.circuits.job_gate import JobGate
from podium_engine.runtime.circuits.outcomes import PeerCall
from podium_engine.runtime.commit.pending import FollowUpLatch
from podium_engine.runtime.jobs.backlog import Backlog
from podium_engine.runtime.jobs.leases import Leases
from podium_engine.runtime.jobs.shares import Shares
from podium_engine.runtime.namespaces.shares import Share
from podium_engine.store import jobs
from podium_engine.store.circuits import Key
from podium_engine.store.database import Database
from podium_engine.store.jobs import DueJob, leases

log = logging.getLogger(__name__)

MAX_LOST_ATTEMPTS = 5

# These bound the time for which starting jobs holds the event loop.
_JOBS_PER_LEASE = 16
_BYTES_PER_LEASE = 1024 * 1024
_JOBS_PER_RELEASE = 200
_SEARCH_PAUSE_SECONDS = 0.05
_SHORTAGE_PAUSE_SECONDS = 1.0
# Leases expire in an outage of the database. Their servers get this long after it to renew them or to report a result.
_TAKEOVER_PAUSE_SECONDS = 3

# What a job enters into the stack is released when its result has been committed.
Perform = Callable[[Job, contextlib.ExitStack], Awaitable[Command | PeerCall]]
Report = Callable[[str, Command, tuple[FollowUpLatch, ...]], Awaitable[object]]


class JobRunner:
    def __init__(
        self,
        database: Database,
        kind: JobKind,
        perform: Perform,
        report: Report,
        share: Share,
        *,
        at_once: int,
        gate: JobGate | None = None,
    ) -> None:
        self._database = database
        self._kind: JobKind = kind
        self._perform = perform
        self._report = report
        self._share = share
        self._gate = gate
        self._shares = Shares(at_once)
        self._backlog = Backlog(kind)
        self.leases = Leases(database, "jobs")
        # The jobs that have no result yet, by id.
        self._performing: dict[str, asyncio.Task[Any]] = {}
        # Jobs that were created with a lease, and for which there was no slot.
        self._to_release: list[str] = []
        self._has_waiting_jobs = False
        # Whether this server's role lets it run jobs, and it is not stopping.
        self.takes_new_jobs = False
        # The sizes of the jobs that open transactions are making with a lease, by id.
        self._reserved: dict[str, int] = {}
        # Whether the database has been down since the last search.
        self.was_unavailable = False
        # A lease that ends by this time may have expired only because the database was unavailable.
        self._excused_until = 0
        self._takes_over_at = -math.inf
        self._shortage_logged_at = -math.inf
        self.wakeup = asyncio.Event()

    async def take_due(self) -> float | None:
        """Start the jobs whose turn it is, and return the seconds until the next search."""
        self._has_waiting_jobs = True
        if not self._shares.has_slot():
            return None
        chosen: list[DueJob] = []
        try:
            leased = await self._lease(chosen)
        finally:
            for each in chosen:
                self._shares.remove(each)
        for job in leased:
            self._start(job, ())
        probes, has_released = await self._gate.advance() if self._gate else ([], False)
        for job in probes:
            self._start(job, (), is_probe=True)
        if has_released or (leased and self._has_waiting_jobs):
            return 0
        return None if self._backlog.is_searched else _SEARCH_PAUSE_SECONDS

    async def _lease(self, chosen: list[DueJob]) -> list[Job]:
        """The `chosen` jobs count towards their shares until the caller removes them."""
        leased: list[Job] = []
        try:
            if self._gate:
                await self._gate.breakers.refresh()
            async with self._database.transaction() as connection:
                now = await connection.now()
                if self.was_unavailable:
                    self.was_unavailable, self._excused_until = False, now + JOB_LEASE_MS
                    self._takes_over_at = time.monotonic() + _TAKEOVER_PAUSE_SECONDS
                takes_over = time.monotonic() >= self._takes_over_at
                waiting = await self._backlog.search(connection, now, self._shares)
                if self._gate and await self._gate.hold_back(connection, waiting, now):
                    self.wakeup.set()
                # Another server may have locked the first choices.
                while not leased and (batch := self._choose(waiting)):
                    chosen += batch
                    ids = [job.id for job in batch]
                    leased = await jobs.lease(connection, ids, now, self._is_new_attempt, takes_over=takes_over)
                    if not leased:
                        while chosen:
                            self._shares.remove(chosen.pop())
        except Unavailable:
            self.was_unavailable = True
            raise
        self._has_waiting_jobs = bool(waiting) or not self._backlog.is_searched
        return leased

    def _choose(self, waiting: set[DueJob]) -> list[DueJob]:
        batch: list[DueJob] = []
        size = 0
        while len(batch) < _JOBS_PER_LEASE and size < _BYTES_PER_LEASE and (job := self._shares.add_next(waiting)):
            waiting.remove(job)
            batch.append(job)
            size += job.size
        return batch

    def _is_new_attempt(self, job: Job) -> bool:
        return job.attempts < 1 or not (job.id in self.leases.held or job.due_at <= self._excused_until)

    def run(self, job: Job, latches: tuple[FollowUpLatch, ...]) -> None:
        """Start a job that this server created with a lease. Beyond its share, it waits in the table like any other."""
        if self._shares.admits(job):
            self._start(job, latches)
        else:
            if not self._to_release:
                self.leases.work.spawn(self._release())
            self._to_release.append(job.id)

    def reserve(self, job: Job) -> bool:
        """Hold a slot for a job that is being made, if it could start now. It must not pass the jobs that wait."""
        if not self.takes_new_jobs or self._has_waiting_jobs or self.was_unavailable or not self._shares.admits(job):
            return False
        if len(self._reserved) >= _JOBS_PER_LEASE or sum(self._reserved.values()) >= _BYTES_PER_LEASE:
            return False
        if self._gate and not self._gate.breakers.is_known_to_be_up(Key(self._kind, job.peer)):
            return False
        self._reserved[job.id] = job.size
        self._shares.add(job)
        return True

    def end_reservation(self, job: Job, *, committed: bool) -> None:
        """If the commit's outcome is unknown, the job may exist with a lease, which then expires."""
        del self._reserved[job.id]
        self._shares.remove(job)
        if committed:
            self._start(job, ())
        elif self._has_waiting_jobs:
            self.wakeup.set()

    async def _release(self) -> None:
        try:
            # If this fails, the leases expire.
            with contextlib.suppress(Unavailable):
                while batch := self._to_release[:_JOBS_PER_RELEASE]:
                    async with self._database.transaction() as connection:
                        await leases.end(connection, "jobs", batch, 0, waits=len(batch) == 1)
                    del self._to_release[: len(batch)]
                    self.wakeup.set()
        finally:
            self._to_release.clear()

    def is_performing(self) -> bool:
        return bool(self._performing)

    async def cancel_unwanted(self) -> None:
        """Stop the jobs whose results no run waits for any longer, such as those of a terminated run."""
        if ids := list(self._performing):
            async with self._database.reading() as connection:
                deleted = await jobs.deleted(connection, ids)
            for job_id in self._performing.keys() & deleted:
                self._performing[job_id].cancel()

    def _start(self, job: Job, latches: tuple[FollowUpLatch, ...], *, is_probe: bool = False) -> None:
        if job.id in self.leases.held:
            return
        self.leases.held.add(job.id)
        self._shares.add(job)
        for latch in latches:
            latch.open += 1

        # A callback, since a task that is cancelled before its first step runs no `finally`.
        def finish(_: object) -> None:
            # A job that gave back its lease may have been started again already.
            if self._performing.get(job.id, task) is task:
                self._performing.pop(job.id, None)
                self.leases.held.discard(job.id)
            self._shares.remove(job)
            for latch in latches:
                latch.release()
            if self._has_waiting_jobs or is_probe:
                self.wakeup.set()

        call = self._gate.begin(job, is_probe=is_probe) if self._gate else None
        self._performing[job.id] = task = self.leases.work.spawn(self._run(job, latches, call))
        task.add_done_callback(finish)

    async def _run(self, job: Job, latches: tuple[FollowUpLatch, ...], call: Call | None) -> None:
        try:
            with contextlib.ExitStack() as until_committed:
                is_lost = job.attempts > MAX_LOST_ATTEMPTS
                outcome = _given_up(job) if is_lost else await self._perform_when_able(job, until_committed)
                self._performing.pop(job.id, None)
                result = outcome.done if isinstance(outcome, PeerCall) else outcome
                if self._gate and call:
                    if await self._gate.end(call, job, outcome):
                        # The next search finds the job, and holds it back.
                        await self.leases.give_back({job.id: 0})
                        self.wakeup.set()
                        return
                    result = self._gate.with_wait(call, job, result)
                # Retry the report, since losing the result to a transient fault would mean doing the work twice.
                with contextlib.suppress(NotFound):
                    await until_available(lambda: self._report(job.execution_id, result, latches))
        except Unavailable:
            # This server lacks something, such as a secret's key. Retry later, when it or another server may have it.
            await self.leases.give_back({job.id: JOB_LEASE_MS})
            raise

    async def _perform_when_able(self, job: Job, until_committed: contextlib.ExitStack) -> Command | PeerCall:
        """Wait out a shortage in the job's slot, so that the jobs behind it do not add to the shortage."""
        while True:
            try:
                return await self._share.perform(lambda: self._perform(job, until_committed))
            except (Shortage, OSError) as error:
                if not (shortage := str(error) if isinstance(error, Shortage) else shortage_behind(error)):
                    raise
            until_committed.close()
            if time.monotonic() > self._shortage_logged_at + 60:
                self._shortage_logged_at = time.monotonic()
                log.warning("Jobs of the kind %s are delayed by a shortage on this machine: %s", self._kind, shortage)
            await asyncio.sleep(_SHORTAGE_PAUSE_SECONDS)


def _given_up(job: Job) -> Command:
    lost = f"was begun {MAX_LOST_ATTEMPTS} times, and each time its server crashed or was lost before it had a result."
    if job.kind == "scripts":
        # As after a timeout, the task's retry policy applies.
        result = ScriptResult(error=f"The script {lost}", timed_out=True)
        calls = msgspec.json.decode(job.payload, type=list[ScriptCall])
        return ScriptsDone(job.id, {call.key: result for call in calls})
    assert job.task_id
    reason = f"The call {lost} The peer may have acted on it."
    return JobDone(job.task_id, job.id, {"response": reason}, reason)
