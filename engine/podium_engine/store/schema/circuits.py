"""The circuit breakers of peers and destinations. One that works has no row."""

from sqlalchemy import Table

from podium_engine.store.columns import LongText, Name, Number, key, metadata, required

circuits = Table(
    "circuits",
    metadata,
    key("kind", Name),
    key("peer", Name),
    *required(Name, "state"),
    *required(Number, "opened_at", "due_at", "steps"),
    *required(LongText, "last_error"),
)
