"""Finding runs and tasks. Each function returns ids, which `features.runs.queries` loads.

Masked values are excluded in SQL, so that neither the hits nor their count reveals one.
"""

from collections.abc import Collection, Sequence
from typing import Any, get_args

from sqlalchemy import ColumnElement, FromClause, and_, case, exists, literal, or_, select, true

from podium_engine.features.search.index_queries import planned, uses_index
from podium_engine.features.search.model import Clause, Search, Term
from podium_engine.features.search.sql_functions import Classifier, MaskedFields, ShowsText
from podium_engine.features.search.sql_terms import (
    Condition,
    Fields,
    StoredField,
    WithIndexedFields,
    conditions,
    fields_in,
    is_set,
    like,
    like_pattern,
    ordering,
    page,
)
from podium_engine.model.access.limits import Limits
from podium_engine.model.payload import to_text
from podium_engine.model.statuses import OPEN_TASK, OPEN_WORKFLOW, TaskStatus, WorkflowStatus
from podium_engine.store import reading
from podium_engine.store.access.conditions import run_within, task_within
from podium_engine.store.columns import Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions, open_tasks, snapshots, tasks
from podium_engine.store.statements import Query, as_text

_run, _task = executions.c, tasks.c

# Counted from the start of the page. Counting a million tasks would take several times as long as finding the page.
MAX_COUNTED_TASKS = 50_000

# The text match comes first, to avoid parsing the snapshots that mask nothing.
_masks = (
    select(snapshots.c.hash, MaskedFields(snapshots.c.body).label("fields"))
    .where(snapshots.c.body.like('%"maskedFields":["%'))
    .cte("masks")
    .prefix_with("MATERIALIZED")
)
_owner = executions.alias("owner")
_MASK_OF_RUN = (
    select(_masks.c.fields).where(_masks.c.hash == _run.snapshot_hash).correlate(executions).scalar_subquery()
)
_MASK_OF_TASK = (
    select(_masks.c.fields)
    .where(_masks.c.hash == _owner.c.snapshot_hash, _owner.c.id == _task.execution_id)
    .correlate(tasks)
    .scalar_subquery()
)


def _open_reason(reason: ColumnElement[Any], mask: ColumnElement[Any]) -> ColumnElement[Any]:
    """Treat the reason as null in a run that masks any field, because a reason may quote a masked value."""
    return case((reason.is_(None), None), (mask.is_(None), reason))


def _span(start: ColumnElement[Any], end: ColumnElement[Any]) -> StoredField:
    return StoredField(case((and_(start > 0, end > start), end - start), else_=0), kind="number")


def _of_snapshot(condition: Condition) -> Condition:
    return _run.snapshot_hash.in_(select(snapshots.c.hash).where(condition))


def _with_aliases(fields: Fields, **aliases: str) -> Fields:
    return {**fields, **{alias: fields[name] for alias, name in aliases.items()}}


_RUN_FIELDS = _with_aliases(
    {
        "workflowId": StoredField(_run.id, kind="id"),
        "workflowType": StoredField(_run.name, indexed_where=is_set(_run.created_at)),
        "version": StoredField(_run.version, kind="number"),
        "status": StoredField(_run.status, choices=get_args(WorkflowStatus)),
        "correlationId": StoredField(_run.correlation_id),
        "idempotencyKey": StoredField(_run.idempotency_key),
        "rateLimitKey": StoredField(_run.rate_limit_key),
        "parentWorkflowId": StoredField(_run.parent_id, kind="id"),
        "priority": StoredField(_run.priority, kind="number"),
        "startTime": StoredField(_run.created_at, kind="time"),
        "updateTime": StoredField(_run.updated_at, kind="time"),
        "endTime": StoredField(_run.ended_at, kind="time"),
        "executionTime": _span(_run.created_at, _run.ended_at),
        "createdBy": StoredField(_run.created_by),
        "event": StoredField(_run.event),
        "reasonForIncompletion": StoredField(_open_reason(_run.reason, _MASK_OF_RUN)),
        "classifier": StoredField(Classifier(snapshots.c.body), reach=_of_snapshot),
    },
    workflowName="workflowType",
    workflowVersion="version",
    createTime="startTime",
    modifiedTime="updateTime",
)
WORKFLOW_FIELDS = WithIndexedFields(_RUN_FIELDS, _run.id)
_FIELDS_OF_OWNER = _with_aliases(
    {
        "workflowType": WORKFLOW_FIELDS["workflowType"],
        "correlationId": WORKFLOW_FIELDS["correlationId"],
        "workflowPriority": WORKFLOW_FIELDS["priority"],
    },
    workflowName="workflowType",
)
_TASK_FIELDS = _with_aliases(
    {
        "taskId": StoredField(_task.id, kind="id"),
        "taskType": StoredField(_task.task_type),
        "taskDefName": StoredField(_task.def_name),
        "referenceTaskName": StoredField(_task.ref + _task.suffix),
        "status": StoredField(_task.status, choices=get_args(TaskStatus)),
        "workflowId": StoredField(_task.execution_id, kind="id"),
        **_FIELDS_OF_OWNER,
        "scheduledTime": StoredField(_task.scheduled_at, kind="time"),
        "startTime": StoredField(_task.started_at, kind="time"),
        "updateTime": StoredField(_task.updated_at, kind="time"),
        "endTime": StoredField(_task.ended_at, kind="time"),
        "executionTime": _span(_task.started_at, _task.ended_at),
        "queueWaitTime": _span(_task.scheduled_at, _task.started_at),
        "retryCount": StoredField(_task.retry_count, kind="number"),
        "workerId": StoredField(_task.worker_id),
        "domain": StoredField(_task.domain),
        "subWorkflowId": StoredField(_task.child_id, kind="id"),
        "reasonForIncompletion": StoredField(_open_reason(_task.reason, _MASK_OF_TASK)),
    },
    taskReferenceName="referenceTaskName",
    modifiedTime="updateTime",
)
TASK_FIELDS = WithIndexedFields(_TASK_FIELDS, _task.execution_id)


async def find_workflows(connection: Connection, search: Search) -> tuple[int, list[str]]:
    search = search._replace(terms=await planned(connection, search.terms))
    query = select(as_text(_run.id)).where(*run_conditions(search.terms, search.free_text, search.limits))
    order = await _workflow_order(connection, search)
    return await _ids(connection, query, order, search, *await _page_end(connection, query, search))


def run_conditions(terms: Sequence[Term], free_text: str | None, limits: Limits) -> list[Condition]:
    """Return what a run must satisfy to be found. The terms must come from `planned`."""
    return [
        *conditions(terms, WORKFLOW_FIELDS),
        *([_run_mentions(free_text)] if free_text else []),
        *run_within(limits),
    ]


def _run_mentions(text: str) -> Condition:
    names = (like(column, f"*{text}*") for column in (_run.id, _run.name, _run.correlation_id, _run.idempotency_key))
    own = _mentions(text, _run.reason, (_run.input, _run.output, _run.variables), _MASK_OF_RUN)
    return or_(*names, own, exists().where(_task.execution_id == _run.id, _task_mentions(text)))


async def _page_end(connection: Connection, query: Query, search: Search) -> list[Condition]:
    """Return a lower bound on the start times in the page, for a search over several workflow types or statuses.

    No index orders those together, so without the bound every hit would be fetched and sorted. The bound is read from
    the index alone.
    """
    several = (term for term in search.terms if isinstance(term, Clause) and len(term.values) > 1)
    is_newest_first = search.order in ({}, {"startTime": True})
    reads_more = search.free_text or uses_index(search.terms)
    if search.size and is_newest_first and not reads_more and any(map(_has_timed_index, several)):
        times = query.with_only_columns(_run.created_at).order_by(_run.created_at.desc())
        last = await connection.run(times.offset(min(search.start + search.size, 2**31) - 1).limit(1))
        return [_run.created_at >= time for (time,) in last]
    return []


def _has_timed_index(clause: Clause) -> bool:
    return clause.field in ("workflowType", "workflowName", "status") and not clause.is_negated


async def find_workflows_by_tasks(connection: Connection, search: Search) -> tuple[int, list[str]]:
    """Find the runs that have a matching task. The terms and free text apply to one task, and the order to its run."""
    search = search._replace(terms=await planned(connection, search.terms))
    owners = _matching_tasks(_task.execution_id, search, ()).correlate(None)
    query = select(as_text(_run.id)).where(_run.id.in_(owners), *run_within(search.limits))
    return await _ids(connection, query, await _workflow_order(connection, search), search)


async def find_tasks(connection: Connection, search: Search) -> tuple[int, list[str]]:
    search = search._replace(terms=await planned(connection, search.terms))
    # Task ids ascend with time, so sorting by id gives the newest first without another index.
    order = ordering(_ending_with(search.order, "taskId"), TASK_FIELDS)
    query = _matching_tasks(as_text(_task.id), search, search.order).where(*task_within(search.limits))
    if removed := await reading.runs_being_removed(connection):
        query = query.where(_task.execution_id.not_in(removed))
    total, rows = await page(connection, query, order, search, most_counted=MAX_COUNTED_TASKS)
    return total, [row[0] for row in rows]


async def find_correlated(
    connection: Connection,
    names: Collection[str],
    correlation_ids: Collection[str],
    *,
    closed_too: bool,
    limit: int,
    limits: Limits,
) -> list[str]:
    query = select(as_text(_run.id)).where(
        _run.correlation_id.in_(correlation_ids), _run.name.in_(names), *run_within(limits)
    )
    query = query if closed_too else query.where(_run.status.in_(sorted(OPEN_WORKFLOW)))
    return [row[0] for row in await connection.run(query.order_by(_run.created_at, _run.id).limit(limit))]


async def find_running(
    connection: Connection, name: str, version: int, start: int, end: int, limit: int, limits: Limits
) -> list[str]:
    query = select(as_text(_run.id)).where(
        _run.name == name,
        _run.version == version,
        _run.status.in_(sorted(OPEN_WORKFLOW)),
        is_set(_run.created_at),
        _run.created_at >= start if start else true(),
        _run.created_at <= end if end else true(),
        *run_within(limits),
    )
    return [row[0] for row in await connection.run(query.order_by(_run.created_at, _run.id).limit(limit))]


async def _ids(
    connection: Connection, query: Query, order: Sequence[ColumnElement[Any]], search: Search, *bounds: Condition
) -> tuple[int, list[str]]:
    total, rows = await page(connection, query, order, search, *bounds)
    return total, [row[0] for row in rows]


async def _workflow_order(connection: Connection, search: Search) -> list[ColumnElement[Any]]:
    """An open run has no `executionTime` yet, so it is sorted by how long it has lasted."""
    fields = _RUN_FIELDS
    if "executionTime" in search.order:
        end = case((_run.ended_at > 0, _run.ended_at), else_=literal(await connection.now(), Number))
        fields = {**fields, "executionTime": _span(_run.created_at, end)}
    return ordering(_ending_with(search.order, "startTime", "workflowId"), fields)


def _ending_with(order: dict[str, bool], *tie_breakers: str) -> dict[str, bool]:
    """Append tie-breakers in the direction of the last sort field, or descending if there is none."""
    descends = next(reversed(order.values()), True)
    return order | {name: descends for name in tie_breakers if name not in order}


def _matching_tasks(selected: ColumnElement[Any], search: Search, sorted_by: Collection[str]) -> Query:
    source: FromClause = tasks
    if _FIELDS_OF_OWNER.keys() & {*fields_in(search.terms), *sorted_by}:
        source = tasks.join(executions, _run.id == _task.execution_id)
    query = select(selected).select_from(source).where(*conditions(search.terms, TASK_FIELDS))
    if any(isinstance(term, Clause) and _asks_for_open_tasks(term) for term in search.terms):
        query = query.where(_task.id.in_(select(open_tasks.c.task_id)))
    if text := search.free_text:
        columns = (_task.id, _task.execution_id, _task.task_type, _task.def_name, _task.ref, _task.worker_id)
        query = query.where(or_(*(like(column, f"*{text}*") for column in columns), _task_mentions(text)))
    return query


def _asks_for_open_tasks(clause: Clause) -> bool:
    """Whether the queue table can serve this clause. A task's status has no index, since it changes at every step."""
    return (clause.field, clause.test, clause.is_negated) == ("status", "in", False) and set(clause.values) <= OPEN_TASK


def _task_mentions(text: str) -> Condition:
    return _mentions(text, _task.reason, (_task.input, _task.output), _MASK_OF_TASK)


def _mentions(
    text: str, reason: ColumnElement[Any], payloads: Sequence[ColumnElement[Any]], mask: ColumnElement[Any]
) -> Condition:
    """Match text in a reason or in payloads.

    A payload is parsed only if it contains the text and its run masks fields.
    """
    as_stored, pattern = to_text(text)[1:-1], literal(like_pattern(f"*{text}*"))
    in_payloads = (
        case((like(payload, f"*{as_stored}*"), or_(mask.is_(None), ShowsText(payload, mask, pattern))), else_=False)
        for payload in payloads
    )
    return or_(like(_open_reason(reason, mask), f"*{text}*"), *in_payloads)
