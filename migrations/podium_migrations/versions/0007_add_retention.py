"""Add what removal and retention look rows up by."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "loose_snapshots",
        sa.Column("hash", NAME, primary_key=True),
        sa.Column("due_at", sa.BigInteger, nullable=False),
    )
    op.create_index("loose_snapshots_by_due", "loose_snapshots", ["due_at"])
    op.create_index("executions_by_snapshot", "executions", ["snapshot_hash"])
    op.create_index("receipts_by_time", "receipts", ["received_at"])
    linked = sa.text("execution_id IS NOT NULL")
    for table in ("receipts", "outbox"):
        op.create_index(f"{table}_by_execution", table, ["execution_id"], postgresql_where=linked, sqlite_where=linked)
