"""Flags that many commands share."""

from typing import Annotated

import typer

DEFAULT_URL = "http://localhost:8080"

Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help=f"The server. By default CONDUCTOR_SERVER_URL, or else {DEFAULT_URL}."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
