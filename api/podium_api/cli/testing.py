"""`podium test`."""

import typer

app = typer.Typer()
