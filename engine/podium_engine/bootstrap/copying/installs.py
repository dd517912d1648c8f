"""The two ends of a copy: a database with its namespaces, opened without a server."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from podium_engine.bootstrap.options import ServiceOptions
from podium_engine.bootstrap.separation import options_of
from podium_engine.features.access.withdrawal import withdraw_namespace
from podium_engine.features.namespaces.registry import NamespaceRegistry
from podium_engine.model.errors import Conflict, NotFound
from podium_engine.model.namespaces import Namespace
from podium_engine.net.brokers import without_password
from podium_engine.store.copying import freezing
from podium_engine.store.database import Connection, Database, DatabaseOptions, RolledBack
from podium_engine.store.drivers.copying import copying_sql
from podium_engine.store.drivers.urls import database_at

T = TypeVar("T")

LOCK_SECONDS = 60
_RETRY_SECONDS = 0.2


@dataclass
class Install:
    """The default namespace's database, and the options of a server on it."""

    database: Database
    options: ServiceOptions
    # Where it is, without a password.
    address: str

    def __post_init__(self) -> None:
        self.registry = NamespaceRegistry(self.database, withdraw_namespace)
        self.sql = copying_sql(is_sqlite=self.database.file is not None)

    def describe(self, name: str) -> str:
        return f"the namespace {name} of {self.address}"

    def blob_url_of(self, namespace: Namespace) -> str | None:
        return (self.options if namespace.is_default else options_of(namespace, self.options)).blob_url

    async def find(self, name: str) -> Namespace | None:
        with contextlib.suppress(NotFound):
            return await self.registry.read(name)
        return None

    async def ready(self, name: str) -> Namespace:
        if (namespace := await self.registry.read(name)).state != "ready":
            raise Conflict(f"The namespace {name} is not ready: its state is {namespace.state}.")
        return namespace

    @contextlib.asynccontextmanager
    async def opened(self, namespace: Namespace) -> AsyncIterator[Database]:
        if namespace.is_default:
            yield self.database
            return
        database = self.database.for_namespace(namespace.location)
        await database.open()
        try:
            yield database
        finally:
            await database.close()

    async def unfreeze(self, namespace: Namespace, *, only_attempt: str | None = None) -> freezing.Freeze | None:
        """Return the freeze that has been undone, if any."""

        async def undo(connection: Connection) -> freezing.Freeze | None:
            found = await freezing.lock(connection, self.sql)
            if not found or only_attempt not in (None, found.attempt_id):
                return None
            await freezing.unfreeze(connection, self.sql)
            return found

        async with self.opened(namespace) as database:
            undone = await in_transaction(database, undo)
        await self.wake(namespace)
        return undone

    async def wake(self, namespace: Namespace) -> None:
        """Change the namespace's row, which makes running servers look for its work."""
        if not namespace.is_default:
            await self.registry.change_state(namespace, namespace.state)


@contextlib.asynccontextmanager
async def open_install(
    url: str, database_options: DatabaseOptions, options: ServiceOptions, *, must_exist: bool
) -> AsyncIterator[Install]:
    database = database_at(url, options=replace(database_options, is_server=False, listen_url=None))
    address = f"sqlite:///{database.file}" if database.file else without_password(url)
    if must_exist and not await database.revision():
        raise NotFound(f"{address} has none of Podium's tables. Name the database with --db.")
    await database.open()
    try:
        yield Install(database, options, address if database.file else f"{address}?schema={database.storage}")
    finally:
        await database.close()


async def in_transaction(database: Database, work: Callable[[Connection], Awaitable[T]]) -> T:
    """Try again while the locks of whole tables are lost to a running server's transactions."""
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            async with database.transaction() as connection:
                return await work(connection)
        except RolledBack:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(_RETRY_SECONDS)
