"""The blobs that hold large payloads, and the runs that use each."""

from sqlalchemy import Column, Index, Table

from podium_engine.store.columns import Flag, Id, Name, Number, key, metadata, optional, partial_index, required

# A row is written before its blob and deleted after it. At `due_at`, a blob that no run uses is deleted.
blobs = Table(
    "blobs",
    metadata,
    key("key", Name),
    *optional(Number, "due_at"),
    *required(Flag, "is_being_deleted"),
    Column("size", Number, nullable=False, server_default="0"),
    partial_index("blobs_by_due", "due_at", when_set="due_at"),
)

blob_uses = Table(
    "blob_uses",
    metadata,
    key("execution_id", Id),
    key("key", Name),
    Index("blob_uses_by_key", "key"),
)
