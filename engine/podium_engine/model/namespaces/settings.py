"""What an administrator sets on a namespace. It is stored as JSON in the registry, in the form that the API takes."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

# The settings that are lists, by their paths.
LIST_FIELDS = ("brokers.read", "brokers.write")

Use = Literal["read", "write"]

_Pattern = Annotated[str, Meta(max_length=1024, pattern=r"^(\*|[a-z][a-z0-9_]*:[^\x00-\x1f]+)$")]
_Patterns = Annotated[list[_Pattern], Meta(max_length=200)]


class BrokerGrants(msgspec.Struct, omit_defaults=True):
    """Addresses such as `sqs:billing-*`, in which `*` matches any text."""

    read: _Patterns = []
    write: _Patterns = []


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

    description: Annotated[str, Meta(max_length=500)] | None = None
    quotas: Quotas = Quotas()
    retention: RetentionDays = RetentionDays()
    # Without it, the default namespace may use every destination, and any other none.
    brokers: BrokerGrants | None = None

    def fields(self) -> dict[str, Any]:
        """Return the settings, without the fields of a subclass."""
        return {name: getattr(self, name) for name in NamespaceSettings.__struct_fields__}
