"""Status queries for callers that wait for a run. They take no locks and load no payloads."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, select, true

from podium_engine.model.statuses import OPEN_TASK, WorkflowStatus
from podium_engine.store.columns import Id, Name
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions, open_tasks, tasks
from podium_engine.store.statements import Lookup, Query, as_text, probe


class Version(NamedTuple):
    """A value that changes with every decision that opens or ends one of the run's tasks."""

    status: WorkflowStatus
    progress: str


class TaskState(NamedTuple):
    seq: int
    task_id: str
    run_id: str
    kind: str
    status: str
    due_at: int
    child_id: str | None


_task_state = select(
    *(as_text(tasks.c[name]) for name in ("seq", "id", "execution_id", "kind", "status", "due_at", "child_id"))
)
_waits_and_children = _task_state.where(tasks.c.id == open_tasks.c.task_id, tasks.c.kind.in_(["SUB_WORKFLOW", "WAIT"]))


def _open_on_postgres(run: ColumnElement[str]) -> Query:
    task = probe(_waits_and_children)
    return select(task).select_from(open_tasks.join(task, true())).where(open_tasks.c.execution_id == run)


def _last_ended(run: ColumnElement[str], ref: ColumnElement[str], suffix: ColumnElement[str]) -> Query:
    named = (tasks.c.execution_id == run, tasks.c.ref == ref, suffix.is_(None) | (tasks.c.suffix == suffix))
    return _task_state.where(*named, tasks.c.status.not_in(sorted(OPEN_TASK))).order_by(tasks.c.seq.desc()).limit(1)


_VERSION = Lookup(lambda run: select(executions.c.status, executions.c.progress).where(executions.c.id == run), Id)
_CREATED_AT = Lookup(lambda run: select(executions.c.created_at).where(executions.c.id == run), Id)
_OPEN_RUN = Lookup(lambda: select(executions.c.status).where(executions.c.status.in_(("RUNNING", "PAUSED"))).limit(1))
_OPEN = Lookup(
    lambda run: _waits_and_children.where(open_tasks.c.execution_id == run), Id, on_postgres=_open_on_postgres
)
_ENDED = Lookup(_last_ended, Id, Name, Name)


async def versions(connection: Connection, run_ids: Collection[str]) -> dict[str, Version]:
    found = await connection.fetch({_VERSION: [(each,) for each in run_ids]})
    return {each: Version(*rows[0]) for each, rows in zip(run_ids, found[_VERSION], strict=True) if rows}


async def created_at(connection: Connection, run_id: str) -> int | None:
    return next((row[0] for row in await connection.find(_CREATED_AT, run_id)), None)


async def task_states(
    connection: Connection, run_ids: Collection[str], refs: Collection[tuple[str, str | None]]
) -> list[TaskState]:
    """Return the runs' open WAIT and SUB_WORKFLOW tasks, and the last ended attempt of each of `refs`.

    Each of `refs` is a reference name and a loop suffix, or None for any suffix.
    """
    found = await connection.fetch(
        {_OPEN: [(each,) for each in run_ids], _ENDED: [(each, *ref) for each in run_ids for ref in refs]}
    )
    return sorted(TaskState(*row) for results in found.values() for rows in results for row in rows)


async def has_open_run(connection: Connection) -> bool:
    return bool(await connection.find(_OPEN_RUN))
