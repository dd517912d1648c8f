"""Periodic cleanup of the queue tables."""

from podium_engine.runtime.background import ON_USE, Loop
from podium_engine.runtime.commit.loop import CommitLoop
from podium_engine.runtime.dead_rows import DeadRows
from podium_engine.runtime.namespaces.standby import Standby
from podium_engine.store import due, queues
from podium_engine.store.database import Database

_VACUUM_AFTER_CLOSED_TASKS = 10_000
_FORGET_EVERY_SECONDS = 30


class Maintenance:
    def __init__(self, database: Database, commit_loop: CommitLoop, standby: Standby) -> None:
        self._database = database
        self._commit_loop = commit_loop
        self._dead_rows = DeadRows(database, standby)
        self._vacuumed_horizon: str | None = None

    def loops(self) -> list[Loop]:
        loops = [Loop("Deleting expired rate-limit rows", self._forget_hand_outs, due=due.HAND_OUTS)]
        if self._database.is_shared:
            loops.append(Loop("Vacuuming queues", self._vacuum_queues, kind="core", due=[self._needs_vacuum]))
            loops.append(Loop("Skipping dead rows", self._dead_rows.step, kind="core", due=[ON_USE]))
        return loops

    def _needs_vacuum(self) -> bool:
        # A second vacuum beside the same snapshot would read every dead row, and remove none.
        is_useless = self._vacuumed_horizon is not None and self._dead_rows.horizon == self._vacuumed_horizon
        return self._commit_loop.closed_task_count >= _VACUUM_AFTER_CLOSED_TASKS and not is_useless

    async def _vacuum_queues(self) -> None:
        if self._needs_vacuum():
            self._commit_loop.closed_task_count, self._vacuumed_horizon = 0, self._dead_rows.horizon
            await self._database.vacuum_queues()

    async def _forget_hand_outs(self) -> float:
        async with self._database.transaction() as connection:
            await queues.forget_hand_outs(connection)
        return _FORGET_EVERY_SECONDS
