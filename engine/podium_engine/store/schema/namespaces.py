"""The registry of namespaces. Only the default namespace's copy of this table has rows."""

from sqlalchemy import Table

from podium_engine.store.columns import LongText, Name, Number, key, metadata, required

namespaces = Table(
    "namespaces",
    metadata,
    key("name", Name),
    *required(LongText, "id", "state"),
    *required(Number, "created_at", "updated_at"),
    *required(LongText, "settings"),
)
