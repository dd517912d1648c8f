"""Finding and leasing jobs. A job is deleted by the decision that consumes its result, or that stops needing it.

A job's `attempts` counts the current attempt, and earlier ones that were lost when their server died.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, literal_column, select

from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.model.records import Job, JobKind
from podium_engine.store.bounds import heads
from podium_engine.store.columns import Id, Name, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import jobs
from podium_engine.store.statements import Insert, Lookup, Query, as_text, columns_of


class DueJob(NamedTuple):
    """A job without its payload."""

    id: str
    root_id: str
    peer: str
    size: int
    due_at: int


def _due(
    kind: ColumnElement[str], since: ColumnElement[int], now: ColumnElement[int], count: ColumnElement[int]
) -> Query:
    due = select(*map(as_text, jobs.c[DueJob._fields])).where(jobs.c.kind == kind, jobs.c.due_at.between(since, now))
    return due.order_by(jobs.c.due_at).limit(count)


class Grouping:
    """The look-ups on one of the indexes that group a kind's jobs. `start` sorts before every group."""

    def __init__(self, column: ColumnElement[str], start: str) -> None:
        self.start = start
        self._column = column
        self.groups = Lookup(self._groups, Name, column.type, Number, Number)
        self.due = Lookup(self._due, Name, column.type, Number, Number, Number)

    def _groups(
        self, kind: ColumnElement[str], after: ColumnElement[str], since: ColumnElement[int], count: ColumnElement[int]
    ) -> Query:
        """Skip from each group to the next with one index probe. DISTINCT would read every job."""

        def next_after(previous: ColumnElement[str]) -> ColumnElement[str]:
            later = select(self._column).where(jobs.c.kind == kind, self._column > previous, jobs.c.due_at >= since)
            return later.order_by(self._column).limit(literal_column("1")).correlate_except(jobs).scalar_subquery()

        first: Query = select(next_after(after).label("name"), literal_column("1").label("number"))
        found = first.cte("found", recursive=True, nesting=True)
        step = select(next_after(found.c.name), found.c.number + 1)
        found = found.union_all(step.where(found.c.name.is_not(None), found.c.number < count))
        return select(as_text(found.c.name)).where(found.c.name.is_not(None))

    def _due(self, kind: ColumnElement[str], group: ColumnElement[str], *rest: ColumnElement[Any]) -> Query:
        # This is a range, so that only the index of this grouping gives the order. With an equality, Postgres may
        # filter `jobs_by_due`, and so read the jobs of every other group.
        due = _due(kind, *rest).where(self._column.between(group, group))
        return due.order_by(None).order_by(self._column, jobs.c.due_at)


def _earliest_by_kind(after: ColumnElement[str]) -> Query:
    """Two index probes for each kind that has jobs, however many it has."""

    def first(column: ColumnElement[Any], condition: ColumnElement[bool]) -> ColumnElement[Any]:
        ordered = select(column).where(condition).order_by(jobs.c.kind, jobs.c.due_at)
        return ordered.limit(literal_column("1")).correlate_except(jobs).scalar_subquery()

    start: Query = select(first(jobs.c.kind, jobs.c.kind > after).label("name"))
    found = start.cte("found", recursive=True, nesting=True)
    is_kind = found.c.name.is_not(None)
    found = found.union_all(select(first(jobs.c.kind, jobs.c.kind > found.c.name)).where(is_kind))
    return select(found.c.name, first(jobs.c.due_at, jobs.c.kind == found.c.name)).where(found.c.name.is_not(None))


EARLIEST_BY_KIND = Lookup(_earliest_by_kind, Name)
OLDEST = Lookup(_due, Name, Number, Number, Number)
BY_ROOT = Grouping(jobs.c.root_id, "00000000-0000-0000-0000-000000000000")
BY_PEER = Grouping(jobs.c.peer, "")
LOCK = Lookup(lambda job_id: select(*columns_of(jobs)).where(jobs.c.id == job_id).with_for_update(skip_locked=True), Id)
_EXISTS = Lookup(lambda job_id: select(jobs.c.due_at).where(jobs.c.id == job_id), Id)
_LEASE = Insert(jobs, on_conflict="update", unchanged_if_empty=("payload",))


async def earliest_by_kind(connection: Connection, kinds: Collection[str]) -> dict[str, int]:
    """Return when the first job of each kind is due. Other kinds than `kinds`, and later jobs, may be left out."""
    if not connection.bounds.may_list_keys(heads.JOBS):
        now = await connection.now()
        keys = [(kind, connection.bounds.of(heads.JOBS, kind), now, 1) for kind in kinds]
        found = (await connection.fetch({OLDEST: keys}))[OLDEST]
        return {kind: DueJob(*rows[0]).due_at for kind, rows in zip(kinds, found, strict=True) if rows}
    return {row[0]: row[1] for row in await connection.find(EARLIEST_BY_KIND, "")}


async def oldest(connection: Connection, kind: JobKind, now: int, count: int) -> list[DueJob]:
    return [
        DueJob(*row) for row in await connection.find(OLDEST, kind, connection.bounds.of(heads.JOBS, kind), now, count)
    ]


async def groups_after(
    connection: Connection, kind: JobKind, after: Mapping[Grouping, str], count: int
) -> dict[Grouping, list[str]]:
    """Return, in order, the next `count` root runs and peers that have jobs."""
    since = connection.bounds.of(heads.JOBS, kind)
    found = await connection.fetch({grouping.groups: [(kind, last, since, count)] for grouping, last in after.items()})
    return {grouping: sorted(name for (name,) in found[grouping.groups][0]) for grouping in after}


async def oldest_of(
    connection: Connection, kind: JobKind, now: int, groups: Mapping[Grouping, Sequence[str]], count: int
) -> list[DueJob]:
    """Return the oldest due jobs of each group. The groups of one grouping share `count` equally."""
    since = connection.bounds.of(heads.JOBS, kind)
    wanted = {
        grouping.due: [(kind, name, since, now, max(1, count // len(names))) for name in names]
        for grouping, names in groups.items()
    }
    return [DueJob(*row) for by_key in (await connection.fetch(wanted)).values() for rows in by_key for row in rows]


async def lease(
    connection: Connection,
    ids: Collection[str],
    now: int,
    is_new_attempt: Callable[[Job], bool],
    *,
    takes_over: bool = True,
) -> list[Job]:
    """Lease those of the jobs that are still due, and that no other transaction has locked.

    Without `takes_over`, a job whose lease has expired is left to the server that held it.
    """
    found = await connection.fetch({LOCK: list(zip(ids))})
    due = [job for rows in found[LOCK] for row in rows if (job := Job(*row)).due_at <= now]
    due = [job for job in due if takes_over or not job.attempts]
    leased = [job._replace(due_at=now + JOB_LEASE_MS, attempts=job.attempts + is_new_attempt(job)) for job in due]
    await connection.write([(_LEASE, [job._replace(payload="") for job in leased])])
    return leased


async def deleted(connection: Connection, ids: Sequence[str]) -> list[str]:
    found = await connection.fetch({_EXISTS: list(zip(ids))})
    return [job_id for job_id, rows in zip(ids, found[_EXISTS], strict=True) if not rows]
