"""Removing what has been kept long enough."""

from podium_engine.runtime.engine import Engine


class Retention:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def start(self) -> None:
        """Called once the engine has started."""
