"""`podium lint`."""

import typer

app = typer.Typer()
