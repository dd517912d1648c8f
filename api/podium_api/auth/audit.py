"""Recording one request in the audit log."""

import logging
from collections.abc import Iterable, Sequence

from podium_api.auth.rules import Rule
from podium_engine.features.access.audit_log import AuditLog
from podium_engine.features.access.model import AuditEntry, Caller
from podium_engine.model.errors import Full, Unavailable
from podium_engine.model.payload import Json, storable
from podium_engine.model.wire import MAX_NAME_LENGTH

log = logging.getLogger(__name__)

_MAX_PATH_LENGTH = 1000


class Action:
    """The audit entries of one request. There are none until `begin` is called."""

    __slots__ = ("_address", "_caller", "_log", "_path", "entries", "rule")

    def __init__(self, audit_log: AuditLog, caller: Caller | None, address: str | None, rule: Rule, path: str) -> None:
        self._log = audit_log
        self._caller = caller
        self._address = address
        self.rule = rule
        self._path = path
        self.entries: list[AuditEntry] = []

    async def begin(self, targets: Sequence[str]) -> None:
        named: Sequence[str | None] = targets or [None]
        await self.begin_each((self.rule.route, self._path, target) for target in named)

    async def begin_each(self, effects: Iterable[tuple[str, str, str | None]]) -> None:
        """Write an entry for each route, path and target."""
        caller = self._caller
        entries = [
            AuditEntry(
                id="",
                created_at=0,
                actor=caller.name if caller else "anonymous",
                action=route,
                key_id=caller.key.id if caller and caller.key else None,
                role=caller.role if caller else None,
                address=self._address,
                path=storable(path[:_MAX_PATH_LENGTH]),
                target=target and storable(target[:MAX_NAME_LENGTH]),
            )
            for route, path, target in effects
        ]
        await self._log.write(entries)
        self.entries += entries

    def set_target(self, target: str) -> None:
        """Name what the request has created. It is written with the status."""
        self.entries = [each._replace(target=target) for each in self.entries]

    async def end(self, status: int) -> None:
        try:
            await self._log.write([each._replace(status=status) for each in self.entries])
        except (Unavailable, Full) as error:
            log.warning("The audit entry %s lacks its status, %d: %s", self.entries[0].id, status, error)


def names_in(items: Iterable[Json]) -> list[str]:
    """The ids of a bulk request, or the names of definitions."""
    names = (item.get("name") if isinstance(item, dict) else item for item in items)
    return list(dict.fromkeys(str(name) for name in names if isinstance(name, str | int | float)))
