"""Add the sessions of single sign-on."""

import sqlalchemy as sa
from alembic import op

revision = "0037"
down_revision = "0036"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "sign_in_sessions",
        sa.Column("key", _NAME, primary_key=True),
        sa.Column("content", sa.Text, nullable=False),
        sa.Column("check_at", sa.BigInteger, nullable=False),
        sa.Column("leased_until", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )
    op.create_index("sign_in_sessions_by_expiry", "sign_in_sessions", ["expires_at"])
