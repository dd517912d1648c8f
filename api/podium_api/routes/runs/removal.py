"""Removing a run."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from starlette.responses import Response

from podium_api.dependencies import TheServices
from podium_api.http.messages import Segment, empty_response
from podium_api.http.openapi import spec
from podium_api.http.parameters import StartsFailureWorkflow
from podium_engine.model import commands

router = APIRouter(prefix="/workflow", tags=["workflows"])


async def _archives(
    services: TheServices, asked: Annotated[bool | None, Query(alias="archiveWorkflow")] = None
) -> bool:
    """This is a dependency, so that the request is refused before its route has terminated any run."""
    if asked:
        services.retention.removal.require_archive()
    return asked is not False


Archives = Annotated[bool, Depends(_archives)]


@router.delete("/{workflow_id}/remove", **spec())
async def remove(services: TheServices, workflow_id: Segment, archives: Archives = True) -> Response:
    """Delete a run permanently, after writing it to the archive if one is set.

    With no archive, `archiveWorkflow=true` returns 409 and the run stays.
    """
    if problems := await services.retention.removal.remove([workflow_id], archives=archives):
        raise problems[workflow_id]
    return empty_response()


@router.delete("/{workflow_id}/terminate-remove", **spec())
async def terminate_and_remove(
    services: TheServices,
    workflow_id: Segment,
    reason: str | None = None,
    archives: Archives = True,
    starts_failure_workflow: StartsFailureWorkflow = False,
) -> Response:
    reason = await services.vault.redacted(reason)
    await services.commands.submit(workflow_id, commands.Terminate(reason, starts_failure_workflow))
    return await remove(services, workflow_id, archives)
