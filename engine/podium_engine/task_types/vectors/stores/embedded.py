"""A store in a SQLite file of its own. A search compares every vector, in a thread.

numpy computes the distances, because many builds of Python cannot load SQLite extensions.
"""

import asyncio
import heapq
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import numpy as np

from podium_engine.plugin import JsonObject, TaskFailed, TryLater, in_thread
from podium_engine.task_types.vectors.stores import base
from podium_engine.task_types.vectors.stores.base import PORTABLE_FLOAT, Entry, Index, IndexName, Matches, Shape, Vector

T = TypeVar("T")

_NUMBERS_PER_BATCH = 2**19
_SEARCHES_AT_ONCE = 2
_PASSING = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")
_CATALOG = """
    CREATE TABLE IF NOT EXISTS podium_vector_indexes (
        number INTEGER PRIMARY KEY AUTOINCREMENT, namespace TEXT NOT NULL, name TEXT NOT NULL,
        model TEXT NOT NULL, dimensions INTEGER NOT NULL, metric TEXT NOT NULL, UNIQUE (namespace, name))
"""


class Embedded:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._writing = asyncio.Lock()
        self._searching = asyncio.Semaphore(_SEARCHES_AT_ONCE)

    async def find(self, name: IndexName) -> Index | None:
        return await self._run(lambda connection: _find(connection, name)) if self._path.exists() else None

    async def read(self, index: Index, document: str) -> list[Entry]:
        query = f"SELECT embedding, content FROM {index.table} WHERE document = ? ORDER BY chunk"
        rows = await self._run(lambda connection: connection.execute(query, (document,)).fetchall())
        return [Entry(np.frombuffer(vector, PORTABLE_FLOAT), content) for vector, content in rows]

    async def replace(self, name: IndexName, shape: Shape, document: str, entries: Sequence[Entry]) -> None:
        def write(connection: sqlite3.Connection) -> None:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("BEGIN IMMEDIATE")
            table = _prepared(connection, name, shape).table
            connection.execute(f"DELETE FROM {table} WHERE document = ?", (document,))
            rows = (
                (document, chunk, each.vector.astype(PORTABLE_FLOAT).tobytes(), each.content)
                for chunk, each in enumerate(entries)
            )
            connection.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", rows)
            connection.execute("COMMIT")

        async with self._writing:
            await self._run(write)

    async def search(self, index: Index, vector: Vector, limit: int) -> list[JsonObject]:
        async with self._searching:
            return await self._run(lambda connection: _search(connection, index, vector, limit))

    async def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def connected() -> T:
            self._path.parent.mkdir(0o700, exist_ok=True)
            with closing(sqlite3.connect(self._path, isolation_level=None)) as connection:
                return work(connection)

        try:
            return await in_thread(connected)
        except (sqlite3.Error, OSError) as error:
            reason = f"The vector store {self._path} cannot be used: {error}"
            if isinstance(error, OSError) or getattr(error, "sqlite_errorname", "").startswith(_PASSING):
                raise TryLater(reason) from None
            raise TaskFailed(reason, is_terminal=True) from None


def _find(connection: sqlite3.Connection, name: IndexName) -> Index | None:
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'podium_vector_indexes'").fetchone():
        return None
    query = "SELECT number, model, dimensions, metric FROM podium_vector_indexes WHERE namespace = ? AND name = ?"
    row = connection.execute(query, name).fetchone()
    return Index(row[0], Shape(*row[1:])) if row else None


def _prepared(connection: sqlite3.Connection, name: IndexName, shape: Shape) -> Index:
    if index := _find(connection, name):
        index.check(name, shape)
        if shape.model and not index.shape.model:
            update = "UPDATE podium_vector_indexes SET model = ? WHERE number = ?"
            connection.execute(update, (shape.model, index.number))
        return index
    connection.execute(_CATALOG)
    added = connection.execute("INSERT INTO podium_vector_indexes VALUES (NULL, ?, ?, ?, ?, ?)", (*name, *shape))
    assert added.lastrowid
    index = Index(added.lastrowid, shape)
    connection.execute(f"""
        CREATE TABLE {index.table} (
            document TEXT NOT NULL, chunk INTEGER NOT NULL, embedding BLOB NOT NULL, content TEXT NOT NULL,
            PRIMARY KEY (document, chunk))
    """)
    return index


def _search(connection: sqlite3.Connection, index: Index, vector: Vector, limit: int) -> list[JsonObject]:
    deadline = time.monotonic() + base.SEARCH_SECONDS
    # The scan and the reads of its matches must see the same rows.
    connection.execute("BEGIN")
    scan = connection.execute(f"SELECT rowid, embedding FROM {index.table}")
    nearest: list[tuple[float, int]] = []
    while rows := scan.fetchmany(min(4096, _NUMBERS_PER_BATCH // len(vector))):
        if time.monotonic() > deadline:
            raise base.too_slow()
        row_ids, vectors = zip(*rows, strict=True)
        batch = np.frombuffer(b"".join(vectors), PORTABLE_FLOAT).reshape(len(rows), -1)
        scored = zip(_distances(batch, vector, index.shape.metric), row_ids, strict=True)
        nearest = heapq.nsmallest(limit, [*nearest, *scored])
    matches = Matches()
    for score, row_id in nearest:
        [content] = connection.execute(f"SELECT content FROM {index.table} WHERE rowid = ?", (row_id,)).fetchone()
        matches.add(content, score)
    return matches.found


def _distances(batch: Vector, vector: Vector, metric: str) -> list[float]:
    """These are pgvector's, so that a score means the same in both stores."""
    if metric == "l2":
        distances = np.linalg.norm(batch - vector, axis=1)
    else:
        distances = -(batch * vector).sum(axis=1)
        if metric == "cosine":
            distances = np.clip(1 + distances / (np.linalg.norm(batch, axis=1) * np.linalg.norm(vector)), 0, 2)
    return list(distances.tolist())
