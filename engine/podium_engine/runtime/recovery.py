"""Recoveries that are addressed to one run but belong in a descendant. Its parents then reopen by letter."""

from podium_engine.decider.recovery import was_cut_short
from podium_engine.decider.reopening import WAITING_TYPES, standing_failures
from podium_engine.model.commands import Amend, Rerun, Retry
from podium_engine.model.errors import Conflict, Invalid
from podium_engine.model.records import Execution, Task, is_id
from podium_engine.model.requests import RerunWorkflowRequest
from podium_engine.model.statuses import UNSUCCESSFUL_TASK
from podium_engine.runtime.commands import Commands
from podium_engine.runtime.plans import Plans
from podium_engine.runtime.queries import find_execution
from podium_engine.store import reading
from podium_engine.store.database import Connection, Database


async def retry_deepest_failure(database: Database, commands: Commands, plans: Plans, execution_id: str) -> None:
    async with database.reading() as connection:
        while child_id := await _failed_child(connection, plans, execution_id):
            execution_id = child_id
    await commands.submit(execution_id, Retry())


async def _failed_child(connection: Connection, plans: Plans, execution_id: str) -> str | None:
    """The child behind the failure that ended this run, if it has a failure of its own to retry."""
    execution = await find_execution(connection, execution_id)
    failures = await _failures(connection, plans, execution)
    work = (task for task in failures if task.kind not in WAITING_TYPES)
    cause = next((task for task in failures if task.id == execution.failed_task_id and task.child_id), next(work, None))
    # If the child has been removed, the retry belongs here, and starts a new one.
    child = await reading.execution(connection, cause.child_id) if cause and cause.child_id else None
    return child.id if child and await _failures(connection, plans, child) else None


async def is_retryable(connection: Connection, plans: Plans, execution: Execution) -> bool:
    if execution.is_open or execution.status == "COMPLETED":
        return False
    # The usual case, which spares reading every record of a large run.
    cause = await reading.task(connection, execution.failed_task_id) if execution.failed_task_id else None
    if cause and cause.status in UNSUCCESSFUL_TASK:
        return True
    return was_cut_short(execution) or bool(await _failures(connection, plans, execution))


async def _failures(connection: Connection, plans: Plans, execution: Execution) -> list[Task]:
    if execution.is_open:
        return []
    plan = (await plans.get(connection, [execution.snapshot_hash]))[execution.snapshot_hash]
    return standing_failures(plan, await reading.tasks_of(connection, execution.id))


async def rerun(database: Database, commands: Commands, execution_id: str, request: RerunWorkflowRequest) -> None:
    task_id = request.re_run_from_task_id
    owner_id = execution_id
    if task_id:
        async with database.reading() as connection:
            await find_execution(connection, execution_id)
            owner_id = await _owner_under(connection, execution_id, task_id)
    if owner_id != execution_id:
        await commands.submit(execution_id, Amend(request))
        request = RerunWorkflowRequest(re_run_from_task_id=task_id, task_input=request.task_input)
    await commands.submit(owner_id, Rerun(request))


async def _owner_under(connection: Connection, execution_id: str, task_id: str) -> str:
    task = await reading.task(connection, task_id) if is_id(task_id) else None
    ancestor_id = task.execution_id if task else None
    while ancestor_id and ancestor_id != execution_id:
        if not (ancestor := await reading.execution(connection, ancestor_id)):
            raise Invalid.at(
                "reRunFromTaskId", f"Task {task_id} is under workflow {ancestor_id}, which has been removed"
            )
        ancestor_id = ancestor.parent_id
    if not task or not ancestor_id:
        raise Invalid.at("reRunFromTaskId", f"Task {task_id} not found in this workflow or its sub-workflows")
    # Refused here, before the addressed run has been given its new input.
    if (owner := await find_execution(connection, task.execution_id)).is_open:
        raise Conflict(f"Workflow {owner.id} is {owner.status}. Terminate it before you rerun it.")
    return task.execution_id
