"""The registry of namespaces, and the record of a freeze."""

from sqlalchemy import Table

from podium_engine.store.columns import LongText, Name, Number, key, metadata, required

# Only the default namespace's copy of this table has rows.
namespaces = Table(
    "namespaces",
    metadata,
    key("name", Name),
    *required(LongText, "id", "state"),
    *required(Number, "created_at", "updated_at"),
    *required(LongText, "settings"),
)

# One row while this namespace is frozen. See `store.copying.freezing`.
frozen = Table("frozen", metadata, key("id", Number), *required(LongText, "copy_id", "attempt_id", "runs_in"))
