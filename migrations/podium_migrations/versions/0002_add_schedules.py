"""Add cron schedules."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "scheduler",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("paused", sa.Boolean, nullable=False),
    )
    op.execute("INSERT INTO scheduler (id, paused) VALUES (1, false)")
    op.create_table(
        "schedules",
        sa.Column("name", NAME, primary_key=True),
        sa.Column("revision", NAME, nullable=False),
        sa.Column("workflow_name", NAME, nullable=False),
        sa.Column("paused", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.Column("next_at", sa.BigInteger),
        sa.Column("due_at", sa.BigInteger),
        sa.Column("slots", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    is_active = sa.text("due_at IS NOT NULL")
    op.create_index("schedules_by_due", "schedules", ["due_at"], postgresql_where=is_active, sqlite_where=is_active)
    op.create_table(
        "schedule_executions",
        sa.Column("id", NAME, primary_key=True),
        sa.Column("schedule_name", NAME, nullable=False),
        sa.Column("workflow_name", NAME, nullable=False),
        sa.Column("state", NAME, nullable=False),
        sa.Column("zone_id", NAME, nullable=False),
        sa.Column("scheduled_at", sa.BigInteger, nullable=False),
        sa.Column("executed_at", sa.BigInteger, nullable=False),
        sa.Column("workflow_id", NAME),
        sa.Column("reason", sa.Text),
        sa.Column("request", sa.Text, nullable=False),
    )
    op.create_index("schedule_executions_by_schedule", "schedule_executions", ["schedule_name", "scheduled_at"])
    op.create_index("schedule_executions_by_time", "schedule_executions", ["scheduled_at"])
