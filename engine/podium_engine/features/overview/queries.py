"""Counts over many runs, for operators. These queries can be slow, so run them on a search connection."""

from collections import Counter, defaultdict
from typing import NamedTuple

from sqlalchemy import exists, func, select, true, union

from podium_engine.features.search.sql_terms import is_set
from podium_engine.model.messages import FOR_HANDLERS
from podium_engine.model.statuses import OPEN_WORKFLOW
from podium_engine.store import lineage
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions, outbox, workflow_defs
from podium_engine.store.statements import as_text

# The most runs that each query for recent failures reads.
FAILURE_SAMPLE = 5000

_FAILED = ("FAILED", "TIMED_OUT")
_run = executions.c


class Failures(NamedTuple):
    name: str
    runs: int
    newest_id: str
    # Failed sub-workflows that have been replaced. They are not among `runs`.
    replaced: int


class FailingSink(NamedTuple):
    sink: str
    messages: int
    most_tries: int
    # The last error of a message that no task waits for. A task's error is not used, as it may quote a masked value.
    error: str | None
    # A run whose EVENT task is waiting for this sink.
    run_id: str | None


async def what_exists(connection: Connection) -> tuple[bool, bool]:
    """Return whether any definition exists, and whether any run does."""
    [(definitions, runs)] = await connection.run(select(exists(workflow_defs.select()), exists(select(_run.id))))
    return bool(definitions), bool(runs)


async def open_by_status(connection: Connection) -> dict[str, int]:
    counts = select(_run.status, func.count()).where(_run.status.in_(sorted(OPEN_WORKFLOW))).group_by(_run.status)
    return {row[0]: row[1] for row in await connection.run(counts)}


async def open_by_version(connection: Connection, name: str | None) -> list[tuple[str, int, int, int]]:
    """Return the numbers of running and of paused runs for each workflow name and version."""
    counts = (func.count().filter(_run.status == status) for status in ("RUNNING", "PAUSED"))
    wanted = (_run.status.in_(sorted(OPEN_WORKFLOW)), true() if name is None else _run.name == name)
    query = select(_run.name, _run.version, *counts).where(*wanted).group_by(_run.name, _run.version)
    return sorted((row[0], row[1], row[2], row[3]) for row in await connection.run(query))


async def newest_quarantined(connection: Connection) -> str | None:
    query = select(as_text(_run.id)).where(_run.status == "PAUSED", _run.reason.is_not(None))
    return next((row[0] for row in await connection.run(query.order_by(_run.created_at.desc()).limit(1))), None)


async def recent_failures(connection: Connection, since: int) -> list[Failures]:
    """Count, by workflow, the runs that failed after `since` and are still failed. The highest count comes first.

    Only a sample is read: the most recently started failures and the most recently ended runs. A sub-workflow that has
    been replaced needs no attention, and is left out.
    """
    columns = (_run.id, _run.name, _run.status, _run.ended_at, _run.parent_id)
    samples = [select(*columns).where(_run.status == status).order_by(_run.created_at.desc()) for status in _FAILED]
    samples.append(select(*columns).where(is_set(_run.ended_at)).order_by(_run.ended_at.desc()))
    seen = (sample.limit(FAILURE_SAMPLE).subquery().c for sample in samples)
    failed = (
        select(each.name, as_text(each.id), each.parent_id.is_not(None)).where(
            each.status.in_(_FAILED), each.ended_at >= since
        )
        for each in seen
    )
    rows = await connection.run(union(*failed))
    replaced = await lineage.replaced(connection, [run_id for _, run_id, is_child in rows if is_child])
    by_name, totals = defaultdict(list), Counter(name for name, _, _ in rows)
    for name, run_id, _ in rows:
        if run_id not in replaced:
            by_name[name].append(run_id)
    found = (Failures(name, len(ids), max(ids), totals[name] - len(ids)) for name, ids in by_name.items())
    return sorted(found, key=lambda each: (-each.runs, each.name))


async def still_ended(connection: Connection, since: int) -> tuple[int | None, int | None]:
    """Count the runs that ended after `since` and are now completed, and those that are now failed or timed out.

    A count is None if it would take reading more than a sample.
    """
    ended = select(_run.status).where(_run.ended_at >= since, is_set(_run.ended_at)).limit(FAILURE_SAMPLE).subquery().c
    counts = Counter({row[0]: row[1] for row in await connection.run(select(*ended, func.count()).group_by(*ended))})
    if counts.total() < FAILURE_SAMPLE:
        return counts["COMPLETED"], sum(counts[status] for status in _FAILED)
    # Among many ended runs, the failed ones may still be few.
    failed = select(_run.ended_at).where(_run.status.in_(_FAILED)).limit(FAILURE_SAMPLE).subquery().c
    [(read, recent)] = await connection.run(select(func.count(), func.count().filter(failed.ended_at >= since)))
    return None, recent if read < FAILURE_SAMPLE else None


async def failing_sinks(connection: Connection) -> list[FailingSink]:
    """Return the sinks with failed deliveries.

    An interrupted attempt leaves no error, so a second attempt counts too.
    """
    has_failed = outbox.c.last_error.is_not(None) | (outbox.c.attempts > 1)
    error = func.max(outbox.c.last_error).filter(outbox.c.task_id.is_(None))
    run_id = func.min(as_text(outbox.c.execution_id)).filter(outbox.c.task_id.is_not(None), has_failed)
    query = select(outbox.c.sink, func.count(), func.max(outbox.c.attempts), error, run_id).group_by(outbox.c.sink)
    failing = query.where(~outbox.c.sink.startswith(FOR_HANDLERS)).having(func.count().filter(has_failed) > 0)
    return sorted(FailingSink(*row) for row in await connection.run(failing))
