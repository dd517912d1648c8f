"""Roles, access keys and audit entries."""

import json
from enum import StrEnum
from typing import NamedTuple


class Role(StrEnum):
    ADMIN = "admin"
    OPERATOR = "operator"
    WORKER = "worker"
    VIEWER = "viewer"


class AccessKey(NamedTuple):
    id: str
    name: str
    role: str
    secret_hash: str
    signing_key: str
    created_at: int
    revoked_at: int | None = None
    # A JSON list of names.
    groups: str | None = None

    @property
    def group_names(self) -> list[str]:
        return json.loads(self.groups) if self.groups else []

    @property
    def version(self) -> str:
        """The text that the key's ETag is made from."""
        return f"{self.id}:{self.groups}"


class AuditEntry(NamedTuple):
    """One action on one target. `status` is the HTTP status of the response, or None until that is known."""

    id: str
    created_at: int
    actor: str
    action: str
    target: str | None = None
    key_id: str | None = None
    role: str | None = None
    address: str | None = None
    path: str | None = None
    status: int | None = None
