"""Reading a request to start a run."""

from starlette.requests import Request

from podium_api.exchange import engine_of
from podium_engine.model.requests import StartWorkflowRequest


async def admit_start(request: Request, start: StartWorkflowRequest) -> None:
    """Every route that starts a run for its caller comes through here first."""
    if start.workflow_def:
        await engine_of(request).metadata.check(start.workflow_def, "workflowDef")
