"""`podium import`."""

import typer

app = typer.Typer()
