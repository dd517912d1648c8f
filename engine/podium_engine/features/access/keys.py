"""Creating, changing and revoking keys inside the caller's transaction, for the API and the command line."""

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
from podium_engine.features.access.model import AccessKey, Role
from podium_engine.model.errors import Conflict, Invalid, NotFound
from podium_engine.model.http.preconditions import UNCONDITIONAL, Precondition
from podium_engine.model.ids import Ids
from podium_engine.model.payload import to_text
from podium_engine.model.records import is_id
from podium_engine.store.database import Connection

MAX_GROUPS = 100
# How long a repeated request can get a new key's secret again.
REPEAT_WINDOW_MS = 3_600_000


async def create(connection: Connection, name: str, role: Role, groups: Sequence[str] = ()) -> tuple[AccessKey, str]:
    """Return the new key and its secret. Names need not be unique, so a key's replacement can have the same name."""
    _check_name("name", name)
    now = await connection.now()
    key, secret = new_key(Ids().new(now), name, role, now)
    key = key._replace(groups=_stored_groups(groups))
    await access_queries.add_key(connection, key)
    return key, secret


async def create_once(
    connection: Connection, name: str, role: Role, groups: Sequence[str], creator: Token, idempotency_key: str
) -> tuple[AccessKey, str]:
    """As `create`, but a repeat returns the same key and secret."""
    _check_name("name", name)
    now = await connection.now()
    wanted = new_key(repeatable_id(idempotency_key), name, role, now)[0]._replace(groups=_stored_groups(groups))
    await access_queries.add_key_if_new(
        connection, with_secret(wanted, repeatable_secret(wanted, creator, idempotency_key))
    )
    key = await _locked(connection, wanted.id)
    secret = repeatable_secret(key, creator, idempotency_key)
    is_same = (key.name, key.role, key.groups) == (name, role, wanted.groups) and is_secret_of(key, secret)
    if is_same and key.revoked_at is None and now - key.created_at <= REPEAT_WINDOW_MS:
        return key, secret
    advice = (
        "It has been revoked." if key.revoked_at else "Its secret cannot be shown again. If that is lost, revoke it."
    )
    raise Conflict(f"An earlier request with this idempotency key created the key {key.name!r} ({key.id}). {advice}")


async def revoke(connection: Connection, key_id: str) -> AccessKey:
    key = await access_queries.revoke_key(connection, key_id, await connection.now()) if is_id(key_id) else None
    if not key:
        raise _no_such_key(key_id)
    return key


async def set_groups(
    connection: Connection, key_id: str, groups: Sequence[str], precondition: Precondition = UNCONDITIONAL
) -> AccessKey:
    stored = _stored_groups(groups)
    key = await _locked(connection, key_id)
    # A caller whose answer was lost repeats the write with its old ETag, and succeeds.
    if key.groups != stored:
        precondition.check(f"key {key.name}", key.version)
        await access_queries.set_groups(connection, key_id, stored)
    return key._replace(groups=stored)


async def _locked(connection: Connection, key_id: str) -> AccessKey:
    if not (key := await access_queries.lock_key(connection, key_id) if is_id(key_id) else None):
        raise _no_such_key(key_id)
    return key


def _no_such_key(key_id: str) -> NotFound:
    return NotFound(f"No key has the id {key_id}. `podium keys list` shows the ids.")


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
