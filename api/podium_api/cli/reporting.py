"""Telling the person at the terminal what went wrong."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from podium_engine.model.errors import PodiumError


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except PodiumError as error:
        typer.echo(f"podium: {error}", err=True)
        raise typer.Exit(1) from None
