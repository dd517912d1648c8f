"""The schema's revisions, and the SQL that migrates between them.

Migrations are rendered to SQL without a connection, so `podium db upgrade --sql` prints exactly what a server runs.
"""

import functools
import io
import threading
from importlib import resources

from podium_engine.model.errors import CannotStart

# Not Alembic's default, so that Podium can share a database with an application that also uses Alembic.
VERSION_TABLE = "podium_schema_version"
READ_REVISION = f"SELECT version_num FROM {VERSION_TABLE}"
# The revision that added the registry, and the namespaces in it that have tables.
HAS_NAMESPACES = "0035"
READ_NAMESPACES = (
    "SELECT name, name || '_' || id FROM namespaces WHERE id <> '' AND state IN ('ready', 'closing') ORDER BY name"
)

# Oldest first. They are read from the file names, so that a start with no migration to run need not import Alembic.
REVISIONS = sorted(
    file.name.partition("_")[0]
    for file in (resources.files("podium_migrations") / "versions").iterdir()
    if file.name[0].isdigit() and file.name.endswith(".py")
)
NEWEST = REVISIONS[-1]
# Alembic keeps the migration in progress in a global variable.
_RENDERING = threading.Lock()


class SchemaTooNew(CannotStart):
    pass


def is_behind(revision: str | None) -> bool:
    """Return whether the schema needs migrating. None means an empty database. Raise for a revision that is too new."""
    if revision is not None and revision not in REVISIONS:
        raise SchemaTooNew(
            f"The database has schema revision {revision}, which is newer than this version of Podium knows "
            f"({NEWEST}). Upgrade Podium, or give it another database."
        )
    return revision != NEWEST


def is_lost(storage: str) -> CannotStart:
    return CannotStart(f"Its tables are missing from {storage}. Restore them from a backup, or remove the namespace.")


def what_to_do(revision: str | None) -> str:
    found = f"schema revision {revision}" if revision else "no schema yet"
    return f"The database has {found}, and this version of Podium needs revision {NEWEST}. Run `podium db upgrade`."


@functools.cache
def statements(dialect: str, revision: str | None, target: str = NEWEST) -> str:
    """Return the SQL that migrates from `revision` to `target`. The caller must run it in one transaction."""
    from alembic import command
    from alembic.config import Config

    output = io.StringIO()
    config = Config(output_buffer=output, attributes={"dialect": dialect, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", "podium_migrations:")
    with _RENDERING:
        command.upgrade(config, f"{revision}:{target}" if revision else target, sql=True)
    return output.getvalue()
