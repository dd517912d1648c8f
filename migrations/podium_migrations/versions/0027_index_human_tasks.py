"""Index HUMAN tasks, so that the decided ones can be listed."""

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    is_human = sa.text("kind = 'HUMAN'")
    op.create_index("tasks_for_people", "tasks", ["kind"], postgresql_where=is_human, sqlite_where=is_human)
