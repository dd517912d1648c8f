"""Add the circuit breakers of peers and destinations."""

import sqlalchemy as sa
from alembic import op

revision = "0030"
down_revision = "0029"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "circuits",
        sa.Column("kind", _NAME, primary_key=True),
        sa.Column("peer", _NAME, primary_key=True),
        sa.Column("state", _NAME, nullable=False),
        sa.Column("opened_at", sa.BigInteger, nullable=False),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sa.Column("steps", sa.BigInteger, nullable=False),
        sa.Column("last_error", sa.Text, nullable=False),
    )
