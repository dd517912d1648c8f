"""Applying a workflow's changed `rateLimitConfig` to its open runs.

The change is stored in the transaction that registers the definition, so it survives a crash. The open runs are
reviewed at once, and again later to catch runs that an older transaction had not yet committed.
"""

import asyncio
import contextlib
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import msgspec

from podium_engine.definitions.limits.run_limits import run_limit
from podium_engine.features.run_limits import queries
from podium_engine.model.commands import ReviewPermit
from podium_engine.model.definitions import WorkflowDef
from podium_engine.model.errors import Unavailable
from podium_engine.runtime.background import Background, Loop
from podium_engine.runtime.commands import FOLLOW_UP_SECONDS, Commands
from podium_engine.store import due
from podium_engine.store.database import Connection, Database
from podium_engine.store.definitions import StoredWorkflow, WorkflowKey

# Longer than the idle-transaction timeout on Postgres, so every older transaction has ended by the second review.
_AGAIN_IN_MS = 30_000
_RUNS_AT_ONCE = 100

_Review: TypeAlias = tuple[str, ReviewPermit]


async def record_changes(
    connection: Connection, given: Iterable[WorkflowDef], stored: Mapping[WorkflowKey, StoredWorkflow]
) -> None:
    """Store the limits that have changed.

    `given` are the definitions being registered, and `stored` those they replace.
    """
    changed = []
    for definition in given:
        key = (definition.name, definition.version)
        if old := stored.get(key):
            is_changed = run_limit(msgspec.json.decode(old.body, type=WorkflowDef)) != run_limit(definition)
        else:
            # The definition may have been deleted while it still had open runs.
            is_changed = await queries.has_open_runs(connection, *key)
        changed += [key] if is_changed else []
    await queries.add(connection, changed)


class RunLimits:
    def __init__(self, database: Database, commands: Commands, background: Background) -> None:
        self._database = database
        self._commands = commands
        self._background = background
        self._applying = asyncio.Lock()

    def loops(self) -> list[Loop]:
        return [Loop("Applying changed limits on runs", self.apply_due, due=due.CHANGED_RUN_LIMITS)]

    async def catch_up(self) -> None:
        """Wait briefly for pending changes to be applied, so that the caller's next request sees the new limit."""

        async def apply() -> None:
            with contextlib.suppress(Unavailable):
                await self.apply_due()

        await asyncio.wait([self._background.spawn(apply())], timeout=FOLLOW_UP_SECONDS)

    async def apply_due(self) -> None:
        async with self._applying:
            async with self._database.reading() as connection:
                if not await queries.any_due(connection):
                    return
            async with self._database.transaction() as connection:
                changes = await queries.take_due(connection, _AGAIN_IN_MS)
            for change in changes:
                if await self._review_runs(change.name, change.version) and change.passes > 1:
                    async with self._database.transaction() as connection:
                        await queries.finish(connection, change)

    async def _review_runs(self, name: str, version: int) -> bool:
        """Send each open run a `ReviewPermit`. Return whether all of them were delivered."""
        async with self._database.reading() as connection:
            runs = await queries.open_runs(connection, name, version)
        last_in_line = {permit.key: run_id for run_id, permit in runs if permit}
        # Every admitted run must be counted before a held run can be granted a permit.
        admitted: list[_Review] = []
        held: list[_Review] = []
        last: list[_Review] = []
        for run_id, permit in runs:
            command = ReviewPermit(permit, is_last_in_queue=not permit or last_in_line[permit.key] == run_id)
            group = admitted if not permit or permit.is_granted else last if command.is_last_in_queue else held
            group.append((run_id, command))
        return await self._send(admitted) and await self._send(held) and await self._send(last)

    async def _send(self, reviews: list[_Review]) -> bool:
        reached_all = True
        for first in range(0, len(reviews), _RUNS_AT_ONCE):
            sent = [self._commands.send(*review) for review in reviews[first : first + _RUNS_AT_ONCE]]
            results = await asyncio.gather(*sent, return_exceptions=True)
            reached_all &= not any(isinstance(result, Unavailable) for result in results)
        return reached_all
