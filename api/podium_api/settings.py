"""A server's settings. Each is a PODIUM_* variable; some are also flags of `podium serve`."""

import ipaddress
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from podium_engine.events.messaging import SqsOptions
from podium_engine.model.errors import CannotStart
from podium_engine.runtime.options import Options


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PODIUM_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8080, ge=0, le=65535)
    db: str = "sqlite:///podium.db"
    role: Literal["all", "api", "decider"] = "all"
    allow_unauthenticated: bool = False
    sqs_enabled: bool = False
    sqs_queue_prefix: str = Field(default="conductor_sqs_notify_test_", pattern=r"^[A-Za-z0-9_-]{0,71}$")
    sqs_create_queues: bool = True
    keep_replies_seconds: int = Field(default=24 * 3600, ge=1, le=365 * 24 * 3600)
    exposed_variables: CommaList = []
    http_allow: CommaList = []
    http_deny: CommaList = []
    script_workers: int = Field(default=2, ge=1)
    script_timeout_seconds: float = Field(default=4, gt=0)

    def engine_options(self, variables: Mapping[str, str]) -> Options:
        return Options(
            decides=self.role != "api",
            variables=dict(variables),
            exposed_variables=self.exposed_variables,
            keep_replies_seconds=self.keep_replies_seconds,
            http_allow=self.http_allow,
            http_deny=self.http_deny,
            script_workers=self.script_workers,
            script_timeout_seconds=self.script_timeout_seconds,
        )

    def sqs_options(self) -> SqsOptions | None:
        return SqsOptions(self.sqs_queue_prefix, self.sqs_create_queues) if self.sqs_enabled else None


def load_settings(**flags: Any) -> Settings:
    """Flags that were given win over variables."""
    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        problems = (
            f"PODIUM_{str(each['loc'][0]).upper()} is {each['input']!r}: {each['msg']}" for each in error.errors()
        )
        raise CannotStart("\n".join(problems)) from None
    if not is_loopback(settings.host) and not settings.allow_unauthenticated:
        raise CannotStart(
            f"Refusing to listen on {settings.host!r}: the API has no authentication, so anyone who can reach it could "
            "run workflows and read their data. If the network is trusted, add --allow-unauthenticated."
        )
    return settings


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
