"""Finding open tasks by their queue, type or run, for an operator who wants to see them or act on them."""

from collections.abc import AsyncIterator
from typing import Any

from sqlalchemy import ColumnElement, and_, or_, select

from podium_engine.features.queues.backlog_queries import counting
from podium_engine.model.access.limits import Limits
from podium_engine.model.statuses import OPEN_TASK
from podium_engine.store.access.conditions import task_with_id_within
from podium_engine.store.database import Connection, Database
from podium_engine.store.schema import open_tasks, tasks
from podium_engine.store.statements import Row, as_text

PAGE_SIZE = 200


def _task_has(*conditions: ColumnElement[bool]) -> ColumnElement[Any]:
    """Build a subquery, because for a join the planner might scan the whole tasks table."""
    return select(and_(*conditions)).where(tasks.c.id == open_tasks.c.task_id).scalar_subquery()


def in_queue(database: Database, queue: str) -> AsyncIterator[list[Row]]:
    """Yield pages of (run id, task id) for the tasks that are in the queue now, ready or delayed."""
    return _queued_now(database, open_tasks.c.queue == queue)


def delayed(database: Database, task_type: str) -> AsyncIterator[list[Row]]:
    """Yield pages of (run id, task id) for the delayed tasks of a type, in any domain."""
    may_be_of_type = open_tasks.c.queue.endswith(task_type, autoescape=True)
    return _queued_now(database, and_(may_be_of_type, open_tasks.c.ready_at.is_(None)), tasks.c.task_type == task_type)


async def _queued_now(
    database: Database, of_row: ColumnElement[bool], *of_task: ColumnElement[bool]
) -> AsyncIterator[list[Row]]:
    """No transaction is open between pages. A task that is created or requeued meanwhile is left out."""
    task_id = open_tasks.c.task_id
    async with counting(database) as connection:
        now = await connection.now()
        newest = await connection.run(select(as_text(task_id)).where(of_row).order_by(task_id.desc()).limit(1))
    if not newest:
        return
    was_queued = _task_has(tasks.c.status == "SCHEDULED", tasks.c.updated_at <= now, *of_task)
    rows = select(as_text(open_tasks.c.execution_id), as_text(task_id).label("id"))
    first_page = rows.where(of_row, task_id <= newest[0][0], was_queued).order_by(task_id).limit(PAGE_SIZE)
    query = first_page
    while True:
        async with counting(database) as connection:
            page = await connection.run(query)
        yield page
        if len(page) < PAGE_SIZE:
            return
        query = first_page.where(task_id > page[-1][1])


async def of_type(connection: Connection, name: str, start: int, count: int, limits: Limits) -> list[str]:
    """Return the ids of the open tasks with this type or name, oldest first."""
    matching = _task_has(or_(tasks.c.task_type == name, tasks.c.def_name == name))
    within = task_with_id_within(open_tasks.c.task_id, limits)
    ids = select(as_text(open_tasks.c.task_id).label("id")).where(matching, *within).order_by(open_tasks.c.task_id)
    return [task_id for (task_id,) in await connection.run(ids.offset(start).limit(count))]


async def of_run(connection: Connection, run_id: str) -> dict[str, bool]:
    """Return whether each open task of a run has its queue row, by task id."""
    has_row = select(open_tasks.c.rank).where(open_tasks.c.task_id == tasks.c.id).exists()
    is_open = tasks.c.status.in_(sorted(OPEN_TASK))
    found = await connection.run(select(as_text(tasks.c.id), has_row).where(tasks.c.execution_id == run_id, is_open))
    return {task_id: bool(is_queued) for task_id, is_queued in found}
