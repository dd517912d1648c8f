"""Quarantining a run that repeatedly fails to load, to save, or to decide in time.

The decider never sees errors of loading and saving, so theirs is the only change to a run's status that it does not
make.
"""

import logging
import time
from collections.abc import Callable

from podium_engine.decider.controls import fault_reason
from podium_engine.decider.loading import Target
from podium_engine.model.commands import JobDone, ScriptsDone, Wake
from podium_engine.runtime.commit.pending import Committed, PendingCommand
from podium_engine.store import runs
from podium_engine.store.database import Database
from podium_engine.store.saving import save

log = logging.getLogger(__name__)

FAULTS_IN_A_ROW = 3
_MAX_RUNS_COUNTED = 10_000
# A decision that takes this long and does not commit counts against its run. Postgres ends a transaction that is idle
# for too long, which the commit loop cannot tell from an outage.
SLOW_DECISION_SECONDS = 5.0
_SLOW_TRIES = 2


class DecisionTooSlow(Exception):
    pass


class SlowDecisions:
    """Counts the slow decisions of each run that began from the same stored state, and so did not commit."""

    def __init__(self) -> None:
        # By run id: a hash of that state, the number of tries, and the seconds of the last one.
        self._tries: dict[str, tuple[int, int, float]] = {}

    def note(self, target: Target, seconds: float) -> None:
        if seconds >= SLOW_DECISION_SECONDS:
            count = self._count(target)
            self._tries[target.run_id] = _state_of(target), count + 1, seconds
            if len(self._tries) > _MAX_RUNS_COUNTED:
                del self._tries[next(iter(self._tries))]

    def failing_check(self, target: Target) -> Callable[[], bool] | None:
        """After too many tries, return a time check that raises.

        The decider then applies the run's commands, and quarantines it in place of performing its next action.
        """
        if not self._tries or (count := self._count(target)) < _SLOW_TRIES:
            return None
        seconds = self._tries[target.run_id][2]

        def check() -> bool:
            raise DecisionTooSlow(f"Its next step takes {seconds:.0f} seconds, and failed to commit {count} times.")

        return check

    def _count(self, target: Target) -> int:
        tries = self._tries.get(target.run_id)
        return tries[1] if tries and tries[0] == _state_of(target) else 0


def _state_of(target: Target) -> int:
    if not target.loaded or target.loaded.is_new:
        return 0
    execution = target.loaded.execution
    return hash((execution.status, execution.updated_at, execution.progress))


def is_runs_own_work(entry: PendingCommand) -> bool:
    """Whether it is a timer, a mailbox message or a job's result, which would be retried for ever.

    Other commands do not count against the run, because the request or message may itself be at fault.
    """
    return not entry.is_request and isinstance(entry.command, Wake | JobDone | ScriptsDone)


class Faults:
    def __init__(self, database: Database, report: Callable[[Committed], None]) -> None:
        self._report = report
        self._database = database
        self._counts: dict[str, tuple[int, str]] = {}

    def count(self, run_id: str, fault: Exception, *, times: int = 1) -> None:
        earlier, _ = self._counts.pop(run_id, (0, ""))
        self._counts[run_id] = earlier + times, fault_reason(fault)
        if len(self._counts) > _MAX_RUNS_COUNTED:
            del self._counts[next(iter(self._counts))]

    def forget(self, run_id: str) -> None:
        self._counts.pop(run_id, None)

    def has_any(self) -> bool:
        return bool(self._counts)

    async def quarantine(self) -> None:
        for run_id, (count, reason) in list(self._counts.items()):
            if count >= FAULTS_IN_A_ROW:
                await self._quarantine(run_id, reason)

    async def _quarantine(self, run_id: str, reason: str) -> None:
        began_at = time.monotonic()
        async with self._database.transaction() as connection:
            changes = await runs.quarantine(connection, run_id, reason)
            await save(connection, changes)
        self.forget(run_id)
        if changes.events:
            log.error("Workflow %s: %s", run_id, reason, extra={"workflow_id": run_id})
            self._report(Committed([], changes, changes.events, time.monotonic() - began_at))
