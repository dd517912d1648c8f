"""Giving each run of a slice its turn: deciding whether the job acts on it, acting, and naming the outcome.

A preview takes the same turns, but sends nothing and keeps its receipts in memory.
"""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from podium_engine.decider.bulk import BeingTerminated, RunChanged, bulk_key, changed_by
from podium_engine.features.bulk import queries
from podium_engine.features.bulk.model import BulkAction, Job, Result, RunOutcome
from podium_engine.features.bulk.queries import Criteria, RunNow
from podium_engine.features.recovery.service import Recoveries
from podium_engine.features.search.index_queries import planned
from podium_engine.model.commands import BulkCommand, BulkTurn, Pause, Recover, Resume, Terminate
from podium_engine.model.errors import Conflict, Full, Invalid, PodiumError, Unavailable
from podium_engine.model.payload import storable
from podium_engine.model.recovery import Restart, Retry
from podium_engine.model.statuses import OPEN_WORKFLOW
from podium_engine.runtime.commands import Commands
from podium_engine.store import lineage
from podium_engine.store.database import Connection, Database

log = logging.getLogger(__name__)

C = TypeVar("C", bound=BulkCommand)

_RECOVERIES = ("retry", "restart")
# Each recovery is planned on a database connection, so only a few run at once. Other actions share their commits.
_RECOVERIES_AT_ONCE = 4
# A run that has changed under this many commands in a row is left for a later slice.
_MAX_TRIES = 3
_MAX_DETAIL_LENGTH = 2000
_UNSUCCESSFUL = {"FAILED", "TIMED_OUT", "TERMINATED"}
_ACCEPTED_STATUSES: dict[BulkAction, Collection[str]] = {
    "retry": _UNSUCCESSFUL,
    "restart": _UNSUCCESSFUL | {"COMPLETED"},
    "terminate": OPEN_WORKFLOW | _UNSUCCESSFUL,
    "pause": OPEN_WORKFLOW,
    "resume": {"PAUSED"},
}
_PARTICIPLES = {
    "retry": "retried",
    "restart": "restarted",
    "terminate": "terminated",
    "pause": "paused",
    "resume": "resumed",
}


class Verdict(NamedTuple):
    outcome: RunOutcome
    detail: str | None = None


_REOPENED = Verdict("SKIPPED", "It has been reopened since it was selected.")


class Seen(NamedTuple):
    """A run as its turn finds it."""

    # None if it has been removed.
    now: RunNow | None
    # The run, and then its ancestors.
    chain: list[str]
    # For each of those that the job has changed, the run whose turn that was.
    changed_with: dict[str, str]

    @property
    def cause(self) -> str | None:
        """The run in whose turn the job changed this one, or else its nearest ancestor that it changed."""
        return next((self.changed_with[each] for each in self.chain if each in self.changed_with), None)


def verdict_without_acting(action: BulkAction, selected: Result, seen: Seen) -> Verdict | None:
    """Return the outcome of a run that the job must not act on, or None."""
    run, cause = seen.now, seen.cause
    if cause == selected.run_id:
        return Verdict("APPLIED")
    if not run:
        return Verdict("SKIPPED", "It has been removed.")
    if action == "restart":
        # An ancestor's restart starts its own children. Restarting this one too would do the work twice.
        if restarted := next((each for each in seen.chain if seen.changed_with.get(each) == each), None):
            return Verdict("COVERED", f"It is discarded by the restart of {restarted}, which is above it.")
        if run.generation != selected.generation or selected.run_id in seen.changed_with:
            return _REOPENED
    if action == "retry" and run.generation != selected.generation:
        return _covered(action, cause) if cause else _REOPENED
    if action == "terminate" and run.status == "TERMINATED" and cause:
        return _covered(action, cause)
    if not run.matches:
        return Verdict("SKIPPED", f"It no longer matches the query. It is {run.status}.")
    if (action, run.status) in (("pause", "PAUSED"), ("terminate", "TERMINATED")):
        return Verdict("SKIPPED", f"It is already {run.status}.")
    if run.status not in _ACCEPTED_STATUSES[action]:
        return Verdict("REFUSED", f"It is {run.status}, so it cannot be {_PARTICIPLES[action]}.")
    return None


def _covered(action: BulkAction, cause: str) -> Verdict:
    return Verdict("COVERED", f"It is {_PARTICIPLES[action]} with {cause}, which is in the same tree.")


async def changes_by_job(connection: Connection, job_id: str, run_ids: Collection[str]) -> dict[str, str]:
    """Map each of these runs that the job has changed to the run whose turn that was."""
    answers = await queries.receipt_answers(connection, [bulk_key(job_id, run_id) for run_id in run_ids])
    return {run_id: answer for run_id, answer in zip(run_ids, answers, strict=True) if answer}


class Unanswerable(Unavailable):
    """The job's query names a field that is no longer indexed, so no run can be checked against it."""


async def _as_filters(connection: Connection, criteria: Criteria) -> Criteria:
    try:
        return criteria._replace(terms=await planned(connection, criteria.terms, only_filters=True))
    except Invalid as error:
        raise Unanswerable(f"The query can no longer be answered. {error}") from error


class _LeftToAncestor(Exception):
    """The run's parent depends on it, so the job's retry of an ancestor resumes it, if it has not yet."""


class Turns:
    """The turns of one slice. `job.leased_until` is read for each command, since the lease is renewed meanwhile."""

    def __init__(
        self,
        database: Database,
        commands: Commands,
        recoveries: Recoveries,
        job: Job,
        criteria: Criteria,
        *,
        is_dry_run: bool = False,
    ) -> None:
        self._database = database
        self._commands = commands
        self._recoveries = recoveries
        self._job = job
        self._action = job.request.action
        self._criteria = criteria
        self._is_dry_run = is_dry_run
        # Only for a dry run: the receipts that would have been written, and the tasks of the recoveries by reference.
        self._would_change: dict[str, str] = {}
        self.tasks = {name: Counter[str]() for name in ("will_run", "kept", "discarded", "interrupted", "skipped")}

    async def take(self, selected: Sequence[Result], seconds: float) -> list[Result]:
        """Return the results of the runs that had their turn.

        No turn begins after `seconds`, or after one in the same tree has met an outage or an overloaded server.
        """
        seen, results = await self._read([each.run_id for each in selected]), list[Result]()
        trees: dict[str, list[Result]] = defaultdict(list)
        for each in selected:
            # A pause does not reach sub-workflows, so the runs of a tree need no order.
            trees[each.run_id if self._action in ("pause", "resume") else seen[each.run_id].chain[-1]].append(each)
        deadline = time.monotonic() + seconds

        async def work_through(waiting: Iterator[list[Result]]) -> None:
            for members in waiting:
                is_current = True
                for each in members:
                    if time.monotonic() > deadline:
                        return
                    if not (verdict := await self._turn(each, seen[each.run_id] if is_current else None)):
                        break
                    is_current &= verdict.outcome != "APPLIED"
                    detail = verdict.detail and storable(verdict.detail[:_MAX_DETAIL_LENGTH])
                    results.append(each._replace(outcome=verdict.outcome, detail=detail))
                    # On SQLite a read never suspends, so yield to other requests.
                    await asyncio.sleep(0)

        at_once, waiting = _RECOVERIES_AT_ONCE if self._action in _RECOVERIES else len(trees), iter(trees.values())
        await asyncio.gather(*(work_through(waiting) for _ in range(at_once)))
        return sorted(results)

    async def _read(self, run_ids: list[str]) -> dict[str, Seen]:
        try:
            async with self._database.searching() as connection:
                runs = await queries.runs_now(connection, await _as_filters(connection, self._criteria), run_ids)
                chains = {run_id: [run_id] for run_id in run_ids} | await lineage.chains(connection, run_ids)
                related = {each for chain in chains.values() for each in chain}
                changed = (
                    self._would_change if self._is_dry_run else await changes_by_job(connection, self._job.id, related)
                )
        except Invalid as error:
            # So few runs cannot reach a search's time limit, unless the database is stalled.
            raise Unavailable("The database took too long to read the runs of a bulk job.") from error
        return {
            run_id: Seen(runs.get(run_id), chain, {each: changed[each] for each in chain if each in changed})
            for run_id, chain in chains.items()
        }

    async def _turn(self, selected: Result, seen: Seen | None) -> Verdict | None:
        """Return None if the outcome is not known yet. A later turn then finds the receipt, if there is one."""
        run_id = selected.run_id
        try:
            seen = seen or (await self._read([run_id]))[run_id]
            for _ in range(_MAX_TRIES):
                if verdict := verdict_without_acting(self._action, selected, seen):
                    return verdict
                try:
                    return await self._act(selected, seen)
                except (Unavailable, Full):
                    raise
                except PodiumError as refusal:
                    before, seen = seen, (await self._read([run_id]))[run_id]
                    if seen == before and not isinstance(refusal, RunChanged):
                        return await self._refused(run_id, refusal)
        except (Unavailable, Full):
            return None
        except Exception:
            log.exception("Bulk job %s failed for workflow %s", self._job.id, run_id, extra={"workflow_id": run_id})
            return Verdict("FAILED", "Podium failed to handle this workflow. The server's log has the cause.")
        return None

    async def _refused(self, run_id: str, refusal: PodiumError) -> Verdict:
        if self._action in _RECOVERIES:
            async with self._database.reading() as connection:
                if await lineage.replaced(connection, [run_id]):
                    return Verdict("SKIPPED", str(refusal))
        return Verdict("REFUSED", str(refusal))

    async def _act(self, selected: Result, seen: Seen) -> Verdict:
        run_id, request, cause = selected.run_id, self._job.request, seen.cause
        assert seen.now
        try:
            if self._action in _RECOVERIES:
                await self._recover(selected, seen)
            elif not self._is_dry_run:
                commands: dict[BulkAction, BulkCommand] = {
                    "terminate": Terminate(request.reason, request.trigger_failure_workflow),
                    "pause": Pause(),
                    "resume": Resume(),
                }
                await self._commands.submit(run_id, self._in_turn(commands[self._action], run_id, seen))
            elif self._action == "terminate" and cause and seen.now.status in OPEN_WORKFLOW:
                return _covered(self._action, cause)
            else:
                self._would_change[run_id] = run_id
        except (_LeftToAncestor, BeingTerminated) as why:
            return _covered(self._action, cause) if cause else Verdict("SKIPPED", str(why))
        return Verdict("APPLIED")

    async def _recover(self, selected: Result, seen: Seen) -> None:
        run_id, request, changed = selected.run_id, self._job.request, list[str]()

        def prepare(command: Recover) -> Recover:
            if command.path[-1].generation != selected.generation:
                raise RunChanged(f"Workflow {run_id} has been reopened meanwhile.")
            if command.path[-1].restarts_alone:
                raise Conflict(f"Workflow {run_id} has been replaced or discarded by its parent.")
            if self._action == "retry" and any(planned.run_id in seen.changed_with for planned in command.path):
                raise _LeftToAncestor
            changed[:] = changed_by(command, run_id)
            return self._in_turn(command, run_id, seen)

        operation = (
            Retry(request.resume_subworkflow_tasks, request.latest_definition)
            if self._action == "retry"
            else Restart(request.latest_definition, request.reset_variables)
        )
        preview = await self._recoveries.recover(run_id, operation, is_dry_run=self._is_dry_run, prepare=prepare)
        if self._is_dry_run:
            self._would_change |= dict.fromkeys([*changed, *preview.reopens], run_id)
            for name, counts in self.tasks.items():
                counts.update(task.reference_task_name for task in getattr(preview, name))

    def _in_turn(self, command: C, run_id: str, seen: Seen) -> C:
        assert seen.now
        turn = BulkTurn(self._job.id, run_id, seen.now.status, self._job.leased_until)
        return replace(command, turn=turn, actor=self._job.created_by)
