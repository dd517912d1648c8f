"""The tables of access keys and the audit log."""

from sqlalchemy import Index, Table

from podium_engine.store.columns import Id, LongText, Name, Number, key, metadata, optional, required

access_keys = Table(
    "access_keys",
    metadata,
    key("id", Id),
    *required(LongText, "name", "role", "secret_hash", "signing_key"),
    *required(Number, "created_at"),
    *optional(Number, "revoked_at"),
    *optional(LongText, "groups", "namespaces", "workflows", "task_types"),
    *optional(Number, "expires_at"),
)

audit_log = Table(
    "audit_log",
    metadata,
    key("id", Id),
    *required(Number, "created_at"),
    *required(Name, "actor", "action"),
    *optional(Name, "target"),
    *optional(Id, "key_id"),
    *optional(LongText, "role", "address", "path"),
    *optional(Number, "status"),
    Index("audit_log_by_target", "target", "id"),
    Index("audit_log_by_actor", "actor", "id"),
)

sign_in_sessions = Table(
    "sign_in_sessions",
    metadata,
    key("key", Name),
    *required(LongText, "content"),
    *required(Number, "check_at", "leased_until", "expires_at"),
    Index("sign_in_sessions_by_expiry", "expires_at"),
)
