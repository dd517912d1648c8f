"""Freezing a namespace: the database itself then refuses to change its data, whichever servers are running.

A server treats that as an outage. It can take no lease, so it gives out no task, makes no call and sends no message.
"""

import math
import time
from typing import NamedTuple

from sqlalchemy import delete, func, select, text

from podium_engine.store.copying.tables import frozen_tables
from podium_engine.store.database import Connection, Database
from podium_engine.store.drivers.copying import CopyingSql
from podium_engine.store.schema import jobs, outbox
from podium_engine.store.schema.namespaces import frozen
from podium_engine.store.statements import Insert, Lookup


class Freeze(NamedTuple):
    # The copy that froze the namespace. It stays the same when an interrupted copy is run again.
    copy_id: str
    # The last attempt at that copy, which alone may undo the freeze.
    attempt_id: str
    # The database and the namespace where the runs go on.
    runs_in: str


_READ = Lookup(lambda: select(*frozen.c[Freeze._fields]))
_PUT = Insert(frozen, on_conflict="update")


async def read(connection: Connection) -> Freeze | None:
    return next((Freeze(*row) for row in await connection.find(_READ)), None)


class FreezeWatch:
    """For a server that asks often. It reads the database at most twice a second."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._is_frozen = False
        self._read_at = -math.inf

    async def is_frozen(self) -> bool:
        if time.monotonic() > self._read_at + 0.5:
            async with self._database.reading() as connection:
                self._is_frozen, self._read_at = bool(await read(connection)), time.monotonic()
        return self._is_frozen


async def lock(connection: Connection, sql: CopyingSql) -> Freeze | None:
    """Wait for any other command that is freezing or unfreezing the namespace."""
    for statement in sql.lock([frozen.name]):
        await connection.run(text(statement))
    return await read(connection)


async def record(connection: Connection, freeze: Freeze) -> None:
    await connection.write([(_PUT, [(1, *freeze)])])


async def freeze(connection: Connection, sql: CopyingSql, freeze: Freeze, *, is_default: bool) -> None:
    """This waits for the transactions that are writing."""
    await record(connection, freeze)
    for table in frozen_tables(is_default=is_default):
        for statement in sql.freeze(table):
            await connection.run(text(statement))


async def unfreeze(connection: Connection, sql: CopyingSql) -> None:
    await connection.run(delete(frozen))
    for table in frozen_tables(is_default=False):
        for statement in sql.unfreeze(table):
            await connection.run(text(statement))


async def calls_in_flight(connection: Connection) -> int:
    """Count the calls and the messages that a server has begun. It could not store their outcome after a freeze."""
    now = await connection.now()
    calls = select(func.count()).where(jobs.c.kind != "scripts", jobs.c.attempts > 0, jobs.c.due_at > now)
    messages = select(func.count()).where(outbox.c.attempts > 0, outbox.c.due_at > now, outbox.c.last_error.is_(None))
    return int((await connection.run(calls))[0][0] + (await connection.run(messages))[0][0])
