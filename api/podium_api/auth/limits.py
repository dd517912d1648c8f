"""Checking a request against its caller's limits on workflows and task types, by what its route touches."""

from typing import Annotated, assert_never

from fastapi import Depends
from starlette.requests import Request

from podium_api.auth import definitions
from podium_api.auth.reach import Reach
from podium_api.auth.rules import Rule
from podium_api.dependencies import services_of
from podium_engine.features.access import reach
from podium_engine.model.access.limits import Limits
from podium_engine.model.errors import Forbidden
from podium_engine.runtime.commands import request_limits

_EITHER = "workflows or task types"


async def require_within(request: Request, rule: Rule, limits: Limits, name: str) -> None:
    """`name` is the first variable of the path."""
    services = services_of(request)
    database = services.database
    match rule.reach:
        case Reach.CALLER | Reach.NARROWED:
            pass
        case Reach.NAMESPACE | Reach.SERVER:
            raise _not_for(rule, "covers the whole namespace", _EITHER)
        case Reach.RUN:
            await reach.require_run(database, name, limits)
        case Reach.TREE:
            await reach.require_tree(database, name, limits)
        case Reach.TASK:
            await reach.require_task(database, name, limits)
        case Reach.FILES_OF_RUN:
            await reach.require_files_of(database, name, limits)
        case Reach.WORKFLOW:
            limits.require_workflow(name)
        case Reach.TASK_TYPE:
            limits.require_task_type(name)
        case Reach.SCHEDULE:
            await definitions.require_stored_schedule(services, name, limits)
        case Reach.QUEUE:
            if limits.workflows is not None:
                raise _not_for(rule, "acts on the tasks of every workflow", "workflows")
            limits.require_task_type(name)
            limits.require_queue(name)
        case Reach.TASK_IN_RUN:
            await reach.require_run(database, name, limits._replace(task_types=None))
        case Reach.ANY_TASK_IN_RUN | Reach.ANY_TASK_IN_WORKFLOW:
            if limits.task_types is not None:
                raise _not_for(rule, "may reach a task of any type", "task types")
            if rule.reach is Reach.ANY_TASK_IN_RUN:
                await reach.require_run(database, name, limits)
            else:
                limits.require_workflow(name)
        case Reach.RUN_IN_QUERY:
            if not (run_id := request.query_params.get("workflowId")):
                raise _not_for(rule, "without a workflowId covers the whole namespace", _EITHER)
            await reach.require_run(database, run_id, limits)
        case Reach.WORKFLOW_DEFINITIONS:
            await definitions.require_body(request, "workflow", limits)
        case Reach.TASK_DEFINITIONS:
            await definitions.require_body(request, "task", limits)
        case Reach.SCHEDULE_DEFINITION:
            await definitions.require_body(request, "schedule", limits)
        case Reach.APPLIED_DEFINITIONS:
            await definitions.require_applied(request, limits)
        case Reach.APPLIED_FILES:
            await definitions.require_files(request, limits)
        case _:
            assert_never(rule.reach)


def _not_for(rule: Rule, cause: str, limited_to: str) -> Forbidden:
    return Forbidden(f"{rule.route} {cause}, so it is refused to a caller who is limited to some {limited_to}.")


async def _limits() -> Limits:
    return request_limits.get()


TheLimits = Annotated[Limits, Depends(_limits)]
