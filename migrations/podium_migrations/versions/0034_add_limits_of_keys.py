"""Add keys' expiry, and the limits of keys and bulk jobs. An existing key that is not an admin keeps one namespace."""

import sqlalchemy as sa
from alembic import op

revision = "0034"
down_revision = "0033"


def upgrade() -> None:
    for name in ("namespaces", "workflows", "task_types"):
        op.add_column("access_keys", sa.Column(name, sa.Text))
    op.add_column("access_keys", sa.Column("expires_at", sa.BigInteger))
    op.add_column("bulk_jobs", sa.Column("limits", sa.Text))
    op.execute("""UPDATE access_keys SET namespaces = '["default"]' WHERE role <> 'admin'""")
