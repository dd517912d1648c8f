"""Copying an embedded store into the store that has its name on another database's servers."""

import asyncio
import itertools
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from podium_engine.plugin import TaskFailed
from podium_engine.task_types.vectors.locations import EMBEDDED, Location
from podium_engine.task_types.vectors.stores import pgvector
from podium_engine.task_types.vectors.stores.base import PORTABLE_FLOAT, Entry, Index, IndexName, Shape, Store
from podium_engine.task_types.vectors.stores.embedded import Embedded


def check_metric(file: Path, location: Location) -> None:
    with closing(sqlite3.connect(file)) as source:
        for name, index in _indexes(source):
            index.check(name, index.shape._replace(metric=location.metric))


async def copy_store(file: Path, location: Location, target_file: Path) -> int:
    """Return the number of vectors. `target_file` is used if the location is embedded."""
    with closing(sqlite3.connect(file, isolation_level=None, check_same_thread=False)) as source:
        source.execute("BEGIN")
        indexes = _indexes(source)
        if location.url != EMBEDDED:
            async with pgvector.open_store(location) as store:
                await _copy_documents(source, store)
        elif await asyncio.to_thread(target_file.exists):
            await _copy_documents(source, Embedded(target_file))
        else:
            await asyncio.to_thread(_copy_file, source, target_file)
        return sum(source.execute(f"SELECT count(*) FROM {index.table}").fetchone()[0] for _, index in indexes)


def _copy_file(source: sqlite3.Connection, file: Path) -> None:
    file.parent.mkdir(0o700, exist_ok=True)
    draft = file.with_suffix(".part")
    draft.unlink(missing_ok=True)
    with closing(sqlite3.connect(draft)) as target:
        source.backup(target)
    draft.replace(file)


async def _copy_documents(source: sqlite3.Connection, store: Store) -> None:
    """A document that an interrupted copy has written is skipped. Any other of its name is never replaced."""
    for name, index in _indexes(source):
        if existing := await store.find(name):
            existing.check(name, index.shape)
        for document, entries in _documents(source, index):
            if not existing or not (found := await store.read(existing, document)):
                await store.replace(name, index.shape, document, entries)
            elif _comparable(found) != _comparable(entries):
                raise TaskFailed(f"{name} already has another document with the id {document!r}.")


def _comparable(entries: list[Entry]) -> list[tuple[list[float], str]]:
    return [(each.vector.tolist(), each.content) for each in entries]


def _indexes(source: sqlite3.Connection) -> list[tuple[IndexName, Index]]:
    if not source.execute("SELECT 1 FROM sqlite_master WHERE name = 'podium_vector_indexes'").fetchone():
        return []
    rows = source.execute("SELECT namespace, name, number, model, dimensions, metric FROM podium_vector_indexes")
    return [(IndexName(*row[:2]), Index(row[2], Shape(*row[3:]))) for row in rows]


def _documents(source: sqlite3.Connection, index: Index) -> Iterator[tuple[str, list[Entry]]]:
    rows = source.execute(f"SELECT document, embedding, content FROM {index.table} ORDER BY document, chunk")
    for document, chunks in itertools.groupby(rows, key=lambda row: row[0]):
        yield document, [Entry(np.frombuffer(vector, PORTABLE_FLOAT), content) for _, vector, content in chunks]
