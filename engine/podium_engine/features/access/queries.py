"""Access keys and the audit log."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, or_, select, update

from podium_engine.features.access.model import AccessKey, AuditEntry
from podium_engine.features.search.sql_terms import like
from podium_engine.store.database import NOW, Connection
from podium_engine.store.schema.access import access_keys, audit_log
from podium_engine.store.statements import Insert, Lookup, columns_of

_LIVE_KEYS = Lookup(lambda: select(*columns_of(access_keys)).where(access_keys.c.revoked_at.is_(None)))
_ADD_KEY = Insert(access_keys)
_ADD_KEY_IF_NEW = Insert(access_keys, on_conflict="skip")
_PUT_ENTRY = Insert(audit_log, on_conflict="update")
_SERVER_ACTIONS = ("*podium/keys*", "podium keys *", "*podium/namespaces*", "podium namespaces *")


class AuditFilter(NamedTuple):
    """A field that is None matches everything. `since` is inclusive and `until` is exclusive."""

    actor: str | None = None
    key_id: str | None = None
    action: str | None = None
    target: str | None = None
    since: int | None = None
    until: int | None = None
    # Matches whatever the case.
    action_part: str | None = None
    # Leaves out the entries on keys and namespaces, which may be about any namespace, unless this actor made them.
    own_server_actions_of: str | None = None


async def live_keys(connection: Connection) -> tuple[list[AccessKey], int]:
    """Return the keys that are not revoked, and the database's raw time, before `Database.clock` is applied."""
    found = await connection.fetch({_LIVE_KEYS: [()], NOW: [()]})
    return [AccessKey(*row) for row in found[_LIVE_KEYS][0]], found[NOW][0][0][0]


async def all_keys(connection: Connection) -> list[AccessKey]:
    oldest_first = select(*columns_of(access_keys)).order_by(access_keys.c.created_at, access_keys.c.id)
    return [AccessKey(*row) for row in await connection.run(oldest_first)]


async def add_key(connection: Connection, key: AccessKey) -> None:
    await connection.write([(_ADD_KEY, [key])])


async def add_key_if_new(connection: Connection, key: AccessKey) -> None:
    await connection.write([(_ADD_KEY_IF_NEW, [key])])


async def lock_key(connection: Connection, key_id: str) -> AccessKey | None:
    """Read a key, and keep others from changing it until the transaction ends."""
    locking = select(*columns_of(access_keys)).where(access_keys.c.id == key_id).with_for_update()
    rows = await connection.run(locking)
    return AccessKey(*rows[0]) if rows else None


async def revoke_key(connection: Connection, key_id: str, now: int) -> AccessKey | None:
    """Revoke a key. Revoking it again does not change its `revoked_at`."""
    revoking = update(access_keys).values(revoked_at=func.coalesce(access_keys.c.revoked_at, now))
    rows = await connection.run(revoking.where(access_keys.c.id == key_id).returning(*columns_of(access_keys)))
    return AccessKey(*rows[0]) if rows else None


async def set_namespaces(connection: Connection, key_id: str, namespaces: str) -> None:
    await connection.run(update(access_keys).values(namespaces=namespaces).where(access_keys.c.id == key_id))


async def set_groups(connection: Connection, key_id: str, groups: str | None) -> None:
    setting = update(access_keys).values(groups=groups).where(access_keys.c.id == key_id)
    await connection.run(setting.returning(access_keys.c.id))


async def put_entries(connection: Connection, entries: Sequence[AuditEntry]) -> None:
    await connection.write([(_PUT_ENTRY, entries)])


async def entries(connection: Connection, wanted: AuditFilter, start: int, size: int) -> tuple[int, list[AuditEntry]]:
    """Return the number of matching entries and one page of them, newest first."""
    equal = {"actor": wanted.actor, "key_id": wanted.key_id, "action": wanted.action, "target": wanted.target}
    matching = [audit_log.c[name] == value for name, value in equal.items() if value is not None]
    if wanted.action_part:
        matching.append(like(audit_log.c.action, f"*{wanted.action_part}*"))
    if wanted.own_server_actions_of is not None:
        is_of_server = or_(*(like(audit_log.c.action, each) for each in _SERVER_ACTIONS))
        matching.append(~is_of_server | (audit_log.c.actor == wanted.own_server_actions_of))
    if wanted.since is not None:
        matching.append(audit_log.c.created_at >= wanted.since)
    if wanted.until is not None:
        matching.append(audit_log.c.created_at < wanted.until)
    [(total,)] = await connection.run(select(func.count()).select_from(audit_log).where(*matching))
    page = select(*columns_of(audit_log)).where(*matching).order_by(audit_log.c.id.desc()).offset(start).limit(size)
    return total, [AuditEntry(*row) for row in await connection.run(page)]
