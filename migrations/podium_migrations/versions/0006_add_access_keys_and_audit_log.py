"""Add access keys and the audit log."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import UUID

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "audit_log",
        sa.Column("id", sa.Text().with_variant(UUID(as_uuid=False), "postgresql"), primary_key=True),
        sa.Column("created_at", sa.BigInteger, nullable=False),
    )
