"""Add files, and the record of which blob store the database uses."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import UUID

revision = "0029"
down_revision = "0028"

_ID = sa.Text().with_variant(UUID(as_uuid=False), "postgresql")
_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "blob_store",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("database_id", _NAME, nullable=False),
        sa.Column("signing_key", _NAME, nullable=False),
        sa.Column("marker", _NAME, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
    )
    op.create_table(
        "files",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("kind", _NAME, nullable=False),
        sa.Column("workflow_id", _NAME, nullable=False),
        sa.Column("status", _NAME, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("review_at", sa.BigInteger),
        sa.Column("run_id", _ID),
        sa.Column("task_id", sa.Text),
        sa.Column("name", sa.Text),
        sa.Column("content_type", sa.Text),
        sa.Column("content_hash", sa.Text),
        sa.Column("upload_id", sa.Text),
    )
    op.create_table(
        "file_parts",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("file_id", _ID, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("digest", _NAME, nullable=False),
        sa.Column("discard_at", sa.BigInteger),
    )
    op.create_table(
        "file_readers",
        sa.Column("owner_id", _ID, primary_key=True),
        sa.Column("run_id", _ID, primary_key=True),
    )
    op.create_index("file_parts_by_file", "file_parts", ["file_id", "number"])
    op.create_index("file_readers_by_run", "file_readers", ["run_id"])
    for name, table, columns in (
        ("files_by_run", "files", ["run_id", "created_at", "id"]),
        ("files_by_review", "files", ["review_at"]),
        ("file_parts_by_discard", "file_parts", ["discard_at"]),
    ):
        is_set = sa.text(f"{columns[0]} IS NOT NULL")
        op.create_index(name, table, columns, postgresql_where=is_set, sqlite_where=is_set)
