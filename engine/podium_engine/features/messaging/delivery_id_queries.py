"""`DeliveryIds` in the database."""

from collections.abc import Collection, Mapping

from sqlalchemy import delete, select

from podium_engine.net.brokers import DeliveryIds
from podium_engine.store.columns import Name
from podium_engine.store.database import Database
from podium_engine.store.schema.delivery_ids import delivery_ids
from podium_engine.store.statements import Delete, Insert, Lookup

_row = delivery_ids.c
_FIND = Lookup(
    lambda queue, digest: select(_row.digest, _row.id).where(_row.queue == queue, _row.digest == digest), Name, Name
)
_ADD = Insert(delivery_ids, on_conflict="update")
_REMOVE = Delete(delivery_ids, "id")


class StoredDeliveryIds(DeliveryIds):
    def __init__(self, database: Database) -> None:
        self._database = database

    async def find(self, queue: str, digests: Collection[str]) -> list[tuple[str, str]]:
        async with self._database.reading() as connection:
            found = await connection.fetch({_FIND: [(queue, digest) for digest in digests]})
        return sorted((digest, stored_id) for rows in found[_FIND] for digest, stored_id in rows)

    async def change(self, queue: str, added: Mapping[str, str], removed: Collection[str]) -> None:
        async with self._database.transaction() as connection:
            now = await connection.now()
            await connection.write(
                [
                    (_ADD, [(each, queue, digest, now) for each, digest in added.items()]),
                    (_REMOVE, [(each,) for each in removed]),
                ]
            )

    async def remove_older(self, queue: str, seconds: int) -> None:
        async with self._database.transaction() as connection:
            before = await connection.now() - seconds * 1000
            await connection.run(delete(delivery_ids).where(_row.queue == queue, _row.stored_at < before))
