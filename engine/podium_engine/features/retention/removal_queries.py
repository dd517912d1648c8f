"""Deleting a run's rows. The caller holds the run's lock and has checked that the run has ended.

An ended run has no queue row, job, permit or buffered reply, because its last decision deleted them.
"""

import hashlib
from bisect import bisect_right
from collections.abc import AsyncIterator, Collection, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Table, delete, func, select

from podium_engine.features.files.queries import uploaded_count
from podium_engine.features.messaging import handler_queries
from podium_engine.features.retention import history_queries
from podium_engine.features.runs.queries import Selection
from podium_engine.model.messages import FOR_HANDLERS
from podium_engine.model.payload import encode
from podium_engine.model.records import DeadLetter, MessageEntry
from podium_engine.model.statuses import OPEN_WORKFLOW
from podium_engine.store import blobs, indexing, snapshots
from podium_engine.store.columns import Id, Name, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import (
    dead_letters,
    decided_tasks,
    executions,
    kept,
    list_chunks,
    loop_items,
    mailbox,
    message_history,
    outbox,
    receipts,
    task_logs,
    tasks,
)
from podium_engine.store.schema.retention import removed_runs
from podium_engine.store.schema.schedules import schedule_executions
from podium_engine.store.schema.tokens import kept_answers
from podium_engine.store.statements import ByteLength, Delete, Insert, Lookup, Query, Row, as_text, columns_of

_SCHEDULED = "scheduler:"
_ENTRIES_AT_ONCE = 200
_LINE_LISTING_BYTES = 100


class State(NamedTuple):
    """What removal needs to know about a run. Any change that would alter the run's archive also alters this."""

    id: str
    status: str
    generation: int
    updated_at: int
    ended_at: int
    parent_id: str | None
    snapshot_hash: str
    event: str | None
    correlation_id: str | None
    input_bytes: int
    tasks: int
    log_lines: int
    messages: int
    mailbox_messages: int
    items: int
    history_rows: int
    files: int

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_WORKFLOW

    @property
    def rows(self) -> int:
        return 1 + self.tasks + self.log_lines + self.messages + self.items + self.history_rows

    @property
    def digest(self) -> str:
        return hashlib.sha256(encode(self)).hexdigest()[:12]


def _count(table: Table, run: ColumnElement[Any]) -> ColumnElement[int]:
    return select(func.count()).where(table.c.execution_id == run).scalar_subquery()


_log_lines = select(func.count()).where(task_logs.c.task_id == tasks.c.id).correlate(tasks).scalar_subquery()


def _state(run: ColumnElement[str]) -> Query:
    plain = (as_text(executions.c[name]) for name in State._fields[: State._fields.index("input_bytes")])
    lines = select(func.coalesce(func.sum(_log_lines), 0)).where(tasks.c.execution_id == run).scalar_subquery()
    counts = (_count(tasks, run), lines.cast(executions.c.version.type), _count(message_history, run))
    more_counts = (_count(mailbox, run), _count(loop_items, run), history_queries.row_count(run), uploaded_count(run))
    return select(*plain, ByteLength(executions.c.input), *counts, *more_counts).where(executions.c.id == run)


_STATE = Lookup(_state, Id)
_LOCK = Lookup(
    lambda run: select(executions.c.version).where(executions.c.id == run).with_for_update(skip_locked=True), Id
)
_LINEAGE = Lookup(
    lambda run: select(executions.c.status, as_text(executions.c.parent_id)).where(executions.c.id == run), Id
)
_LOCK_TASKS = Lookup(lambda run: select(as_text(tasks.c.id)).where(tasks.c.execution_id == run).with_for_update(), Id)
_HISTORY_IDS = Lookup(
    lambda run: select(as_text(message_history.c.id)).where(message_history.c.execution_id == run), Id
)
_HISTORY_ENTRY = Lookup(lambda key: select(*columns_of(message_history)).where(message_history.c.id == key), Id)
_DEAD_IDS = Lookup(lambda run: select(as_text(dead_letters.c.id)).where(dead_letters.c.execution_id == run), Id)
_DEAD_LETTER = Lookup(lambda key: select(*columns_of(dead_letters)).where(dead_letters.c.id == key), Id)
_RECEIPTS = Lookup(
    lambda run: select(receipts.c.key, receipts.c.received_at).where(receipts.c.execution_id == run).with_for_update(),
    Id,
)
_OUTGOING = Lookup(lambda run: select(as_text(outbox.c.id), outbox.c.sink).where(outbox.c.execution_id == run), Id)
_FIRINGS = Lookup(
    lambda name, run: select(schedule_executions.c.id).where(
        schedule_executions.c.schedule_name == name, schedule_executions.c.workflow_id == run
    ),
    Name,
    Name,
)
_UNLINK_RECEIPTS = Insert(receipts, on_conflict="update", left_out=("digest", "answer"))
_DELETE_RUNS = Delete(executions, "id")
_DELETE_TASKS = Delete(tasks, "id")
_DELETE_DECIDED = Delete(decided_tasks, "task_id")
_DELETE_LOGS = Delete(task_logs, "task_id")
_DELETE_HISTORY = Delete(message_history, "execution_id")
_DELETE_INBOX = Delete(kept, "execution_id")
_DELETE_LISTS = Delete(list_chunks, "execution_id")
_DELETE_ITEMS = Delete(loop_items, "execution_id")
_DELETE_ANSWERS = Delete(kept_answers, "execution_id")
_DELETE_DEAD = Delete(dead_letters, "execution_id")
_DELETE_OUTGOING = Delete(outbox, "id")
_DELETE_FIRINGS = Delete(schedule_executions, "id")
_NOTE_REMOVED = Insert(removed_runs)
_FORGET_REMOVED = Delete(removed_runs, "id")
_LOCK_REMOVED = Lookup(
    lambda run: select(as_text(removed_runs.c.id)).where(removed_runs.c.id == run).with_for_update(), Id
)
_SOME_TASKS, _SOME_RECEIPTS, _SOME_HISTORY = (
    Lookup(lambda run, count, of=of: of.build(run).limit(count), Id, Number)
    for of in (_LOCK_TASKS, _RECEIPTS, _HISTORY_IDS)
)
_DELETE_ENTRIES = Delete(message_history, "id")
_SOME_ITEMS = Lookup(
    lambda run, count: select(loop_items.c.id).where(loop_items.c.execution_id == run).limit(count), Id, Number
)
_DELETE_SOME_ITEMS = Delete(loop_items, "id")
_SOME_ANSWERS = Lookup(
    lambda run, count: select(kept_answers.c.key).where(kept_answers.c.execution_id == run).limit(count), Id, Number
)
_DELETE_SOME_ANSWERS = Delete(kept_answers, "key")
_LINE_COUNT = Lookup(lambda task: select(func.count()).where(task_logs.c.task_id == task), Id)


async def states(connection: Connection, run_ids: Collection[str]) -> dict[str, State]:
    found = await connection.fetch({_STATE: [(each,) for each in run_ids]})
    return {row[0]: State(*row) for rows in found[_STATE] for row in rows}


async def lock(connection: Connection, run_ids: Collection[str]) -> list[str]:
    """Lock the runs and return their ids, leaving out those that are already locked or do not exist."""
    found = await connection.fetch({_LOCK: [(each,) for each in run_ids]})
    return [run_id for run_id, rows in zip(run_ids, found[_LOCK], strict=True) if rows]


async def without_open_ancestor(connection: Connection, runs: Sequence[State]) -> list[State]:
    above = {run.id: run.parent_id for run in runs if run.parent_id}
    held = set()
    while above:
        wanted = list(set(above.values()))
        found = dict(
            zip(wanted, (await connection.fetch({_LINEAGE: [(each,) for each in wanted]}))[_LINEAGE], strict=True)
        )
        rows = {run_id: found[ancestor][0] for run_id, ancestor in above.items() if found[ancestor]}
        held |= {run_id for run_id, (status, _) in rows.items() if status in OPEN_WORKFLOW}
        above = {run_id: parent for run_id, (_, parent) in rows.items() if parent and run_id not in held}
    return [run for run in runs if run.id not in held]


def tasks_with_logs(run_id: str) -> Selection:
    """Select the tasks that have log lines, each sized by the list of its lines."""
    return Selection(run_id, _log_lines > 0, size=_log_lines * _LINE_LISTING_BYTES)


async def history_of(connection: Connection, run_id: str) -> AsyncIterator[MessageEntry]:
    """Yield the run's message history, oldest first."""
    ids = sorted(map(tuple, await connection.find(_HISTORY_IDS, run_id)))
    for start in range(0, len(ids), _ENTRIES_AT_ONCE):
        for rows in (await connection.fetch({_HISTORY_ENTRY: ids[start : start + _ENTRIES_AT_ONCE]}))[_HISTORY_ENTRY]:
            yield MessageEntry(*rows[0])


async def dead_letters_of(connection: Connection, run_id: str) -> AsyncIterator[DeadLetter]:
    """Yield the run's dead letters, oldest first. Each is loaded alone, since it holds a whole message."""
    for letter_id in sorted(row[0] for row in await connection.find(_DEAD_IDS, run_id)):
        yield DeadLetter(*(await connection.find(_DEAD_LETTER, letter_id))[0])


async def delete_runs(connection: Connection, runs: Sequence[State], *, with_dead_letters: bool, max_rows: int) -> None:
    """Delete the runs and their rows. Of a run with more than `max_rows`, `delete_some_rows` deletes the rest.

    Receipts are unlinked but not deleted, so that a redelivered message or a schedule's occurrence cannot start the run
    again. An outbox message stays until it is sent, unless its event has no active handler.
    """
    if not runs:
        return
    ids = [(run.id,) for run in runs]
    small = [(run.id,) for run in runs if run.rows <= max_rows]
    fired = [
        (run.event.removeprefix(_SCHEDULED), run.id) for run in runs if run.event and run.event.startswith(_SCHEDULED)
    ]
    wanted: dict[Lookup, Sequence[Row]] = {
        _LOCK_TASKS: small,
        history_queries.DELETED_TASKS: small,
        _RECEIPTS: small,
        _OUTGOING: ids,
        _FIRINGS: fired,
    }
    found = await connection.fetch(wanted)
    task_ids, discarded_ids, own_receipts, outgoing, firings = (
        [row for rows in found[lookup] for row in rows] for lookup in wanted
    )
    handled = (
        {FOR_HANDLERS + event for event in await handler_queries.handled_events(connection)} if outgoing else set()
    )
    unhandled = [(row_id,) for row_id, sink in outgoing if sink.startswith(FOR_HANDLERS) and sink not in handled]
    await connection.write(
        [
            (_DELETE_RUNS, ids),
            (_DELETE_TASKS, task_ids),
            (_DELETE_DECIDED, task_ids),
            (_DELETE_LOGS, task_ids + discarded_ids),
            *((write, small) for write in history_queries.DELETE_WHOLE),
            (_DELETE_HISTORY, small),
            (_NOTE_REMOVED, [(run.id,) for run in runs if run.rows > max_rows]),
            (_DELETE_INBOX, ids),
            indexing.deleting_values(run.id for run in runs),
            (_DELETE_LISTS, small),
            (_DELETE_ITEMS, small),
            (_DELETE_ANSWERS, small),
            (_DELETE_DEAD, ids if with_dead_letters else []),
            (_DELETE_OUTGOING, unhandled),
            (_DELETE_FIRINGS, firings),
            (_UNLINK_RECEIPTS, [(key, None, received_at) for key, received_at in own_receipts]),
        ]
    )
    await blobs.release(connection, [run.id for run in runs])
    await snapshots.mark_for_deletion(connection, {run.snapshot_hash for run in runs})


async def delete_some_rows(connection: Connection, run_id: str, count: int) -> bool:
    """Delete about `count` of the rows that a large run has left, and return whether it may have more."""
    # The lock makes servers take turns, since two that deleted the same rows could deadlock.
    if not await connection.find(_LOCK_REMOVED, run_id):
        return False
    if own_receipts := await connection.find(_SOME_RECEIPTS, run_id, count):
        await connection.write([(_UNLINK_RECEIPTS, [(key, None, received_at) for key, received_at in own_receipts])])
    elif entries := await connection.find(_SOME_HISTORY, run_id, count):
        await connection.write([(_DELETE_ENTRIES, entries)])
    elif items := await connection.find(_SOME_ITEMS, run_id, count):
        await connection.write([(_DELETE_SOME_ITEMS, items)])
    elif answers := await connection.find(_SOME_ANSWERS, run_id, count):
        await connection.write([(_DELETE_SOME_ANSWERS, answers)])
    elif task_ids := await connection.find(_SOME_TASKS, run_id, count):
        lines = (await connection.fetch({_LINE_COUNT: task_ids}))[_LINE_COUNT]
        fitting = task_ids[: max(bisect_right(list(accumulate(1 + each[0][0] for each in lines)), count), 1)]
        await connection.write([(_DELETE_TASKS, fitting), (_DELETE_DECIDED, fitting), (_DELETE_LOGS, fitting)])
    elif not await history_queries.delete_some_rows(connection, run_id, count):
        await connection.write([(_DELETE_LISTS, [(run_id,)]), (_FORGET_REMOVED, [(run_id,)])])
        return False
    return True


async def take_orphaned_messages(connection: Connection, run_ids: Collection[str]) -> list[tuple[str, str]]:
    """Delete the mailbox messages of any of these runs that does not exist. Return each as (run id, body)."""
    recipient = select(executions.c.version).where(executions.c.id == mailbox.c.execution_id).scalar_subquery()
    orphaned = delete(mailbox).where(mailbox.c.execution_id.in_(run_ids), recipient.is_(None))
    return [
        (row[0], row[1])
        for row in await connection.run(orphaned.returning(as_text(mailbox.c.execution_id), mailbox.c.body))
    ]
