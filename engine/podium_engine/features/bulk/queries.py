"""Storing bulk jobs and their results, and reading the runs that they select."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import and_, case, delete, func, literal, select, true, tuple_

from podium_engine.features.bulk.model import BulkRequest, Cursor, Job, JobProgress, JobStatus, Result, RunOutcome
from podium_engine.features.search.index_queries import planned
from podium_engine.features.search.model import Term
from podium_engine.features.search.queries import run_conditions
from podium_engine.model.access.limits import NO_LIMITS, Limits
from podium_engine.model.payload import to_text
from podium_engine.model.statuses import WorkflowStatus
from podium_engine.store.columns import Id, Name, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions, receipts
from podium_engine.store.schema.bulk import bulk_jobs, bulk_results
from podium_engine.store.statements import Insert, Lookup, Row, as_text, columns_of
from podium_engine.views.message_secrets import read_message

_run, _job, _result = executions.c, bulk_jobs.c, bulk_results.c
_jobs, _results = select(*columns_of(bulk_jobs)), select(*columns_of(bulk_results))

_PUT_JOB = Insert(bulk_jobs, on_conflict="update")
_PUT_RESULTS = Insert(bulk_results, on_conflict="update")
_JOB = Lookup(lambda id: _jobs.where(_job.id == id), Id)
_LOCK_JOB = Lookup(lambda id: _jobs.where(_job.id == id).with_for_update(), Id)
_KEYED_JOB = Lookup(lambda key: _jobs.where(_job.idempotency_key == key), Name)
_OPEN_JOBS = Lookup(
    lambda count: (
        select(as_text(_job.id), _job.due_at, as_text(_job.leased_by), _job.leased_until)
        .where(_job.due_at.is_not(None))
        .order_by(_job.due_at)
        .limit(count)
    ),
    Number,
)
_ENDED_JOB = Lookup(
    lambda before: select(as_text(_job.id)).where(_job.ended_at < before).order_by(_job.ended_at).limit(1), Number
)
# The planner may choose the primary key. Without the lower bound, each slice would then read all the earlier results.
_PENDING = Lookup(
    lambda job_id, first, count: (
        _results.where(_result.job_id == job_id, _result.outcome == "PENDING", _result.position >= first)
        .order_by(_result.position)
        .limit(count)
    ),
    Id,
    Number,
    Number,
)
_RECEIPT_ANSWER = Lookup(lambda key: select(receipts.c.answer).where(receipts.c.key == key), Name)


class Criteria(NamedTuple):
    """What a run must match, as in a search."""

    terms: Sequence[Term]
    free_text: str | None
    limits: Limits


class OpenJob(NamedTuple):
    id: str
    due_at: int
    leased_by: str | None
    leased_until: int


class Match(NamedTuple):
    cursor: Cursor
    generation: int


class RunNow(NamedTuple):
    status: WorkflowStatus
    generation: int
    matches: bool


def _job_from(row: Row) -> Job:
    fields = dict(zip(Job.__struct_fields__, row, strict=True))
    fields["request"] = read_message(fields["request"], BulkRequest)
    fields["progress"] = msgspec.json.decode(fields["progress"], type=JobProgress)
    fields["limits"] = msgspec.json.decode(fields["limits"], type=Limits) if fields["limits"] else NO_LIMITS
    return Job(**fields)


async def save(connection: Connection, job: Job, results: Sequence[Result] = ()) -> None:
    fields = msgspec.structs.asdict(job) | {"request": to_text(job.request), "progress": to_text(job.progress)}
    fields["limits"] = to_text(job.limits) if job.limits.is_partial else None
    await connection.write([(_PUT_JOB, [tuple(fields.values())]), (_PUT_RESULTS, results)])


async def job(connection: Connection, job_id: str, *, locks: bool = False) -> Job | None:
    return next(map(_job_from, await connection.find(_LOCK_JOB if locks else _JOB, job_id)), None)


async def keyed_job(connection: Connection, idempotency_key: str) -> Job | None:
    return next(map(_job_from, await connection.find(_KEYED_JOB, idempotency_key)), None)


async def open_jobs(connection: Connection, count: int) -> list[OpenJob]:
    """Return the open jobs that are due first."""
    return sorted((OpenJob(*row) for row in await connection.find(_OPEN_JOBS, count)), key=lambda each: each.due_at)


async def page_of_jobs(
    connection: Connection,
    status: JobStatus | None,
    ended_since: int,
    start: int,
    size: int,
    limits: Limits = NO_LIMITS,
) -> tuple[int, list[Job]]:
    wanted = [func.coalesce(_job.ended_at, ended_since) >= ended_since, _job.status == status if status else true()]
    if limits.is_partial:
        wanted.append(_job.limits == to_text(limits))
    [(total,)] = await connection.run(select(func.count()).select_from(bulk_jobs).where(*wanted))
    rows = await connection.run(_jobs.where(*wanted).order_by(_job.id.desc()).offset(start).limit(size))
    return total, list(map(_job_from, rows))


async def pending(connection: Connection, job: Job, count: int) -> list[Result]:
    return sorted(Result(*row) for row in await connection.find(_PENDING, job.id, job.progress.pending_from, count))


async def page_of_results(
    connection: Connection, job_id: str, outcome: RunOutcome | None, start: int, size: int
) -> list[Result]:
    query = _results.where(_result.job_id == job_id).order_by(_result.position).limit(size)
    query = query.where(_result.outcome == outcome).offset(start) if outcome else query.where(_result.position >= start)
    return [Result(*row) for row in await connection.run(query)]


async def results_for_run(connection: Connection, job_id: str, run_id: str) -> list[Result]:
    query = _results.where(_result.run_id == run_id, _result.job_id == job_id)
    return [Result(*row) for row in await connection.run(query)]


async def delete_some_ended(connection: Connection, before: int, count: int) -> bool:
    """Delete up to `count` results of a job that ended before this time, and the job with its last ones.

    Return whether there was such a job.
    """
    found = await connection.find(_ENDED_JOB, before)
    if found and await connection.find(_LOCK_JOB, job_id := found[0][0]):
        own = _result.job_id == job_id
        last = await connection.run(select(_result.position).where(own).order_by(_result.position.desc()).limit(1))
        first_deleted = last[0][0] + 1 - count if last else 0
        await connection.run(delete(bulk_results).where(own, _result.position >= first_deleted))
        if first_deleted <= 0:
            await connection.run(delete(bulk_jobs).where(_job.id == job_id))
    return bool(found)


async def count_matches(connection: Connection, criteria: Criteria) -> int:
    terms = await planned(connection, criteria.terms)
    query = (
        select(func.count()).select_from(executions).where(*run_conditions(terms, criteria.free_text, criteria.limits))
    )
    total: int = (await connection.run(query))[0][0]
    return total


async def matches(
    connection: Connection, criteria: Criteria, after: Cursor, started_by: int, count: int
) -> list[Match]:
    terms = await planned(connection, criteria.terms)
    order = _run["created_at", "depth", "id"]
    query = (
        select(*map(as_text, order), _run.generation)
        .where(*run_conditions(terms, criteria.free_text, criteria.limits))
        # The first condition repeats part of the second, in the form that the indexes on the start time can serve.
        .where(_run.created_at.between(after.created_at, started_by))
        .where(tuple_(*order) > tuple_(*after, types=[Number, Number, Id]))
        .order_by(*order)
        .limit(count)
    )
    return [Match(Cursor(*row[:3]), row[3]) for row in await connection.run(query)]


async def runs_now(connection: Connection, criteria: Criteria, run_ids: Collection[str]) -> dict[str, RunNow]:
    """Runs that do not exist are left out."""
    # As a filter, the terms could lead the planner to an index in which it would read every match to find these few.
    is_match = case((and_(true(), *run_conditions(*criteria)), literal(1, Number)), else_=literal(0, Number))
    query = select(as_text(_run.id), _run.status, _run.generation, is_match).where(_run.id.in_(run_ids))
    return {row[0]: RunNow(row[1], row[2], bool(row[3])) for row in await connection.run(query)}


async def receipt_answers(connection: Connection, keys: Sequence[str]) -> list[str | None]:
    found = await connection.fetch({_RECEIPT_ANSWER: [(key,) for key in keys]}) if keys else {}
    return [rows[0][0] if rows else None for rows in found.get(_RECEIPT_ANSWER, ())]
