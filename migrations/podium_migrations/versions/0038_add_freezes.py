"""Add the record that a copy has frozen the namespace."""

import sqlalchemy as sa
from alembic import op

revision = "0038"
down_revision = "0037"


def upgrade() -> None:
    op.create_table(
        "frozen",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("copy_id", sa.Text, nullable=False),
        sa.Column("attempt_id", sa.Text, nullable=False),
        sa.Column("runs_in", sa.Text, nullable=False),
    )
