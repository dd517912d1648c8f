"""A store in Postgres, with the pgvector extension. Settings last for one transaction, so a pooler can be used."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TypeAlias

import asyncpg
import numpy as np

from podium_engine.plugin import JsonObject, TaskFailed, TryLater
from podium_engine.task_types.vectors.locations import Location
from podium_engine.task_types.vectors.stores import base
from podium_engine.task_types.vectors.stores.base import Entry, Index, IndexName, Matches, Shape, Vector

_Connection: TypeAlias = "asyncpg.pool.PoolConnectionProxy[asyncpg.Record]"

_POOL_SIZE = 5
_CONNECT_SECONDS = 10
# HNSW takes no longer vectors, so those are searched by a scan.
_MAX_HNSW_DIMENSIONS = 2000
_MIN_CANDIDATES = 200
# The operator and the operator class of each metric.
_OPERATORS = {
    "l2": ("<->", "vector_l2_ops"),
    "cosine": ("<=>", "vector_cosine_ops"),
    "inner_product": ("<#>", "vector_ip_ops"),
}
# The SQLSTATEs of a lost connection, a rollback, a shortage, a shutdown, a lock timeout and a standby.
_PASSING = ("08", "40", "53", "57P", "55P03", "25006")
_LOCK = "SELECT pg_advisory_xact_lock(hashtext($1), hashtext($2))"
_CATALOG = """
    CREATE TABLE IF NOT EXISTS podium_vector_indexes (
        number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, namespace text NOT NULL, name text NOT NULL,
        model text NOT NULL, dimensions integer NOT NULL, metric text NOT NULL, UNIQUE (namespace, name))
"""


@asynccontextmanager
async def open_store(location: Location) -> AsyncIterator["Pgvector"]:
    pool = await asyncpg.create_pool(
        location.url,
        min_size=0,
        max_size=_POOL_SIZE,
        timeout=_CONNECT_SECONDS,
        # This is above the statement timeout, so it ends only the wait for a host that has gone.
        command_timeout=base.SEARCH_SECONDS + 10,
        statement_cache_size=0,
    )
    try:
        yield Pgvector(pool, location.variable)
    finally:
        pool.terminate()


class Pgvector:
    def __init__(self, pool: "asyncpg.Pool[asyncpg.Record]", variable: str) -> None:
        self._pool = pool
        self._variable = variable

    async def find(self, name: IndexName) -> Index | None:
        async with self._transaction() as connection:
            return await self._find(connection, name)

    async def read(self, index: Index, document: str) -> list[Entry]:
        async with self._transaction() as connection:
            query = f"SELECT vector_send(embedding), content FROM {index.table} WHERE document = $1 ORDER BY chunk"
            rows = await connection.fetch(query, document)
        # The binary form has a header of four bytes.
        return [Entry(np.frombuffer(row[0], ">f4", offset=4).astype(np.float32), row[1]) for row in rows]

    async def replace(self, name: IndexName, shape: Shape, document: str, entries: Sequence[Entry]) -> None:
        async with self._transaction() as connection:
            table = (await self._prepared(connection, name, shape)).table
            # Without the lock, the second of two writers would not see the rows that it has to delete.
            await connection.execute(_LOCK, table, document)
            await connection.execute(f"DELETE FROM {table} WHERE document = $1", document)
            insert = await connection.prepare(f"INSERT INTO {table} VALUES ($1, $2, $3::real[]::vector, $4)")
            for chunk, each in enumerate(entries):
                await insert.fetch(document, chunk, each.vector.tolist(), each.content)

    async def search(self, index: Index, vector: Vector, limit: int) -> list[JsonObject]:
        distance = f"embedding {_OPERATORS[index.shape.metric][0]} $1::real[]::vector"
        async with self._transaction() as connection:
            await connection.execute(f"SET LOCAL hnsw.ef_search = {max(limit, _MIN_CANDIDATES):d}")
            # HNSW counts deleted rows among its candidates, and can then give too few. Adding zero forces a scan.
            for order in (distance, f"({distance}) + 0"):
                matches = Matches()
                query = f"SELECT content, {distance} FROM {index.table} ORDER BY {order} LIMIT {limit:d}"
                async for row in connection.cursor(query, vector.tolist(), prefetch=20):
                    matches.add(row[0], row[1])
                if len(matches.found) == limit:
                    break
        return matches.found

    async def _find(self, connection: _Connection, name: IndexName) -> Index | None:
        if not await connection.fetchval("SELECT to_regclass('podium_vector_indexes') IS NOT NULL"):
            await self._install(connection)
        query = "SELECT number, model, dimensions, metric FROM podium_vector_indexes WHERE namespace = $1 AND name = $2"
        row = await connection.fetchrow(query, *name)
        return Index(row[0], Shape(*row[1:])) if row else None

    async def _install(self, connection: _Connection) -> None:
        await connection.execute(_LOCK, "podium_vector_indexes", "")
        try:
            await connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
        except (asyncpg.FeatureNotSupportedError, asyncpg.UndefinedFileError, asyncpg.InsufficientPrivilegeError):
            advice = "Install it, and run `CREATE EXTENSION vector` there as a superuser."
            raise TaskFailed(f"The database of {self._variable} lacks pgvector. {advice}", is_terminal=True) from None
        await connection.execute(_CATALOG)

    async def _prepared(self, connection: _Connection, name: IndexName, shape: Shape) -> Index:
        index = await self._find(connection, name)
        if not index or (shape.model and not index.shape.model):
            await connection.execute(_LOCK, "podium_vector_indexes", str(name))
            index = await self._find(connection, name)
        if index:
            index.check(name, shape)
            if shape.model and not index.shape.model:
                update = "UPDATE podium_vector_indexes SET model = $1 WHERE number = $2"
                await connection.execute(update, shape.model, index.number)
            return index
        insert = "INSERT INTO podium_vector_indexes VALUES (DEFAULT, $1, $2, $3, $4, $5) RETURNING number"
        index = Index(await connection.fetchval(insert, *name, *shape), shape)
        await connection.execute(f"""
            CREATE TABLE {index.table} (
                document text, chunk integer, embedding vector({shape.dimensions:d}) NOT NULL, content text NOT NULL,
                PRIMARY KEY (document, chunk))
        """)
        if shape.dimensions <= _MAX_HNSW_DIMENSIONS:
            operators = _OPERATORS[shape.metric][1]
            await connection.execute(f"CREATE INDEX ON {index.table} USING hnsw (embedding {operators})")
        return index

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[_Connection]:
        store = f"The vector store of {self._variable}"
        try:
            async with (
                self._pool.acquire(timeout=base.SEARCH_SECONDS) as connection,
                connection.transaction(isolation="read_committed"),
            ):
                await connection.execute(
                    f"SET LOCAL statement_timeout = '{base.SEARCH_SECONDS}s'; SET LOCAL lock_timeout = '30s';"
                    "SET LOCAL idle_in_transaction_session_timeout = '60s'"
                )
                yield connection
        except asyncpg.QueryCanceledError:
            raise base.too_slow() from None
        except asyncpg.PostgresError as error:
            if (error.sqlstate or "").startswith(_PASSING):
                raise TryLater(f"{store} is unavailable: {error}") from None
            raise TaskFailed(f"{store} refused: {error}", is_terminal=True) from None
        except ValueError as error:
            # The message of a URL that cannot be parsed may quote a part of its password.
            reason = f"{store} cannot be used ({type(error).__name__}). Check the URL and its TLS options."
            raise TaskFailed(reason, is_terminal=True) from None
        except (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
            raise TryLater(f"{store} is unavailable: {str(error) or type(error).__name__}") from None
