"""Writes a batch's `Changes` in one statement."""

from collections.abc import Iterable

from podium_engine.model.changes import Changes
from podium_engine.model.payload import to_text
from podium_engine.model.records import EXECUTION_STEP_FIELDS, TASK_STEP_FIELDS
from podium_engine.store import blobs, indexing, loops, schema, task_logs
from podium_engine.store.bounds import heads
from podium_engine.store.database import Connection
from podium_engine.store.history import event_rows
from podium_engine.store.rows import (
    EXECUTION_PAYLOADS,
    TASK_PAYLOADS,
    execution_row,
    execution_step_row,
    task_row,
    task_step_row,
)
from podium_engine.store.schema.cached_outputs import cached_outputs
from podium_engine.store.schema.history import history_events, history_payloads, records_before_history
from podium_engine.store.schema.tokens import token_budgets
from podium_engine.store.statements import Delete, Insert, Row, Update

# Servers do not store a snapshot again within this time of storing it. Retention must keep it for longer.
SNAPSHOT_FRESH_MS = 10 * 60_000

_EXECUTIONS = Insert(schema.executions, on_conflict="update", payloads=EXECUTION_PAYLOADS)
EXECUTION_STEPS = Update(schema.executions, EXECUTION_STEP_FIELDS, payloads=["output"])
_TASKS = Insert(schema.tasks, on_conflict="update", payloads=TASK_PAYLOADS)
TASK_STEPS = Update(schema.tasks, TASK_STEP_FIELDS, payloads=["output"])
_OPEN_TASKS = Insert(schema.open_tasks, on_conflict="update")
_TASK_LABELS = Insert(schema.task_labels, on_conflict="skip")
_DELETE_LABELS = Delete(schema.task_labels, "task_id")
_DECIDED_TASKS = Insert(schema.decided_tasks, on_conflict="skip")
_DELETE_DECIDED = Delete(schema.decided_tasks, "task_id")
_EVENTS = Insert(history_events, payloads=["events"])
_FORMER_PAYLOADS = Insert(history_payloads)
_RECORDS_BEFORE_HISTORY = Insert(records_before_history)
_SNAPSHOTS = Insert(schema.snapshots, on_conflict="update")
_RECEIPTS = Insert(schema.receipts, on_conflict="skip")
_SLOTS = Insert(schema.slots, on_conflict="update")
_FREE_PERMITS = Delete(schema.slots, "execution_id")
_LIST_CHUNKS = Insert(schema.list_chunks)
_DELETE_LISTS = Delete(schema.list_chunks, "list_id")
_LOOP_ITEMS = Insert(schema.loop_items, on_conflict="update")
_DELETE_ITEMS = Delete(schema.loop_items, "id")
_MAILBOX = Insert(schema.mailbox)
_JOBS = Insert(schema.jobs)
_KEPT = Insert(schema.kept)
_LOGS = Insert(schema.task_logs)
_DEAD_LETTERS = Insert(schema.dead_letters, on_conflict="skip")
_DELETE_DEAD_LETTERS = Delete(schema.dead_letters, "id")
_HISTORY = Insert(schema.message_history)
_OUTGOING = Insert(schema.outbox, left_out=("last_error",))
_DELETE_OUTGOING = Delete(schema.outbox, "id")
_HAND_OUTS = Insert(schema.hand_outs)
_CACHED_OUTPUTS = Insert(cached_outputs, on_conflict="update")
_TOKEN_BUDGETS = Insert(token_budgets, on_conflict="update")
_CLOSE_TASKS = Delete(schema.open_tasks, "task_id")
_DELETE_TASKS = Delete(schema.tasks, "id")
_DELETE_MAILBOX = Delete(schema.mailbox, "id")
_DELETE_JOBS = Delete(schema.jobs, "id")
_DELETE_KEPT = Delete(schema.kept, "id")


async def save(connection: Connection, changes: Changes, notification: str | None = None) -> None:
    # A snapshot is saved only along with a changed run, so that run's `updated_at` is the current time.
    now = max((execution.updated_at for execution in changes.executions), default=0)
    logs = await task_logs.within_limits(connection, changes.logs) if changes.logs else []
    if changes.blob_uses:
        await blobs.add_uses(connection, changes.blob_uses)
    if changes.cached_outputs or changes.token_budgets:
        # Each row once, and in an order in which two servers cannot deadlock.
        outputs = sorted({each.key: each for each in changes.cached_outputs}.values())
        budgets = sorted(dict(changes.token_budgets).items())
        await connection.write([(_CACHED_OUTPUTS, outputs), (_TOKEN_BUDGETS, budgets)])
    if connection.bounds.are_in_use:
        heads.note_saved(connection, changes)
    stepped = set(changes.stepped_ids)
    await connection.write(
        [
            # Sorted, so that two servers that store the same snapshots lock them in the same order and cannot deadlock.
            (_SNAPSHOTS, [(*snapshot, now) for snapshot in sorted(dict(changes.snapshots).items())]),
            (_EXECUTIONS, [execution_row(each) for each in changes.executions if each.id not in stepped]),
            (EXECUTION_STEPS, [execution_step_row(each) for each in changes.executions if each.id in stepped]),
            (_TASKS, [task_row(each) for each in changes.tasks if each.id not in stepped]),
            (TASK_STEPS, [task_step_row(each) for each in changes.tasks if each.id in stepped]),
            (_OPEN_TASKS, changes.open_tasks),
            (_TASK_LABELS, changes.task_labels),
            (_DELETE_LABELS, _keys(changes.unlabelled_task_ids)),
            (_DECIDED_TASKS, changes.decided_tasks),
            (_DELETE_DECIDED, _keys(changes.deleted_decided_ids)),
            (_EVENTS, event_rows(changes.events)),
            (_FORMER_PAYLOADS, changes.former_payloads),
            (_RECORDS_BEFORE_HISTORY, changes.records_before_history),
            (
                _MAILBOX,
                [(addressee, to_text(mailbox_message)) for addressee, mailbox_message in changes.mailbox_messages],
            ),
            (_LIST_CHUNKS, list(map(loops.chunk_row, changes.list_chunks))),
            (_DELETE_LISTS, _keys(changes.dropped_list_ids)),
            (_LOOP_ITEMS, list(map(loops.item_row, changes.loop_items))),
            (_DELETE_ITEMS, _keys(changes.deleted_item_ids)),
            (indexing.DELETE_VALUES, _keys(changes.replaced_field_sources)),
            (indexing.INSERT_VALUES, changes.field_values),
            (_JOBS, changes.jobs),
            (_KEPT, changes.buffered),
            (_LOGS, logs),
            (_RECEIPTS, changes.receipts),
            (_DEAD_LETTERS, changes.dead_letters),
            (_DELETE_DEAD_LETTERS, _keys(changes.replayed_dead_letter_ids)),
            (_HISTORY, changes.history),
            (_OUTGOING, changes.outgoing),
            (_DELETE_OUTGOING, _keys(changes.dropped_outgoing_ids)),
            (_HAND_OUTS, changes.hand_outs),
            (_SLOTS, changes.permits),
            (_FREE_PERMITS, _keys(changes.freed_permit_ids)),
            (_CLOSE_TASKS, _keys(changes.closed_task_ids)),
            (_DELETE_TASKS, _keys(changes.deleted_task_ids)),
            (_DELETE_MAILBOX, _keys(changes.read_mailbox_ids)),
            (_DELETE_JOBS, _keys(changes.dropped_job_ids)),
            (_DELETE_KEPT, _keys(changes.dropped_buffered_ids)),
        ],
        notification,
    )


def _keys(values: Iterable[object]) -> list[Row]:
    return list(zip(values))
