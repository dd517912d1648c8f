"""Creating, changing and revoking keys inside the caller's transaction, for the API and the command line."""

import re
from collections.abc import Sequence

from podium_engine.definitions.checks import check_name
from podium_engine.features.access import queries as access_queries
from podium_engine.features.access.credentials import (
    Token,
    is_secret_of,
    new_key,
    repeatable_id,
    repeatable_secret,
    with_secret,
)
from podium_engine.features.access.model import AccessKey, NewKey, Role
from podium_engine.model.access.limits import NO_LIMITS, Limits, Patterns
from podium_engine.model.errors import Conflict, Invalid, NotFound
from podium_engine.model.http.preconditions import UNCONDITIONAL, Precondition
from podium_engine.model.ids import Ids
from podium_engine.model.payload import iso_time, to_text
from podium_engine.model.records import is_id
from podium_engine.store.database import Connection

MAX_GROUPS = 100
MAX_PATTERNS = 100
_NAMESPACE_PATTERN = re.compile(r"[a-z0-9_*-]+")
# How long a repeated request can get a new key's secret again.
REPEAT_WINDOW_MS = 3_600_000


async def create(
    connection: Connection,
    name: str,
    role: Role,
    groups: Sequence[str] = (),
    limits: Limits = NO_LIMITS,
    expires_at: int | None = None,
) -> tuple[AccessKey, str]:
    """Return the new key and its secret. Names need not be unique, so a key's replacement can have the same name."""
    now = await connection.now()
    key, secret = _checked_key(Ids().new(now), NewKey(name, role, groups, limits, expires_at), now)
    await access_queries.add_key(connection, key)
    return key, secret


async def create_once(
    connection: Connection, asked: NewKey, creator: Token, idempotency_key: str, within: Limits
) -> tuple[AccessKey, str]:
    """As `create`, but a repeat returns the same key and secret."""
    now = await connection.now()
    wanted = _checked_key(repeatable_id(idempotency_key), asked, now)[0]
    await access_queries.add_key_if_new(
        connection, with_secret(wanted, repeatable_secret(wanted, creator, idempotency_key))
    )
    key = await _locked(connection, wanted.id)
    secret = repeatable_secret(key, creator, idempotency_key)
    is_same = _as_asked(key) == _as_asked(wanted) and is_secret_of(key, secret)
    if is_same and key.revoked_at is None and now - key.created_at <= REPEAT_WINDOW_MS:
        return key, secret
    if not within.covers(key.limits):
        raise Conflict("An earlier request has used this idempotency key. Give this one its own.")
    advice = (
        "It has been revoked." if key.revoked_at else "Its secret cannot be shown again. If that is lost, revoke it."
    )
    raise Conflict(f"An earlier request with this idempotency key created the key {key.name!r} ({key.id}). {advice}")


async def revoke(connection: Connection, key_id: str, within: Limits = NO_LIMITS) -> AccessKey:
    """A key that `within` does not cover is treated as if it did not exist."""
    await _locked(connection, key_id, within)
    key = await access_queries.revoke_key(connection, key_id, await connection.now())
    assert key, "its row is locked"
    return key


async def set_groups(
    connection: Connection,
    key_id: str,
    groups: Sequence[str],
    precondition: Precondition = UNCONDITIONAL,
    within: Limits = NO_LIMITS,
) -> AccessKey:
    stored = _stored_groups(groups)
    key = await _locked(connection, key_id, within)
    # A caller whose answer was lost repeats the write with its old ETag, and succeeds.
    if key.groups != stored:
        precondition.check(f"key {key.name}", key.version)
        await access_queries.set_groups(connection, key_id, stored)
    return key._replace(groups=stored)


async def _locked(connection: Connection, key_id: str, within: Limits = NO_LIMITS) -> AccessKey:
    key = await access_queries.lock_key(connection, key_id) if is_id(key_id) else None
    if not (key and within.covers(key.limits)):
        raise _no_such_key(key_id)
    return key


def _no_such_key(key_id: str) -> NotFound:
    return NotFound(f"No key has the id {key_id}. `podium keys list` shows the ids.")


def _checked_key(key_id: str, wanted: NewKey, now: int) -> tuple[AccessKey, str]:
    _check_name("name", wanted.name)
    if wanted.expires_at is not None and wanted.expires_at <= now:
        raise Invalid.at("expiresAt", f"is {iso_time(max(wanted.expires_at, 0))}, which has passed")
    for index, pattern in enumerate(wanted.limits.namespaces or ()):
        if not _NAMESPACE_PATTERN.fullmatch(pattern):
            raise Invalid.at(f"namespaces[{index}]", "can match no namespace. Use a to z, digits, -, _ and *")
    key, secret = new_key(key_id, wanted.name, wanted.role, now)
    key = key._replace(
        groups=_stored_groups(wanted.groups),
        namespaces=_stored_patterns("namespaces", wanted.limits.namespaces),
        workflows=_stored_patterns("workflows", wanted.limits.workflows),
        task_types=_stored_patterns("taskTypes", wanted.limits.task_types),
        expires_at=wanted.expires_at,
    )
    return key, secret


def _as_asked(key: AccessKey) -> NewKey:
    return NewKey(key.name, Role(key.role), key.group_names, key.limits, key.expires_at)


def _stored_patterns(path: str, patterns: Patterns) -> str | None:
    if patterns is None:
        return None
    if len(patterns) > MAX_PATTERNS:
        raise Invalid.at(path, f"has {len(patterns)} patterns; the limit is {MAX_PATTERNS}")
    for index, pattern in enumerate(patterns):
        _check_name(f"{path}[{index}]", pattern)
    return to_text(patterns)


def _stored_groups(groups: Sequence[str]) -> str | None:
    if len(groups) > MAX_GROUPS:
        raise Invalid.at("groups", f"has {len(groups)} names; the limit is {MAX_GROUPS}")
    for index, group in enumerate(groups):
        _check_name(f"groups[{index}]", group)
    return to_text(list(dict.fromkeys(groups))) if groups else None


def _check_name(path: str, name: str) -> None:
    if violations := list(check_name(path, name)):
        raise Invalid(violations)
    if not name.isprintable():
        raise Invalid.at(path, "must hold only printable characters")
