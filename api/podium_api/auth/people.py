"""The person behind a request."""

from starlette.requests import Request

from podium_api.auth.authorizer import caller_of
from podium_engine.features.access.model import Role
from podium_engine.model.commands import Person


def person_of(request: Request) -> Person | None:
    """Return the caller, or None while authentication is off."""
    if not (caller := caller_of(request)):
        return None
    may_update_tasks = caller.role in (Role.ADMIN, Role.OPERATOR, Role.WORKER)
    return Person(caller.name, list(caller.groups), may_update_tasks=may_update_tasks)
