"""The answers of paid calls, kept apart from their tasks so that a retry of the run does not pay for them again.

An answer belongs to one request at one place in a tree of runs. The place is the names of the task and of the
SUB_WORKFLOW tasks above it, so it is the same in a sub-workflow and in its replacement.
"""

import hashlib

from podium_engine.features.tokens import answer_queries
from podium_engine.features.tokens.answer_queries import Attempt
from podium_engine.model.payload import to_text
from podium_engine.runtime.background import until_available
from podium_engine.store.database import Database


class KeptAnswers:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def find(self, task_id: str, request_hash: str) -> tuple[str, str | None]:
        """Return the key of this request's answer, and the kept output if the task may use it."""
        async with self._database.reading() as connection:
            attempts = await answer_queries.with_those_above(connection, task_id)
            place = [attempts[-1].run_id, [(each.ref, each.suffix) for each in attempts]] if attempts else task_id
            key = hashlib.sha256(to_text([place, request_hash]).encode()).hexdigest()
            holder, output = await answer_queries.answer(connection, key) or (None, None)
        return key, output if holder in (None, task_id) or _is_in_replacement(attempts) else None

    async def keep(self, key: str, run_id: str, task_id: str, output: str) -> None:
        """Store an output as the task's, or as nobody's if the task has ended without it."""

        async def write() -> None:
            async with self._database.transaction() as connection:
                await answer_queries.keep(connection, key, run_id, task_id, output)

        await until_available(write)


def _is_in_replacement(attempts: list[Attempt]) -> bool:
    """Whether the nearest cause of doing the work again is a retry of a run, which replaced a sub-workflow.

    A rerun, a restart and a task's own retry policy are how one asks for another answer.
    """
    for attempt in attempts:
        if attempt.earlier_ended_at is not None:
            is_by_retry_of_run = attempt.earlier_ended_at <= attempt.run_retried_at <= attempt.scheduled_at
            return is_by_retry_of_run and not attempt.generation and attempt is not attempts[0]
        if attempt.run_generation:
            return False
    return False
