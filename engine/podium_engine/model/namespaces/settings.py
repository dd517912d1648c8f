"""What an administrator sets on a namespace. It is stored as JSON in the registry, in the form that the API takes."""

from typing import Annotated

import msgspec

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Days = Annotated[float, msgspec.Meta(gt=0, le=36500)]


class Quotas(msgspec.Struct, rename="camel", omit_defaults=True, kw_only=True, frozen=True):
    """A quota that is absent or null is no limit."""

    starts_per_second: Annotated[float, msgspec.Meta(ge=0, le=1_000_000)] | None = None
    open_runs: _Count | None = None
    stored_bytes: _Count | None = None

    def __bool__(self) -> bool:
        return not (self.starts_per_second is None and self.open_runs is None and self.stored_bytes is None)


class RetentionDays(msgspec.Struct, rename="camel", omit_defaults=True, kw_only=True, frozen=True):
    """For how many days each kind of row is kept. Where one is absent or null, the server's setting applies."""

    runs_days: _Days | None = None
    receipts_days: _Days | None = None
    history_days: _Days | None = None
    dead_letters_days: _Days | None = None
    audit_days: _Days | None = None


class NamespaceSettings(msgspec.Struct, rename="camel", omit_defaults=True, kw_only=True):
    """The bodies of the routes that create, change and show a namespace have these fields."""

    description: str = ""
    quotas: Quotas = Quotas()
    retention: RetentionDays = RetentionDays()
