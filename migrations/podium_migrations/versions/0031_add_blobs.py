"""Record the blobs that hold large payloads, and the runs that use each."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import UUID

revision = "0031"
down_revision = "0030"

_ID = sa.Text().with_variant(UUID(as_uuid=False), "postgresql")
_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "blobs",
        sa.Column("key", _NAME, primary_key=True),
        sa.Column("due_at", sa.BigInteger),
        sa.Column("is_being_deleted", sa.Boolean, nullable=False),
    )
    is_due = sa.text("due_at IS NOT NULL")
    op.create_index("blobs_by_due", "blobs", ["due_at"], postgresql_where=is_due, sqlite_where=is_due)
    op.create_table(
        "blob_uses",
        sa.Column("execution_id", _ID, primary_key=True),
        sa.Column("key", _NAME, primary_key=True),
    )
    op.create_index("blob_uses_by_key", "blob_uses", ["key"])
