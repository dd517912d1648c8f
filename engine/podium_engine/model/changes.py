"""The rows that decisions write and delete. They are committed together or not at all."""

from itertools import compress

import msgspec
from msgspec.structs import astuple

from podium_engine.model.commands import MailboxMessage
from podium_engine.model.costs import CachedOutput
from podium_engine.model.events import Event, FormerPayloads, RecordBeforeHistory
from podium_engine.model.indexing import FieldValue
from podium_engine.model.loops import ListChunk, LoopItem
from podium_engine.model.messages import Origin
from podium_engine.model.payload import storable, to_text
from podium_engine.model.records import (
    BufferedMessage,
    DeadLetter,
    Execution,
    Job,
    LogLine,
    MessageEntry,
    OpenTask,
    Outcome,
    Outgoing,
    Permit,
    Receipt,
    Task,
)


class Changes(msgspec.Struct):
    snapshots: list[tuple[str, str]] = []
    executions: list[Execution] = []
    tasks: list[Task] = []
    # Those of the runs and tasks above that are stored already, and differ only in their output and their step fields.
    stepped_ids: list[str] = []
    open_tasks: list[OpenTask] = []
    closed_task_ids: list[str] = []
    # (label, task id) for the index of open tasks, and the ids of the tasks that leave that index.
    task_labels: list[tuple[str, str]] = []
    unlabelled_task_ids: list[str] = []
    # The id, run id and end time of each task that takes answers, and has completed or failed.
    decided_tasks: list[tuple[str, str, int]] = []
    deleted_decided_ids: list[str] = []
    deleted_task_ids: list[str] = []
    # The attempts that changed and that `keepLastN` then deleted, as they last were. They are observed, and not stored.
    forgotten_tasks: list[Task] = []
    list_chunks: list[ListChunk] = []
    dropped_list_ids: list[str] = []
    loop_items: list[LoopItem] = []
    deleted_item_ids: list[str] = []
    # (run id, key) for each blob that the other rows point to.
    blob_uses: list[tuple[str, str]] = []
    field_values: list[FieldValue] = []
    # The sources whose earlier rows in the index of `indexedFields` are deleted.
    replaced_field_sources: list[str] = []
    mailbox_messages: list[tuple[str, MailboxMessage]] = []
    read_mailbox_ids: list[int] = []
    jobs: list[Job] = []
    dropped_job_ids: list[str] = []
    buffered: list[BufferedMessage] = []
    dropped_buffered_ids: list[str] = []
    logs: list[LogLine] = []
    receipts: list[Receipt] = []
    dead_letters: list[DeadLetter] = []
    replayed_dead_letter_ids: list[str] = []
    history: list[MessageEntry] = []
    outgoing: list[Outgoing] = []
    dropped_outgoing_ids: list[str] = []
    cached_outputs: list[CachedOutput] = []
    # (run id, tokens)
    token_budgets: list[tuple[str, int]] = []
    permits: list[Permit] = []
    freed_permit_ids: list[str] = []
    # The rate limit keys under which a permit has been requested or freed.
    permit_keys: list[str] = []
    # The keys that runs are moving away from. They must be locked too, but no permit is granted under them.
    left_permit_keys: list[str] = []
    # (task name, when the claim stops counting against its rate limit, when it was made)
    hand_outs: list[tuple[str, int, int]] = []
    # Queues in which a task has become claimable, or whose limit allows another claim.
    ready_queues: list[str] = []
    # (run id, text) for the server's log, once the rest has committed.
    warnings: list[tuple[str, str]] = []
    # The status transitions behind these rows, in order. They are stored as the runs' history, and observed afterwards.
    events: list[Event] = []
    former_payloads: list[FormerPayloads] = []
    records_before_history: list[RecordBeforeHistory] = []

    def record(self, origin: Origin, outcome: Outcome, detail: str, *, id: str, run_id: str | None, now: int) -> None:
        """Add a message's outcome to the message history, and to the dead letters if it is one."""
        detail = storable(detail)
        message = (origin.source, origin.message_id, origin.handler, origin.action)
        self.history.append(MessageEntry(id, run_id, now, *message, outcome, detail))
        if outcome == "DEAD_LETTER":
            # A failed replay leaves its dead letter unchanged. The row is written only if it has been discarded since.
            letter_id = origin.replay.letter_id if origin.replay else id
            self.dead_letters.append(DeadLetter(letter_id, run_id, now, detail, to_text(origin)))
        elif outcome == "APPLIED" and origin.replay and not origin.replay.is_partial:
            self.replayed_dead_letter_ids.append(origin.replay.letter_id)

    def extend(self, other: "Changes") -> None:
        theirs = astuple(other)
        # Nearly all of the lists are empty.
        for own, rows in compress(zip(astuple(self), theirs, strict=True), theirs):
            own += rows
