"""Add what limits need in order to change: the time of each hand-out, and the workflows whose limit has changed."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("hand_outs", sa.Column("handed_at", sa.BigInteger))
    op.create_table(
        "changed_run_limits",
        sa.Column("name", NAME, primary_key=True),
        sa.Column("version", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sa.Column("passes", sa.BigInteger, nullable=False),
    )
    # Until now a change did not reach the runs that were waiting.
    op.execute(
        "INSERT INTO changed_run_limits (name, version, due_at, passes) "
        "SELECT DISTINCT name, version, 0, 0 FROM executions WHERE id IN (SELECT execution_id FROM slots)"
    )
