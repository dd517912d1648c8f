"""The settings from which services are built."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from podium_engine.features.access.sso.model import OidcOptions
from podium_engine.features.files.model import FileOptions
from podium_engine.features.retention.model import RetentionOptions
from podium_engine.model.messages import ReplyStatus
from podium_engine.runtime.options import Options


@dataclass(frozen=True, kw_only=True)
class SharedOptions:
    http_allow: Sequence[str]
    http_deny: Sequence[str]
    script_workers: int
    script_timeout_seconds: float
    memory_budget_bytes: int


@dataclass(frozen=True, kw_only=True)
class ServiceOptions:
    runtime: Options
    retention: RetentionOptions
    archive_url: str | None
    blob_url: str | None
    files: FileOptions
    # The settings that the brokers declare, by field name.
    broker_settings: Mapping[str, Any] = field(repr=False)
    reply_sources: Mapping[ReplyStatus, Sequence[str]]
    replies_end_only_waits: bool
    keep_unsent_seconds: int
    circuit_wait_seconds: int
    # The lifetime of an access token, or None while authentication is off.
    token_seconds: int | None
    oidc: OidcOptions | None = None
