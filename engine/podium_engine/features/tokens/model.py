"""The requests and responses of the token routes."""

from msgspec import UNSET, UnsetType

from podium_engine.model.wire import Long, Wire
from podium_engine.model.wire.view import View


class TokenCounts(View, kw_only=True):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    calls: int


class BudgetView(View):
    workflow_id: str
    token_budget: int
    # What that run's tree has used.
    total_tokens: int


class RunTokens(TokenCounts, kw_only=True):
    # Every budget that limits the run: its own, and those of the runs above it, nearest first.
    budgets: list[BudgetView]
    token_budget: int | None = None


class BudgetRequest(Wire, kw_only=True):
    token_budget: Long | UnsetType = UNSET
