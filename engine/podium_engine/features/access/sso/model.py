"""The settings of single sign-on, and the rules that give groups their roles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from podium_engine.features.access.model import Role
from podium_engine.model.access.limits import Limits, patterns_of

# None of these has a shared secret, so a public key can never be used to sign.
Algorithm = Literal["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "Ed25519"]

_Text = Annotated[str, Meta(min_length=1, max_length=255)]
_Patterns = Annotated[list[_Text], Meta(min_length=1)]


class Grant(msgspec.Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    """The role that a group's members have, with the same limits as a key can have."""

    group: _Text
    role: Role
    namespaces: _Patterns | None = None
    workflows: _Patterns | None = None
    task_types: _Patterns | None = None

    @property
    def limits(self) -> Limits:
        return Limits(*map(patterns_of, (self.namespaces, self.workflows, self.task_types)))


@dataclass(frozen=True, kw_only=True)
class OidcOptions:
    issuer: str
    # None if only services use the provider.
    client_id: str | None
    client_secret: str | None = field(repr=False)
    # Empty if services may not present the provider's tokens.
    audiences: Sequence[str]
    algorithms: Sequence[str]
    # Empty to choose by what the provider supports.
    scopes: Sequence[str]
    extra_parameters: Mapping[str, str]
    name_claim: str | None
    groups_claim: str
    grants: Sequence[Grant]
    recheck_seconds: float
    session_seconds: int
    allows_http: bool
