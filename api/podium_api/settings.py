"""A server's settings. Each is a PODIUM_* variable; some are also flags of `podium serve`."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_type_hints

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, create_model, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from podium_api.oidc_settings import OidcSettings
from podium_engine.bootstrap import ServiceOptions, SharedOptions
from podium_engine.brokers.registry import BROKERS, SCHEMES
from podium_engine.features.files.model import FileOptions
from podium_engine.features.messaging.broker_clients import schemes_with
from podium_engine.features.retention.model import RetentionOptions
from podium_engine.model.definitions import SchemaChecks
from podium_engine.model.errors import CannotStart
from podium_engine.model.messages import Listeners
from podium_engine.model.payload import MAX_PAYLOAD_BYTES
from podium_engine.model.statuses import TaskStatus
from podium_engine.net.brokers import without_password
from podium_engine.net.loopback import is_loopback
from podium_engine.runtime.options import DEFAULT_PLAN_CACHE_BYTES, Options
from podium_engine.store.database import DatabaseOptions


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Sink = Annotated[str | None, Field(max_length=255, pattern=rf"^({'|'.join(SCHEMES.sink_names)}):[^\x00-\x1f]+$")]
Days = Annotated[float | None, Field(gt=0, le=36500)]
CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]


def _broker_fields() -> dict[str, Any]:
    """Return the settings that the brokers declare, as pydantic fields."""
    fields: dict[str, Any] = {}
    for declared in (broker.settings for broker in BROKERS):
        types, defaults = get_type_hints(declared), declared()
        for each in dataclasses.fields(declared):
            kind = CommaList if types[each.name] == list[str] else types[each.name]
            fields[each.name] = (kind, Field(default=getattr(defaults, each.name), repr=each.repr, **each.metadata))
    return fields


if TYPE_CHECKING:
    _BrokerSettings = BaseSettings
else:
    _BrokerSettings = create_model("BrokerSettings", __base__=BaseSettings, **_broker_fields())


class Settings(OidcSettings, _BrokerSettings):
    model_config = SettingsConfigDict(env_prefix="PODIUM_", env_ignore_empty=True, populate_by_name=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8080, ge=0, le=65535)
    db: str = "sqlite:///podium.db"
    role: Literal["all", "api", "decider"] = "all"
    workers: int = Field(default=1, ge=1, le=128)
    db_pool_size: int = Field(default=8, ge=4, le=200)
    db_listen_url: str | None = None
    migrate_at_start: bool = True
    auth_enabled: bool = False
    token_seconds: int = Field(default=3600, ge=1, le=30 * 24 * 3600)
    allow_unauthenticated: bool = False
    allowed_hosts: CommaList = []
    allowed_origins: CommaList = []
    secret_keys: Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)] = []
    schema_checks: SchemaChecks = "enforce"
    search_timeout_seconds: float = Field(default=10, gt=0, le=50)
    keep_runs_days: Days = None
    keep_receipts_days: Days = 15
    keep_history_days: Days = 30
    keep_dead_letters_days: Days = None
    keep_audit_days: Days = None
    archive_url: str | None = None
    blob_url: str | None = None
    blob_threshold_kib: int = Field(default=MAX_PAYLOAD_BYTES // 1024, ge=1, le=MAX_PAYLOAD_BYTES // 1024)
    max_file_mib: int = Field(default=1024, ge=1)
    signed_url_seconds: int = Field(default=60, ge=1, le=7 * 24 * 3600)
    public_url: str | None = Field(default=None, pattern=r"^https?://[^/@?#\s]+(/[^?#\s]*)?$")
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    traces_enabled: bool = False
    sqs_replies_end_only_waits: bool = False
    completed_sources: CommaList = []
    failed_sources: CommaList = []
    workflow_status_sink: Sink = None
    task_status_sink: Sink = None
    task_status_filter: Annotated[list[TaskStatus], NoDecode, BeforeValidator(_split)] = []
    finally_seconds: int = Field(default=600, ge=1, le=365 * 24 * 3600)
    max_open_runs_per_tree: int = Field(default=10_000, ge=1)
    keep_replies_seconds: int = Field(default=24 * 3600, ge=1, le=365 * 24 * 3600)
    keep_unsent_seconds: int = Field(default=24 * 3600, ge=0, le=365 * 24 * 3600)
    circuit_wait_seconds: int = Field(default=300, ge=0, le=365 * 24 * 3600)
    exposed_variables: CommaList = []
    http_allow: CommaList = []
    http_deny: CommaList = []
    plan_cache_mib: int = Field(default=DEFAULT_PLAN_CACHE_BYTES // 2**20, ge=1)
    script_workers: int = Field(default=2, ge=1)
    script_timeout_seconds: float = Field(default=4, gt=0)
    memory_budget_mib: int = Field(default=96, ge=1)

    @model_validator(mode="after")
    def _authenticate_with_a_provider(self) -> Self:
        if self.oidc_options():
            if "auth_enabled" in self.model_fields_set and not self.auth_enabled:
                raise CannotStart("PODIUM_OIDC_ISSUER turns authentication on, but PODIUM_AUTH_ENABLED is false.")
            self.auth_enabled = True
        return self

    def shared_options(self) -> SharedOptions:
        return SharedOptions(
            http_allow=self.http_allow,
            http_deny=self.http_deny,
            script_workers=self.script_workers,
            script_timeout_seconds=self.script_timeout_seconds,
            memory_budget_bytes=self.memory_budget_mib * 1024 * 1024,
        )

    def service_options(self, variables: Mapping[str, str]) -> ServiceOptions:
        return ServiceOptions(
            runtime=self._runtime_options(variables),
            retention=RetentionOptions(
                runs_days=self.keep_runs_days,
                receipts_days=self.keep_receipts_days,
                history_days=self.keep_history_days,
                dead_letters_days=self.keep_dead_letters_days,
                audit_days=self.keep_audit_days,
            ),
            archive_url=self.archive_url,
            blob_url=self.blob_url,
            files=FileOptions(max_bytes=self.max_file_mib * 2**20, url_seconds=self.signed_url_seconds),
            broker_settings=self._broker_settings(),
            reply_sources={"COMPLETED": self.completed_sources, "FAILED": self.failed_sources},
            replies_end_only_waits=self.sqs_replies_end_only_waits,
            keep_unsent_seconds=self.keep_unsent_seconds,
            circuit_wait_seconds=self.circuit_wait_seconds,
            token_seconds=self.token_seconds if self.auth_enabled else None,
            oidc=self.oidc_options(),
        )

    def _broker_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _BrokerSettings.model_fields}

    def _runtime_options(self, variables: Mapping[str, str]) -> Options:
        return Options(
            schemes=schemes_with(BROKERS, self._broker_settings()),
            decides=self.role != "api",
            variables=dict(variables),
            exposed_variables=self.exposed_variables,
            finally_seconds=self.finally_seconds,
            max_open_runs_per_tree=self.max_open_runs_per_tree,
            keep_replies_seconds=self.keep_replies_seconds,
            listeners=Listeners(self.workflow_status_sink, self.task_status_sink, frozenset(self.task_status_filter)),
            secret_keys=[key.get_secret_value() for key in self.secret_keys],
            schema_checks=self.schema_checks,
            blob_threshold_bytes=self.blob_threshold_kib * 1024,
            plan_cache_bytes=self.plan_cache_mib * 2**20,
        )

    def database_options(self) -> DatabaseOptions:
        return DatabaseOptions(
            pool_size=self.db_pool_size,
            listen_url=self.db_listen_url,
            migrates=self.migrate_at_start,
            search_seconds=self.search_timeout_seconds,
        )


def variable_of(name: str) -> str:
    """Return a setting's environment variable. Some brokers read another product's variables."""
    field = Settings.model_fields.get(name)
    alias = field.validation_alias if field else None
    return str(alias or (name if name.isupper() else f"PODIUM_{name.upper()}"))


def _problem(name: str, value: object, message: str) -> str:
    shown = without_password(value) if isinstance(value, str) and name.endswith("_url") else value
    return f"{variable_of(name)} is {shown!r}: {message}"


def load_settings(**flags: Any) -> Settings:
    """Load and check the settings. A flag that was given overrides its environment variable."""
    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        problems = (_problem(str(each["loc"][0]), each["input"], each["msg"]) for each in error.errors())
        raise CannotStart("\n".join(problems)) from None
    if not is_loopback(settings.host) and not settings.auth_enabled and not settings.allow_unauthenticated:
        raise CannotStart(
            f"Refusing to listen on {settings.host!r}: the API has no authentication, so anyone who can reach it could "
            "run workflows and read their data. Set PODIUM_AUTH_ENABLED=true or, if the network is trusted, add "
            "--allow-unauthenticated."
        )
    return settings
