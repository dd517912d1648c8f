"""Running durable jobs. A lease is renewed while its job runs; if the server dies, another runs the job again."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from podium_engine.model.commands import Command
from podium_engine.model.errors import NotFound
from podium_engine.model.records import Job, JobKind
from podium_engine.runtime.background import until_available
from podium_engine.runtime.entries import Trail
from podium_engine.runtime.leases import Leases
from podium_engine.store import jobs
from podium_engine.store.database import Database

Perform = Callable[[Job], Awaitable[Command]]
Report = Callable[[str, Command, tuple[Trail, ...]], Awaitable[object]]


class JobRunner:
    def __init__(self, database: Database, kind: JobKind, perform: Perform, report: Report, *, at_once: int) -> None:
        self._database = database
        self._kind: JobKind = kind
        self._perform = perform
        self._report = report
        self._at_once = at_once
        self.leases = Leases(database, "jobs")
        self._was_full = False
        self.nudge = asyncio.Event()

    async def take_due(self) -> None:
        room = self._at_once - len(self.leases.held)
        self._was_full = room <= 0
        if room > 0:
            async with self._database.transaction() as connection:
                leased = await jobs.lease(connection, self._kind, room)
            self._was_full = len(leased) == room
            for job in leased:
                self.run(job, ())

    def run(self, job: Job, trails: tuple[Trail, ...]) -> None:
        """Start a job whose lease this server holds. If it is running here already, it carries on."""
        if job.id not in self.leases.held:
            self.leases.held.add(job.id)
            for trail in trails:
                trail.open += 1
            self.leases.work.spawn(self._run(job, trails))

    async def _run(self, job: Job, trails: tuple[Trail, ...]) -> None:
        try:
            outcome = await self._perform(job)
            # The work is done. Losing its result to a passing fault would mean doing it twice.
            with contextlib.suppress(NotFound):
                await until_available(lambda: self._report(job.execution_id, outcome, trails))
        finally:
            self.leases.held.discard(job.id)
            for trail in trails:
                trail.release()
            if self._was_full:
                self.nudge.set()
