"""Finding out which runs and tasks are within a caller's limits."""

from collections.abc import Collection
from itertools import islice

from sqlalchemy import and_, case, literal, select, true

from podium_engine.model.access.limits import Limits
from podium_engine.model.records import is_id
from podium_engine.model.statuses import OPEN_WORKFLOW
from podium_engine.store.access.conditions import run_within, task_with_id_within, task_within
from podium_engine.store.columns import Number
from podium_engine.store.database import Connection
from podium_engine.store.lineage import IS_OPEN_IN_TREE
from podium_engine.store.queues import is_in_range, ready_ranges
from podium_engine.store.schema import executions, open_tasks, tasks
from podium_engine.store.statements import as_text

_IDS_AT_ONCE = 1000
_run, _open = executions.c, open_tasks.c


async def runs_within(connection: Connection, run_ids: Collection[str], limits: Limits) -> dict[str, bool]:
    """Return whether each of these runs is within the limits. One that does not exist is left out."""
    is_within = case((and_(true(), *run_within(limits)), literal(1, Number)), else_=literal(0, Number))
    found: dict[str, bool] = {}
    wanted = filter(is_id, run_ids)
    while some := list(islice(wanted, _IDS_AT_ONCE)):
        rows = await connection.run(select(as_text(_run.id), is_within).where(_run.id.in_(some)))
        found |= {run_id: bool(flag) for run_id, flag in rows}
    return found


async def has_open_run_outside(connection: Connection, root_id: str, limits: Limits) -> bool:
    outside = select(_run.version).where(_run.root_id == root_id, IS_OPEN_IN_TREE, ~and_(true(), *run_within(limits)))
    return bool(await connection.run(outside.limit(1)))


async def first_ready(connection: Connection, queue: str, limits: Limits, count: int) -> list[str]:
    """Return the ids of a queue's first tasks within the limits. This reads past all the others before them."""
    status = select(_run.status).where(_run.id == _open.execution_id).scalar_subquery()
    query = select(as_text(_open.task_id)).where(
        _open.queue == queue,
        _open.ready_at.is_not(None),
        *task_with_id_within(_open.task_id, limits),
        status.in_(sorted(OPEN_WORKFLOW)),
    )
    ordered = query.order_by(_open.queue, _open.rank, _open.ready_at, _open.task_id)
    found: list[str] = []
    for part in ready_ranges(connection, queue):
        if len(found) < count:
            within = ordered.where(is_in_range(*(literal(each, Number) for each in part)))
            found += [task_id for (task_id,) in await connection.run(within.limit(count - len(found)))]
    return found


async def has_task_within(connection: Connection, run_id: str, limits: Limits) -> bool:
    return bool(
        await connection.run(select(tasks.c.seq).where(tasks.c.execution_id == run_id, *task_within(limits)).limit(1))
    )
