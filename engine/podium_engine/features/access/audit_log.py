"""The audit log.

An action's entries are committed before it begins, and get the response's status afterwards. So a crash can leave an
entry with no effect, but never an effect with no entry.
"""

import asyncio
from dataclasses import dataclass, field

from podium_engine.features.access import queries as access_queries
from podium_engine.features.access.model import AuditEntry
from podium_engine.features.access.queries import AuditFilter
from podium_engine.model.errors import Full, Unavailable
from podium_engine.model.ids import Ids
from podium_engine.model.records import is_id
from podium_engine.store.database import Database

_MAX_WAITING_ENTRIES = 20_000


@dataclass
class _Batch:
    # `_save` fills in the ids and the time in place, so that each caller sees them.
    actions: list[list[AuditEntry]] = field(default_factory=list)
    size: int = 0
    is_saved: bool = False


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._ids = Ids()
        self._next = _Batch()
        self._writing = asyncio.Lock()

    async def write(self, entries: list[AuditEntry]) -> None:
        """Commit the entries. Those that arrive during one commit are batched into the next."""
        batch = self._next
        if batch.size >= _MAX_WAITING_ENTRIES:
            raise Full("The audit log is behind, so nothing was done. Send the request again shortly.")
        batch.actions.append(entries)
        batch.size += len(entries)
        async with self._writing:
            if batch is self._next:
                self._next = _Batch()
                await self._save(batch)
        if not batch.is_saved:
            raise Unavailable("The audit log cannot be written to the database, so nothing was done.")

    async def _save(self, batch: _Batch) -> None:
        async with self._database.transaction() as connection:
            now = await connection.now()
            for entries in batch.actions:
                entries[:] = [
                    each if each.id else each._replace(id=self._ids.new(now), created_at=now) for each in entries
                ]
            await access_queries.put_entries(connection, [each for entries in batch.actions for each in entries])
        batch.is_saved = True

    async def page(self, wanted: AuditFilter, start: int, size: int) -> tuple[int, list[AuditEntry]]:
        texts = (wanted.actor, wanted.action, wanted.action_part, wanted.target)
        if any(text and "\0" in text for text in texts) or (wanted.key_id and not is_id(wanted.key_id)):
            return 0, []
        # Statuses are written after the response. Wait for this server's pending writes, so that the page shows them.
        async with self._writing:
            pass
        async with self._database.searching() as connection:
            return await access_queries.entries(connection, wanted, start, size)
