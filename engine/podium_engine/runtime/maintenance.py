"""Periodic cleanup of the queue tables."""

from podium_engine.runtime.background import Loop
from podium_engine.runtime.commit.loop import CommitLoop
from podium_engine.store import due, queues
from podium_engine.store.database import Database

_VACUUM_AFTER_CLOSED_TASKS = 10_000
_FORGET_EVERY_SECONDS = 30


class Maintenance:
    def __init__(self, database: Database, commit_loop: CommitLoop) -> None:
        self._database = database
        self._commit_loop = commit_loop

    def loops(self) -> list[Loop]:
        loops = [Loop("Deleting expired rate-limit rows", self._forget_hand_outs, due=due.HAND_OUTS)]
        if self._database.is_shared:
            loops.append(Loop("Vacuuming queues", self._vacuum_queues, kind="core", due=[self._needs_vacuum]))
        return loops

    def _needs_vacuum(self) -> bool:
        return self._commit_loop.closed_task_count >= _VACUUM_AFTER_CLOSED_TASKS

    async def _vacuum_queues(self) -> None:
        if self._needs_vacuum():
            self._commit_loop.closed_task_count = 0
            await self._database.vacuum_queues()

    async def _forget_hand_outs(self) -> float:
        async with self._database.transaction() as connection:
            await queues.forget_hand_outs(connection)
        return _FORGET_EVERY_SECONDS
