"""Add the record of what `podium apply` and `podium import` last wrote."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "applied_definitions",
        *(sa.Column(name, _NAME, primary_key=True) for name in ("writer", "kind", "name")),
        sa.Column("version", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("asked_on", sa.Boolean),
    )
