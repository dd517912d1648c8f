"""What the task needs of a database."""

from typing import Protocol

from podium_engine.plugin import JsonObject
from podium_engine.task_types.jdbc.inputs import Statement


class NotCommitted(Exception):
    """The database has refused a commit for certain. The cause is the `TaskFailed` or `TryLater` to raise."""


class Session(Protocol):
    """One connection, for one task. Closing it rolls back whatever is not committed."""

    async def select(self, statement: Statement) -> list[JsonObject]: ...

    async def update(self, statement: Statement) -> int:
        """Run the statement in a transaction that stays open, and return how many rows it changed."""

    async def transaction_id(self) -> str: ...

    async def commit(self) -> None:
        """Any error but `NotCommitted` leaves the outcome unknown."""

    async def was_committed(self, transaction_id: str) -> bool | None:
        """Return the outcome of an earlier session's transaction, or None if the database cannot tell."""
