"""Running durable jobs. A lease is renewed while its job runs; if the server dies, another runs the job again."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from podium_engine.model.commands import Command
from podium_engine.model.errors import NotFound, Unavailable
from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.model.records import Job, JobKind
from podium_engine.runtime.background import Background, until_available
from podium_engine.runtime.entries import Trail
from podium_engine.store import jobs, schema
from podium_engine.store.database import Database

_STOP_GRACE_SECONDS = 5


Perform = Callable[[Job], Awaitable[Command]]
Report = Callable[[str, Command, tuple[Trail, ...]], Awaitable[object]]


class JobRunner:
    def __init__(self, database: Database, kind: JobKind, perform: Perform, report: Report, *, at_once: int) -> None:
        self._database = database
        self._kind: JobKind = kind
        self._perform = perform
        self._report = report
        self._at_once = at_once
        self._held: set[str] = set()
        self._running = Background()
        self._was_full = False
        self.nudge = asyncio.Event()

    async def take_due(self) -> None:
        room = self._at_once - len(self._held)
        self._was_full = room <= 0
        if room > 0:
            async with self._database.transaction() as connection:
                leased = await jobs.lease(connection, self._kind, room)
            self._was_full = len(leased) == room
            for job in leased:
                self.run(job, ())

    async def renew_leases(self) -> float:
        await self._put_off(set(self._held), JOB_LEASE_MS)
        return JOB_LEASE_MS / 1000 / 5

    def run(self, job: Job, trails: tuple[Trail, ...]) -> None:
        """Start a job whose lease this server holds. If it is running here already, it carries on."""
        if job.id not in self._held:
            self._held.add(job.id)
            for trail in trails:
                trail.open += 1
            self._running.spawn(self._run(job, trails))

    async def stop(self) -> None:
        """Give running jobs a moment, and then hand them back so that another server need not wait for the lease."""
        if self._running.tasks:
            await asyncio.wait(self._running.tasks, timeout=_STOP_GRACE_SECONDS)
        unfinished = set(self._held)
        await self._running.stop()
        with contextlib.suppress(Unavailable):
            await self._put_off(unfinished, 0)

    async def _run(self, job: Job, trails: tuple[Trail, ...]) -> None:
        try:
            outcome = await self._perform(job)
            # The work is done. Losing its result to a passing fault would mean doing it twice.
            with contextlib.suppress(NotFound):
                await until_available(lambda: self._report(job.execution_id, outcome, trails))
        finally:
            self._held.discard(job.id)
            for trail in trails:
                trail.release()
            if self._was_full:
                self.nudge.set()

    async def _put_off(self, job_ids: set[str], delay_ms: int) -> None:
        if job_ids:
            async with self._database.transaction() as connection:
                await jobs.put_off(connection, schema.jobs, job_ids, delay_ms)
