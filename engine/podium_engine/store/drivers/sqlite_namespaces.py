"""A namespace's SQLite file, which has connections and threads only while it is being used."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

from podium_engine.model.errors import Unavailable
from podium_engine.store.database import Clock, Connection, DatabaseOptions
from podium_engine.store.drivers import migrate
from podium_engine.store.drivers.sqlite import Sqlite

IDLE_SECONDS = 3.0
# While more files than this are open, as after a restart, one is closed if it has not been used between two checks.
_MANY_FILES = 16
_CHECK_SECONDS = 0.25


class NamespaceFile(Sqlite):
    _is_default = False

    def __init__(self, path: Path, clock: Clock, options: DatabaseOptions, connected: set[Sqlite]) -> None:
        """`connected` is shared by all the files of a server."""
        super().__init__(path, clock, options)
        self._connected = connected
        self._is_open = False
        self._switching = asyncio.Lock()
        self._users = 0
        self._used_at = 0.0

    async def open(self) -> None:
        if await self.revision() is None:
            raise migrate.is_lost(self.storage)
        await super().open()
        # The default namespace's lock keeps a second server away.
        self._lock_file.close()
        self._is_open = True
        self._note_connected()

    async def close(self) -> None:
        async with self._switching:
            self._is_open = False
            if self in self._connected:
                self._closing.cancel()
                await self._disconnect()

    @asynccontextmanager
    async def transaction(self, *, has_short_lock_timeout: bool = False) -> AsyncIterator[Connection]:
        async with self._using(super().transaction) as connection:
            yield connection

    def reading(self) -> AbstractAsyncContextManager[Connection]:
        return self._using(super().reading)

    def searching(self) -> AbstractAsyncContextManager[Connection]:
        return self._using(super().searching)

    @asynccontextmanager
    async def _using(self, begin: Callable[[], AbstractAsyncContextManager[Connection]]) -> AsyncIterator[Connection]:
        self._users += 1
        try:
            if self not in self._connected:
                # Shielded, or a cancelled caller would leave connections that nothing closes.
                await asyncio.shield(self._reconnect())
            async with begin() as connection:
                yield connection
        finally:
            self._users -= 1
            self._used_at = time.monotonic()

    async def _reconnect(self) -> None:
        async with self._switching:
            if self in self._connected:
                return
            # Connecting to a missing file would create an empty one.
            if not (self._is_open and self._path.exists()):
                raise Unavailable("The namespace's database is closed.")
            try:
                await asyncio.to_thread(self._open_connections)
            except sqlite3.Error as error:
                raise Unavailable(f"The database failed: {error}") from error
            self._note_connected()

    def _note_connected(self) -> None:
        self._connected.add(self)
        self._used_at = time.monotonic()
        self._closing = asyncio.create_task(self._disconnect_when_idle())

    async def _disconnect_when_idle(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            idle_seconds = _CHECK_SECONDS if len(self._connected) > _MANY_FILES else IDLE_SECONDS
            async with self._switching:
                if not self._users and time.monotonic() >= self._used_at + idle_seconds:
                    await self._disconnect()
                    return

    async def _disconnect(self) -> None:
        """In a thread, since the last connection to close writes the log into the database."""
        self._connected.remove(self)
        await asyncio.to_thread(self._close_connections)
