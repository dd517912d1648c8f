"""Admitting paid calls under their budgets, and counting what they used.

A count is written in a transaction of its own, before the call's result is reported. It thus does not depend on what
becomes of the task. A call is admitted only while the tokens that are used or reserved are less than each budget.
"""

import asyncio
import contextlib
from collections import Counter
from dataclasses import dataclass, field
from uuid import uuid4
from weakref import WeakValueDictionary

from podium_engine.features.tokens import queries
from podium_engine.features.tokens.kept_answers import KeptAnswers
from podium_engine.features.tokens.queries import Budget
from podium_engine.model.costs import Tokens
from podium_engine.model.errors import Conflict, Unavailable
from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.runtime.background import Loop, until_available
from podium_engine.store.database import Database

MAX_MODELS = 100
_MAX_LABEL_LENGTH = 100
# How often a waiting call looks for room that another server has freed.
_POLL_SECONDS = 0.25
_RENEW_SECONDS = 3


@dataclass
class Admission:
    call_id: str
    task_id: str
    # The task's run, and then the others whose totals include it.
    run_ids: list[str]


@dataclass
class _Queue:
    """This server's calls that wait under one root. Only the first asks the database."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    has_changed: asyncio.Event = field(default_factory=asyncio.Event)


class TokenMeter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.answers = KeptAnswers(database)
        self._queues: WeakValueDictionary[str, _Queue] = WeakValueDictionary()
        # The calls that have reservations.
        self._reserving: set[str] = set()
        self._models: set[tuple[str, str]] = set()
        # What this server's calls have used, by provider, model and kind.
        self.counts: Counter[tuple[str, str, str]] = Counter()

    def loops(self) -> list[Loop]:
        return [Loop("Renewing reservations of tokens", self._renew, kind="core", due=[lambda: self._reserving])]

    async def admit(self, run_id: str, task_id: str, at_most: int, patience_seconds: float) -> Admission | None:
        """Raise `Conflict` if a budget is used up. Return None if calls in flight have left no room in time."""
        async with self._database.reading() as connection:
            run_ids = await queries.runs_charged(connection, run_id)
            if not run_ids:
                raise Conflict("The run no longer exists.")
            limiting = [each.run_id for each in await queries.budgets(connection, run_ids, 0)]
        admission = Admission(str(uuid4()), task_id, run_ids)
        if not limiting:
            return admission
        queue = self._queues.setdefault(run_ids[-1], _Queue())
        loop = asyncio.get_running_loop()
        deadline = loop.time() + patience_seconds
        while loop.time() < deadline:
            async with queue.turn:
                queue.has_changed.clear()
                if await self._reserve(admission, limiting, at_most):
                    return admission
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(queue.has_changed.wait(), _POLL_SECONDS)
        return None

    async def _reserve(self, admission: Admission, run_ids: list[str], tokens: int) -> bool:
        async with self._database.transaction() as connection:
            await queries.lock_budgets(connection, run_ids)
            now = await connection.now()
            budgets = await queries.budgets(connection, run_ids, now, admission.call_id)
            spent = next((each for each in budgets if each.used >= each.tokens), None)
            if has_room := all(each.used + each.reserved < each.tokens for each in budgets):
                await queries.reserve(connection, admission.call_id, run_ids, tokens, now + JOB_LEASE_MS)
        if spent:
            raise Conflict(_used_up(spent))
        if has_room:
            self._reserving.add(admission.call_id)
        return has_room

    async def settle(self, admission: Admission, provider: str, model: str, used: Tokens | None) -> None:
        """End an admitted call. `used` is None if it got no answer."""
        is_reserving = admission.call_id in self._reserving

        async def write() -> None:
            async with self._database.transaction() as connection:
                if used is not None:
                    await queries.add_call(connection, admission.call_id, admission.task_id, admission.run_ids, used)
                if is_reserving:
                    await queries.release(connection, admission.call_id)

        try:
            if used is not None:
                self._count(provider, model, used)
                await until_available(write)
            elif is_reserving:
                # If this fails, the reservation expires.
                with contextlib.suppress(Unavailable):
                    await write()
        finally:
            self._reserving.discard(admission.call_id)
        if queue := self._queues.get(admission.run_ids[-1]):
            queue.has_changed.set()

    def _count(self, provider: str, model: str, used: Tokens) -> None:
        labels = provider[:_MAX_LABEL_LENGTH], model[:_MAX_LABEL_LENGTH]
        if len(self._models) < MAX_MODELS:
            self._models.add(labels)
        provider, model = labels if labels in self._models else ("other", "other")
        self.counts[provider, model, "prompt"] += used.prompt
        self.counts[provider, model, "completion"] += used.completion

    async def _renew(self) -> float:
        if self._reserving:
            async with self._database.transaction() as connection:
                await queries.renew(connection, list(self._reserving), await connection.now() + JOB_LEASE_MS)
        return _RENEW_SECONDS


def _used_up(budget: Budget) -> str:
    return (
        f"The token budget of workflow {budget.run_id} is used up: {budget.used:,} of {budget.tokens:,} tokens. "
        f"Raise it with `podium budget {budget.run_id} TOKENS` or on that run's page, and then retry."
    )
