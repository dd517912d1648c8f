"""Add what quotas count, and the record of which namespaces are in use."""

import sqlalchemy as sa
from alembic import op

revision = "0036"
down_revision = "0035"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "namespace_uses",
        sa.Column("namespace", _NAME, primary_key=True),
        sa.Column("server", _NAME, primary_key=True),
        sa.Column("until", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "quota_use",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("starts_until", sa.BigInteger, nullable=False),
        sa.Column("stored_bytes", sa.BigInteger, nullable=False),
    )
    op.add_column("blobs", sa.Column("size", sa.BigInteger, nullable=False, server_default="0"))
