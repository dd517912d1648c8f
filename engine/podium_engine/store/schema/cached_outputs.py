"""The outputs of tasks that have a `cacheConfig`."""

from sqlalchemy import Index, Table

from podium_engine.store.columns import Id, LongText, Name, Number, key, metadata, required

cached_outputs = Table(
    "cached_outputs",
    metadata,
    key("key", Name),
    *required(Number, "expires_at"),
    *required(Id, "execution_id"),
    *required(LongText, "masked_fields", "output"),
    Index("cached_outputs_by_expiry", "expires_at"),
)
