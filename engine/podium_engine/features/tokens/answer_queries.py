"""The rows of kept answers, and the attempts that say where a task is in its tree."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, select

from podium_engine.store.columns import Id, Name
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions, tasks
from podium_engine.store.schema.tokens import kept_answers
from podium_engine.store.statements import Insert, Lookup, Query, as_text


class Attempt(NamedTuple):
    """An attempt, with what is needed of its run."""

    ref: str
    suffix: str
    generation: int
    scheduled_at: int
    run_id: str
    run_generation: int
    run_retried_at: int
    parent_task_id: str | None
    # When the attempt that this one retries ended.
    earlier_ended_at: int | None


def _attempt(task_id: ColumnElement[str]) -> Query:
    earlier, run = tasks.alias("earlier"), executions.c
    return select(
        *tasks.c["ref", "suffix", "generation", "scheduled_at"],
        as_text(run.id).label("run_id"),
        run.generation.label("run_generation"),
        run.retried_at,
        as_text(run.parent_task_id),
        select(earlier.c.ended_at).where(earlier.c.id == tasks.c.retried_id).scalar_subquery().label("ended_at"),
    ).where(tasks.c.id == task_id, run.id == tasks.c.execution_id)


_ATTEMPT = Lookup(_attempt, Id)
_STATUS = Lookup(lambda task_id: select(tasks.c.status).where(tasks.c.id == task_id), Id)
_RUN = Lookup(lambda run_id: select(executions.c.version).where(executions.c.id == run_id), Id)
_ANSWER = Lookup(
    lambda key: select(as_text(kept_answers.c.task_id), kept_answers.c.output).where(kept_answers.c.key == key), Name
)
_KEEP = Insert(kept_answers, on_conflict="update")


async def with_those_above(connection: Connection, task_id: str | None) -> list[Attempt]:
    found: dict[str, Attempt] = {}
    # Runs that share children by idempotency key can form a cycle.
    while task_id and task_id not in found and (rows := await connection.find(_ATTEMPT, task_id)):
        found[task_id] = attempt = Attempt(*rows[0])
        task_id = attempt.parent_task_id
    return list(found.values())


async def answer(connection: Connection, key: str) -> tuple[str | None, str] | None:
    """Return the id of the task that got the answer, if one did, and the output."""
    return next(((task_id, output) for task_id, output in await connection.find(_ANSWER, key)), None)


async def keep(connection: Connection, key: str, run_id: str, task_id: str, output: str) -> None:
    if await connection.find(_RUN, run_id):
        is_open = any(status == "IN_PROGRESS" for (status,) in await connection.find(_STATUS, task_id))
        await connection.write([(_KEEP, [(key, run_id, task_id if is_open else None, output)])])
