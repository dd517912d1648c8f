"""Reading and replacing a task's checkpoint. It expires like any receipt, so not while its run is open."""

from podium_engine.features.checkpoints import queries
from podium_engine.model.errors import Unavailable
from podium_engine.model.records import Receipt
from podium_engine.store import receipts
from podium_engine.store.database import Database


class Checkpoints:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def read(self, task_id: str) -> str | None:
        async with self._database.reading() as connection:
            receipt = await receipts.find(connection, _key(task_id))
        return receipt.answer if receipt else None

    async def replace(self, run_id: str, task_id: str, old: str | None, new: str | None) -> None:
        """A server that has lost its lease may still be running the task. Only one of the two gets past this."""
        key = _key(task_id)
        async with self._database.transaction() as connection:
            found = await receipts.lock(connection, [key])
            is_unchanged = key in found and (receipt.answer if (receipt := found[key]) else None) == old
            if is_unchanged:
                await queries.put(connection, Receipt(key, run_id, await connection.now(), answer=new))
        if not is_unchanged:
            raise Unavailable("Another server has changed the task's checkpoint.")


def _key(task_id: str) -> str:
    return f"checkpoint:{task_id}"
