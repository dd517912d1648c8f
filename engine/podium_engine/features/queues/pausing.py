"""Pausing and resuming task queues. Each writes one row, however many tasks are queued; see `model.pauses`."""

import asyncio
from collections.abc import Callable, Collection

from podium_engine.features.queues.model import PauseView, QueueState
from podium_engine.model.changes import Changes
from podium_engine.model.errors import Conflict, Unavailable
from podium_engine.model.pauses import QueuePauses
from podium_engine.model.records import ADMISSION_PREFIX, Receipt, queue_name, receipt_key
from podium_engine.runtime.background import Loop
from podium_engine.runtime.protocols import SaveChanges
from podium_engine.store import definitions, due, pauses, queues, receipts
from podium_engine.store.database import Database

MAX_PAUSES_IN_FORCE = 1000
MAX_ENDED_PAUSES = 1000
TIMERS_PER_SLICE = 500
# Longer than Postgres lets the transaction of a frozen server stay idle.
WAIT_FOR_BATCHES_SECONDS = 25
# Leaves SQLite's only writer to the workers for most of the time.
_SECONDS_BETWEEN_SLICES = 0.02
_MAX_DOMAINS_NOTIFIED = 100
_ALREADY_PAUSED = "already paused"


class Pausing:
    def __init__(self, database: Database, save: SaveChanges, mark_ready: Callable[[Collection[str]], None]) -> None:
        self._database = database
        self._save = save
        self._mark_ready = mark_ready
        self._wakeup = asyncio.Event()

    def loops(self) -> list[Loop]:
        return [
            Loop("Restarting the timers of resumed queues", self.restart_timers, self._wakeup, due=due.SUSPENDED_TIMERS)
        ]

    async def in_force(self) -> list[PauseView]:
        async with self._database.reading() as connection:
            found = (await pauses.read(connection)).in_force
        return [PauseView.of(found[queue]) for queue in sorted(found)]

    async def pause(
        self, name: str, domain: str | None, actor: str | None, reason: str | None, key: str | None = None
    ) -> QueueState:
        """Return once no server can hand out a task of the queue. A repeat keeps the first pause as it is.

        A repeat with the same idempotency `key` changes nothing, even if the queue has been resumed since.
        """
        receipt = key and receipt_key("queue pause", queue_name(name, domain), key)
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            known = await pauses.read(connection)
            was_paused = queue_name(name, domain) in known.in_force
            earlier = await receipts.find(connection, receipt) if receipt else None
            if receipt and not earlier:
                new = Receipt(receipt, None, await connection.now(), answer=_ALREADY_PAUSED if was_paused else None)
                await self._save(connection, Changes(receipts=[new]))
            if not (was_paused or earlier):
                if len(known.in_force) >= MAX_PAUSES_IN_FORCE:
                    raise Conflict(f"{MAX_PAUSES_IN_FORCE:,} queues are paused, which is the limit. Resume one first.")
                await pauses.add(connection, name, domain, actor, reason)
                known = await pauses.read(connection)
        if not await pauses.wait_for_batches(self._database, WAIT_FOR_BATCHES_SECONDS):
            raise Unavailable(
                "The pause is stored, but a server has yet to finish a transaction in which it may hand out tasks. "
                "Ask again."
            )
        state = _state(known, name, domain)
        state.already_paused = earlier.answer == _ALREADY_PAUSED if earlier else bool(key) and was_paused
        return state

    async def resume(self, name: str, domain: str | None, pause_time: int | None = None) -> QueueState:
        """End the pause that was made with the same name and domain, if there is one.

        With `pause_time`, refuse to end a pause that began at another time, which the caller has not seen.
        """
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            known = await pauses.read(connection)
            task_type, alone = (name, domain) if domain else _type_and_domain(known, name)
            if alone and task_type in known.in_force:
                raise Conflict(
                    f"The queue {task_type!r} is paused in every domain, so {alone!r} cannot be resumed alone. "
                    "Pause the domains that must stay paused, and resume the queue without a domain."
                )
            if pause := known.in_force.get(queue_name(name, domain)):
                if pause_time not in (None, pause.paused_at):
                    raise Conflict(
                        f"That pause of {pause.queue!r} has ended, and the queue has been paused again since"
                        f"{f' by {pause.actor}' if pause.actor else ''}. The new pause is still in force."
                    )
                await pauses.end(connection, pause)
                ended = sorted((each.resumed_at, each.id) for each in known.by_id.values() if each.resumed_at)
                if (excess := len(ended) + 1 - MAX_ENDED_PAUSES) > 0:
                    await pauses.forget(connection, [pause_id for _, pause_id in ended[:excess]])
                known = await pauses.read(connection)
            polled = await queues.last_polls(connection, name, _MAX_DOMAINS_NOTIFIED)
            ready = [queue_name(name, domain), ADMISSION_PREFIX + name]
            ready += [queue_name(name, poll.domain) for poll in polled]
            await self._save(connection, Changes(ready_queues=ready))
        self._mark_ready(ready)
        self._wakeup.set()
        return _state(known, name, domain)

    async def restart_timers(self) -> float | None:
        """Restart a slice of the timers that an ended pause has suspended.

        They are found by the timer indexes alone, so this also finds one that a decision suspends during the resume.
        """
        ended: dict[int, int] = {}
        async with self._database.reading() as connection:
            pause_id = await pauses.next_with_suspended_timers(connection, 0)
            known = (await pauses.read(connection)).by_id if pause_id else {}
            while pause_id:
                if resumed_at := known[pause_id].resumed_at if pause_id in known else await connection.now():
                    ended[pause_id] = resumed_at
                pause_id = await pauses.next_with_suspended_timers(connection, pause_id)
        restarted = 0
        for pause_id, resumed_at in ended.items():
            async with self._database.transaction() as connection:
                restarted += await pauses.restart_timers(connection, pause_id, resumed_at, TIMERS_PER_SLICE)
        return _SECONDS_BETWEEN_SLICES if restarted else None


def _type_and_domain(known: QueuePauses, queue: str) -> tuple[str, str | None]:
    """Split `eu:charge`, unless it was paused by that whole name. A task's own name may have a colon too."""
    domain, _, task_type = queue.partition(":")
    pause = known.in_force.get(queue)
    return (queue, None) if pause and not pause.domain else (task_type, domain)


def _state(known: QueuePauses, name: str, domain: str | None) -> QueueState:
    related = [
        pause for queue, pause in sorted(known.in_force.items()) if name in (pause.name, queue, queue.partition(":")[2])
    ]
    return QueueState(name, known.of_worker_queue(name, domain) is not None, list(map(PauseView.of, related)), domain)
