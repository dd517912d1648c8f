"""The runs above a HUMAN task, and the attempts at the same task that retries or recoveries there have replaced."""

from collections.abc import Sequence
from typing import NamedTuple

from podium_engine.features.human_tasks import queries
from podium_engine.features.human_tasks.queries import Attempt, RunBrief
from podium_engine.model.access.limits import allows
from podium_engine.model.statuses import DECIDED_TASK
from podium_engine.runtime.commands import request_limits
from podium_engine.store.database import Connection
from podium_engine.store.history import StoredEvent

MAX_PARENTS = 20
# The look-ups for one task's earlier attempts.
_MAX_LOOKUPS = 60


class Level(NamedTuple):
    """A run, and its attempt that is the HUMAN task or waits for it."""

    run: RunBrief
    attempt: Attempt


async def levels_of(connection: Connection, task_ids: Sequence[str]) -> dict[str, list[Level]]:
    """Return each task's own level and then those of its parents, nearest first.

    A run that has been removed, or that is outside the caller's limits, ends the list.
    """
    workflows = request_limits.get().workflows
    found: dict[str, list[Level]] = {}
    wanted = {task_id: task_id for task_id in task_ids}
    for _ in range(MAX_PARENTS + 1):
        attempts = await queries.attempts(connection, set(wanted.values()))
        runs = await queries.briefs(connection, {each.execution_id for each in attempts.values()})
        above = {}
        for task_id, attempt_id in wanted.items():
            attempt = attempts.get(attempt_id)
            if attempt and (run := runs.get(attempt.execution_id)) and allows(workflows, run.name):
                found.setdefault(task_id, []).append(Level(run, attempt))
                if run.parent_task_id:
                    above[task_id] = run.parent_task_id
        if not (wanted := above):
            break
    return found


class Earlier(NamedTuple):
    """A decided attempt. One that has been discarded has the event that tells so, and its end time."""

    id: str
    run_id: str
    discarding: StoredEvent | None = None
    ended_at: int = 0


async def earlier_attempts(connection: Connection, levels: list[Level], limit: int) -> list[Earlier]:
    """Return the earlier attempts at the task that someone decided, newest first."""
    search = _Search(connection, levels)
    for height, (run, attempt) in enumerate(levels):
        await search.follow_retries(height, attempt.retried_id)
        await search.read_history(height, run)
    # Ids ascend with time. For a task that has ended, the history may also have later attempts.
    older = (each for each in search.found if each.id < levels[0].attempt.id)
    return sorted(older, key=lambda each: each.id, reverse=True)[:limit]


class _Search:
    """A height is an index of `levels`. An attempt that is replaced at one height takes with it everything below."""

    def __init__(self, connection: Connection, levels: list[Level]) -> None:
        self._connection = connection
        self._levels = levels
        self._seen = {each.id for level in levels for each in level}
        self._lookups_left = _MAX_LOOKUPS
        self.found: list[Earlier] = []

    def _may_visit(self, any_id: str) -> bool:
        if any_id in self._seen or self._lookups_left <= 0:
            return False
        self._seen.add(any_id)
        self._lookups_left -= 1
        return True

    async def follow_retries(self, height: int, attempt_id: str | None) -> None:
        while attempt_id and self._may_visit(attempt_id):
            if not (attempt := (await queries.attempts(self._connection, [attempt_id])).get(attempt_id)):
                return
            if height:
                await self._enter(height - 1, attempt.child_id)
            elif attempt.status in DECIDED_TASK:
                self.found.append(Earlier(attempt.id, attempt.execution_id))
            attempt_id = attempt.retried_id

    async def read_history(self, height: int, run: RunBrief) -> None:
        if not run.generation:
            return
        events = await queries.events_naming(self._connection, run.id, self._levels[height].attempt.name)
        for event in events:
            if height:
                await self._enter(height - 1, event.child_id)
            elif event.task_id and was_decided(event) and self._may_visit(event.task_id):
                self.found.append(Earlier(event.task_id, run.id, event, queries.end_time(event, events)))

    async def _enter(self, height: int, run_id: str | None) -> None:
        if (
            run_id
            and self._may_visit(run_id)
            and (run := (await queries.briefs(self._connection, [run_id])).get(run_id))
        ):
            name = self._levels[height].attempt.name
            await self.follow_retries(height, await queries.newest_named(self._connection, run_id, name))
            await self.read_history(height, run)


def was_decided(event: StoredEvent) -> bool:
    return event.kind == "discarded" and event.task_type == "HUMAN" and event.status in DECIDED_TASK
