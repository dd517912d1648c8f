"""Typed access to a server's parts from a route."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from starlette.requests import Request

from podium_api.settings import Settings
from podium_api.telemetry.monitoring import Monitoring
from podium_engine.bootstrap import Namespaces, Services
from podium_engine.features.messaging.service import Messaging
from podium_engine.model.errors import NotFound
from podium_engine.runtime.commands import request_actor


@dataclass(frozen=True, slots=True)
class AppContext:
    """The ASGI dispatcher puts this in the scope of each request."""

    settings: Settings
    # Those of the request's namespace.
    services: Services
    monitoring: Monitoring
    # None where only the default namespace is served, as in the pytest fixture.
    namespaces: Namespaces | None = None


def _context_of(request: Request) -> AppContext:
    context: AppContext = request.scope["context"]
    return context


def services_of(request: Request) -> Services:
    """For code that FastAPI does not call, such as the worker routes."""
    context: AppContext = request.scope["context"]
    return context.services


# These are async because FastAPI would run a plain function in a thread.
async def _services(request: Request) -> Services:
    return services_of(request)


async def _messaging(request: Request) -> Messaging:
    return services_of(request).messaging


async def _settings(request: Request) -> Settings:
    return _context_of(request).settings


async def _monitoring(request: Request) -> Monitoring:
    return _context_of(request).monitoring


async def _namespaces(request: Request) -> Namespaces:
    if namespaces := _context_of(request).namespaces:
        return namespaces
    raise NotFound("This server has only the default namespace.")


async def _actor() -> str | None:
    return request_actor.get()


TheServices = Annotated[Services, Depends(_services)]
TheMessaging = Annotated[Messaging, Depends(_messaging)]
TheNamespaces = Annotated[Namespaces, Depends(_namespaces)]
TheSettings = Annotated[Settings, Depends(_settings)]
TheMonitoring = Annotated[Monitoring, Depends(_monitoring)]
# The name of the caller's key, or None while authentication is off.
TheActor = Annotated[str | None, Depends(_actor)]
