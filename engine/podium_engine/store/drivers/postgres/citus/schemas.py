"""Creating, migrating, distributing and moving schemas on Citus."""

import time

import asyncpg

from podium_engine.model.errors import Conflict, Invalid, Unavailable
from podium_engine.store.drivers.postgres.citus.nodes import has_citus, read_placements
from podium_engine.store.drivers.postgres.citus.statements import literal
from podium_engine.store.drivers.postgres.connecting import Raw
from podium_engine.store.drivers.postgres.schema import quoted

# Podium decides which schemas are distributed, whatever the operator has set for others. Sequential mode uses one
# connection to each node, so that a migration's statements cannot block each other.
SETTINGS_FOR_CHANGES = """SET LOCAL citus.enable_schema_based_sharding = off;
SET LOCAL citus.use_citus_managed_tables = off;
SET LOCAL citus.multi_shard_modify_mode = sequential;
"""
# Podium's role may have no right to create a schema on the workers. Citus does that itself when it distributes one.
_LOCALLY = "SET LOCAL citus.enable_ddl_propagation = off;{};SET LOCAL citus.enable_ddl_propagation = on"
_TARGETS = """
SELECT nodename || ':' || nodeport, nodename, nodeport FROM pg_dist_node
WHERE groupid <> 0 AND noderole = 'primary' AND isactive AND shouldhaveshards ORDER BY 1
"""
_DISTRIBUTE = "SELECT citus_schema_distribute($1::text::regnamespace)"
_TABLES = """
SELECT oid::regclass::text FROM pg_class WHERE relnamespace = $1::text::regnamespace AND relkind = 'r'
ORDER BY relname <> 'catalog', relname
"""
_LOCKING_SECONDS = 30
_DELETE_LOCAL_ROWS = """
SELECT truncate_local_data_after_distributing_table(oid) FROM pg_class
WHERE relnamespace = $1::text::regnamespace AND relkind = 'r'
"""
# One message, with the commit. A server that froze before sending that would leave the namespace locked.
_MOVE = (
    "COMMIT;BEGIN;SET LOCAL statement_timeout = 0;SET LOCAL lock_timeout = 0;SELECT citus_schema_move({});COMMIT;BEGIN"
)
_REFUSALS = (
    asyncpg.FeatureNotSupportedError,
    asyncpg.InsufficientPrivilegeError,
    asyncpg.ObjectNotInPrerequisiteStateError,
)


def statements_of(script: str) -> list[str]:
    return [statement for statement in script.split(";\n") if statement.strip()]


async def run_script(raw: Raw, script: str) -> None:
    """Citus sends a worker the whole text that a DDL statement came in, so there each is sent alone."""
    if not await has_citus(raw):
        await raw.execute(script)
        return
    for statement in statements_of(SETTINGS_FOR_CHANGES + script):
        await raw.execute(_LOCALLY.format(statement) if statement.startswith("CREATE SCHEMA") else statement)


async def has_workers(raw: Raw) -> bool:
    return await has_citus(raw) and bool(await raw.fetch(_TARGETS))


async def distribute(raw: Raw, schema: str) -> None:
    """Copy a schema's tables to a worker. Citus takes the workers in turn."""
    await raw.execute(_DISTRIBUTE, quoted(schema))


async def move(raw: Raw, schema: str, address: str) -> None:
    """Move a schema to a worker. `raw` is in a transaction, and is left in another."""
    if not await has_citus(raw):
        raise Conflict("A namespace can be moved only on Citus, and this database does not have that extension.")
    targets = {address: (host, port) for address, host, port in await raw.fetch(_TARGETS)}
    if address not in targets:
        known = f"They are {', '.join(targets)}." if targets else "There are none: add one with citus_add_node."
        raise Invalid.at("node", f"is not one of the cluster's workers that take data. {known}")
    try:
        if schema not in await read_placements(raw):
            await _lock_tables(raw, schema)
            await distribute(raw, schema)
            await raw.execute(_DELETE_LOCAL_ROWS, quoted(schema))
            await raw.execute("COMMIT;BEGIN")
        if (await read_placements(raw))[schema].address != address:
            arguments = quoted(schema), *targets[address], await _transfer_mode(raw, schema)
            await raw.execute(_MOVE.format(", ".join(literal(str(each)) for each in arguments)))
    except asyncpg.PostgresError as error:
        # Citus gives no SQLSTATE to the refusal of a second move at once.
        is_refused = isinstance(error, _REFUSALS) or "could not acquire the lock required to move" in error.args[0]
        why = " ".join(filter(None, [f"{error.args[0]}.", error.as_dict().get("detail")]))
        raise (Conflict if is_refused else Unavailable)(f"Citus did not move the namespace: {why}") from None


async def _lock_tables(raw: Raw, schema: str) -> None:
    """Lock all of a schema's tables. Citus would lock them one by one, and deadlock with the namespace's transactions.

    This waits long only while it holds none. If a later table is busy, it releases all and begins again with that one.
    """
    tables = [name for (name,) in await raw.fetch(_TABLES, quoted(schema))]
    deadline = time.monotonic() + _LOCKING_SECONDS
    await raw.execute("SAVEPOINT locking")
    while True:
        try:
            for table in tables:
                timeout = "5s" if table == tables[0] else "100ms"
                await raw.execute(f"SET LOCAL lock_timeout = '{timeout}';LOCK {table}")
            break
        except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
            if time.monotonic() > deadline:
                raise Unavailable(f"The namespace was not moved, since a transaction kept using {table}.") from None
            await raw.execute("ROLLBACK TO locking")
            tables.sort(key=table.__ne__)
    await raw.execute("RELEASE locking;SET LOCAL lock_timeout TO DEFAULT")


async def _transfer_mode(raw: Raw, schema: str) -> str:
    """Writes go on during the copy only with logical replication, which the present node must allow."""
    level = await raw.fetchval(f"SELECT current_setting('wal_level') FROM {quoted(schema)}.catalog")
    return "force_logical" if level == "logical" else "block_writes"
