"""The tokens that runs and tasks have used, and runs' budgets."""

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from podium_api.dependencies import TheServices
from podium_api.http.messages import Segment, json_response, optional_body
from podium_api.http.openapi import spec
from podium_engine.features.tokens.model import BudgetRequest, RunTokens, TokenCounts

router = APIRouter(prefix="/podium", tags=["tokens"])


@router.get("/workflows/{workflow_id}/tokens", **spec(gives=RunTokens))
async def get_run_tokens(services: TheServices, workflow_id: Segment) -> Response:
    """The tokens that a run and the runs under it have used, and the budgets that limit it."""
    return json_response(await services.tokens.of_run(workflow_id))


@router.get("/tasks/{task_id}/tokens", **spec(gives=TokenCounts))
async def get_task_tokens(services: TheServices, task_id: Segment) -> Response:
    """The tokens that one attempt has used, or its sub-workflow."""
    return json_response(await services.tokens.of_task(task_id))


@router.put("/workflows/{workflow_id}/token-budget", **spec(takes=BudgetRequest, gives=RunTokens))
async def set_token_budget(services: TheServices, request: Request, workflow_id: Segment) -> Response:
    """Replace a run's budget of tokens. It applies to the next call, and does not retry a run that has failed."""
    return json_response(await services.tokens.set_budget(workflow_id, await optional_body(request, BudgetRequest)))
