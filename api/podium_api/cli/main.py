"""The commands and their flags. Each imports its work when it runs, so that `--help` is quick."""

import gc
from typing import Annotated

import typer

from podium_api.cli import apply, completion, dead_letters, graph, importing, keys, lint, queues, testing
from podium_api.cli import db as db_commands
from podium_api.cli.help import Group, Sections
from podium_api.cli.reporting import plain_errors
from podium_api.cli.runs import commands as run_commands
from podium_api.cli.runs import steering

app = typer.Typer(
    name="podium",
    cls=Sections,
    context_settings={"help_option_names": ["-h", "--help"]},
    rich_markup_mode=None,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for module in (lint, testing, graph, apply, importing, run_commands, steering, queues, completion):
    app.add_typer(module.app)
app.add_typer(dead_letters.app, name="dead-letters", cls=Group)
app.add_typer(keys.app, name="keys", cls=Group)
app.add_typer(db_commands.app, name="db", cls=Group)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"podium {version('podium')}")
        raise typer.Exit


@app.callback()
def podium(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Podium runs Conductor's workflows.

    Commands find their server and key as the SDKs do, in CONDUCTOR_SERVER_URL, CONDUCTOR_AUTH_KEY and
    CONDUCTOR_AUTH_SECRET.

    Example: podium start order_fulfilment @order.json --follow
    """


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
    allow_unauthenticated: Annotated[
        bool, typer.Option("--allow-unauthenticated", help="Listen on an address other than loopback.")
    ] = False,
) -> None:
    """Run a server.

    Each flag is also a variable, such as PODIUM_DB.

    Example: podium serve --db postgresql://podium@localhost/podium
    """
    # Collecting among the modules as they load would take a fifth of the time to start. `run` turns it on again.
    gc.disable()
    from podium_api.cli.serve import run
    from podium_api.settings import load_settings

    with plain_errors():
        run(load_settings(host=host, port=port, db=db, role=role, allow_unauthenticated=allow_unauthenticated or None))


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
    from podium_api.cli.demo import run

    with plain_errors():
        raise typer.Exit(run(once=once, port=port, db=db))
