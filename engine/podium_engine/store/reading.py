"""Reads for clients. They take no locks."""

from sqlalchemy import select

from podium_engine.model.records import Execution, LogLine, Task
from podium_engine.store.columns import Id
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions, task_logs, tasks
from podium_engine.store.statements import Lookup, columns_of

_EXECUTION = Lookup(lambda run_id: select(*columns_of(executions)).where(executions.c.id == run_id), Id)
_TASKS = Lookup(lambda run_id: select(*columns_of(tasks)).where(tasks.c.execution_id == run_id), Id)
_TASK = Lookup(lambda task_id: select(*columns_of(tasks)).where(tasks.c.id == task_id), Id)
_LOGS = Lookup(lambda task_id: select(*columns_of(task_logs)).where(task_logs.c.task_id == task_id), Id)


async def execution(connection: Connection, execution_id: str) -> Execution | None:
    return next((Execution(*row) for row in await connection.find(_EXECUTION, execution_id)), None)


async def tasks_of(connection: Connection, execution_id: str) -> list[Task]:
    found = (Task(*row) for row in await connection.find(_TASKS, execution_id))
    return sorted(found, key=lambda task: (task.seq, task.id))


async def task(connection: Connection, task_id: str) -> Task | None:
    return next((Task(*row) for row in await connection.find(_TASK, task_id)), None)


async def logs(connection: Connection, task_id: str) -> list[LogLine]:
    return [LogLine(*row[1:]) for row in sorted(await connection.find(_LOGS, task_id), key=lambda row: row[0])]
