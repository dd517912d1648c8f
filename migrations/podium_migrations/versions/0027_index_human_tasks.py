"""Index the decided HUMAN tasks, so that they can be listed."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import UUID

revision = "0027"
down_revision = "0026"

_ID = sa.Text().with_variant(UUID(as_uuid=False), "postgresql")


def upgrade() -> None:
    op.create_table(
        "decided_tasks",
        sa.Column("task_id", _ID, primary_key=True),
        sa.Column("execution_id", _ID, nullable=False),
        sa.Column("ended_at", sa.BigInteger, nullable=False),
    )
    op.execute(
        "INSERT INTO decided_tasks (task_id, execution_id, ended_at) SELECT id, execution_id, ended_at FROM tasks "
        "WHERE kind = 'HUMAN' "
        "AND status IN ('COMPLETED', 'COMPLETED_WITH_ERRORS', 'FAILED', 'FAILED_WITH_TERMINAL_ERROR')"
    )
    op.create_index("decided_tasks_by_end", "decided_tasks", ["ended_at", "task_id"])
