"""Taking a removed namespace out of the keys' limits, so that they do not reach a later namespace of that name."""

import json

from podium_engine.features.access import queries
from podium_engine.store.database import Connection


async def withdraw_namespace(connection: Connection, name: str) -> None:
    """A key that is left with no namespace is revoked. A pattern with `*` stays, since it was meant for any."""
    for key in await queries.all_keys(connection):
        if name in (patterns := key.limits.namespaces or ()) and key.revoked_at is None:
            others = [each for each in patterns if each != name]
            if others:
                await queries.set_namespaces(connection, key.id, json.dumps(others))
            else:
                await queries.revoke_key(connection, key.id, await connection.now())
