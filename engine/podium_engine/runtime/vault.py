"""Secrets and environment values."""

from podium_engine.runtime.options import Options
from podium_engine.store.database import Connection, Database


class Vault:
    def __init__(self, database: Database, options: Options) -> None:
        self.env = options.env
        self.secrets = options.secrets

    async def open(self) -> None:
        """Called once, after the database has opened."""

    async def refresh(self, connection: Connection, catalog_revision: int) -> None:
        """Called by every batch, before it decides or claims."""
