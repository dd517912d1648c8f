"""The sessions of people who signed in through the provider."""

from typing import NamedTuple

from sqlalchemy import delete, select, update

from podium_engine.store.columns import Name, Number
from podium_engine.store.database import NOW, Connection
from podium_engine.store.schema.access import sign_in_sessions as sessions
from podium_engine.store.statements import Delete, Insert, Lookup, columns_of


class Session(NamedTuple):
    # A hash of the session's token.
    key: str
    # Encrypted with a key that only the token gives.
    content: str
    # When the provider must be asked about the person again.
    check_at: int
    # Until then, one server is asking.
    leased_until: int
    expires_at: int


_SESSION = Lookup(lambda key: select(*columns_of(sessions)).where(sessions.c.key == key), Name)
_EXPIRED = Lookup(
    lambda now, count: (
        select(sessions.c.key).where(sessions.c.expires_at <= now).limit(count).with_for_update(skip_locked=True)
    ),
    Number,
    Number,
)
_ADD = Insert(sessions)
_DELETE = Delete(sessions, "key")
_DELETED_FOR_EACH_ADDED = 100


async def add(connection: Connection, session: Session, now: int) -> None:
    """Also delete some expired sessions, so that the table needs no loop of its own."""
    if expired := await connection.find(_EXPIRED, now, _DELETED_FOR_EACH_ADDED):
        await connection.write([(_DELETE, expired)])
    await connection.write([(_ADD, [session])])


async def find(connection: Connection, key: str) -> tuple[Session | None, int]:
    """Return the session, and the time."""
    found = await connection.fetch({_SESSION: [(key,)], NOW: [()]})
    rows = found[_SESSION][0]
    return Session(*rows[0]) if rows else None, connection.clock(found[NOW][0][0][0])


async def replace(connection: Connection, old: Session, new: Session) -> bool:
    """Return False if the session has been changed or deleted since `old` was read."""
    is_unchanged = (sessions.c[name] == getattr(old, name) for name in ("key", "content", "leased_until"))
    changing = update(sessions).where(*is_unchanged)
    changing = changing.values(content=new.content, check_at=new.check_at, leased_until=new.leased_until)
    return bool(await connection.run(changing.returning(sessions.c.key)))


async def remove(connection: Connection, key: str) -> Session | None:
    rows = await connection.run(delete(sessions).where(sessions.c.key == key).returning(*columns_of(sessions)))
    return Session(*rows[0]) if rows else None
