"""Let a receipt say what was asked under its key, and what the answer was."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("receipts", sa.Column("digest", sa.Text))
    op.add_column("receipts", sa.Column("answer", sa.Text))
