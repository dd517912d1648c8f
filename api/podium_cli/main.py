"""The entry point, which assembles the commands. Each imports its implementation lazily, to keep `--help` fast."""

from typing import Annotated

import typer

from podium_cli import namespace
from podium_cli.commands import approvals, completion, dead_letters, handlers, queues, schedules
from podium_cli.commands.bulk import commands as bulk
from podium_cli.commands.definitions import apply, graph, importing, lint, testing
from podium_cli.commands.runs import commands as run_commands
from podium_cli.commands.runs import control, history, recovery
from podium_cli.commands.server import commands as server_commands
from podium_cli.commands.server import db, keys, namespaces
from podium_cli.commands.sign_in import commands as sign_in
from podium_cli.help import Group, Sections

app = typer.Typer(
    name="podium",
    cls=Sections,
    context_settings={"help_option_names": ["-h", "--help"]},
    rich_markup_mode=None,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for module in (
    lint,
    testing,
    graph,
    apply,
    importing,
    run_commands,
    history,
    control,
    recovery,
    sign_in,
    server_commands,
    completion,
):
    app.add_typer(module.app)
app.add_typer(queues.app, name="queues", cls=Group)
app.add_typer(bulk.app, name="bulk", cls=Group)
app.add_typer(approvals.app, name="approvals", cls=Group)
app.add_typer(handlers.app, name="handlers", cls=Group)
app.add_typer(dead_letters.app, name="dead-letters", cls=Group)
app.add_typer(schedules.app, name="schedules", cls=Group)
app.add_typer(keys.app, name="keys", cls=Group)
app.add_typer(namespaces.app, name="namespaces", cls=Group)
app.add_typer(db.app, name="db", cls=Group)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"podium {version('podium')}")
        raise typer.Exit


@app.callback()
def podium(
    context: typer.Context,
    _namespace: namespace.Option = None,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Podium runs Conductor's workflows.

    Commands find their server and key as the SDKs do, in CONDUCTOR_SERVER_URL, CONDUCTOR_AUTH_KEY and
    CONDUCTOR_AUTH_SECRET. Without a key, they use the session of `podium login`.

    Example: podium start order_fulfilment @order.json --follow
    """
    namespace.refuse_if_unused(context)
