"""`podium db`."""

import typer

app = typer.Typer(help="Look at the database's schema, or upgrade it.", no_args_is_help=True)
