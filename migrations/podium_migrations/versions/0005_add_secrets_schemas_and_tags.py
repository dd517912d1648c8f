"""Add secrets, environment values, schemas and tags."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    for table in ("secrets", "environment"):
        op.create_table(table, sa.Column("name", NAME, primary_key=True), sa.Column("value", sa.Text, nullable=False))
    op.create_table(
        "schema_defs",
        sa.Column("name", NAME, primary_key=True),
        sa.Column("version", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "tags",
        sa.Column("kind", NAME, primary_key=True),
        sa.Column("owner", NAME, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
