"""Add the tables behind the overview's charts, and the last error of a message in the outbox."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for table, counts in (
        ("run_tallies", ("started", "completed", "failed", "terminated")),
        ("backlog_samples", ("ready",)),
    ):
        op.create_table(
            table,
            sa.Column("minute", sa.BigInteger, primary_key=True, autoincrement=False),
            *(sa.Column(name, sa.BigInteger, nullable=False) for name in counts),
        )
    op.add_column("outbox", sa.Column("last_error", sa.Text))
