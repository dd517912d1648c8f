"""Add the indexes that search and retention read."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_index("executions_by_start", "executions", ["created_at"])
    op.create_index("executions_by_status", "executions", ["status", "created_at"])
    started = sa.text("created_at > 0")
    columns = ["name", "created_at", "status"]
    op.create_index("executions_by_name", "executions", columns, postgresql_where=started, sqlite_where=started)
    ended = sa.text("ended_at > 0")
    op.create_index("executions_by_end", "executions", ["ended_at", "id"], postgresql_where=ended, sqlite_where=ended)
    is_set = sa.text("correlation_id IS NOT NULL")
    columns = ["correlation_id", "name", "created_at"]
    op.create_index("executions_by_correlation", "executions", columns, postgresql_where=is_set, sqlite_where=is_set)
