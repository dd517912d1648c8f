"""Add the registry of namespaces."""

import sqlalchemy as sa
from alembic import op

revision = "0035"
down_revision = "0034"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "namespaces",
        sa.Column("name", _NAME, primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.Column("settings", sa.Text, nullable=False),
    )
