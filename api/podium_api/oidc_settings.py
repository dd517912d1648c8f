"""The settings of single sign-on, which are part of `Settings`."""

from typing import Annotated, Any
from urllib.parse import parse_qsl, urlsplit

import msgspec
from pydantic import BeforeValidator, Field, SecretStr
from pydantic_settings import BaseSettings, NoDecode

from podium_engine.features.access.sso.model import Algorithm, Grant, OidcOptions
from podium_engine.model.errors import CannotStart
from podium_engine.net.loopback import is_loopback

_EXAMPLE = """[{"group": "platform", "role": "admin"}]"""
_FOR_PEOPLE = {"oidc_client_secret", "oidc_scopes", "oidc_extra_parameters", "oidc_session_seconds"}


def _words(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


_Words = Annotated[list[str], NoDecode, BeforeValidator(_words)]


class OidcSettings(BaseSettings):
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_audience: _Words = []
    oidc_group_roles: str | None = None
    oidc_groups_claim: str = "groups"
    oidc_name_claim: str | None = None
    oidc_scopes: _Words = []
    oidc_extra_parameters: str = ""
    oidc_algorithms: Annotated[list[Algorithm], NoDecode, BeforeValidator(_words), Field(min_length=1)] = [
        "RS256",
        "PS256",
        "ES256",
    ]
    oidc_recheck_seconds: float = Field(default=60, ge=0.1, le=3600)
    oidc_session_seconds: int = Field(default=12 * 3600, ge=1, le=30 * 24 * 3600)
    oidc_allow_http: bool = False

    def oidc_options(self) -> OidcOptions | None:
        """Return None if single sign-on is off. Raise `CannotStart` if it is only partly set up."""
        given = {name for name, field in OidcSettings.model_fields.items() if getattr(self, name) != field.default}
        if not self.oidc_issuer:
            _refuse_without("PODIUM_OIDC_ISSUER", given)
            return None
        self._check_issuer(self.oidc_issuer)
        if not self.oidc_client_id:
            _refuse_without("PODIUM_OIDC_CLIENT_ID", given & _FOR_PEOPLE)
            if not self.oidc_audience:
                raise CannotStart(
                    "PODIUM_OIDC_ISSUER needs PODIUM_OIDC_CLIENT_ID for people to sign in, PODIUM_OIDC_AUDIENCE for "
                    "services to present JWTs, or both."
                )
        return OidcOptions(
            issuer=self.oidc_issuer,
            client_id=self.oidc_client_id,
            client_secret=self.oidc_client_secret.get_secret_value() if self.oidc_client_secret else None,
            audiences=self.oidc_audience,
            algorithms=self.oidc_algorithms,
            scopes=self.oidc_scopes,
            extra_parameters=self._extra_parameters(),
            name_claim=self.oidc_name_claim,
            groups_claim=self.oidc_groups_claim,
            grants=self._grants(),
            recheck_seconds=self.oidc_recheck_seconds,
            session_seconds=self.oidc_session_seconds,
            allows_http=self.oidc_allow_http,
        )

    def _check_issuer(self, issuer: str) -> None:
        try:
            url = urlsplit(issuer)
            is_url = url.scheme in ("http", "https") and url.port != 0 and not (url.query or url.fragment)
        except ValueError:
            is_url = False
        # The value is not quoted, since it may have a password.
        if not is_url or not url.hostname or "@" in url.netloc or issuer.split() != [issuer]:
            raise CannotStart("PODIUM_OIDC_ISSUER must be a URL with no user or query, such as https://id.example.com.")
        if "/.well-known/" in url.path:
            raise CannotStart("PODIUM_OIDC_ISSUER must end before /.well-known/, which Podium adds.")
        if url.scheme == "http" and not is_loopback(url.hostname) and not self.oidc_allow_http:
            raise CannotStart(
                "PODIUM_OIDC_ISSUER must be an https URL, or anyone on the network could pose as the provider. If the "
                "network is trusted, set PODIUM_OIDC_ALLOW_HTTP=true."
            )

    def _grants(self) -> list[Grant]:
        try:
            grants = msgspec.json.decode(self.oidc_group_roles or "[]", type=list[Grant])
        except msgspec.DecodeError as error:
            raise CannotStart(f"PODIUM_OIDC_GROUP_ROLES is not a list such as {_EXAMPLE}: {error}") from None
        if not grants:
            raise CannotStart(f"PODIUM_OIDC_ISSUER needs PODIUM_OIDC_GROUP_ROLES, such as {_EXAMPLE}.")
        return grants

    def _extra_parameters(self) -> dict[str, str]:
        try:
            return dict(parse_qsl(self.oidc_extra_parameters, strict_parsing=True))
        except ValueError:
            raise CannotStart("PODIUM_OIDC_EXTRA_PARAMETERS must be a query, such as prompt=consent&hl=en.") from None


def _refuse_without(missing: str, given: set[str]) -> None:
    if given:
        raise CannotStart(f"PODIUM_{min(given).upper()} is set, but {missing} is not.")
