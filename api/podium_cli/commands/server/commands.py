"""`podium serve` and `podium demo`."""

import gc
from typing import Annotated

import typer

from podium_cli.errors import exit_on_error

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[
        int | None, typer.Option(help="Port to listen on; 0 takes a free one.", show_default="8080")
    ] = None,
    db: Annotated[
        str | None, typer.Option(help="A sqlite:/// or postgresql:// URL.", show_default="sqlite:///podium.db")
    ] = None,
    role: Annotated[
        str | None,
        typer.Option(
            help="all; or, on Postgres, api (the API alone) or decider (timers, messages, jobs).", show_default="all"
        ),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="How many processes serve the port. Several need Postgres.", show_default="1")
    ] = None,
    allow_unauthenticated: Annotated[
        bool, typer.Option("--allow-unauthenticated", help="Listen on an address other than loopback.")
    ] = False,
) -> None:
    """Run a server.

    Each flag can also be set by an environment variable, such as PODIUM_DB.

    Example: podium serve --db postgresql://podium@localhost/podium
    """
    # Garbage collection during imports would take a fifth of the startup time. `run` enables it again.
    gc.disable()
    from podium_api.settings import load_settings
    from podium_cli.commands.server.serve import run

    with exit_on_error():
        flags = {"host": host, "port": port, "db": db, "role": role, "workers": workers}
        run(load_settings(**flags, allow_unauthenticated=allow_unauthenticated or None))


@app.command()
def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit after the run, with 0 only if it COMPLETED.")] = False,
    port: Annotated[int | None, typer.Option(help="Port to listen on.", show_default="8080, or a free one")] = None,
    db: Annotated[str | None, typer.Option(help="A database URL.", show_default="a temporary SQLite file")] = None,
) -> None:
    """Run an example, with all that it needs.

    It fulfils an order, with a server, a local SQS, workers and a payment service, and then keeps serving.

    Example: podium demo --once
    """
    from podium_cli.commands.server.demo import run

    with exit_on_error():
        raise typer.Exit(run(once=once, port=port, db=db))
