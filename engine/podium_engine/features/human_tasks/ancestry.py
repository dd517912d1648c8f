"""The runs above a HUMAN task, and the attempts at the same task that retries in any of them have replaced."""

from collections.abc import Sequence
from typing import NamedTuple

from podium_engine.features.human_tasks import queries
from podium_engine.features.human_tasks.queries import Attempt, RunBrief
from podium_engine.store.database import Connection

MAX_PARENTS = 20
# The look-ups for one task's earlier attempts.
_MAX_LOOKUPS = 60


class Level(NamedTuple):
    """A run, and its attempt that is the HUMAN task or waits for it."""

    run: RunBrief
    attempt: Attempt


async def levels_of(connection: Connection, task_ids: Sequence[str]) -> dict[str, list[Level]]:
    """Return each task's own level and then those of its parents, nearest first. A removed run ends the list."""
    found: dict[str, list[Level]] = {}
    wanted = {task_id: task_id for task_id in task_ids}
    for _ in range(MAX_PARENTS + 1):
        attempts = await queries.attempts(connection, set(wanted.values()))
        runs = await queries.briefs(connection, {each.execution_id for each in attempts.values()})
        above = {}
        for task_id, attempt_id in wanted.items():
            if (attempt := attempts.get(attempt_id)) and (run := runs.get(attempt.execution_id)):
                found.setdefault(task_id, []).append(Level(run, attempt))
                if run.parent_task_id:
                    above[task_id] = run.parent_task_id
        if not (wanted := above):
            break
    return found


async def earlier_ids(connection: Connection, levels: list[Level], limit: int) -> list[str]:
    """Return the ids of earlier attempts at the task that someone decided, newest first."""
    found: list[str] = []
    # Each entry is a level and an attempt there. A retry at one level replaces everything below it.
    pending = [(height, level.attempt.retried_id) for height, level in enumerate(levels) if level.attempt.retried_id][
        ::-1
    ]
    seen = {level.attempt.id for level in levels}
    for _ in range(_MAX_LOOKUPS):
        if not pending or len(found) >= limit:
            break
        height, attempt_id = pending.pop()
        if attempt_id in seen or not (attempt := (await queries.attempts(connection, [attempt_id])).get(attempt_id)):
            continue
        seen.add(attempt_id)
        if attempt.retried_id:
            pending.append((height, attempt.retried_id))
        if not height and attempt.status in queries.DECIDED:
            found.append(attempt.id)
        elif height and attempt.child_id:
            inner_id = await queries.newest_like(connection, attempt.child_id, levels[height - 1].attempt)
            pending += [(height - 1, inner_id)] if inner_id else []
    return found
