"""The tables of access keys and the audit log."""

from sqlalchemy import Table

from podium_engine.store.columns import Id, Number, key, metadata, required

audit_log = Table("audit_log", metadata, key("id", Id), *required(Number, "created_at"))
