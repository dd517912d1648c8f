"""What a namespace has used of its quotas."""

from sqlalchemy import Table

from podium_engine.store.columns import Number, key, metadata, required

# At most one row, which a transaction locks while it checks starts against the quotas.
quota_use = Table(
    "quota_use",
    metadata,
    key("id", Number),
    # In microseconds: when the starts so far would have ended, had they been evenly spaced at the quota's rate.
    *required(Number, "starts_until"),
    *required(Number, "stored_bytes"),
)
