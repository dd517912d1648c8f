"""The server runs all of this example's tasks itself."""

from collections.abc import Callable
from typing import Any

from .stand_in import serve_stand_in

WORKERS: dict[str, Callable[..., Any]] = {}
SERVICES = [serve_stand_in]
