"""Serving every namespace of a database, by following the registry."""

import asyncio
import logging

from podium_engine.bootstrap.building import build
from podium_engine.bootstrap.options import ServiceOptions
from podium_engine.bootstrap.separation import options_of
from podium_engine.bootstrap.services import Services
from podium_engine.bootstrap.shared import Shared
from podium_engine.features.namespaces.registry import NamespaceRegistry
from podium_engine.model.errors import CannotStart, Conflict, PodiumError
from podium_engine.model.namespaces import DEFAULT_NAMESPACE, Namespace, no_such_namespace
from podium_engine.model.namespaces.settings import NamespaceSettings
from podium_engine.runtime.background import Background, Loop
from podium_engine.store.database import Database

log = logging.getLogger(__name__)


class Namespaces:
    def __init__(self, database: Database, options: ServiceOptions, shared: Shared) -> None:
        self._database, self._options, self._shared = database, options, shared
        self.default = build(database, options, shared)
        self.registry = NamespaceRegistry(database)
        # By name, the services that have started, the default namespace's included.
        self.serving = {DEFAULT_NAMESPACE: self.default}
        self._following = asyncio.Lock()
        self._background = Background()

    async def start(self) -> None:
        await self.default.start()
        self._background.start([Loop("Reading the registry of namespaces", self._follow)])

    def release_waiters(self) -> None:
        for services in self.serving.values():
            services.release_waiters()

    async def stop(self) -> None:
        await self._background.stop()
        await asyncio.gather(*(each.stop() for each in self.serving.values() if each is not self.default))
        await self.default.stop()

    async def services_of(self, name: str) -> Services:
        if name not in self.serving:
            await self._follow()
        if services := self.serving.get(name):
            return services
        raise no_such_namespace(name)

    async def create(self, name: str, settings: NamespaceSettings) -> Namespace:
        namespace = await self.registry.add(name, settings)
        try:
            await self._database.for_namespace(namespace.location).upgrade()
        except CannotStart as error:
            await self.registry.forget(namespace)
            raise Conflict(str(error)) from None
        await self.registry.change_state(namespace, "creating", "ready")
        namespace.state = "ready"
        return namespace

    async def _follow(self) -> None:
        async with self._following:
            for namespace in await self.registry.read_if_changed() or ():
                if namespace.state == "ready" and namespace.name not in self.serving:
                    database = self._database.for_namespace(namespace.location)
                    options = options_of(namespace, self._options)
                    services = build(database, options, self._shared, namespace, self.default)
                    try:
                        await services.start()
                    except PodiumError as error:
                        log.error("The namespace %s cannot be served: %s", namespace.name, error)
                    else:
                        self.serving[namespace.name] = services
