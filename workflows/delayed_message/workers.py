"""The server runs all of this example's tasks itself."""

from collections.abc import Callable
from typing import Any

WORKERS: dict[str, Callable[..., Any]] = {}
