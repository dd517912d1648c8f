"""The checks on a request to start a run."""

from starlette.requests import Request

from podium_api.auth.authorizer import action_of, caller_of, described_caller, role_of
from podium_api.auth.definitions import require_start
from podium_api.auth.rules import Audit
from podium_api.dependencies import services_of
from podium_api.http.messages import body_with_payload
from podium_api.http.transfers.payloads import upload_as_body
from podium_engine.features.access.model import Role
from podium_engine.features.files.payloads import STARTS
from podium_engine.model.errors import Forbidden
from podium_engine.model.payload import JsonObject
from podium_engine.model.requests import StartWorkflowRequest


async def admit_start(request: Request, start: StartWorkflowRequest) -> None:
    """Authorize and audit a start, and load an uploaded input. Every route that starts a run must call this first."""
    if caller := caller_of(request):
        start.created_by = start.created_by or caller.name
        # An ordinary start needs no audit log entry, since the run itself records who started it.
        action = action_of(request)
        if action and action.rule.audit is Audit.START and (start.workflow_def or start.created_by != caller.name):
            await action.begin([start.workflow_def.name if start.workflow_def else start.name])
        if caller.limits.is_partial:
            await require_start(start, caller.limits)
    if start.workflow_def:
        # A deployer reaches this only in a test, since it may call no route that starts a run.
        if (role := role_of(request)) not in (Role.ADMIN, Role.DEPLOYER):
            raise Forbidden(
                "A start with a workflowDef needs the role admin, since a definition can read secrets, but "
                f"{described_caller(request)} has the role {role}. Have the definition registered, and start it "
                "by name."
            )
        await services_of(request).metadata.check(start.workflow_def, "workflowDef")
    if path := start.external_input_payload_storage_path:
        async with upload_as_body(request, "externalInputPayloadStoragePath", path, STARTS):
            uploaded = await body_with_payload(request, JsonObject)
        # As in Conductor, the members of an uploaded input replace those of a posted one.
        start.input = start.input | uploaded if start.input else uploaded
        start.external_input_payload_storage_path = None
