"""Finding HUMAN tasks. The queries for a page count their matches, so run them on a search connection."""

import re
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from podium_engine.definitions.human.state import HUMAN_LABEL, OVERDUE_LABEL, assignee_labels, excluded_label
from podium_engine.features.human_tasks.model import Filter
from podium_engine.features.search.model import Search
from podium_engine.features.search.sql_terms import page
from podium_engine.model.payload import Payload, to_text
from podium_engine.model.statuses import TaskStatus, WorkflowStatus
from podium_engine.store.access.conditions import task_with_id_within
from podium_engine.store.columns import Id, Name
from podium_engine.store.database import Connection
from podium_engine.store.history import StoredEvent, events_from
from podium_engine.store.schema import decided_tasks, executions, open_tasks, task_labels, tasks
from podium_engine.store.schema.history import history_events, history_payloads
from podium_engine.store.statements import ByteLength, Lookup, Query, as_text

# How many of the latest decisions a list covers, before its filters.
MAX_DECIDED = 10_000
# How many of a run's newest attempts with one reference are searched for a given iteration or item.
_MAX_SAME_REFERENCE = 200
# How many of the latest rows of a run's history are searched for discarded attempts, and how many matches are read.
_MAX_SEARCHED_ROWS = 1000
_MAX_DECODED_ROWS = 50
_SUFFIX_START = re.compile(r"__[0-9]+(?=(?:__[0-9]+)*$)")

_run, _task = executions.c, tasks.c
_row, _former = history_events.c, history_payloads.c


class RunBrief(NamedTuple):
    id: str
    name: str
    version: int
    status: WorkflowStatus
    correlation_id: str | None
    snapshot_hash: str
    starters: str | None
    parent_task_id: str | None
    # 0 if no recovery has touched the run.
    generation: int


class Attempt(NamedTuple):
    id: str
    execution_id: str
    ref: str
    suffix: str
    status: TaskStatus
    retried_id: str | None
    child_id: str | None

    @property
    def name(self) -> str:
        return self.ref + self.suffix


_BRIEF = Lookup(lambda run_id: select(*map(as_text, _run[RunBrief._fields])).where(_run.id == run_id), Id)
_ATTEMPT = Lookup(lambda task_id: select(*map(as_text, _task[Attempt._fields])).where(_task.id == task_id), Id)
_NEWEST = Lookup(
    lambda run_id, ref: (
        select(as_text(_task.id), _task.suffix, _task.seq)
        .where(_task.execution_id == run_id, _task.ref == ref)
        .order_by(_task.seq.desc())
        .limit(_MAX_SAME_REFERENCE)
    ),
    Id,
    Name,
)


async def open_ids(connection: Connection, wanted: Filter, start: int, size: int) -> tuple[int, list[str]]:
    """Return the number of matching tasks and the ids of one page of them, oldest first."""
    # The first set of labels is read from the index. The others are probed for each task that it gives.
    first, *others = _required_labels(wanted) or [[HUMAN_LABEL]]
    task_id = task_labels.c.task_id
    conditions = [task_labels.c.label.in_(first), *(_has_label(labels) for labels in others)]
    conditions += task_with_id_within(task_id, wanted.limits)
    if len(first) > 1:
        # A task that has several of these labels counts once, under the lowest.
        conditions.append(task_labels.c.label == _lowest_label(first))
    if wanted.person:
        conditions.append(~_has_label([excluded_label(wanted.person.name)]))
    if wanted.is_overdue is False:
        conditions.append(~_has_label([OVERDUE_LABEL]))
    if wanted.workflow_name is not None:
        # This is a subquery, because for a join the planner might scan a whole table.
        run_id = select(open_tasks.c.execution_id).where(open_tasks.c.task_id == task_id).correlate(task_labels)
        conditions.append(_is_under(wanted.workflow_name, run_id.scalar_subquery()))
    query: Query = select(as_text(task_id)).where(*conditions)
    total, rows = await page(connection, query, [task_id], Search((), None, {}, start, size))
    return total, [row[0] for row in rows]


async def decided_ids(connection: Connection, wanted: Filter, start: int, size: int) -> tuple[int, list[str]]:
    """Return the number of matching tasks and the ids of one page of them, the latest decision first."""
    every = decided_tasks.c
    latest = select(decided_tasks).order_by(every.ended_at.desc(), every.task_id.desc()).limit(MAX_DECIDED).subquery()
    # The tasks of a large run that has been removed are deleted later.
    version = select(_run.version).where(_run.id == latest.c.execution_id).scalar_subquery()
    conditions: list[ColumnElement[bool]] = [
        version.is_not(None),
        *task_with_id_within(latest.c.task_id, wanted.limits),
    ]
    if wanted.person:
        answerer = select(_task.worker_id).where(_task.id == latest.c.task_id).scalar_subquery()
        conditions.append(answerer == wanted.person.name)
    if wanted.workflow_name is not None:
        run_id = select(latest.c.execution_id).correlate(latest)
        conditions.append(_is_under(wanted.workflow_name, run_id.scalar_subquery()))
    query: Query = select(as_text(latest.c.task_id)).where(*conditions)
    order = [latest.c.ended_at.desc(), latest.c.task_id.desc()]
    total, rows = await page(connection, query, order, Search((), None, {}, start, size))
    return total, [row[0] for row in rows]


async def briefs(connection: Connection, run_ids: Collection[str]) -> dict[str, RunBrief]:
    found = await connection.fetch({_BRIEF: [(each,) for each in run_ids]}) if run_ids else {}
    return {row[0]: RunBrief(*row) for rows in found.get(_BRIEF, ()) for row in rows}


async def attempts(connection: Connection, task_ids: Collection[str]) -> dict[str, Attempt]:
    found = await connection.fetch({_ATTEMPT: [(each,) for each in task_ids]}) if task_ids else {}
    return {row[0]: Attempt(*row) for rows in found.get(_ATTEMPT, ()) for row in rows}


async def newest_named(connection: Connection, run_id: str, name: str) -> str | None:
    """Return the id of this run's newest attempt with this reference and loop suffix."""
    # A reference may itself end like a suffix.
    refs = [name, *(name[: each.start()] for each in _SUFFIX_START.finditer(name))]
    found = (await connection.fetch({_NEWEST: [(run_id, ref) for ref in refs]}))[_NEWEST]
    same = (row for ref, rows in zip(refs, found, strict=True) for row in rows if ref + row[1] == name)
    return newest[0] if (newest := max(same, key=lambda row: row[2], default=None)) else None


async def events_naming(connection: Connection, run_id: str, text: str) -> list[StoredEvent]:
    """Return the recent events of the task with this id, or of the tasks with this name, newest first."""
    own = select(_row.id, _row.events).where(_row.execution_id == run_id)
    recent = own.order_by(_row.id.desc()).limit(_MAX_SEARCHED_ROWS).subquery().c
    # Unlike LIKE, this needs no escaping and means the same on both databases.
    mentions = func.replace(recent.events, to_text(text), "") != recent.events
    rows = await connection.run(
        select(recent.events).where(mentions).order_by(recent.id.desc()).limit(_MAX_DECODED_ROWS)
    )
    return [event for row in rows for event in reversed(events_from(row[0])) if text in (event.task_id, event.name)]


def end_time(discarding: StoredEvent, events: list[StoredEvent]) -> int:
    ends = (each.at for each in events if each.kind == "ended" and each.task_id == discarding.task_id)
    return next(ends, discarding.at)


async def discarded_output(connection: Connection, run_id: str, discarding: StoredEvent, max_bytes: int) -> Payload:
    is_wanted = (_former.execution_id == run_id) & (_former.id == discarding.payloads_id)
    rows = await connection.run(select(_former.output).where(is_wanted, ByteLength(_former.output) <= max_bytes))
    return Payload(rows[0][0] if rows else "")


def _is_under(name: str, run_id: ColumnElement[str]) -> ColumnElement[bool]:
    """Test whether this run, or one above it, is of the named workflow."""
    above = select(run_id.label("id")).cte("above", recursive=True, nesting=True)
    parent_id = select(_run.parent_id).where(_run.id == above.c.id).scalar_subquery()
    # UNION ends the search if runs that share children by idempotency key form a cycle.
    above = above.union(select(parent_id).where(above.c.id.is_not(None)))
    its_name = select(_run.name).where(_run.id == above.c.id).scalar_subquery()
    return select(func.count()).select_from(above).where(its_name == name).scalar_subquery() > 0


def _required_labels(wanted: Filter) -> list[list[str]]:
    """Return sets of labels. A task must have one label from each."""
    sets = [
        assignee_labels([wanted.user], []) if wanted.user is not None else [],
        assignee_labels([], [wanted.group]) if wanted.group is not None else [],
        assignee_labels([wanted.person.name], wanted.person.groups) if wanted.person else [],
        [OVERDUE_LABEL] if wanted.is_overdue else [],
    ]
    return list(filter(None, sets))


def _has_label(labels: list[str]) -> ColumnElement[bool]:
    return _lowest_label(labels).is_not(None)


def _lowest_label(labels: list[str]) -> ColumnElement[str]:
    """Build a subquery for the lowest of these labels that the outer row's task has."""
    own = task_labels.alias().c
    return (
        select(func.min(own.label)).where(own.task_id == task_labels.c.task_id, own.label.in_(labels)).scalar_subquery()
    )
