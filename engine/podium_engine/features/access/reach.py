"""Refusing a caller what is outside their limits. An id that does not exist is refused too, as not found."""

from collections.abc import Collection

from podium_engine.model.access.limits import Limits, allows, outside_limits
from podium_engine.model.errors import Forbidden, PodiumError, no_such_task, no_such_workflow
from podium_engine.model.records import discard_key, is_id
from podium_engine.store import reading, receipts
from podium_engine.store.access import queries
from podium_engine.store.database import Connection, Database


async def refused_runs(database: Database, run_ids: Collection[str], limits: Limits) -> dict[str, PodiumError]:
    if not limits.is_partial:
        return {}
    # A limit on task types reads each run's tasks, which may be many.
    async with (database.reading if limits.task_types is None else database.searching)() as connection:
        found = await queries.runs_within(connection, run_ids, limits)
    return {
        each: outside_limits(f"The run {each}") if each in found else no_such_workflow(each)
        for each in run_ids
        if not found.get(each)
    }


async def require_run(database: Database, run_id: str, limits: Limits) -> None:
    if refusal := (await refused_runs(database, [run_id], limits)).get(run_id):
        raise refusal


async def require_tree(database: Database, run_id: str, limits: Limits) -> None:
    """Require the run, its root, and every open run that the root has led to."""
    await require_run(database, run_id, limits)
    async with database.searching() as connection:
        root_id = run.root if (run := await reading.execution(connection, run_id)) else run_id
        is_root_outside = (await queries.runs_within(connection, [root_id], limits)).get(root_id) is False
        if is_root_outside or await queries.has_open_run_outside(connection, root_id, limits):
            raise Forbidden(f"The tree of the run {run_id} has a run that is outside the caller's limits.")


async def require_task(database: Database, task_id: str, limits: Limits) -> None:
    async with database.reading() as connection:
        run_id, task_type = await _run_and_type(connection, task_id)
        is_within = limits.workflows is None or (
            await queries.runs_within(connection, [run_id], Limits(workflows=limits.workflows))
        ).get(run_id)
    if not (is_within and allows(limits.task_types, task_type)):
        raise outside_limits(f"The task {task_id}")


async def require_files_of(database: Database, run_id: str, limits: Limits) -> None:
    """A worker needs the files of any run in which it has a task, whatever other tasks the run has."""
    try:
        await require_run(database, run_id, limits)
    except Forbidden:
        async with database.searching() as connection:
            if not await queries.has_task_within(connection, run_id, limits):
                raise


async def _run_and_type(connection: Connection, task_id: str) -> tuple[str, str]:
    """The type of an attempt that a recovery has discarded is no longer known, and is given as ""."""
    if is_id(task_id):
        if task := await reading.task(connection, task_id):
            return task.execution_id, task.task_type
        if (receipt := await receipts.find(connection, discard_key(task_id))) and receipt.execution_id:
            return receipt.execution_id, ""
    raise no_such_task(task_id)
