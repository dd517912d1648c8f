"""Deleting rows whose retention period has passed.

Every decider does this, with no leader: each batch is one short transaction that skips locked rows. Each kind of row
has its own loop, so a failing archive delays only the removal of runs.
"""

import functools
import logging
from collections.abc import Awaitable, Callable

from podium_engine.features.messaging import handler_queries
from podium_engine.features.messaging.outbox_queries import origin_of
from podium_engine.features.retention import expiry_queries, removal_queries
from podium_engine.features.retention.archive import ArchiveFailed
from podium_engine.features.retention.model import Period
from podium_engine.features.retention.removal import BATCH_RUNS, Removal
from podium_engine.features.schedules import queue_queries
from podium_engine.features.schedules.model import occurrence_key
from podium_engine.features.schedules.occurrences import occurrences_of
from podium_engine.model.changes import Changes
from podium_engine.model.errors import NotFound, Unavailable
from podium_engine.model.ids import Ids
from podium_engine.model.messages import FOR_HANDLERS
from podium_engine.model.records import Receipt
from podium_engine.runtime.background import Expiry, Loop
from podium_engine.store import due, snapshots
from podium_engine.store.database import Connection, Database
from podium_engine.store.saving import save
from podium_engine.store.statements import Lookup

log = logging.getLogger(__name__)

BATCH_RECORDS = 1000
# Smaller, because messages carry whole payloads.
_BATCH_MESSAGES = 20
_DAY_MS = 86_400_000
PAUSE_SECONDS = 60.0
_BETWEEN_BATCHES_SECONDS = 0.02

# Processes one batch of the rows that are older than some days, and returns whether there may be more.
Batch = Callable[[float], Awaitable[bool]]
# Expires up to a given number of rows from before a given time, and returns how many it expired.
Expire = Callable[[Connection, int, int], Awaitable[int]]


class Retention:
    def __init__(self, database: Database, ids: Ids, removal: Removal, days: Callable[[Period], float | None]) -> None:
        self._database = database
        self._ids = ids
        self.removal = removal
        self._cursor = expiry_queries.FIRST

        def after(period: Period, oldest: Lookup) -> Expiry:
            return Expiry(oldest, functools.partial(days, period))

        def rows(expire: Expire, count: int = BATCH_RECORDS) -> Batch:
            return functools.partial(self._expire, expire, count)

        kept, history = expiry_queries, functools.partial(after, "history_days")
        self._batches: dict[str, tuple[Expiry, Batch]] = {
            "receipts": (after("receipts_days", due.OLDEST_RECEIPT), rows(_expire_receipts)),
            "message history": (history(due.OLDEST_MESSAGE), rows(kept.HISTORY.delete_older)),
            "schedule executions": (history(due.OLDEST_FIRING), rows(kept.FIRINGS.delete_older)),
            "messages without a handler": (
                history(due.OLDEST_FOR_HANDLERS),
                rows(self._expire_unhandled, _BATCH_MESSAGES),
            ),
            "poll data": (history(due.OLDEST_POLL), rows(kept.delete_poll_data)),
            "dead letters": (after("dead_letters_days", due.OLDEST_DEAD_LETTER), rows(kept.DEAD_LETTERS.delete_older)),
            "audit entries": (after("audit_days", due.OLDEST_AUDIT_ENTRY), rows(kept.AUDIT_LOG.delete_older)),
            "snapshots": (
                Expiry(due.OLDEST_LOOSE_SNAPSHOT, lambda: 0),
                rows(lambda connection, _, count: snapshots.delete_unused(connection, count), BATCH_RUNS),
            ),
            "runs": (after("runs_days", due.OLDEST_RUN), self._remove_runs),
        }

    def loops(self) -> list[Loop]:
        removal = self.removal
        return [
            Loop(
                "Clearing the mailboxes of removed runs",
                removal.clear_orphaned_mailboxes,
                removal.orphans_wakeup,
                kind="server",
                due=[removal.orphans_wakeup.is_set],
            ),
            Loop("Finishing removals", removal.finish_removals, delay_seconds=PAUSE_SECONDS, due=due.REMOVALS),
            # The delay lets a new server work off its backlog first, and lets an operator correct a wrong setting.
            *(
                Loop(
                    f"Removing old {name}",
                    functools.partial(_run_batch, expiry, batch),
                    delay_seconds=PAUSE_SECONDS,
                    due=[expiry],
                )
                for name, (expiry, batch) in self._batches.items()
            ),
        ]

    async def sweep(self) -> None:
        """Remove everything that has expired, now."""
        self._cursor = expiry_queries.FIRST
        for expiry, batch in self._batches.values():
            while (days := expiry.days()) is not None and await batch(days):
                pass

    async def _expire(self, expire: Expire, count: int, days: float) -> bool:
        async with self._database.transaction() as connection:
            return await expire(connection, await connection.now() - round(days * _DAY_MS), count) == count

    async def _remove_runs(self, days: float) -> bool:
        """Remove one page of expired runs.

        The cursor skips runs that must stay, and the next round checks them again.
        """
        async with self._database.reading() as connection:
            before = await connection.now() - round(days * _DAY_MS)
            page = await expiry_queries.ended(connection, self._cursor, before, BATCH_RUNS)
            found = await removal_queries.states(connection, [run_id for _, run_id in page])
            removable = await removal_queries.without_open_ancestor(
                connection, [run for run in found.values() if not run.mailbox_messages]
            )
        problems = await self.removal.remove_ended(removable, archives=True, with_dead_letters=False)
        has_more = len(page) == BATCH_RUNS
        for run_id, error in problems.items():
            if isinstance(error, ArchiveFailed):
                raise error
            if not isinstance(error, Unavailable | NotFound):
                log.error("Workflow %s could not be archived", run_id, exc_info=error, extra={"workflow_id": run_id})
        self._cursor = page[-1] if has_more else expiry_queries.FIRST
        return has_more

    async def _expire_unhandled(self, connection: Connection, before: int, count: int) -> int:
        """Expire messages that have no handler. A webhook call was acknowledged, so it becomes a dead letter."""
        messages = await expiry_queries.unhandled_messages(
            connection, await handler_queries.handled_events(connection), before, count
        )
        changes, now = Changes(dropped_outgoing_ids=[each.id for each in messages]), await connection.now()
        for message in messages:
            why = f"No handler of {message.sink.removeprefix(FOR_HANDLERS)} was active before the message expired."
            is_call = message.sink.startswith(f"{FOR_HANDLERS}webhook:")
            entry_id = self._ids.new(now)
            changes.record(
                origin_of(message), "DEAD_LETTER" if is_call else "SKIPPED", why, id=entry_id, run_id=None, now=now
            )
        await save(connection, changes)
        return len(messages)


async def _run_batch(expiry: Expiry, batch: Batch) -> float:
    try:
        days = expiry.days()
        return _BETWEEN_BATCHES_SECONDS if days is not None and await batch(days) else PAUSE_SECONDS
    except ArchiveFailed as error:
        log.error("Old runs are not being removed. %s", error)
        return PAUSE_SECONDS


async def _expire_receipts(connection: Connection, before: int, count: int) -> int:
    """Delete old receipts, but renew one whose run is open or whose schedule has not moved past its occurrence."""
    old, now = await expiry_queries.old_receipts(connection, before, count), await connection.now()
    open_runs = await expiry_queries.open_among(connection, {each.execution_id for each in old if each.execution_id})
    behind = (
        await expiry_queries.overdue_schedules(connection, now)
        if any(_is_of_an_occurrence(each) for each in old)
        else []
    )
    pending = {
        occurrence_key(schedule.name, occurrence) for schedule in behind for occurrence in occurrences_of(schedule)
    }
    pending |= await queue_queries.queued_keys(connection, [each.key for each in old if _is_of_an_occurrence(each)])
    needed = {each.key for each in old if each.execution_id in open_runs or each.key in pending}
    await expiry_queries.renew_and_delete_receipts(
        connection,
        renewed=[each._replace(received_at=now) for each in old if each.key in needed],
        deleted=[each for each in old if each.key not in needed],
    )
    return len(old)


def _is_of_an_occurrence(receipt: Receipt) -> bool:
    return receipt.key.startswith("schedule:")
