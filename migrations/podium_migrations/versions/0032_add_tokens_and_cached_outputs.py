"""Add the counts and budgets of tokens, and the cache of tasks' outputs."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import UUID

revision = "0032"
down_revision = "0031"

_ID = sa.Text().with_variant(UUID(as_uuid=False), "postgresql")
_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _numbers(*names: str) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.BigInteger, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "token_calls",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("execution_id", _ID, nullable=False),
        sa.Column("task_id", _ID, nullable=False),
        *_numbers("prompt_tokens", "completion_tokens"),
    )
    op.create_index("token_calls_by_task", "token_calls", ["execution_id", "task_id"])
    op.create_table(
        "token_totals",
        sa.Column("execution_id", _ID, primary_key=True),
        *_numbers("prompt_tokens", "completion_tokens", "calls"),
    )
    op.create_table("token_budgets", sa.Column("execution_id", _ID, primary_key=True), *_numbers("tokens"))
    op.create_table(
        "token_reservations",
        sa.Column("execution_id", _ID, primary_key=True),
        sa.Column("call_id", _ID, primary_key=True),
        *_numbers("tokens", "expires_at"),
    )
    op.create_index("token_reservations_by_call", "token_reservations", ["call_id"])
    op.create_table(
        "cached_outputs",
        sa.Column("key", _NAME, primary_key=True),
        *_numbers("expires_at"),
        sa.Column("execution_id", _ID, nullable=False),
        sa.Column("masked_fields", sa.Text, nullable=False),
        sa.Column("output", sa.Text, nullable=False),
    )
    op.create_index("cached_outputs_by_expiry", "cached_outputs", ["expires_at"])
