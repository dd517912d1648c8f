"""Podium's own retry, rerun and restart. Each returns what it changes, and with `dryRun` changes nothing."""

from typing import Annotated

from fastapi import APIRouter, Header
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.authorizer import role_of
from podium_api.dependencies import TheServices
from podium_api.http.messages import Segment, json_response, optional_body
from podium_api.http.openapi import spec
from podium_engine.bootstrap import Services
from podium_engine.features.access.model import Role
from podium_engine.model.errors import Invalid
from podium_engine.model.recovery import Operation, RecoveryPreview, Rerun, Restart, Retry
from podium_engine.model.requests import RerunWorkflowRequest
from podium_engine.model.wire import MAX_NAME_LENGTH, Wire

router = APIRouter(prefix="/podium/workflows", tags=["workflows"])

RecoveryKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=MAX_NAME_LENGTH,
        description="A repeat with the same key changes nothing, and gets the first response.",
    ),
]


class RetryRequest(Wire, kw_only=True):
    latest_definition: bool = False
    resume_subworkflow_tasks: bool = True
    dry_run: bool = False
    expected_fingerprint: str | None = None


class RerunRequest(RerunWorkflowRequest, kw_only=True):
    latest_definition: bool = False
    reset_variables: bool = False
    dry_run: bool = False
    expected_fingerprint: str | None = None


class RestartRequest(Wire, kw_only=True):
    latest_definition: bool = False
    reset_variables: bool = False
    dry_run: bool = False
    expected_fingerprint: str | None = None


@router.post("/{workflow_id}/retry", **spec(takes=RetryRequest, gives=RecoveryPreview))
async def retry_run(services: TheServices, request: Request, workflow_id: Segment, key: RecoveryKey = None) -> Response:
    """Give each unsuccessful task a new attempt, and resume sub-workflows where they stopped."""
    asked = await optional_body(request, RetryRequest)
    retry = Retry(asked.resume_subworkflow_tasks, asked.latest_definition)
    return await _recover(services, workflow_id, retry, asked, key)


@router.post("/{workflow_id}/rerun", **spec(takes=RerunRequest, gives=RecoveryPreview))
async def rerun_run(services: TheServices, request: Request, workflow_id: Segment, key: RecoveryKey = None) -> Response:
    """Run again from a task, which may be in a sub-workflow, or from the start."""
    asked = await optional_body(request, RerunRequest)
    if asked.re_run_from_task_id == "":
        raise Invalid.at("reRunFromTaskId", "is empty. To run again from the start, leave it out")
    rerun = Rerun(asked, asked.reset_variables, role_of(request) == Role.ADMIN, asked.latest_definition)
    return await _recover(services, workflow_id, rerun, asked, key)


@router.post("/{workflow_id}/restart", **spec(takes=RestartRequest, gives=RecoveryPreview))
async def restart_run(
    services: TheServices, request: Request, workflow_id: Segment, key: RecoveryKey = None
) -> Response:
    """Discard every task and start over."""
    asked = await optional_body(request, RestartRequest)
    restart = Restart(asked.latest_definition, asked.reset_variables)
    return await _recover(services, workflow_id, restart, asked, key)


async def _recover(
    services: Services,
    run_id: str,
    operation: Operation,
    asked: RetryRequest | RerunRequest | RestartRequest,
    key: str | None,
) -> Response:
    preview = await services.recoveries.recover(
        run_id, operation, is_dry_run=asked.dry_run, key=key, expected_fingerprint=asked.expected_fingerprint
    )
    return json_response(preview.shortened())
