"""Copying the embedded vector stores that are beside a SQLite file. A store in Postgres stays where it is."""

import contextlib
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path

from podium_engine.model.errors import Conflict
from podium_engine.model.namespaces import Namespace
from podium_engine.plugin import TaskFailed, TryLater
from podium_engine.store.database import Database
from podium_engine.task_types.vectors.locations import Location, location_of

_WITHOUT = "Or leave the vectors behind, with --no-vectors."


class VectorCopy:
    def __init__(self, source: Database, new_name: str, environment: Mapping[str, str], *, is_wanted: bool) -> None:
        self._folder = Path(f"{source.file}.vectors") if source.file and is_wanted else None
        self._namespace = Namespace(new_name)
        self._variables = self._namespace.variables_in(environment)

    def check(self, target: Database) -> None:
        for file in self._files("*.db"):
            with _explaining(file):
                # It needs numpy, which whoever has such a store has installed.
                from podium_engine.task_types.vectors.stores.copying import check_metric

                if (location := self._location(file, target)).is_configured:
                    check_metric(file, location)

    async def run(self, target: Database) -> int:
        count, folder = 0, Path(f"{target.file}.vectors")
        for file in self._files("*.db"):
            with _explaining(file):
                from podium_engine.task_types.vectors.stores.copying import copy_store

                count += await copy_store(file, self._location(file, target), folder / file.name)
        for marker in self._files("*.in-postgres") if target.file else ():
            with _explaining(marker):
                _copy_marker(marker, folder)
        return count

    def _files(self, pattern: str) -> list[Path]:
        return sorted(self._folder.glob(pattern)) if self._folder else []

    def _location(self, file: Path, target: Database) -> Location:
        implied = Location(file.stem, is_configured=False)
        if self._variables.get(implied.own_variable, "").strip():
            return location_of(file.stem, self._variables, is_on_sqlite=target.file is not None)
        if target.file:
            return implied
        prefix = "" if self._namespace.is_default else self._namespace.variable_prefix
        raise Conflict(
            f"The namespace has the embedded vector store {file}, which servers on Postgres cannot use. Set "
            f"{prefix}{implied.own_variable} to the URL of a Postgres with pgvector, for this command and for the "
            f"target's servers. {_WITHOUT}"
        )


def _copy_marker(marker: Path, folder: Path) -> None:
    folder.mkdir(0o700, exist_ok=True)
    (folder / marker.name).touch()


@contextlib.contextmanager
def _explaining(file: Path) -> Iterator[None]:
    try:
        yield
    except (TaskFailed, TryLater, ImportError, OSError, sqlite3.Error) as error:
        raise Conflict(f"The vector store {file} cannot be copied: {str(error).rstrip('.')}. {_WITHOUT}") from None
