"""Add the index that gives each handler's latest outcomes."""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    is_set, columns = sa.text("handler IS NOT NULL"), ["handler", "outcome", "id"]
    op.create_index(
        "message_history_by_handler", "message_history", columns, postgresql_where=is_set, sqlite_where=is_set
    )
