"""The HTTP application."""

import functools
from importlib.metadata import version

from fastapi import APIRouter, FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import BaseRoute

from podium_api.auth.authorizer import Authorizer
from podium_api.dependencies import AppContext
from podium_api.http import openapi
from podium_api.http.dispatcher import AsgiDispatcher
from podium_api.http.errors import respond_to
from podium_api.routes import (
    access,
    admin,
    circuits,
    console,
    files,
    health,
    namespaces,
    overview,
    queues,
    single_sign_on,
)
from podium_api.routes.definitions import (
    applying,
    definition_schema,
    environment,
    metadata,
    schedule_runs,
    scheduler,
    schemas,
    secrets,
    tags,
    usage,
)
from podium_api.routes.messaging import dapr, events, handler_pauses, messages, webhooks
from podium_api.routes.runs import (
    bulk,
    bulk_jobs,
    explain,
    history,
    human_tasks,
    loop_items,
    outline,
    recovery,
    removal,
    results,
    search,
    simulation,
    tasks,
    termination,
    tokens,
    waiting,
    workers,
    workflows,
)
from podium_engine.model.errors import PodiumError

# Routes are tried in order, so literal segments must come before the variables that would match them.
_RESOURCES = (
    files,
    access,
    single_sign_on,
    namespaces,
    search,
    bulk,
    bulk_jobs,
    removal,
    results,
    termination,
    simulation,
    queues,
    admin,
    tags,
    waiting,
    workers,
    tasks,
    workflows,
    definition_schema,
    applying,
    metadata,
    events,
    handler_pauses,
    messages,
    webhooks,
    dapr,
    scheduler,
    schedule_runs,
    secrets,
    environment,
    schemas,
    usage,
    recovery,
    explain,
    outline,
    history,
    loop_items,
    human_tasks,
    overview,
    circuits,
    tokens,
)


@functools.cache
def _routes(serves_api: bool) -> list[BaseRoute]:
    """Build the routes once for each process, because analysing them is most of the cost of creating an application."""
    router = APIRouter()
    router.include_router(health.router)
    if serves_api:
        for resource in _RESOURCES:
            router.include_router(resource.router, prefix="/api")
        router.include_router(dapr.root_router)
        router.include_router(console.router)
    return router.routes


def create_app(context: AppContext) -> AsgiDispatcher:
    settings, access_keys = context.settings, context.services.access_keys
    authorizer = Authorizer(settings, access_keys)
    serves_api = settings.role != "decider"
    app = FastAPI(
        title="Podium",
        description="A workflow engine that speaks Conductor's protocol.",
        version=version("podium"),
        redirect_slashes=False,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
        openapi_url="/openapi.json" if serves_api else None,
        routes=_routes(serves_api).copy(),
    )
    app.openapi = lambda: openapi.describe(app, settings.auth_enabled)  # type: ignore[method-assign]
    for kind in (PodiumError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, respond_to)
    return AsgiDispatcher(app, workers.THIN_ROUTES if serves_api else {}, authorizer, context)
