"""Keep the values that stored secrets had before, which tasks may still send back."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "former_secrets",
        sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
    )
