"""`podium keys`."""

import typer

app = typer.Typer(help="Manage the keys that clients sign in with.", no_args_is_help=True)
