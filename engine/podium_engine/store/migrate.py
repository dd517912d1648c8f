"""Bringing a database's schema up to date."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from podium_engine.model.errors import CannotStart

# Not Alembic's default, so that Podium can share a database with an application that also uses Alembic.
VERSION_TABLE = "podium_schema_version"


def upgrade(connection: Connection, *, allowed: bool = True) -> None:
    """The caller holds the lock that keeps other servers out, and commits."""
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", "podium_migrations:")
    scripts = ScriptDirectory.from_config(config)
    current = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE}).get_current_revision()
    if current and current not in {script.revision for script in scripts.walk_revisions()}:
        raise CannotStart(
            f"The database has schema revision {current}, which is newer than this version of Podium knows "
            f"({scripts.get_current_head()}). Upgrade Podium, or give it another database."
        )
    if current != scripts.get_current_head():
        if not allowed:
            raise CannotStart("The schema is out of date. Stop the server, and run `podium db upgrade`.")
        command.upgrade(config, "head")
