"""Locking runs, and loading the parts of them that a decision needs.

Locks are taken in one order: a run, then its tasks, then limiters. Every task that a decision reads is locked, because
claims change tasks without the run's lock. Nothing waits for a run or a limiter, and a claim waits for nothing, so no
deadlock is possible.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, case, literal_column, select, true, tuple_, update

from podium_engine.model.changes import Changes
from podium_engine.model.commands import ChildWasHeld
from podium_engine.model.costs import CachedOutput
from podium_engine.model.events import FAULT, RecordBeforeHistory, RunEvent
from podium_engine.model.needs import HISTORY_ROWS_AT_ONCE, MAILBOX, Ancestor, Loaded, Need, NeedKind
from podium_engine.model.pauses import OpenWork
from podium_engine.model.payload import NOT_LOADED, Payload
from podium_engine.model.records import BufferedMessage, Receipt
from podium_engine.model.statuses import OPEN_WORKFLOW, UNSUCCESSFUL_TASK
from podium_engine.store import lineage, loops
from podium_engine.store.columns import Id, LongText, Name, Number
from podium_engine.store.database import NOW, Connection
from podium_engine.store.history import events_from
from podium_engine.store.pauses import REVISION_FOR_BATCH, held_work
from podium_engine.store.rows import execution_from, task_from
from podium_engine.store.schema import executions, kept, mailbox, open_tasks, poll_data, receipts, snapshots, tasks
from podium_engine.store.schema.cached_outputs import cached_outputs
from podium_engine.store.schema.history import history_events
from podium_engine.store.statements import ByteLength, Lookup, Query, Row, as_text, columns_of, probe

# A larger input is loaded only for the steps that refer to it.
_INLINE_INPUT_BYTES = 16_000
DOMAIN_ACTIVE_MS = 10_000

_small_input = case(
    (ByteLength(executions.c.input) <= _INLINE_INPUT_BYTES, executions.c.input), else_=NOT_LOADED.column
)
_RUN_COLUMNS = [_small_input if column is executions.c.input else as_text(column) for column in executions.c]
_EXISTS = Lookup(lambda run_id: select(executions.c.version).where(executions.c.id == run_id), Id)
_SNAPSHOT = Lookup(lambda key: select(snapshots.c.body).where(snapshots.c.hash == key), Name)


def _locked_tasks(*conditions: ColumnElement[bool]) -> Query:
    return select(*columns_of(tasks)).where(*conditions).with_for_update(of=tasks)


def _has_mail(run: ColumnElement[str]) -> ColumnElement[int]:
    return select(mailbox.c.id).where(mailbox.c.execution_id == run).limit(1).scalar_subquery()


def _lock(run: ColumnElement[str], task_id: ColumnElement[str]) -> Query:
    joined = executions.outerjoin(tasks, (tasks.c.id == task_id) & (tasks.c.execution_id == run))
    return select(*_RUN_COLUMNS, _has_mail(run), *columns_of(tasks)).select_from(joined).where(executions.c.id == run)


def _lock_on_postgres(run: ColumnElement[str], task_id: ColumnElement[str]) -> Query:
    held = probe(select(*_RUN_COLUMNS).where(executions.c.id == run).with_for_update(skip_locked=True))
    # This depends on the run's row, so the task's lock is waited for only after the run's lock is acquired.
    task = probe(_locked_tasks(tasks.c.id == task_id, as_text(tasks.c.execution_id) == held.c.id))
    return select(held, _has_mail(run), task).select_from(held.outerjoin(task, true()))


LOCK = Lookup(_lock, Id, Id, on_postgres=_lock_on_postgres)


def _task_lookups(where: Callable[..., Query]) -> dict[NeedKind, Lookup]:
    """Each look-up takes the run's id, and then `Need.key`."""
    task = tasks.c
    is_outside_items, is_unsuccessful = task.item_path.is_(None), task.status.in_(sorted(UNSUCCESSFUL_TASK))

    def newest(*conditions: ColumnElement[bool]) -> Query:
        return where(*conditions).order_by(task.seq.desc()).limit(1)

    def between(run: ColumnElement[str], low: ColumnElement[str], high: ColumnElement[str]) -> Query:
        # A skipped task is outside every item and has the number 0, so include that row of the higher reference.
        up_to_high = tuple_(task.ref, task.seq) <= tuple_(high, literal_column("0"))
        return where(task.execution_id == run, task.ref > low, up_to_high, is_outside_items)

    def open_of(run: ColumnElement[str]) -> Query:
        joined = open_tasks.join(tasks, task.id == open_tasks.c.task_id)
        return where(open_tasks.c.execution_id == run).select_from(joined)

    def open_on_postgres(run: ColumnElement[str]) -> Query:
        found = probe(where(task.id == open_tasks.c.task_id))
        return select(found).select_from(open_tasks.join(found, true())).where(open_tasks.c.execution_id == run)

    return {
        # Comparing the run's id as text stops the planner from using the index of all the run's task attempts.
        "task": Lookup(lambda run, id: where(task.id == id, as_text(task.execution_id) == run), LongText, Id),
        "newest": Lookup(
            lambda run, ref: newest(task.execution_id == run, task.ref == ref, is_outside_items), Id, Name
        ),
        "newest_anywhere": Lookup(lambda run, ref: newest(task.execution_id == run, task.ref == ref), Id, Name),
        # An item's path holds a task's id, so it needs no condition on the run.
        "newest_in_item": Lookup(lambda _, path, ref: newest(task.item_path == path, task.ref == ref), Id, Name, Name),
        "in_item": Lookup(lambda _, path: where(task.item_path == path), Id, Name),
        "since": Lookup(
            lambda run, ref, seq: where(task.execution_id == run, task.ref == ref, task.seq > seq, is_outside_items),
            Id,
            Name,
            Number,
        ),
        "open": Lookup(open_of, Id, on_postgres=open_on_postgres),
        "some_open": Lookup(
            lambda run, count: open_of(run).limit(count),
            Id,
            Number,
            on_postgres=lambda run, count: open_on_postgres(run).limit(count),
        ),
        "unsuccessful": Lookup(lambda run: where(task.execution_id == run, is_unsuccessful), Id),
        "all": Lookup(lambda run: where(task.execution_id == run), Id),
        "all_between": Lookup(between, Id, Name, Name),
        "unsuccessful_between": Lookup(lambda *key: between(*key).where(is_unsuccessful), Id, Name, Name),
    }


TASK_LOOKUPS = _task_lookups(_locked_tasks)
_UNLOCKED_TASK_LOOKUPS = _task_lookups(select(*columns_of(tasks)).where)
FACT_LOOKUPS: dict[NeedKind, Lookup] = {
    **loops.LOOKUPS,
    "input": Lookup(lambda run: select(executions.c.input).where(executions.c.id == run), Id),
    "mailbox": Lookup(lambda run: select(mailbox.c.id, mailbox.c.body).where(mailbox.c.execution_id == run), Id),
    "buffered": Lookup(
        lambda run, kind: select(*columns_of(kept)).where(kept.c.execution_id == run, kept.c.kind == kind), Id, Name
    ),
    "part": Lookup(lambda _, id: select(kept.c.body).where(kept.c.id == id), Id, Id),
    "receipt": Lookup(lambda _, key: select(*columns_of(receipts)).where(receipts.c.key == key), Id, Name),
    "snapshot": Lookup(lambda _, key: select(snapshots.c.body).where(snapshots.c.hash == key), Id, Name),
    "cached_output": Lookup(
        lambda _, key: select(*columns_of(cached_outputs)).where(cached_outputs.c.key == key), Id, Name
    ),
    "ancestors": lineage.ANCESTORS,
    "open_runs": lineage.OPEN_RUNS,
    "past_children": Lookup(
        lambda run, first: (
            select(history_events.c.id, history_events.c.events)
            .where(history_events.c.execution_id == run, history_events.c.id >= first)
            .order_by(history_events.c.id)
            .limit(HISTORY_ROWS_AT_ONCE)
        ),
        Id,
        Number,
    ),
    "open_work": held_work.OPEN_WORK,
    "unread_holds": held_work.UNREAD_HOLDS,
    "root_stop": lineage.ROOT_STOP,
    "polled_domains": Lookup(
        lambda _, task_type: select(poll_data.c.domain, poll_data.c.polled_at).where(
            poll_data.c.task_type == task_type
        ),
        Id,
        Name,
    ),
}


class Locked(NamedTuple):
    now: int
    catalog_revision: int
    # Runs that another transaction has locked, or that do not exist, are left out.
    runs: dict[str, Loaded]


async def lock(connection: Connection, wanted: Mapping[str, str | None]) -> Locked:
    """Lock runs, each with the task that `wanted` names for it, if any. A worker's result needs nothing more.

    A locking read returns a row's newest version, but finds only the rows that existed when the statement began. So a
    task that is not found, and all other data, must be read in a later statement. An empty mailbox can be trusted: a
    message committed since then is ordered after the batch's commands, and triggers its own wakeup.
    """
    found = await connection.fetch({NOW: [()], REVISION_FOR_BATCH: [()], LOCK: list(wanted.items())})
    locked, split = {}, len(_RUN_COLUMNS)
    for rows in found[LOCK]:
        for row in rows:
            locked[row[0]] = loaded = Loaded(execution_from(row[:split]))
            if row[split] is None:
                loaded.met[MAILBOX] = []
            if task_id := row[split + 1]:
                loaded.tasks[task_id] = task_from(row[split + 1 :])
    return Locked(connection.clock(found[NOW][0][0][0]), found[REVISION_FOR_BATCH][0][0][0], locked)


async def quarantine(connection: Connection, execution_id: str, reason: str) -> Changes:
    """Pause an open run and clear its timers, without decoding any of it. Resuming the run recomputes the timers."""
    is_open = (executions.c.id == execution_id) & executions.c.status.in_(sorted(OPEN_WORKFLOW))
    columns = executions.c[
        "generation", "version", "is_in_history", "name", "status", "created_at", "updated_at", "ended_at", "reason"
    ]
    found = await connection.run(select(*columns).where(is_open).with_for_update())
    if not found:
        return Changes()
    now, (generation, version, is_in_history, name, status, *rest) = await connection.now(), found[0]
    paused = {"status": "PAUSED", "reason": reason, "wake_at": None, "updated_at": now, "is_in_history": True}
    await connection.run(update(executions).where(is_open).values(paused))
    await connection.find(TASK_LOOKUPS["open"], execution_id)
    # Also take its tasks out of their queues, since claiming one would have to load the run's plan.
    await connection.run(
        update(open_tasks).where(open_tasks.c.execution_id == execution_id).values(wake_at=None, ready_at=None)
    )
    event = RunEvent(
        "quarantined", now, FAULT, execution_id, generation, name, status, "PAUSED", reason=reason, version=version
    )
    earlier = [] if is_in_history else [RecordBeforeHistory(execution_id, execution_id, name, status, *rest)]
    return Changes(events=[event], records_before_history=earlier)


async def existing(connection: Connection, execution_ids: Collection[str]) -> set[str]:
    found = await connection.fetch({_EXISTS: [(each,) for each in execution_ids]})
    return {each for each, rows in zip(execution_ids, found[_EXISTS], strict=True) if rows}


async def has_completed(connection: Connection, execution_id: str) -> bool:
    is_completed = (executions.c.id == execution_id) & (executions.c.status == "COMPLETED")
    return bool(await connection.run(select(executions.c.id).where(is_completed)))


async def snapshot_texts(connection: Connection, hashes: Collection[str]) -> dict[str, str]:
    found = await connection.fetch({_SNAPSHOT: [(each,) for each in hashes]})
    return {each: rows[0][0] for each, rows in zip(hashes, found[_SNAPSHOT], strict=True)}


async def load(connection: Connection, needs: Iterable[tuple[Loaded, Need]], now: int, *, locks: bool = True) -> None:
    """Load what many runs need, in one statement."""
    task_lookups = TASK_LOOKUPS if locks else _UNLOCKED_TASK_LOOKUPS
    asked: defaultdict[Lookup, list[tuple[Loaded, Need]]] = defaultdict(list)
    for loaded, need in needs:
        asked[task_lookups.get(need.kind) or FACT_LOOKUPS[need.kind]].append((loaded, need))
    keys = {lookup: [(loaded.execution.id, *need.key) for loaded, need in each] for lookup, each in asked.items()}
    for lookup, results in (await connection.fetch(keys)).items():
        for (loaded, need), rows in zip(asked[lookup], results, strict=True):
            if need.kind in TASK_LOOKUPS:
                loaded.tasks.update((row[0], task_from(row)) for row in rows)
                loaded.met[need] = []
            else:
                loaded.met[need] = _facts(need.kind, rows, now)


def _facts(kind: NeedKind, rows: list[Row], now: int) -> list[Any]:
    match kind:
        case "mailbox":
            return sorted(rows, key=lambda row: row[0])
        case "buffered":
            return sorted((BufferedMessage(*row) for row in rows), key=lambda item: item.position)
        case "input":
            return [Payload(text) for (text,) in rows]
        case "list_chunk":
            return list(map(loops.chunk_from, rows))
        case "items" | "unfinished_items":
            return sorted(map(loops.item_from, rows), key=lambda item: item.id)
        case "item_bytes":
            return list(rows[0])
        case "receipt":
            return [Receipt(*row) for row in rows]
        case "cached_output":
            return [entry for row in rows if (entry := CachedOutput(*row)).expires_at > now]
        case "ancestors":
            return sorted(Ancestor(*row) for row in rows)
        case "past_children":
            return sorted((row[0], [each.child_id for each in events_from(row[1]) if each.child_id]) for row in rows)
        case "open_work":
            return [OpenWork(*row) for row in rows]
        case "unread_holds":
            return [msgspec.json.decode(body, type=ChildWasHeld) for (body,) in rows]
        case "polled_domains":
            return [domain for domain, polled_at in rows if now - polled_at < DOMAIN_ACTIVE_MS]
    return [row[0] for row in rows]
