"""Create the schema."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import UUID

revision = "0001"
down_revision = None

ID = sa.Text().with_variant(UUID(as_uuid=False), "postgresql")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "catalog",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "workflow_defs",
        sa.Column("name", NAME, primary_key=True),
        sa.Column("version", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "task_defs",
        sa.Column("name", NAME, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "snapshots",
        sa.Column("hash", NAME, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "executions",
        sa.Column("id", ID, primary_key=True),
        sa.Column("name", NAME, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("snapshot_hash", NAME, nullable=False),
        sa.Column("status", NAME, nullable=False),
        sa.Column("priority", sa.BigInteger, nullable=False),
        sa.Column("correlation_id", NAME),
        sa.Column("parent_id", ID),
        sa.Column("parent_task_id", ID),
        sa.Column("parent_generation", sa.BigInteger, nullable=False),
        sa.Column("generation", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.Column("retried_at", sa.BigInteger, nullable=False),
        sa.Column("ended_at", sa.BigInteger, nullable=False),
        sa.Column("wake_at", sa.BigInteger),
        sa.Column("reason", sa.Text),
        sa.Column("failed_task_id", ID),
        sa.Column("created_by", sa.Text),
        sa.Column("event", sa.Text),
        sa.Column("task_to_domain", sa.Text, nullable=False),
        sa.Column("failures", sa.Text, nullable=False),
        sa.Column("progress", sa.Text, nullable=False),
        sa.Column("variables", sa.Text, nullable=False),
        sa.Column("input", sa.Text, nullable=False),
        sa.Column("output", sa.Text, nullable=False),
    )
    _partial_index("executions_by_wake", "executions", ["wake_at"], "wake_at IS NOT NULL")
    op.create_table(
        "tasks",
        sa.Column("id", ID, primary_key=True),
        sa.Column("execution_id", ID, nullable=False),
        sa.Column("ref", NAME, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("task_type", NAME, nullable=False),
        sa.Column("def_name", NAME, nullable=False),
        sa.Column("status", NAME, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("loop_id", ID),
        sa.Column("iteration", sa.BigInteger, nullable=False),
        sa.Column("suffix", sa.Text, nullable=False),
        sa.Column("passes", sa.BigInteger, nullable=False),
        sa.Column("after_id", ID),
        sa.Column("join_ref", NAME),
        sa.Column("retry_count", sa.BigInteger, nullable=False),
        sa.Column("retried_id", ID),
        sa.Column("retried", sa.Boolean, nullable=False),
        sa.Column("executed", sa.Boolean, nullable=False),
        sa.Column("continued", sa.Boolean, nullable=False),
        sa.Column("timed_out", sa.Boolean, nullable=False),
        sa.Column("generation", sa.BigInteger, nullable=False),
        sa.Column("first_scheduled_at", sa.BigInteger, nullable=False),
        sa.Column("scheduled_at", sa.BigInteger, nullable=False),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.Column("ended_at", sa.BigInteger, nullable=False),
        sa.Column("delay_seconds", sa.BigInteger, nullable=False),
        sa.Column("callback_seconds", sa.BigInteger, nullable=False),
        sa.Column("poll_count", sa.BigInteger, nullable=False),
        sa.Column("worker_id", sa.Text),
        sa.Column("domain", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("child_id", ID),
        sa.Column("job_id", ID),
        sa.Column("fragment", sa.Text),
        sa.Column("definition", sa.Text),
        sa.Column("secret_uses", sa.Text),
        sa.Column("input", sa.Text, nullable=False),
        sa.Column("output", sa.Text, nullable=False),
    )
    op.create_index("tasks_by_ref", "tasks", ["execution_id", "ref", "seq"])
    op.create_table(
        "open_tasks",
        sa.Column("task_id", ID, primary_key=True),
        sa.Column("execution_id", ID, nullable=False),
        sa.Column("queue", NAME),
        sa.Column("rank", sa.BigInteger, nullable=False),
        sa.Column("ready_at", sa.BigInteger),
        sa.Column("wake_at", sa.BigInteger),
        sa.Column("holds_slot_of", NAME),
    )
    op.create_index("open_tasks_by_execution", "open_tasks", ["execution_id"])
    _partial_index("open_tasks_by_slot", "open_tasks", ["holds_slot_of"], "holds_slot_of IS NOT NULL")
    _partial_index("open_tasks_by_wake", "open_tasks", ["wake_at"], "wake_at IS NOT NULL")
    _partial_index("open_tasks_ready", "open_tasks", ["queue", "rank", "ready_at", "task_id"], "ready_at IS NOT NULL")
    op.create_table(
        "mailbox",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("execution_id", ID, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_index("mailbox_by_execution", "mailbox", ["execution_id"])
    op.create_table(
        "jobs",
        sa.Column("id", ID, primary_key=True),
        sa.Column("execution_id", ID, nullable=False),
        sa.Column("task_id", ID),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sa.Column("attempts", sa.BigInteger, nullable=False),
        sa.Column("payload", sa.Text, nullable=False),
    )
    op.create_index("jobs_by_due", "jobs", ["kind", "due_at"])
    op.create_table(
        "kept",
        sa.Column("id", ID, primary_key=True),
        sa.Column("execution_id", ID, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
    )
    op.create_index("kept_by_execution", "kept", ["execution_id"])
    op.create_table(
        "task_logs",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("task_id", ID, nullable=False),
        sa.Column("execution_id", ID, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_index("task_logs_by_task", "task_logs", ["task_id"])
    op.create_table(
        "receipts",
        sa.Column("key", NAME, primary_key=True),
        sa.Column("execution_id", ID),
        sa.Column("received_at", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "outbox",
        sa.Column("position", SERIAL, primary_key=True),
        sa.Column("id", ID, nullable=False),
        sa.Column("execution_id", ID),
        sa.Column("task_id", ID),
        sa.Column("sink", NAME, nullable=False),
        sa.Column("group_id", NAME),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sa.Column("attempts", sa.BigInteger, nullable=False),
        sa.Column("payload", sa.Text, nullable=False),
    )
    _partial_index("outbox_by_group", "outbox", ["group_id", "sink", "position"], "group_id IS NOT NULL")
    op.create_index("outbox_by_id", "outbox", ["id"], unique=True)
    op.create_index("outbox_by_sink", "outbox", ["sink", "due_at", "position"])
    op.create_table(
        "dead_letters",
        sa.Column("id", ID, primary_key=True),
        sa.Column("execution_id", ID),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("origin", sa.Text, nullable=False),
    )
    _partial_index("dead_letters_by_execution", "dead_letters", ["execution_id"], "execution_id IS NOT NULL")
    op.create_table(
        "message_history",
        sa.Column("id", ID, primary_key=True),
        sa.Column("execution_id", ID),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("source", NAME, nullable=False),
        sa.Column("message_id", NAME, nullable=False),
        sa.Column("handler", NAME),
        sa.Column("action", NAME),
        sa.Column("outcome", NAME, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
    )
    _partial_index("message_history_by_execution", "message_history", ["execution_id"], "execution_id IS NOT NULL")
    op.create_index("message_history_by_message", "message_history", ["message_id"])
    op.create_table(
        "event_handlers",
        sa.Column("name", NAME, primary_key=True),
        sa.Column("event", NAME, nullable=False),
        sa.Column("active", sa.Boolean, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_index("event_handlers_by_event", "event_handlers", ["event"])
    op.create_table(
        "webhooks",
        sa.Column("name", NAME, primary_key=True),
        sa.Column("url", sa.Text),
        sa.Column("scheme", sa.Text, nullable=False),
        sa.Column("secret", sa.Text, nullable=False),
    )
    op.create_table(
        "hand_outs",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("name", NAME, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )
    op.create_index("hand_outs_by_name", "hand_outs", ["name", "expires_at"])
    op.create_table(
        "poll_data",
        sa.Column("task_type", NAME, primary_key=True),
        sa.Column("domain", NAME, primary_key=True),
        sa.Column("worker_id", sa.Text),
        sa.Column("polled_at", sa.BigInteger, nullable=False),
    )
    op.execute("INSERT INTO catalog (id, revision) VALUES (1, 1)")
    if op.get_context().dialect.name == "postgresql":
        # Room in each page lets an update stay there and leave the indexes alone.
        op.execute("ALTER TABLE executions SET (fillfactor = 70)")
        op.execute("ALTER TABLE tasks SET (fillfactor = 70)")


def _partial_index(name: str, table: str, columns: list[str], where: str) -> None:
    op.create_index(name, table, columns, postgresql_where=sa.text(where), sqlite_where=sa.text(where))
