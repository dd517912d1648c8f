"""Previewing, creating, reading, cancelling and removing bulk jobs."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from podium_engine.features.bulk import queries, selection
from podium_engine.features.bulk.model import (
    MAX_REASON_LENGTH,
    BulkJobView,
    BulkPreview,
    BulkRequest,
    BulkResultView,
    Cursor,
    Job,
    JobStatus,
    Result,
    RunOutcome,
    TaskCount,
    counts_view,
    job_view,
    shown_counts,
    shown_outcome,
)
from podium_engine.features.bulk.runner import RUNS_PER_SLICE, BulkRunner, end_early
from podium_engine.features.bulk.turns import Turns
from podium_engine.features.recovery.service import Recoveries
from podium_engine.features.search.model import SearchResult
from podium_engine.features.search.service import Searches
from podium_engine.features.secrets.service import Vault
from podium_engine.model.access.limits import Limits
from podium_engine.model.errors import Busy, Conflict, Invalid, NotFound, Violation
from podium_engine.model.records import is_id, receipt_key
from podium_engine.model.wire import name_problem
from podium_engine.runtime.background import Expiry, Loop
from podium_engine.runtime.commands import Commands, request_limits
from podium_engine.store import due, keys
from podium_engine.store.database import Connection, Database

PREVIEW_SECONDS = 10.0
DELETED_PER_BATCH = 1000
_MAX_TASKS_LISTED = 100
_REMOVAL_PAUSE_SECONDS = 60.0
_BETWEEN_BATCHES_SECONDS = 0.02
_MAX_WAITS_FOR_KEY = 100
_DAY_MS = 86_400_000


class BulkJobs:
    def __init__(
        self,
        database: Database,
        commands: Commands,
        recoveries: Recoveries,
        searches: Searches,
        vault: Vault,
        keep_days: Callable[[], float | None],
    ) -> None:
        self._searches = searches
        self._database = database
        self._commands = commands
        self._recoveries = recoveries
        self._vault = vault
        self._keep_days = keep_days
        self.runner = BulkRunner(database, commands, recoveries, vault)

    def loops(self) -> list[Loop]:
        return [
            Loop("Running bulk jobs", self.runner.step, self.runner.wakeup, due=due.BULK_JOBS),
            Loop(
                "Removing old bulk jobs",
                self.remove_old,
                delay_seconds=_REMOVAL_PAUSE_SECONDS,
                due=[Expiry(due.OLDEST_BULK_JOB, self._keep_days)],
            ),
        ]

    async def preview(self, request: BulkRequest, sample_size: int) -> BulkPreview:
        """Count the matches, and give the oldest a turn that changes nothing."""
        _check(request)
        criteria = selection.criteria_of(request, _limits())
        await self._searches.wait_for_index(criteria.terms)
        async with self._database.searching() as connection:
            now, matched = await connection.now(), await queries.count_matches(connection, criteria)
            found = await queries.matches(connection, criteria, Cursor(), now, sample_size)
        job = self._new_job(request, None, None, now)
        turns = Turns(self._database, self._commands, self._recoveries, job, criteria, is_dry_run=True)
        sample, results = selection.add_matches(job, found), list[Result]()
        deadline = time.monotonic() + PREVIEW_SECONDS
        for start in range(0, len(sample), RUNS_PER_SLICE):
            if (seconds := deadline - time.monotonic()) > 0:
                results += await turns.take(sample[start : start + RUNS_PER_SLICE], seconds)
        return BulkPreview(
            preview_time=now,
            matched=matched,
            sampled=len(results),
            counts=counts_view(Counter(each.outcome for each in results)),
            results=[BulkResultView(each.run_id, each.outcome, each.detail) for each in results],
            **{
                name: [TaskCount(*each) for each in counts.most_common(_MAX_TASKS_LISTED)]
                for name, counts in turns.tasks.items()
            },
        )

    async def create(self, request: BulkRequest, idempotency_key: str | None, actor: str | None) -> BulkJobView:
        """Store a job with its first slice of matches, so that a query that is too slow is refused at once."""
        _check(request)
        if idempotency_key and (problem := name_problem(idempotency_key)):
            raise Invalid.at("idempotencyKey", problem)
        criteria, request = selection.criteria_of(request, _limits()), await self._without_secrets(request)
        async with self._database.reading() as connection:
            job = self._new_job(request, idempotency_key or None, actor, await connection.now())
            is_repeat = idempotency_key and await queries.keyed_job(connection, idempotency_key)
        if not is_repeat:
            await self._searches.wait_for_index(criteria.terms)
        found = [] if is_repeat else await selection.next_matches(self._database, job, criteria)
        rows = selection.add_matches(job, found)
        if not rows:
            job.end("COMPLETED", job.created_at)
        async with self._database.transaction() as connection:
            if idempotency_key and (earlier := await _lock_key(connection, idempotency_key)):
                if not _may_see(earlier):
                    raise Conflict(f"The idempotency key {idempotency_key!r} has been used. Give this job its own.")
                if earlier.request != request:
                    raise Conflict(
                        f"The idempotency key {idempotency_key!r} has been used for another request, which made the "
                        f"bulk job {earlier.id}. Give this one its own key."
                    )
                return job_view(earlier)
            if is_repeat:
                raise Busy(f"The bulk job with the idempotency key {idempotency_key!r} has just expired. Try again.")
            await queries.save(connection, job, rows)
        self.runner.wakeup.set()
        return job_view(job)

    async def get(self, job_id: str) -> BulkJobView:
        async with self._database.reading() as connection:
            return job_view(await self._job(connection, job_id))

    async def page(self, status: JobStatus | None, start: int, size: int) -> SearchResult[BulkJobView]:
        async with self._database.searching() as connection:
            total, jobs = await queries.page_of_jobs(
                connection, status, await self._kept_since(connection), start, size, _limits()
            )
        return SearchResult(total, list(map(job_view, jobs)))

    async def results(
        self, job_id: str, outcome: RunOutcome | None, run_id: str | None, start: int, size: int
    ) -> SearchResult[BulkResultView]:
        async with self._database.searching() as connection:
            job = await self._job(connection, job_id)
            if run_id is not None:
                rows = await queries.results_for_run(connection, job_id, run_id) if is_id(run_id) else []
                rows = [row for row in rows if outcome in (None, shown_outcome(job, row.outcome))]
                total, rows = len(rows), rows[start : start + size]
            else:
                total = shown_counts(job).get(outcome, 0) if outcome else job.progress.selected
                stored = "PENDING" if outcome == "CANCELED" else outcome
                rows = await queries.page_of_results(connection, job_id, stored, start, size) if start < total else []
        return SearchResult(
            total, [BulkResultView(row.run_id, shown_outcome(job, row.outcome), row.detail) for row in rows]
        )

    async def cancel(self, job_id: str, actor: str | None) -> BulkJobView:
        """A job with a slice under way is CANCELING until that slice has ended."""
        async with self._database.transaction() as connection:
            job, now = await self._job(connection, job_id, locks=True), await connection.now()
            if job.status in ("COMPLETED", "FAILED"):
                raise Conflict(f"The bulk job {job_id} has ended as {job.status}, so it cannot be cancelled.")
            if job.status in ("SELECTING", "RUNNING"):
                job.status, job.canceled_by, job.due_at = "CANCELING", actor, now
                if job.leased_until <= now:
                    await end_early(connection, job, "CANCELED")
                else:
                    await queries.save(connection, job)
        return job_view(job)

    async def remove_old(self) -> float:
        async with self._database.transaction() as connection:
            has_more = await queries.delete_some_ended(
                connection, await self._kept_since(connection), DELETED_PER_BATCH
            )
        return _BETWEEN_BATCHES_SECONDS if has_more else _REMOVAL_PAUSE_SECONDS

    async def _without_secrets(self, request: BulkRequest) -> BulkRequest:
        redactor = await self._vault.redactor_of_all()
        reason = request.reason and redactor.text(request.reason)[:MAX_REASON_LENGTH]
        query, free_text = redactor.data(request.query), redactor.data(request.free_text)
        return replace(request, query=query, free_text=free_text, reason=reason)

    def _new_job(self, request: BulkRequest, key: str | None, actor: str | None, now: int) -> Job:
        job_id = self._commands.new_id()
        return Job(
            id=job_id,
            idempotency_key=key,
            request=request,
            created_by=actor,
            created_at=now,
            due_at=now,
            limits=_limits(),
        )

    async def _kept_since(self, connection: Connection) -> int:
        days = self._keep_days()
        return 0 if days is None else max(await connection.now() - round(days * _DAY_MS), 0)

    async def _job(self, connection: Connection, job_id: str, *, locks: bool = False) -> Job:
        job = await queries.job(connection, job_id, locks=locks) if is_id(job_id) else None
        # An expired job is not shown, since some of its results may have been deleted.
        if not job or not _may_see(job) or (job.ended_at and job.ended_at < await self._kept_since(connection)):
            raise NotFound(f"No such bulk job found by id: {job_id}")
        return job


def _limits() -> Limits:
    return request_limits.get()._replace(namespaces=None)


def _may_see(job: Job) -> bool:
    """A limited caller sees only the jobs that were made with the same limits."""
    return not _limits().is_partial or job.limits == _limits()


def _check(request: BulkRequest) -> None:
    violations = [
        Violation(name, f"applies only to the action {' or '.join(actions)}.")
        for name, actions, is_given in (
            ("latestDefinition", ["retry", "restart"], request.latest_definition),
            ("resumeSubworkflowTasks", ["retry"], not request.resume_subworkflow_tasks),
            ("resetVariables", ["restart"], request.reset_variables),
            ("reason", ["terminate"], request.reason is not None),
            ("triggerFailureWorkflow", ["terminate"], request.trigger_failure_workflow),
        )
        if is_given and request.action not in actions
    ]
    criteria = selection.criteria_of(request)
    if not (criteria.terms or criteria.free_text or request.all):
        violations.append(Violation("query", 'is empty, which matches every run. If that is meant, add "all": true.'))
    if violations:
        raise Invalid(violations)


async def _lock_key(connection: Connection, idempotency_key: str) -> Job | None:
    """Lock an idempotency key, and return the job that has it."""
    for _ in range(_MAX_WAITS_FOR_KEY):
        if await keys.try_lock(connection, [receipt_key("bulk job", idempotency_key)]):
            return await queries.keyed_job(connection, idempotency_key)
        await asyncio.sleep(_BETWEEN_BATCHES_SECONDS)
    raise Busy(f"Another request with the idempotency key {idempotency_key!r} is under way. Try again.")
