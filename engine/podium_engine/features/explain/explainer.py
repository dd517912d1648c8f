"""The explanation of one run, read at one moment."""

from collections.abc import Awaitable, Callable
from typing import get_args

from podium_engine.features.explain import deciders, endings, open_runs
from podium_engine.features.explain.context import ExplainContext, RunContext, ServerInfo
from podium_engine.features.explain.model import Explanation, Reason, Severity
from podium_engine.features.explain.task_explainer import Finding
from podium_engine.features.queues import backlog_queries
from podium_engine.features.recovery.service import Recoveries
from podium_engine.features.runs.service import find_execution
from podium_engine.features.workers.service import Workers
from podium_engine.model.wording import duration_in_words
from podium_engine.runtime.commands import request_limits
from podium_engine.runtime.payloads.service import Payloads
from podium_engine.runtime.plans import Plans
from podium_engine.store import pauses
from podium_engine.store.database import Database

_WORST_FIRST = get_args(Severity)


class Explainer:
    def __init__(
        self,
        database: Database,
        plans: Plans,
        workers: Workers,
        recoveries: Recoveries,
        payloads: Payloads,
        absence_of_deciders: Callable[[], Awaitable[str | None]],
    ) -> None:
        self._payloads = payloads
        self._database = database
        self._plans = plans
        self._absence_of_deciders = absence_of_deciders
        self._workers = workers
        self._recoveries = recoveries

    async def explain(self, run_id: str, environment: ServerInfo) -> Explanation:
        # A worker that has just polled this server must not be reported as missing.
        await self._workers.save_poll_data()
        absence = await self._absence_of_deciders()
        async with backlog_queries.counting(self._database) as connection:
            run, reasons = await find_execution(connection, run_id), []
            if run.status != "COMPLETED":
                now, paused = await connection.now(), await pauses.read(connection)
                context = await ExplainContext(
                    connection, self._plans, environment, now, paused, request_limits.get()
                ).context(run, [])
                if obstacle := await self._recoveries.obstacle(connection, run):
                    found = await endings.explain_unretryable(context, obstacle)
                else:
                    found = await (open_runs if run.is_open else endings).explain(context)
                reasons = [*_about_deciders(context, absence), *found]
                if run.is_open and (why := self._payloads.waiting_runs.get(run.id)):
                    text = f"The run waits for the blob store, and goes on by itself once that works. {why}"
                    reasons.insert(0, context.reason(Finding("BLOB_STORE", "problem", text)))
        return Explanation(run.id, run.status, sorted(reasons, key=lambda reason: _WORST_FIRST.index(reason.severity)))


def _about_deciders(context: RunContext, absence: str | None) -> list[Reason]:
    if not (times := context.explain_context.decider_times):
        return []
    if absence:
        return [context.reason(Finding("NO_DECIDER", "problem", absence))]
    if (late_ms := context.now - min(times)) >= deciders.OVERDUE_MS:
        text = f"The run's next step has been due for {duration_in_words(late_ms)}. {deciders.BEHIND}"
        return [context.reason(Finding("OVERDUE", "problem", text))]
    return []
