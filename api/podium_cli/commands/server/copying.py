"""`podium namespaces copy` and `podium namespaces unfreeze`, which use the databases and need no server."""

from typing import Annotated

import typer

from podium_cli.errors import exit_on_error

app = typer.Typer()

Source = Annotated[
    str | None, typer.Option("--db", help="The database that has the namespace.", show_default="PODIUM_DB")
]


@app.command()
def copy(
    to: Annotated[str, typer.Option(metavar="URL", help="The target database, as a sqlite:/// or postgresql:// URL.")],
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The namespace, which may be default.")] = None,
    new_name: Annotated[str | None, typer.Option("--as", metavar="NAME", help="Its name in the target.")] = None,
    is_all: Annotated[bool, typer.Option("--all", help="Copy every namespace, one after another.")] = False,
    db: Source = None,
    keep_source: Annotated[
        bool, typer.Option("--keep-source", help="Leave the source running, and freeze the copy instead.")
    ] = False,
    blob_url: Annotated[
        str | None, typer.Option(help="The source's blob store.", show_default="PODIUM_BLOB_URL, or the last used")
    ] = None,
    to_blob_url: Annotated[
        str | None, typer.Option(help="The PODIUM_BLOB_URL of the target's servers.", show_default="the last used")
    ] = None,
    keys: Annotated[
        bool | None,
        typer.Option("--keys/--no-keys", help="Copy the access keys with default.", show_default="if it has none"),
    ] = None,
    vectors: Annotated[bool, typer.Option("--vectors/--no-vectors", help="Copy the embedded vector stores.")] = True,
) -> None:
    """Copy a namespace, with its open runs, into another database.

    The source is frozen, so that the runs go on only in the target. If the command is interrupted, run it again.

    Example: podium namespaces copy default --db sqlite:///podium.db --to postgresql://podium@localhost/podium
    """
    if is_all == (name is not None) or (is_all and new_name is not None):
        raise typer.BadParameter("Give either a NAME, with or without --as, or --all.")

    import asyncio
    import os

    from podium_api.settings import load_settings
    from podium_cli.commands.server.copies import copy_namespaces
    from podium_engine.bootstrap.copying.copy import CopyOptions

    options = CopyOptions(keeps_source=keep_source, copies_keys=keys, copies_vectors=vectors, variables=os.environ)
    with exit_on_error():
        # This command opens no port, so the checks on the server's address do not apply.
        settings = load_settings(db=db, blob_url=blob_url, host="127.0.0.1")
        asyncio.run(copy_namespaces(settings, name, to, new_name, to_blob_url, options))


@app.command()
def unfreeze(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The namespace, which may be default.")], db: Source = None
) -> None:
    """Let a namespace that a copy has frozen run again.

    If the other database is being served too, its open runs then go on in both, and do everything twice.

    Example: podium namespaces unfreeze default --db sqlite:///podium.db
    """
    import asyncio

    from podium_api.settings import load_settings
    from podium_cli.commands.server.copies import unfreeze_namespace

    with exit_on_error():
        asyncio.run(unfreeze_namespace(load_settings(db=db, host="127.0.0.1"), name))
