"""Terminating every run that has the same root as a given one.

The request is stored first, and stays until none of those runs is open, so it survives a restart. While it is stored, a
new run with that root is terminated before its first task, so the runs cannot multiply faster than they end.
"""

import asyncio
import contextlib

from podium_engine.decider.messages.resends import require_repeat
from podium_engine.features.termination import queries
from podium_engine.features.termination.model import Tree, TreeTermination
from podium_engine.model.changes import Changes
from podium_engine.model.commands import TerminateWithRoot
from podium_engine.model.errors import Conflict, Unavailable, no_such_workflow
from podium_engine.model.payload import storable
from podium_engine.model.records import Receipt, is_id, receipt_key
from podium_engine.runtime.background import Background, Loop
from podium_engine.runtime.commands import FOLLOW_UP_SECONDS, Commands
from podium_engine.store import due, receipts
from podium_engine.store.database import Connection, Database
from podium_engine.store.saving import save

_DEFAULT_REASON = "Terminated with all the runs that its root had led to."
# A request checks this many times whether the runs have ended. Finally lists may keep them open for much longer.
_ROUNDS_PER_REQUEST = 3
_MAX_COUNTED = 1000


class TreeTerminations:
    def __init__(self, database: Database, commands: Commands, background: Background) -> None:
        self._database = database
        self._commands = commands
        self._background = background

    def loops(self) -> list[Loop]:
        return [Loop("Terminating trees of runs", self.continue_all, due=due.TERMINATIONS)]

    async def tree_of(self, run_id: str) -> Tree:
        async with self._database.reading() as connection:
            root_id = await _root_of(connection, run_id)
            count = await queries.count_open(connection, root_id, _MAX_COUNTED + 1)
        return Tree(root_id, min(count, _MAX_COUNTED), truncated=count > _MAX_COUNTED)

    async def terminate(self, run_id: str, reason: str | None, key: str | None = None) -> TreeTermination:
        """A repeat with the same idempotency `key` only tells whether the first request has finished."""
        reason = storable(reason or _DEFAULT_REASON)
        async with self._database.transaction() as connection:
            root_id = await _root_of(connection, run_id)
            if key and not await _use_key(connection, run_id, key, reason):
                return TreeTermination(root_id, finished=root_id not in await queries.all_requests(connection))
            await queries.add(connection, root_id, reason)
        begun = self._background.spawn(self._begin(root_id, reason))
        done, _ = await asyncio.wait([begun], timeout=FOLLOW_UP_SECONDS)
        return TreeTermination(root_id, finished=bool(done) and not begun.cancelled() and begun.result())

    async def _begin(self, root_id: str, reason: str) -> bool:
        with contextlib.suppress(Unavailable):
            for _ in range(_ROUNDS_PER_REQUEST):
                if await self._terminate_open_runs(root_id, reason):
                    return True
        return False

    async def require_finished(self, run_id: str) -> None:
        """Refuse to reopen a run that a stored request would end again, after it had repeated some of its work."""
        async with self._database.reading() as connection:
            requests = await queries.all_requests(connection)
            root_id = await queries.root_of(connection, run_id) if requests else None
        if not root_id or root_id not in requests:
            return
        # The last run may have ended since the deciders checked.
        async with self._database.transaction() as connection:
            if not await queries.remove_if_finished(connection, root_id):
                raise Conflict(
                    f"All runs with the root {root_id} are being terminated, so {run_id} cannot be reopened yet. "
                    "Wait until the last of them has ended."
                )

    async def continue_all(self) -> None:
        async with self._database.reading() as connection:
            requests = await queries.all_requests(connection)
        for root_id, reason in requests.items():
            await self._terminate_open_runs(root_id, reason)

    async def _terminate_open_runs(self, root_id: str, reason: str) -> bool:
        """Go through the root's open runs once. Return whether all have ended."""
        after = queries.BEFORE_FIRST
        while True:
            async with self._database.reading() as connection:
                page = await queries.to_terminate(connection, root_id, after)
            sent = [
                self._commands.send(run.id, TerminateWithRoot(reason, root_id, run.parent_id), root_id=root_id)
                for run in page
            ]
            # A run whose command fails stays open, and the next round finds it again.
            await asyncio.gather(*sent, return_exceptions=True)
            if len(page) < queries.PAGE_SIZE:
                break
            after = page[-1]
        async with self._database.transaction() as connection:
            return await queries.remove_if_finished(connection, root_id)


async def _root_of(connection: Connection, run_id: str) -> str:
    if not (is_id(run_id) and (root_id := await queries.root_of(connection, run_id))):
        raise no_such_workflow(run_id)
    return root_id


async def _use_key(connection: Connection, run_id: str, key: str, reason: str) -> bool:
    """Store the key's receipt in this transaction. Return False if an earlier request has."""
    stored_key, digest = receipt_key("tree", run_id, key), receipt_key("request", reason)
    if not (locked := await receipts.lock(connection, [stored_key])):
        raise Unavailable("Another request with this Idempotency-Key is under way. Try again shortly.")
    if earlier := locked[stored_key]:
        require_repeat(key, earlier.digest == digest)
        return False
    await save(connection, Changes(receipts=[Receipt(stored_key, run_id, await connection.now(), digest)]))
    return True
