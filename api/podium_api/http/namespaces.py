"""Finding the namespace of a request, in a way that tells a caller who may not use it nothing about it."""

import re

from starlette.requests import Request
from starlette.types import Scope

from podium_api.dependencies import AppContext
from podium_engine.bootstrap import Services
from podium_engine.model.errors import NotFound, PodiumError
from podium_engine.model.namespaces import DEFAULT_NAMESPACE, NAMESPACE_NAME, no_such_namespace

_IN_NAMESPACE = re.compile(r"/ns/([^/]+)(/.*)")
# These are the same under every prefix. They use the default namespace's services, and so its audit log.
_SERVER_WIDE = "/api/podium/namespaces"
_DESCRIPTIONS = ("/docs", "/openapi.json")
_SIGNING_IN = ("/api/token", "/api/podium/oidc")
# Of the routes that need no token, only these use a namespace's data. Each must check `is_absent`.
_WITH_DATA = ("/api/files/", "/api/podium/webhooks/", "/api/podium/dapr/", "/dapr/")


def split_path(path: str) -> tuple[str, str]:
    """Return the namespace's name, and the path within it."""
    found = _IN_NAMESPACE.fullmatch(path)
    return (found[1], found[2]) if found else (DEFAULT_NAMESPACE, path)


async def enter(scope: Scope, default: AppContext, *, needs_token: bool) -> Services | PodiumError | None:
    """Put the namespace's context in the scope, and return its services.

    Return an error to raise once the caller has been admitted, or None if the default context serves the request.
    """
    name, path, hides = scope["namespace"], scope["path"], default.settings.auth_enabled and not needs_token
    if path in _DESCRIPTIONS and NAMESPACE_NAME.fullmatch(name):
        # Otherwise a request that is tried from the page would go to the default namespace.
        scope["root_path"] = f"/ns/{name}"
    if path.startswith(_SIGNING_IN) or (hides and not path.startswith(_WITH_DATA)):
        return None
    if path == "/" or path.startswith("/assets/"):
        # The console's files are the same in all, and it is the console that says if there is no such namespace.
        return None
    if not default.namespaces:
        return no_such_namespace(name)
    try:
        services = await default.namespaces.services_of(name)
    except NotFound as refusal:
        # Dapr's sidecar drops a message for which it gets a 404.
        scope["is_absent"] = hides or path.startswith("/api/podium/dapr/")
        return None if scope["is_absent"] else refusal
    except PodiumError as refusal:
        return None if path.startswith(_SERVER_WIDE) else refusal
    if path.startswith(_SERVER_WIDE):
        return None
    scope["context"] = AppContext(default.settings, services, default.monitoring, default.namespaces)
    return services


def is_absent(request: Request) -> bool:
    """Whether a route that needs no token must answer as an empty namespace would, because there is none."""
    return bool(request.scope.get("is_absent"))
