"""Reading and changing the rows of the registry.

Every change locks the default namespace's catalog and raises its revision, so changes are made one at a time, and a
server can tell by one row whether there has been any.
"""

import secrets
from collections.abc import Awaitable, Callable

from podium_engine.features.namespaces import queries
from podium_engine.model.errors import Conflict, Invalid
from podium_engine.model.http.preconditions import UNCONDITIONAL, Precondition
from podium_engine.model.namespaces import (
    DEFAULT_NAMESPACE,
    NAMESPACE_NAME,
    Namespace,
    NamespaceState,
    no_such_namespace,
)
from podium_engine.model.namespaces.settings import NamespaceSettings
from podium_engine.store import definitions
from podium_engine.store.database import Connection, Database

MAX_NAMESPACES = 1000


class NamespaceRegistry:
    def __init__(self, database: Database, withdraw_access: Callable[[Connection, str], Awaitable[None]]) -> None:
        """`withdraw_access` is called with a name, in the transaction that begins that namespace's removal."""
        self._database = database
        self._withdraw_access = withdraw_access
        self._revision: int | None = None

    async def read_all(self) -> list[Namespace]:
        """Return the default namespace, and then the others by name."""
        async with self._database.reading() as connection:
            return _with_default(await queries.read_all(connection))

    async def read(self, name: str) -> Namespace:
        async with self._database.reading() as connection:
            return await _existing(connection, name)

    async def read_if_changed(self) -> list[Namespace] | None:
        """Return every namespace, or None if none has changed since this last returned them."""
        async with self._database.reading() as connection:
            if (revision := await queries.revision(connection)) == self._revision:
                return None
            rows = await queries.read_all(connection)
        self._revision = revision
        return _with_default(rows)

    async def add(self, name: str, settings: NamespaceSettings, state: NamespaceState = "creating") -> Namespace:
        """Claim a name."""
        if not NAMESPACE_NAME.fullmatch(name):
            raise Invalid.at("name", "must be 1 to 40 lower-case letters, digits, - or _, and begin with a letter")
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            if (found := await queries.read(connection, name)) and found.state == "removing":
                raise Conflict(f"The namespace {name} is being removed. Create it again once that has ended.")
            if found or name == DEFAULT_NAMESPACE:
                raise Conflict(f"The namespace {name} already exists.")
            if await queries.count(connection) >= MAX_NAMESPACES:
                raise Conflict(f"There are {MAX_NAMESPACES} namespaces, which is the limit. Remove one.")
            now = await connection.now()
            await queries.put(connection, new := Namespace(name, secrets.token_hex(6), state, now, now, settings))
        return new

    async def change_settings(
        self, name: str, settings: NamespaceSettings, precondition: Precondition = UNCONDITIONAL
    ) -> Namespace:
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            found = await _existing(connection, name)
            if found.state == "removing":
                raise no_such_namespace(name)
            # A caller whose answer was lost repeats the write with its old ETag.
            if settings != found.settings:
                precondition.check(f"namespace {name}", found.version)
            found.settings = settings
            await _save(connection, found)
        return found

    async def change_state(self, seen: Namespace, state: NamespaceState) -> Namespace | None:
        """Change the state, if it is still that of `seen`. Return the row as it is then, or None if it is gone."""
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            if not (found := await queries.read(connection, seen.name)) or found.id != seen.id:
                return None
            if found.state == seen.state:
                found.state = state
                await _save(connection, found)
                if state == "removing":
                    await self._withdraw_access(connection, found.name)
        return found

    async def forget(self, seen: Namespace) -> None:
        """Delete the row, if it is still in the state of `seen`."""
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            await queries.forget(connection, seen)


async def _existing(connection: Connection, name: str) -> Namespace:
    if NAMESPACE_NAME.fullmatch(name) and (found := await queries.read(connection, name)):
        return found
    if name == DEFAULT_NAMESPACE:
        return Namespace()
    raise no_such_namespace(name)


async def _save(connection: Connection, namespace: Namespace) -> None:
    namespace.updated_at = max(await connection.now(), namespace.updated_at + 1)
    await queries.put(connection, namespace)


def _with_default(rows: list[Namespace]) -> list[Namespace]:
    """The default namespace has a row only once its settings have been changed."""
    default = next((each for each in rows if each.is_default), Namespace())
    return [default, *(each for each in rows if not each.is_default)]
