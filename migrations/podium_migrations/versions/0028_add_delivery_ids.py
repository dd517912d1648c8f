"""Store the ids that Podium gives to incoming messages that have none."""

import sqlalchemy as sa
from alembic import op

revision = "0028"
down_revision = "0027"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "delivery_ids",
        sa.Column("id", _NAME, primary_key=True),
        sa.Column("queue", _NAME, nullable=False),
        sa.Column("digest", _NAME, nullable=False),
        sa.Column("stored_at", sa.BigInteger, nullable=False),
    )
    op.create_index("delivery_ids_by_digest", "delivery_ids", ["queue", "digest"])
    op.create_index("delivery_ids_by_age", "delivery_ids", ["queue", "stored_at"])
