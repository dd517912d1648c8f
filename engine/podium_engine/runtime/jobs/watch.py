"""One poll for the jobs of every added type, so that an idle server's load does not grow with the number of types."""

import logging
from collections.abc import Collection, Mapping

from podium_engine.definitions.registry import advice_to_run
from podium_engine.model.errors import Unavailable
from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.model.wording import duration_in_words
from podium_engine.runtime.background import Loop
from podium_engine.runtime.circuits.breakers import Breakers
from podium_engine.runtime.jobs.runner import JobRunner
from podium_engine.store import due, jobs
from podium_engine.store.database import Database

log = logging.getLogger(__name__)

# By then, a decider that has the type would have taken the job.
_UNTAKEN_MS = 2 * JOB_LEASE_MS
_WARNING_INTERVAL_MS = 10 * 60_000


class JobWatch:
    def __init__(
        self, database: Database, breakers: Breakers, runners: Mapping[str, JobRunner], watched: Collection[str]
    ) -> None:
        """The runners of the `watched` kinds search only when they are woken. The others poll for themselves."""
        self._database = database
        self._breakers = breakers
        self._runners = runners
        self._watched = {kind: runners[kind] for kind in watched}
        self._warned_at: dict[str, int] = {}

    def loops(self) -> list[Loop]:
        taking = (
            Loop(f"Taking {kind} jobs", runner.take_due, runner.wakeup, polls=False)
            if kind in self._watched
            else Loop(f"Taking {kind} jobs", runner.take_due, runner.wakeup, due=due.JOBS)
            for kind, runner in self._runners.items()
        )
        return [*taking, Loop("Looking for due jobs", self.check, due=due.JOBS)]

    async def check(self) -> None:
        try:
            await self._breakers.refresh()
            async with self._database.reading() as connection:
                earliest = await jobs.earliest_by_kind(connection, self._watched)
                now = await connection.now() if earliest else 0
        except Unavailable:
            for runner in self._watched.values():
                runner.was_unavailable = True
            raise
        overdue = {kind: due_at for kind, due_at in earliest.items() if due_at <= now}
        for kind, runner in self._watched.items():
            if kind in overdue or runner.was_unavailable or self._breakers.of_kind(kind):
                runner.wakeup.set()
        for kind in overdue.keys() - self._runners.keys():
            self._warn_if_untaken(kind, overdue[kind], now)

    def _warn_if_untaken(self, kind: str, due_at: int, now: int) -> None:
        if now - due_at >= _UNTAKEN_MS and now - self._warned_at.get(kind, 0) >= _WARNING_INTERVAL_MS:
            self._warned_at[kind] = now
            log.warning(
                "A job of the type %s has waited for %s. This server cannot run it, and no other has taken it. %s",
                kind,
                duration_in_words(now - due_at),
                advice_to_run(kind) or "Install the plugin that adds the type on a decider.",
            )
