"""The core tables, as of the newest migration. The other modules here hold the tables of single features.

A table that mirrors a class in `model.records` has its columns in that class's order. There are no foreign keys,
because rows are written by set-based statements in no fixed order. Every row that belongs to a run carries the run's
id. Payloads are text, not jsonb, which would reorder keys and refuse \\u0000.
"""

from sqlalchemy import Column, Index, Table, false, text

from podium_engine.store.columns import (
    Flag,
    Id,
    LongText,
    Name,
    Number,
    Serial,
    key,
    metadata,
    optional,
    partial_index,
    required,
)

# One row. Its revision rises with every change of a definition, which tells servers to drop their caches.
catalog = Table("catalog", metadata, key("id", Number), *required(Number, "revision"))

workflow_defs = Table(
    "workflow_defs",
    metadata,
    key("name", Name),
    key("version", Number),
    *required(Number, "created_at", "updated_at"),
    *required(LongText, "body"),
)

task_defs = Table("task_defs", metadata, key("name", Name), *required(LongText, "body"))

snapshots = Table(
    "snapshots",
    metadata,
    key("hash", Name),
    *required(LongText, "body"),
    # When a server last stored it. See SNAPSHOT_FRESH_MS in `store.saving`.
    Column("stored_at", Number, nullable=False, server_default="0"),
)

_STARTED, _ENDED = text("created_at > 0"), text("ended_at > 0")
# The open runs that another run started.
_IN_TREE = text("tree_id IS NOT NULL AND ended_at = 0")
# The open runs that a schedule started.
SCHEDULED_AND_OPEN = text("substr(event, 1, 10) = 'scheduler:' AND ended_at = 0")

executions = Table(
    "executions",
    metadata,
    key("id", Id),
    *required(Name, "name"),
    *required(Number, "version"),
    *required(Name, "snapshot_hash", "status"),
    *required(Number, "priority"),
    *optional(Name, "correlation_id"),
    *optional(Id, "parent_id", "parent_task_id"),
    *required(Number, "parent_generation", "generation", "created_at", "updated_at", "retried_at", "ended_at"),
    *optional(Number, "wake_at"),
    *optional(LongText, "reason"),
    *optional(Id, "failed_task_id"),
    *optional(LongText, "created_by", "event"),
    *required(LongText, "task_to_domain", "failures", "progress", "variables", "input", "output"),
    *optional(Name, "idempotency_key", "rate_limit_key"),
    Column("is_held", Flag, nullable=False, server_default=false()),
    Column("depth", Number, nullable=False, server_default="0"),
    *optional(Id, "root_id", "tree_id"),
    *optional(LongText, "started_names"),
    Column("failure_depth", Number, nullable=False, server_default="0"),
    *optional(LongText, "starters"),
    Column("is_in_history", Flag, nullable=False, server_default=false()),
    Index("executions_by_root", "root_id", "tree_id", "id", postgresql_where=_IN_TREE, sqlite_where=_IN_TREE),
    Index("executions_by_schedule", "event", postgresql_where=SCHEDULED_AND_OPEN, sqlite_where=SCHEDULED_AND_OPEN),
    partial_index("executions_by_wake", "wake_at", when_set="wake_at"),
    partial_index("executions_by_key", "idempotency_key", "name", "ended_at", when_set="idempotency_key"),
    # For search and retention. No step changes these columns, so a run's row is indexed only as it starts and ends.
    Index("executions_by_start", "created_at"),
    Index("executions_by_status", "status", "created_at"),
    # These two are partial, so only a query that repeats the condition can use them. Otherwise, while the table is
    # small, Postgres would choose them for look-ups by idempotency key and by id, and cache those plans.
    Index("executions_by_name", "name", "created_at", "status", postgresql_where=_STARTED, sqlite_where=_STARTED),
    Index("executions_by_end", "ended_at", "id", postgresql_where=_ENDED, sqlite_where=_ENDED),
    partial_index("executions_by_correlation", "correlation_id", "name", "created_at", when_set="correlation_id"),
)

# A request to terminate every run with this root. The row is deleted once none of them is open.
stopped_roots = Table("stopped_roots", metadata, key("root_id", Id), *optional(LongText, "reason"))

# Permits: one row for each open run under a `rateLimitConfig`, granted or waiting.
slots = Table(
    "slots",
    metadata,
    key("execution_id", Id),
    *required(Name, "key"),
    *required(Flag, "is_granted"),
    *required(Number, "asked_at", "allowed", "generation"),
    Index("slots_in_line", "key", "is_granted", "asked_at", "execution_id"),
)

tasks = Table(
    "tasks",
    metadata,
    key("id", Id),
    *required(Id, "execution_id"),
    *required(Name, "ref", "kind", "task_type", "def_name", "status"),
    *required(Number, "seq"),
    *optional(Id, "loop_id"),
    *required(Number, "iteration"),
    *required(LongText, "suffix"),
    *required(Number, "passes"),
    *optional(Name, "item_path"),
    *optional(Id, "after_id"),
    *optional(Name, "join_ref"),
    *required(Number, "retry_count"),
    *optional(Id, "retried_id"),
    *required(Flag, "retried", "executed", "continued", "timed_out"),
    *required(Number, "generation", "first_scheduled_at", "scheduled_at", "due_at", "started_at", "updated_at"),
    *required(Number, "ended_at", "delay_seconds", "callback_seconds", "poll_count"),
    *optional(LongText, "worker_id", "domain", "reason"),
    *optional(Id, "child_id", "job_id"),
    *optional(LongText, "fragment", "definition", "secret_uses", "own_state"),
    Column("is_in_history", Flag, nullable=False, server_default=false()),
    *required(LongText, "input", "output"),
    Index("tasks_by_ref", "execution_id", "ref", "seq"),
    partial_index("tasks_by_item", "item_path", "ref", "seq", when_set="item_path"),
)

# An index of the HUMAN tasks that have completed or failed. On Postgres, an index of `tasks` that had `ended_at` would
# make the end of any task write to all that table's indexes.
decided_tasks = Table(
    "decided_tasks",
    metadata,
    key("task_id", Id),
    *required(Id, "execution_id"),
    *required(Number, "ended_at"),
    Index("decided_tasks_by_end", "ended_at", "task_id"),
)

list_chunks = Table(
    "list_chunks",
    metadata,
    key("list_id", Id),
    key("first_index", Number),
    *required(Id, "execution_id"),
    *required(LongText, "body"),
    Index("list_chunks_by_execution", "execution_id"),
)

loop_items = Table(
    "loop_items",
    metadata,
    key("id", Name),
    *required(Id, "execution_id"),
    *required(Name, "status"),
    *required(Number, "generation"),
    *required(LongText, "outcome"),
    # A copy of the id, until the item completes. With a condition on the status instead, the planner could choose the
    # primary key, and read every completed item to find the failed ones.
    *optional(Name, "unfinished_id"),
    Index("loop_items_by_execution", "execution_id"),
    partial_index("loop_items_unfinished", "unfinished_id", when_set="unfinished_id"),
)

open_tasks = Table(
    "open_tasks",
    metadata,
    key("task_id", Id),
    *required(Id, "execution_id"),
    *optional(Name, "queue"),
    *required(Number, "rank"),
    *optional(Number, "ready_at", "wake_at"),
    *optional(Name, "holds_slot_of"),
    Index("open_tasks_by_execution", "execution_id"),
    partial_index("open_tasks_ready", "queue", "rank", "ready_at", "task_id", when_set="ready_at"),
    partial_index("open_tasks_by_wake", "wake_at", when_set="wake_at"),
    partial_index("open_tasks_by_slot", "holds_slot_of", when_set="holds_slot_of"),
)

# An index of open tasks by the labels that their operators give them, such as a HUMAN task's assignees.
task_labels = Table(
    "task_labels", metadata, key("label", Name), key("task_id", Id), Index("task_labels_by_task", "task_id")
)

mailbox = Table(
    "mailbox",
    metadata,
    key("id", Serial),
    *required(Id, "execution_id"),
    *required(LongText, "body"),
    Index("mailbox_by_execution", "execution_id"),
)

jobs = Table(
    "jobs",
    metadata,
    key("id", Id),
    *required(Id, "execution_id"),
    *optional(Id, "task_id"),
    *required(Name, "kind"),
    *required(Number, "due_at", "attempts"),
    *required(LongText, "payload"),
    *required(Id, "root_id"),
    *required(Name, "peer"),
    *required(Number, "size"),
    Index("jobs_by_due", "kind", "due_at"),
    Index("jobs_by_root", "kind", "root_id", "due_at"),
    Index("jobs_by_peer", "kind", "peer", "due_at"),
)

# Messages that are buffered for a run until a task can consume them.
kept = Table(
    "kept",
    metadata,
    key("id", Id),
    *required(Id, "execution_id"),
    *required(Name, "kind"),
    *required(LongText, "body"),
    *required(Number, "position"),
    Index("kept_by_execution", "execution_id"),
)

task_logs = Table(
    "task_logs",
    metadata,
    key("id", Serial),
    *required(Id, "task_id", "execution_id"),
    *required(Number, "created_at"),
    *required(LongText, "text"),
    Index("task_logs_by_task", "task_id"),
)

receipts = Table(
    "receipts",
    metadata,
    key("key", Name),
    *optional(Id, "execution_id"),
    *required(Number, "received_at"),
    *optional(LongText, "digest", "answer"),
)

outbox = Table(
    "outbox",
    metadata,
    key("position", Serial),
    *required(Id, "id"),
    *optional(Id, "execution_id", "task_id"),
    *required(Name, "sink"),
    *optional(Name, "group_id"),
    *required(Number, "due_at", "attempts"),
    *required(LongText, "payload"),
    *optional(LongText, "last_error"),
    Index("outbox_by_id", "id", unique=True),
    Index("outbox_by_sink", "sink", "due_at", "position"),
    partial_index("outbox_by_group", "group_id", "sink", "position", when_set="group_id"),
)

dead_letters = Table(
    "dead_letters",
    metadata,
    key("id", Id),
    *optional(Id, "execution_id"),
    *required(Number, "created_at"),
    *required(LongText, "reason", "origin"),
    partial_index("dead_letters_by_execution", "execution_id", when_set="execution_id"),
)

message_history = Table(
    "message_history",
    metadata,
    key("id", Id),
    *optional(Id, "execution_id"),
    *required(Number, "created_at"),
    *required(Name, "source", "message_id"),
    *optional(Name, "handler", "action"),
    *required(Name, "outcome"),
    *required(LongText, "detail"),
    partial_index("message_history_by_execution", "execution_id", when_set="execution_id"),
    Index("message_history_by_message", "message_id"),
    partial_index("message_history_by_handler", "handler", "outcome", "id", when_set="handler"),
)

event_handlers = Table(
    "event_handlers",
    metadata,
    key("name", Name),
    *required(Name, "event"),
    *required(Flag, "active"),
    *required(LongText, "body"),
    Index("event_handlers_by_event", "event"),
)

# A webhook with a URL is outgoing (a sink). One without a URL is incoming.
webhooks = Table(
    "webhooks", metadata, key("name", Name), *optional(LongText, "url"), *required(LongText, "scheme", "secret")
)

# One row for each recent claim of a rate-limited task.
hand_outs = Table(
    "hand_outs",
    metadata,
    key("id", Serial),
    *required(Name, "name"),
    *required(Number, "expires_at"),
    *optional(Number, "handed_at"),
    Index("hand_outs_by_name", "name", "expires_at"),
)

poll_data = Table(
    "poll_data",
    metadata,
    key("task_type", Name),
    key("domain", Name),
    *optional(LongText, "worker_id"),
    *required(Number, "polled_at"),
)
