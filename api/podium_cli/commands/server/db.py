"""`podium db`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from podium_cli import namespace
from podium_cli.errors import CommandError, exit_on_error
from podium_cli.exit_codes import ExitCode

if TYPE_CHECKING:
    from podium_engine.store.database import Database

app = typer.Typer(help="Check or upgrade the database's schema.\n\nExample: podium db status", no_args_is_help=True)

_DEFAULT_URL = "sqlite:///podium.db"
# The first that applies to any namespace is the command's.
_EXIT_CODES = (ExitCode.SCHEMA_TOO_NEW, ExitCode.FAILED, ExitCode.SCHEMA_BEHIND)

Url = Annotated[str, typer.Option("--db", envvar="PODIUM_DB", help="A sqlite:/// or postgresql:// URL.")]


@app.command()
def upgrade(
    url: Url = _DEFAULT_URL,
    sql: Annotated[bool, typer.Option("--sql", help="Print the statements, and change nothing.")] = False,
) -> None:
    """Bring the schema of every namespace up to date.

    Each takes one transaction. If it is interrupted, run it again.

    Example: podium db upgrade --db postgresql://podium@localhost/podium
    """
    import asyncio

    from podium_engine.store.drivers import migrate
    from podium_engine.store.drivers.urls import database_at

    async def migrate_one(database: "Database", name: str | None = None) -> None:
        before = await (database.revision() if sql or name else database.upgrade())
        if not migrate.is_behind(before):
            if not name:
                typer.echo(f"{'-- ' if sql else ''}The schema is up to date, at revision {before}.")
        elif sql:
            if name:
                typer.echo(f"\n-- The namespace {name}")
            if name and database.file:
                # A command of the sqlite3 shell.
                typer.echo('.open "{}"'.format(str(database.file).replace("\\", "\\\\").replace('"', '\\"')))
            typer.echo(await database.upgrade_sql())
        elif name:
            await database.upgrade()
            typer.echo(f"Upgraded the namespace {name} from revision {before} to {migrate.NEWEST}.")
        elif before:
            typer.echo(f"Upgraded the schema from revision {before} to {migrate.NEWEST}.")
        else:
            typer.echo(f"Created the schema, at revision {migrate.NEWEST}.")

    async def migrate_all() -> set[ExitCode]:
        if namespace.chosen():
            # Refuse an unknown name before anything is changed.
            await _chosen_namespaces(database_at(url))
        await migrate_one(default := database_at(url))
        return await _for_each_namespace(default, migrate_one)

    with exit_on_error():
        if asyncio.run(migrate_all()):
            raise typer.Exit(ExitCode.FAILED)
        if name := namespace.chosen():
            typer.echo(f"{namespace.source()} names {name}, so the other namespaces were left out.", err=True)


@app.command()
def status(url: Url = _DEFAULT_URL) -> None:
    """Say whether the schema of every namespace is up to date.

    Exits with 0 if so, 3 if one needs an upgrade, 4 if one is too new, and 1 if one cannot be read.

    Example: podium db status --db sqlite:///podium.db
    """
    import asyncio

    from podium_engine.store.drivers import migrate
    from podium_engine.store.drivers.urls import database_at

    codes: set[ExitCode] = set()

    async def check(database: "Database", name: str | None = None) -> None:
        if migrate.is_behind(revision := await database.revision()):
            typer.echo(f"{f'The namespace {name}: ' if name else ''}{migrate.what_to_do(revision)}")
            codes.add(ExitCode.SCHEMA_BEHIND)

    async def check_all() -> set[ExitCode]:
        try:
            await check(default := database_at(url))
        except migrate.SchemaTooNew as error:
            typer.echo(str(error))
            return {ExitCode.SCHEMA_TOO_NEW}
        return await _for_each_namespace(default, check)

    with exit_on_error():
        codes.update(asyncio.run(check_all()))
    if codes:
        raise typer.Exit(min(codes, key=_EXIT_CODES.index))
    which = f" of the namespace {name}" if (name := namespace.chosen()) else ""
    typer.echo(f"The schema{which} is up to date, at revision {migrate.NEWEST}.")


async def _chosen_namespaces(default: "Database") -> list[tuple[str, str]]:
    """Return the names and locations of the namespaces to work on, apart from the default one."""
    from podium_engine.model.namespaces import DEFAULT_NAMESPACE

    chosen, stored = namespace.chosen(), await default.stored_namespaces()
    found = [(name, location) for name, location in stored if chosen in (None, name)]
    if not found and chosen not in (None, DEFAULT_NAMESPACE):
        message = f"The database has no namespace {chosen}, which {namespace.source()} names."
        raise CommandError(message, ExitCode.NOT_FOUND)
    return found


async def _for_each_namespace(default: "Database", work: Callable[["Database", str], Awaitable[None]]) -> set[ExitCode]:
    """Report each namespace that fails and go on to the next. Return the exit codes of the failures."""
    from podium_engine.model.errors import CannotStart
    from podium_engine.store.drivers import migrate

    codes = set()
    for name, location in await _chosen_namespaces(default):
        try:
            database = default.for_namespace(location)
            if await database.revision() is None:
                raise migrate.is_lost(database.storage)
            await work(database, name)
        except CannotStart as error:
            typer.echo(f"The namespace {name}: {error}", err=True)
            codes.add(ExitCode.SCHEMA_TOO_NEW if isinstance(error, migrate.SchemaTooNew) else ExitCode.FAILED)
    return codes
