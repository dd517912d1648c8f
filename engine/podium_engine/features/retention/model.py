"""The settings of retention."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from podium_engine.model.namespaces import Namespace

Period: TypeAlias = Literal["runs_days", "receipts_days", "history_days", "dead_letters_days", "audit_days"]


@dataclass(frozen=True)
class RetentionOptions:
    """For how many days each kind of row is retained. None means for ever."""

    runs_days: float | None = None
    receipts_days: float | None = None
    history_days: float | None = None
    dead_letters_days: float | None = None
    audit_days: float | None = None

    def days(self, namespace: Namespace, period: Period) -> float | None:
        """Return the namespace's own period as it is now, or else the server's."""
        days: float | None = getattr(namespace.settings.retention, period) or getattr(self, period)
        return days
