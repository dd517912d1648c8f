"""Reading a run's kept replies, of which it has at most a thousand."""

from sqlalchemy import select

from podium_engine.store.columns import Id
from podium_engine.store.database import Connection
from podium_engine.store.schema import kept
from podium_engine.store.statements import Lookup, as_text

_IDS = Lookup(
    lambda run: select(kept.c.position, as_text(kept.c.id)).where(kept.c.execution_id == run, kept.c.kind == "reply"),
    Id,
)
_BODY = Lookup(lambda id: select(kept.c.body).where(kept.c.id == id), Id)


async def ids(connection: Connection, run_id: str) -> list[str]:
    """Return them in the order of arrival."""
    return [id for _, id in sorted(map(tuple, await connection.find(_IDS, run_id)))]


async def body(connection: Connection, id: str) -> str:
    return str((await connection.find(_BODY, id))[0][0])
