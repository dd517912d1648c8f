"""Terminating a whole tree or chain of runs."""

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from podium_api.dependencies import TheServices
from podium_api.http.idempotency import LastingKey
from podium_api.http.messages import Segment, json_response, optional_body
from podium_api.http.openapi import spec
from podium_engine.features.termination.model import Tree, TreeTermination, TreeTerminationRequest

router = APIRouter(prefix="/podium/workflows", tags=["workflows"])


@router.get("/{workflow_id}/tree", **spec(gives=Tree))
async def get_tree(services: TheServices, workflow_id: Segment) -> Response:
    """This run's root, and how many runs with that root are open. The count stops at 1,000."""
    return json_response(await services.terminations.tree_of(workflow_id))


@router.post("/{workflow_id}/terminate-tree", **spec(takes=TreeTerminationRequest, gives=TreeTermination))
async def terminate_tree(
    services: TheServices, request: Request, workflow_id: Segment, key: LastingKey = None
) -> Response:
    """Terminate this run's root and every run that it led to: sub-workflows, started runs and failure workflows.

    The given run may have ended. If `finished` is false, the server goes on until no such run is open.
    """
    asked = await optional_body(request, TreeTerminationRequest)
    reason = await services.vault.redacted(asked.reason)
    return json_response(await services.terminations.terminate(workflow_id, reason, key))
