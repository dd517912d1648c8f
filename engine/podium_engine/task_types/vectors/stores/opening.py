"""Opening the store that a task names."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from podium_engine.plugin import JobContext, TaskFailed, TryLater
from podium_engine.task_types.vectors.locations import DEFAULT, EMBEDDED, Location, location_of
from podium_engine.task_types.vectors.stores import pgvector
from podium_engine.task_types.vectors.stores.base import Store
from podium_engine.task_types.vectors.stores.embedded import Embedded

_log = logging.getLogger(__name__)


async def store_named(name: str, context: JobContext, *, writes: bool) -> tuple[Store, str]:
    """Return the store and its metric."""
    location = location_of(name, context.environment, is_on_sqlite=bool(context.database_file))
    store = await context.resource(_opened, location, context.database_file)
    is_implied = not location.is_configured and location.name != DEFAULT.upper()
    # Its data is probably in another store, so an empty result would be wrong.
    if is_implied and not writes and not _file_of(location, context.database_file).exists():
        advice = f"Set {location.variable} to a Postgres URL or to `{EMBEDDED}`, and restart."
        reason = f"The vector store {name!r} is not configured, and no task has stored anything in it. {advice}"
        raise TaskFailed(reason, is_terminal=True)
    return store, location.metric


def _file_of(location: Location, database_file: Path | None) -> Path:
    return Path(f"{database_file}.vectors", f"{location.name}.db")


@asynccontextmanager
async def _opened(location: Location, database_file: Path | None) -> AsyncIterator[Store]:
    file = _file_of(location, database_file)
    if database_file:
        _remember_kind(location, file.parent)
    if location.url == EMBEDDED:
        yield Embedded(file)
    else:
        async with pgvector.open_store(location) as store:
            yield store


def _remember_kind(location: Location, folder: Path) -> None:
    """Keep a name that was in Postgres from becoming an empty embedded store when its variable is lost."""
    marker = folder / f"{location.name}.in-postgres"
    try:
        if location.url != EMBEDDED:
            folder.mkdir(0o700, exist_ok=True)
            marker.touch()
        elif location.is_configured:
            marker.unlink(missing_ok=True)
        elif marker.exists():
            advice = f"Set it to that URL again, or to `{EMBEDDED}`, and restart."
            raise TaskFailed(f"{location.variable} named a Postgres, and is no longer set. {advice}", is_terminal=True)
        elif location.name != DEFAULT.upper():
            _log.warning("%s is not set, so that vector store is an embedded one, in %s.", location.variable, folder)
    except OSError as error:
        raise TryLater(f"The folder {folder} cannot be used: {error.strerror}") from None
