"""Add idempotency keys, limits on running workflows, and the depth of sub-workflows."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import UUID

revision = "0003"
down_revision = "0002"

ID = sa.Text().with_variant(UUID(as_uuid=False), "postgresql")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("snapshots", sa.Column("stored_at", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("executions", sa.Column("idempotency_key", NAME))
    op.add_column("executions", sa.Column("rate_limit_key", NAME))
    op.add_column("executions", sa.Column("is_held", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("executions", sa.Column("depth", sa.BigInteger, nullable=False, server_default="0"))
    has_key = sa.text("idempotency_key IS NOT NULL")
    columns = ["idempotency_key", "name", "ended_at"]
    op.create_index("executions_by_key", "executions", columns, postgresql_where=has_key, sqlite_where=has_key)
    op.create_table(
        "slots",
        sa.Column("execution_id", ID, primary_key=True),
        sa.Column("key", NAME, nullable=False),
        sa.Column("is_granted", sa.Boolean, nullable=False),
        sa.Column("asked_at", sa.BigInteger, nullable=False),
        sa.Column("allowed", sa.BigInteger, nullable=False),
        sa.Column("generation", sa.BigInteger, nullable=False),
    )
    op.create_index("slots_in_line", "slots", ["key", "is_granted", "asked_at", "execution_id"])
