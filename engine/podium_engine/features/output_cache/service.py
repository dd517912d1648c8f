"""The loop that deletes expired outputs."""

from functools import partial

from podium_engine.features.output_cache import queries
from podium_engine.runtime.background import Loop
from podium_engine.store import due
from podium_engine.store.database import Database

_ROWS_AT_ONCE = 200
_IDLE_SECONDS = 60


def loops(database: Database) -> list[Loop]:
    step = partial(delete_expired, database)
    return [Loop("Deleting expired cached outputs", step, delay_seconds=_IDLE_SECONDS, due=due.CACHED_OUTPUTS)]


async def delete_expired(database: Database) -> float:
    async with database.transaction() as connection:
        deleted = await queries.delete_expired(connection, _ROWS_AT_ONCE)
    return 0.05 if deleted == _ROWS_AT_ONCE else _IDLE_SECONDS
