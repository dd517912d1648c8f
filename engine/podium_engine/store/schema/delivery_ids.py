"""The ids that Podium gave to incoming messages that had none, until their acknowledgement is certain."""

from sqlalchemy import Index, Table

from podium_engine.store.columns import Name, Number, key, metadata, required

delivery_ids = Table(
    "delivery_ids",
    metadata,
    key("id", Name),
    *required(Name, "queue", "digest"),
    *required(Number, "stored_at"),
    Index("delivery_ids_by_digest", "queue", "digest"),
    Index("delivery_ids_by_age", "queue", "stored_at"),
)
