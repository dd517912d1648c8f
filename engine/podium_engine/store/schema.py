"""The tables as the newest migration leaves them. Those that mirror a class in `model.records` keep its order.

There are no foreign keys: rows are written by set-based statements in no fixed order. Every row that belongs to
a run carries the run's id. Payloads are text, not jsonb, which would reorder keys and refuse \\u0000.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, MetaData, Table, Text, text
from sqlalchemy.dialects.postgresql import UUID
from sqlalchemy.types import TypeEngine

metadata = MetaData()

Id = Text().with_variant(UUID(as_uuid=False), "postgresql")
# Compared byte by byte, so that a range of the index is a prefix whatever the database's locale.
Name = Text().with_variant(Text(collation="C"), "postgresql")
Serial = BigInteger().with_variant(Integer(), "sqlite")
Number = BigInteger()
Words = Text()
Flag = Boolean()


def _key(name: str, kind: TypeEngine[Any]) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=kind is Serial)


def _required(kind: TypeEngine[Any], *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: TypeEngine[Any], *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _partial_index(name: str, *columns: str, when_set: str) -> Index:
    condition = text(f"{when_set} IS NOT NULL")
    return Index(name, *columns, postgresql_where=condition, sqlite_where=condition)


# One row. Its revision rises with every change of a definition, which tells servers to drop their caches.
catalog = Table("catalog", metadata, _key("id", Number), *_required(Number, "revision"))

workflow_defs = Table(
    "workflow_defs",
    metadata,
    _key("name", Name),
    _key("version", Number),
    *_required(Number, "created_at", "updated_at"),
    *_required(Words, "body"),
)

task_defs = Table("task_defs", metadata, _key("name", Name), *_required(Words, "body"))

snapshots = Table("snapshots", metadata, _key("hash", Name), *_required(Words, "body"))

executions = Table(
    "executions",
    metadata,
    _key("id", Id),
    *_required(Name, "name"),
    *_required(Number, "version"),
    *_required(Name, "snapshot_hash", "status"),
    *_required(Number, "priority"),
    *_optional(Name, "correlation_id"),
    *_optional(Id, "parent_id", "parent_task_id"),
    *_required(Number, "parent_generation", "generation", "created_at", "updated_at", "retried_at", "ended_at"),
    *_optional(Number, "wake_at"),
    *_optional(Words, "reason"),
    *_optional(Id, "failed_task_id"),
    *_optional(Words, "created_by", "event"),
    *_required(Words, "task_to_domain", "failures", "progress", "variables", "input", "output"),
    _partial_index("executions_by_wake", "wake_at", when_set="wake_at"),
)

tasks = Table(
    "tasks",
    metadata,
    _key("id", Id),
    *_required(Id, "execution_id"),
    *_required(Name, "ref", "kind", "task_type", "def_name", "status"),
    *_required(Number, "seq"),
    *_optional(Id, "loop_id"),
    *_required(Number, "iteration"),
    *_required(Words, "suffix"),
    *_required(Number, "passes"),
    *_optional(Id, "after_id"),
    *_optional(Name, "join_ref"),
    *_required(Number, "retry_count"),
    *_optional(Id, "retried_id"),
    *_required(Flag, "retried", "executed", "continued"),
    *_required(Number, "generation", "first_scheduled_at", "scheduled_at", "due_at", "started_at", "updated_at"),
    *_required(Number, "ended_at", "delay_seconds", "callback_seconds", "poll_count"),
    *_optional(Words, "worker_id", "domain", "reason"),
    *_optional(Id, "child_id", "job_id"),
    *_optional(Words, "fragment", "definition", "secret_uses"),
    *_required(Words, "input", "output"),
    Index("tasks_by_ref", "execution_id", "ref", "seq"),
)

open_tasks = Table(
    "open_tasks",
    metadata,
    _key("task_id", Id),
    *_required(Id, "execution_id"),
    *_optional(Name, "queue"),
    *_required(Number, "rank"),
    *_optional(Number, "ready_at", "wake_at"),
    *_optional(Name, "holds_slot_of"),
    Index("open_tasks_by_execution", "execution_id"),
    _partial_index("open_tasks_ready", "queue", "rank", "ready_at", "task_id", when_set="ready_at"),
    _partial_index("open_tasks_by_wake", "wake_at", when_set="wake_at"),
    _partial_index("open_tasks_by_slot", "holds_slot_of", when_set="holds_slot_of"),
)

mailbox = Table(
    "mailbox",
    metadata,
    _key("id", Serial),
    *_required(Id, "execution_id"),
    *_required(Words, "body"),
    Index("mailbox_by_execution", "execution_id"),
)

jobs = Table(
    "jobs",
    metadata,
    _key("id", Id),
    *_required(Id, "execution_id"),
    *_optional(Id, "task_id"),
    *_required(Name, "kind"),
    *_required(Number, "due_at", "attempts"),
    *_required(Words, "payload"),
    Index("jobs_by_due", "kind", "due_at"),
)

kept = Table(
    "kept",
    metadata,
    _key("id", Id),
    *_required(Id, "execution_id"),
    *_required(Name, "kind"),
    *_required(Words, "body"),
    *_required(Number, "position"),
    Index("kept_by_execution", "execution_id"),
)

task_logs = Table(
    "task_logs",
    metadata,
    _key("id", Serial),
    *_required(Id, "task_id", "execution_id"),
    *_required(Number, "created_at"),
    *_required(Words, "text"),
    Index("task_logs_by_task", "task_id"),
)

receipts = Table(
    "receipts", metadata, _key("key", Name), *_optional(Id, "execution_id"), *_required(Number, "received_at")
)

dead_letters = Table(
    "dead_letters",
    metadata,
    _key("id", Id),
    *_required(Name, "source", "message_id"),
    *_optional(Id, "execution_id"),
    *_required(Number, "created_at"),
    *_required(Words, "reason", "body"),
)

hand_outs = Table(
    "hand_outs",
    metadata,
    _key("id", Serial),
    *_required(Name, "name"),
    *_required(Number, "expires_at"),
    Index("hand_outs_by_name", "name", "expires_at"),
)

poll_data = Table(
    "poll_data",
    metadata,
    _key("task_type", Name),
    _key("domain", Name),
    *_optional(Words, "worker_id"),
    *_required(Number, "polled_at"),
)
