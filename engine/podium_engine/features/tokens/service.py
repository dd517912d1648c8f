"""Reading the tokens that runs and tasks have used, changing budgets, and deleting the rows of removed runs."""

from msgspec import UNSET

from podium_engine.definitions.checks import check_token_budget
from podium_engine.features.tokens import queries
from podium_engine.features.tokens.model import BudgetRequest, BudgetView, RunTokens, TokenCounts
from podium_engine.features.tokens.queries import Totals
from podium_engine.model.errors import Invalid, no_such_task, no_such_workflow
from podium_engine.model.records import is_id
from podium_engine.runtime.background import Loop
from podium_engine.store import due
from podium_engine.store.database import Connection, Database

_ROWS_AT_ONCE = 200
_PAGE_SECONDS = 0.5
_PASS_SECONDS = 3600


class TokenUsage:
    def __init__(self, database: Database) -> None:
        self._database = database
        # The tables that are left in this pass of `delete_unused`, each with the last run that was looked at.
        self._places = dict.fromkeys(queries.BY_RUN, queries.LOWEST_ID)

    def loops(self) -> list[Loop]:
        return [
            Loop(
                "Deleting the token counts of removed runs", self.delete_unused, delay_seconds=60, due=due.TOKEN_COUNTS
            )
        ]

    async def of_run(self, run_id: str) -> RunTokens:
        async with self._database.reading() as connection:
            return await _of_run(connection, run_id)

    async def of_task(self, task_id: str) -> TokenCounts:
        async with self._database.reading() as connection:
            if not (is_id(task_id) and (totals := await queries.task_totals(connection, task_id))):
                raise no_such_task(task_id)
        return TokenCounts(**_counts(totals))

    async def set_budget(self, run_id: str, asked: BudgetRequest) -> RunTokens:
        if asked.token_budget is UNSET:
            raise Invalid.at("tokenBudget", "is required")
        if violations := list(check_token_budget(asked.token_budget)):
            raise Invalid(violations)
        async with self._database.transaction() as connection:
            await _of_run(connection, run_id)
            await queries.set_budget(connection, run_id, asked.token_budget)
            return await _of_run(connection, run_id)

    async def delete_unused(self) -> float:
        table, after = next(iter(self._places.items()))
        async with self._database.transaction() as connection:
            if after == queries.LOWEST_ID:
                await queries.delete_expired_reservations(connection, await connection.now() - _PASS_SECONDS * 1000)
            place = await queries.delete_unused(connection, table, after, _ROWS_AT_ONCE)
        if place:
            self._places[table] = place
        else:
            del self._places[table]
        if self._places:
            return _PAGE_SECONDS
        self._places = dict.fromkeys(queries.BY_RUN, queries.LOWEST_ID)
        return _PASS_SECONDS


async def _of_run(connection: Connection, run_id: str) -> RunTokens:
    """A root that has been removed is still found while its budget limits the runs that it started."""
    if not is_id(run_id):
        raise no_such_workflow(run_id)
    run_ids = await queries.runs_charged(connection, run_id)
    budgets = await queries.budgets(connection, run_ids or [run_id], 0)
    if not (run_ids or budgets):
        raise no_such_workflow(run_id)
    return RunTokens(
        **_counts(await queries.totals(connection, run_id)),
        budgets=[BudgetView(each.run_id, each.tokens, each.used) for each in budgets],
        token_budget=next((each.tokens for each in budgets if each.run_id == run_id), None),
    )


def _counts(totals: Totals) -> dict[str, int]:
    return {
        "prompt_tokens": totals.prompt,
        "completion_tokens": totals.completion,
        "total_tokens": totals.tokens,
        "calls": totals.calls,
    }
