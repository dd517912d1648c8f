"""Working through bulk jobs, one slice at a time.

A server leases a job for one slice, and then stores the slice's results and gives the lease back. If it dies in
between, the slice is taken again, and the receipts show which of its runs were already changed.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Sequence

from podium_engine.expressions.secrets.values import MissingSecret
from podium_engine.features.bulk import queries, selection
from podium_engine.features.bulk.model import Job, JobStatus, Result
from podium_engine.features.bulk.queries import Criteria, OpenJob
from podium_engine.features.bulk.turns import Turns, Unanswerable, changes_by_job
from podium_engine.features.recovery.service import Recoveries
from podium_engine.features.secrets.service import Vault
from podium_engine.model.errors import Invalid, Unavailable
from podium_engine.runtime.background import TICK_SECONDS
from podium_engine.runtime.commands import Commands, request_limits
from podium_engine.store.database import Connection, Database

RUNS_PER_SLICE = 100
# A slice begins no further turn after this long, so that a cancellation and other jobs do not wait for slow runs.
SLICE_SECONDS = 1.0
_MAX_REST_SECONDS = 1.0
LEASE_MS = 10_000
_RENEWAL_SECONDS = 3
# A server leases one job at a time, so this is enough to find a free one among as many servers.
_JOBS_CONSIDERED = 100


class BulkRunner:
    def __init__(self, database: Database, commands: Commands, recoveries: Recoveries, vault: Vault) -> None:
        self._database = database
        self._commands = commands
        self._recoveries = recoveries
        self._vault = vault
        self._server_id = commands.new_id()
        self.wakeup = asyncio.Event()

    async def step(self) -> float | None:
        """Work on one slice of the job that has been due the longest."""
        async with self._database.reading() as connection:
            jobs = await queries.open_jobs(connection, _JOBS_CONSIDERED)
            now = await connection.now() if jobs else 0
        if not (first := next((job for job in jobs if self._is_free(job, now)), None)):
            return None
        if first.due_at > now:
            return min((first.due_at - now) / 1000, TICK_SECONDS)
        began_at = time.monotonic()
        if not (job := await self._lease(first.id)):
            return 0
        async with self._renewing(job):
            has_progressed = await self._work_on(job)
        # Resting for as long as the slice took leaves at least half of the time to other work.
        return min(time.monotonic() - began_at, _MAX_REST_SECONDS) if has_progressed else None

    def _is_free(self, job: Job | OpenJob, now: int) -> bool:
        # A database that is not shared has one server, so any other holder has stopped.
        return job.leased_until <= now or job.leased_by == self._server_id or not self._database.is_shared

    async def _lease(self, job_id: str) -> Job | None:
        async with self._database.transaction() as connection:
            job, now = await queries.job(connection, job_id, locks=True), await connection.now()
            if not job or job.due_at is None or job.due_at > now or not self._is_free(job, now):
                return None
            # A new due time puts the job behind the others, even if its slices keep failing.
            job.due_at, job.leased_by, job.leased_until = now, self._server_id, now + LEASE_MS
            if job.status == "CANCELING":
                await end_early(connection, job, "CANCELED")
                return None
            await queries.save(connection, job)
        return job

    @contextlib.asynccontextmanager
    async def _renewing(self, job: Job) -> AsyncIterator[None]:
        async def renew() -> None:
            while True:
                await asyncio.sleep(_RENEWAL_SECONDS)
                with contextlib.suppress(Unavailable):
                    async with self._database.transaction() as connection:
                        if not (stored := await self._lock_if_held(connection, job.id)):
                            return
                        stored.leased_until = await connection.now() + LEASE_MS
                        await queries.save(connection, stored)
                    job.leased_until = stored.leased_until

        renewal = asyncio.create_task(renew())
        try:
            yield
        finally:
            renewal.cancel()

    async def _lock_if_held(self, connection: Connection, job_id: str) -> Job | None:
        job = await queries.job(connection, job_id, locks=True)
        return job if job and job.leased_by == self._server_id else None

    async def _fail(self, job: Job, reason: str) -> bool:
        redacted = await self._vault.redacted(reason)
        async with self._database.transaction() as connection:
            if stored := await self._lock_if_held(connection, job.id):
                stored.reason = redacted
                await end_early(connection, stored, "FAILED")
        return True

    async def _work_on(self, job: Job) -> bool:
        request_limits.set(job.limits)
        try:
            criteria = await selection.criteria_of_job(job, self._vault)
        except MissingSecret as error:
            return await self._fail(job, f"Its query holds a secret's value that is no longer known. {error}")
        return await (self._select(job, criteria) if job.status == "SELECTING" else self._act(job, criteria))

    async def _select(self, job: Job, criteria: Criteria) -> bool:
        try:
            found = await selection.next_matches(self._database, job, criteria)
        except Invalid as error:
            return await self._fail(job, f"The runs could not be selected, so none has been changed. {error}")
        async with self._database.transaction() as connection:
            if not (stored := await self._lock_if_held(connection, job.id)):
                return False
            await _end_slice(connection, stored, selection.add_matches(stored, found))
        return True

    async def _act(self, job: Job, criteria: Criteria) -> bool:
        rate = job.request.rate_per_second
        async with self._database.reading() as connection:
            selected = await queries.pending(connection, job, slice_size(rate))
        turns = Turns(self._database, self._commands, self._recoveries, job, criteria)
        try:
            results = await turns.take(selected, SLICE_SECONDS)
        except Unanswerable as error:
            return await self._fail(job, str(error))
        async with self._database.transaction() as connection:
            if not (stored := await self._lock_if_held(connection, job.id)):
                return False
            _count(stored, results)
            stored.progress.pending_from = selected[0].position
            if rate and job.due_at and stored.status == "RUNNING":
                stored.due_at = job.due_at + round(sum(each.outcome == "APPLIED" for each in results) * 1000 / rate)
            await _end_slice(connection, stored, results)
        return bool(results)


def slice_size(rate_per_second: float | None) -> int:
    """Split one second's runs into equal slices. With full slices, the first second would exceed the rate."""
    rate = rate_per_second or RUNS_PER_SLICE
    return max(int(rate / math.ceil(rate / RUNS_PER_SLICE)), 1)


async def _end_slice(connection: Connection, job: Job, rows: Sequence[Result]) -> None:
    job.leased_by, job.leased_until = None, 0
    if job.status == "RUNNING" and not job.progress.pending:
        job.end("COMPLETED", await connection.now())
    await queries.save(connection, job, rows)
    if job.status == "CANCELING":
        await end_early(connection, job, "CANCELED")


async def end_early(connection: Connection, job: Job, status: JobStatus) -> None:
    """End a locked job on which no server is working. An interrupted slice may have changed its first pending runs."""
    pending = await queries.pending(connection, job, RUNS_PER_SLICE)
    changed = await changes_by_job(connection, job.id, [each.run_id for each in pending])
    applied = [each._replace(outcome="APPLIED") for each in pending if changed.get(each.run_id) == each.run_id]
    _count(job, applied)
    job.end(status, await connection.now())
    await queries.save(connection, job, applied)


def _count(job: Job, results: Sequence[Result]) -> None:
    counts = job.progress.counts
    for result in results:
        counts[result.outcome] = counts.get(result.outcome, 0) + 1
