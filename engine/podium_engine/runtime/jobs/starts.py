"""Leasing a job in the commit that makes it, which saves the transaction that would find and lease it.

A script's job is always made with a lease. Any other gets one only if this server could start it at once.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from podium_engine.model.changes import Changes
from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.model.records import Job


class Runner(Protocol):
    def reserve(self, job: Job) -> bool: ...

    def end_reservation(self, job: Job, *, committed: bool) -> None: ...


class JobStarts:
    def __init__(self, runners: Callable[[], Mapping[str, Runner]]) -> None:
        self._runners = runners

    def lease(self, changes: Changes, now: int) -> list[Job]:
        """Give leases to new jobs in `changes`. Pass the result to `end` once the transaction has ended."""
        leased = []
        for index, job in enumerate(changes.jobs):
            if not job.attempts and (runner := self._runners().get(job.kind)) and runner.reserve(job):
                changes.jobs[index] = job._replace(due_at=now + JOB_LEASE_MS, attempts=1)
                leased.append(changes.jobs[index])
        return leased

    def end(self, leased: Iterable[Job], *, committed: bool) -> None:
        for job in leased:
            self._runners()[job.kind].end_reservation(job, committed=committed)
