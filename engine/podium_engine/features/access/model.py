"""Roles, access keys, callers and audit entries."""

import json
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from podium_engine.model.access.limits import NO_LIMITS, Limits


class Role(StrEnum):
    ADMIN = "admin"
    OPERATOR = "operator"
    DEPLOYER = "deployer"
    WORKER = "worker"
    VIEWER = "viewer"
    APPROVER = "approver"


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
    # JSON lists of patterns, or None for no limit.
    namespaces: str | None = None
    workflows: str | None = None
    task_types: str | None = None
    expires_at: int | None = None

    @property
    def limits(self) -> Limits:
        stored = (self.namespaces, self.workflows, self.task_types)
        return Limits(*(None if each is None else tuple(json.loads(each)) for each in stored))

    @property
    def group_names(self) -> list[str]:
        return json.loads(self.groups) if self.groups else []

    @property
    def version(self) -> str:
        """The text that the key's ETag is made from."""
        return f"{self.id}:{self.groups}"


class NewKey(NamedTuple):
    name: str
    role: Role
    groups: Sequence[str] = ()
    limits: Limits = NO_LIMITS
    expires_at: int | None = None


class Caller(NamedTuple):
    """Whoever is signed in, as the routes see them. `role` and `limits` are those for the request's namespace."""

    name: str
    role: Role
    groups: tuple[str, ...] = ()
    limits: Limits = NO_LIMITS
    # None for a caller who signed in without a key.
    key: AccessKey | None = None

    @classmethod
    def with_key(cls, key: AccessKey) -> "Caller":
        return cls(key.name, Role(key.role), tuple(key.group_names), key.limits, key)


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
