"""Add the answers of paid calls that a retry may use."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import UUID

revision = "0033"
down_revision = "0032"

_ID = sa.Text().with_variant(UUID(as_uuid=False), "postgresql")
_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "kept_answers",
        sa.Column("key", _NAME, primary_key=True),
        sa.Column("execution_id", _ID, nullable=False),
        sa.Column("task_id", _ID),
        sa.Column("output", sa.Text, nullable=False),
    )
    op.create_index("kept_answers_by_execution", "kept_answers", ["execution_id"])
