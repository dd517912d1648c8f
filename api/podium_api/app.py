"""The HTTP application."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from podium_api import openapi
from podium_api.errors import respond_to
from podium_api.front import Front
from podium_api.routes import (
    events,
    health,
    messages,
    metadata,
    scheduler,
    tasks,
    unserved,
    webhooks,
    workers,
    workflows,
)
from podium_engine.events.messaging import Messaging
from podium_engine.model.errors import PodiumError
from podium_engine.runtime.engine import Engine
from podium_engine.runtime.schedules import Schedules


def create_app(engine: Engine, messaging: Messaging, schedules: Schedules, *, serves_api: bool) -> ASGIApp:
    app = FastAPI(
        title="Podium",
        description="A workflow engine that speaks Conductor's protocol.",
        version=version("podium"),
        redirect_slashes=False,
        redoc_url=None,
        openapi_url="/openapi.json" if serves_api else None,
    )
    app.state.engine, app.state.messaging, app.state.schedules = engine, messaging, schedules
    app.openapi = lambda: openapi.describe(app)  # type: ignore[method-assign]
    for kind in (PodiumError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, respond_to)
    app.include_router(health.router)
    if serves_api:
        # Routes are tried in order, so literal segments come before the variables that would match them.
        for resource in (unserved, workers, tasks, workflows, metadata, events, messages, webhooks, scheduler):
            app.include_router(resource.router, prefix="/api")
    return Front(app, workers.THIN_ROUTES if serves_api else {})
