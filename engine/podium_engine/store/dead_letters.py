"""Messages that could not be applied, each with the reason."""

from sqlalchemy import func, insert, select

from podium_engine.model.records import DeadLetter
from podium_engine.store.database import Connection
from podium_engine.store.schema import dead_letters, receipts
from podium_engine.store.statements import TryLock, columns_of


async def add_once(connection: Connection, letter: DeadLetter, receipt_key: str) -> bool:
    """Record a message that belongs to no run, unless it is a redelivery. False means: try again later."""
    [(has_turn,)] = await connection.run(select(TryLock(receipt_key)))
    if has_turn and not await connection.run(select(receipts.c.key).where(receipts.c.key == receipt_key)):
        await connection.run(insert(receipts).values(key=receipt_key, received_at=letter.created_at))
        await connection.run(insert(dead_letters).values(letter._asdict()))
    return bool(has_turn)


async def newest_first(connection: Connection, start: int, size: int) -> tuple[int, list[DeadLetter]]:
    [(total,)] = await connection.run(select(func.count()).select_from(dead_letters))
    page = select(*columns_of(dead_letters)).order_by(dead_letters.c.id.desc()).offset(start).limit(size)
    return total, [DeadLetter(*row) for row in await connection.run(page)]
