"""Reading and changing the rows of the registry."""

import secrets

from podium_engine.features.namespaces import queries
from podium_engine.model.errors import Conflict, Invalid
from podium_engine.model.namespaces import DEFAULT_NAMESPACE, NAMESPACE_NAME, Namespace, NamespaceState
from podium_engine.model.namespaces.settings import NamespaceSettings
from podium_engine.store.database import Database
from podium_engine.store.statements import Row

MAX_NAMESPACES = 1000


class NamespaceRegistry:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._version: Row = ()

    async def read_all(self) -> list[Namespace]:
        """The default namespace has a row only once its settings have been changed."""
        async with self._database.reading() as connection:
            return await queries.read_all(connection)

    async def read_if_changed(self) -> list[Namespace] | None:
        """Return every row, or None if none has changed since this last returned them."""
        async with self._database.reading() as connection:
            version = await queries.version(connection)
            if version == self._version:
                return None
            rows = await queries.read_all(connection)
        self._version = version
        return rows

    async def add(self, name: str, settings: NamespaceSettings) -> Namespace:
        """Claim a name. The namespace is in the state "creating"."""
        if not NAMESPACE_NAME.fullmatch(name):
            raise Invalid.at("name", "must be 1 to 40 lower-case letters, digits, - or _, and begin with a letter")
        async with self._database.transaction() as connection:
            if (await queries.version(connection))[0] >= MAX_NAMESPACES:
                raise Conflict(f"There are {MAX_NAMESPACES} namespaces, which is the limit. Remove one.")
            now = await connection.now()
            await queries.add_if_absent(
                connection, Namespace(name, own_id := secrets.token_hex(6), "creating", now, now, settings)
            )
            found = await queries.read(connection, name)
            if name == DEFAULT_NAMESPACE or not found or found.id != own_id:
                raise Conflict(f"The namespace {name} already exists.")
        return found

    async def change_state(self, namespace: Namespace, former: NamespaceState, state: NamespaceState) -> bool:
        """Return False if the namespace is gone, or is not in the state `former`."""
        async with self._database.transaction() as connection:
            return await queries.change_state(connection, namespace, former, state)

    async def forget(self, namespace: Namespace) -> None:
        async with self._database.transaction() as connection:
            await queries.forget(connection, namespace)
