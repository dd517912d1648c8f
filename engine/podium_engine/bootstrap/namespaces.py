"""Serving every namespace of a database, by following the registry.

A server acts on its copy of the registry for at most `COPY_SECONDS`, and reads it again for a name that the copy
lacks. So a new namespace works at once on every server, and after that time none gives a request to a removed one.
"""

import asyncio
import contextlib
import contextvars
import logging
import math
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from podium_engine.bootstrap.building import build
from podium_engine.bootstrap.options import ServiceOptions
from podium_engine.bootstrap.separation import grants_of, options_of, reply_sources_of
from podium_engine.bootstrap.services import Services
from podium_engine.bootstrap.shared import Shared
from podium_engine.bootstrap.storage import Storage
from podium_engine.features.access.withdrawal import withdraw_namespace
from podium_engine.features.messaging.grants import Grants
from podium_engine.features.namespaces.lifecycle import ABANDONED_MS, Lifecycle
from podium_engine.features.namespaces.placement import Placement
from podium_engine.features.namespaces.registry import NamespaceRegistry
from podium_engine.model.errors import PodiumError, Unavailable
from podium_engine.model.namespaces import DEFAULT_NAMESPACE, NAMESPACE_NAME, Namespace, no_such_namespace
from podium_engine.model.namespaces.current import current_namespace
from podium_engine.runtime.background import Background, Loop
from podium_engine.store.database import Database

log = logging.getLogger(__name__)

COPY_SECONDS = 1.0
# The wait after a namespace has failed to start: for a request, and for the loop.
_RETRY_ON_REQUEST_SECONDS, _RETRY_SECONDS = 1, 10
# Each may migrate on a connection of its own. A request starts its namespace out of turn.
_STARTS_AT_ONCE = 2
# How long a request waits for a start, which goes on without it.
_START_SECONDS = 10
_DRAIN_SECONDS = 5


@dataclass(eq=False)
class _Known:
    namespace: Namespace
    grants: Grants
    services: Services | None = None
    starting: asyncio.Task[None] | None = None
    # Why it last failed to start, and when.
    problem: str | None = None
    failed_at: float = -math.inf


class Namespaces:
    def __init__(self, database: Database, options: ServiceOptions, shared: Shared) -> None:
        self._database, self._options, self._shared = database, options, shared
        self.default = build(database, options, shared)
        self.registry = NamespaceRegistry(database, withdraw_namespace)
        self.lifecycle = Lifecycle(self.registry, Storage(database, options), self)
        self.placement = Placement(database, self.registry)
        # By name, the services that have started, the default namespace's included.
        self.serving = {DEFAULT_NAMESPACE: self.default}
        # Each is called with the services of a namespace other than the default one, before they start.
        self.observers: list[Callable[[Services], None]] = []
        # The copy of the registry, without the default namespace, and when the read of it began.
        self._known: dict[str, _Known] = {}
        self._read_at = -math.inf
        self._reading = asyncio.Lock()
        self._wakeup = asyncio.Event()
        self._has_released_waiters = False
        self._following, self._starts, self._stops = Background(), Background(), Background()

    async def start(self) -> None:
        """The other namespaces start in the background, so that a slow or broken one holds up no other."""
        earlier = current_namespace.set(DEFAULT_NAMESPACE)
        try:
            await self.default.start()
        finally:
            current_namespace.reset(earlier)
        with contextlib.suppress(Unavailable):
            await self.catch_up()
        self._following.start([Loop("Reading the registry of namespaces", self._follow, self._wakeup)])

    def release_waiters(self) -> None:
        self._has_released_waiters = True
        for services in self.serving.values():
            services.release_waiters()

    async def stop(self) -> None:
        await self._following.stop()
        await self.lifecycle.stop()
        await self._starts.stop()
        for known in list(self._known.values()):
            self._retire(known)
        await self._finish_stops()
        await self.default.stop()

    def copy_of_registry(self) -> list[Namespace]:
        return [self.default.namespace, *(each.namespace for each in self._known.values())]

    def problem_of(self, name: str) -> str | None:
        """Return why this server cannot serve a namespace. It may name files and hosts, so it is for admins."""
        return known.problem if (known := self._known.get(name)) else None

    async def services_of(self, name: str) -> Services:
        if name == DEFAULT_NAMESPACE:
            return self.default
        known = self._known.get(name)
        if (self._is_outdated or not known or known.namespace.state != "ready") and NAMESPACE_NAME.fullmatch(name):
            await self.catch_up()
            known = self._known.get(name)
        if not known or known.namespace.state == "removing":
            raise no_such_namespace(name)
        if known.namespace.state != "ready":
            raise Unavailable(f"The namespace {name} is being created, copied or removed.")
        return known.services or await self._started(known)

    async def readers_of(self, scheme: str, address: str | None) -> list[str]:
        """Return the default namespace and those that may read an address of a broker or, with None, any of them."""
        if self._is_outdated:
            await self.catch_up()
        return [
            DEFAULT_NAMESPACE,
            *(name for name, each in self._known.items() if each.grants.may_read(scheme, address)),
        ]

    async def database_of(self, namespace: Namespace) -> Database:
        """Return a namespace's open database, once the requests that this server had taken for it are committed."""
        await self.catch_up()
        known = self._known.get(namespace.name)
        if not known or known.namespace.id != namespace.id or known.namespace.state == "removing":
            raise no_such_namespace(namespace.name)
        services = known.services or await self._started(known)
        await services.commit_loop.wait_until_idle(_DRAIN_SECONDS)
        return services.database

    async def wait_for_every_server(self) -> None:
        """Return once no server acts on an earlier registry, and this one has stopped what is being removed."""
        await self.catch_up()
        if self._database.is_shared:
            await asyncio.sleep(COPY_SECONDS)
        await self._finish_stops()

    async def catch_up(self) -> None:
        """Return once the copy has every change that was committed before this call. Callers share a read."""
        asked_at = time.monotonic()
        async with self._reading:
            if self._read_at <= asked_at:
                began_at = time.monotonic()
                if (namespaces := await self.registry.read_if_changed()) is not None:
                    self._adopt(namespaces)
                self._read_at = began_at

    @property
    def _is_outdated(self) -> bool:
        return self._database.is_shared and time.monotonic() > self._read_at + COPY_SECONDS

    def _adopt(self, namespaces: list[Namespace]) -> None:
        default, *others = namespaces
        self.default.namespace.update(default)
        earlier, self._known = self._known, {}
        for namespace in others:
            if (known := earlier.get(namespace.name)) and known.namespace.id == namespace.id:
                known.namespace.update(namespace)
                self._known[namespace.name] = known
            else:
                self._known[namespace.name] = _Known(
                    namespace, grants_of(namespace, reply_sources_of(namespace, self._options))
                )
                self._wakeup.set()
                # The keys of an earlier namespace of this name must not be taken for this one's.
                if self.default.access_keys:
                    self.default.access_keys.keyring.distrust_cache()
        for name, known in earlier.items():
            if self._known.get(name) is not known or known.namespace.state == "removing":
                self._retire(known)

    async def _follow(self) -> None:
        await self.catch_up()
        for known in self._known.values():
            if known.services and not known.services.is_alive:
                log.error("The namespace %s has stopped working, and is started again.", known.namespace.name)
                self._retire(known)
            may_start = len(self._starts.tasks) < _STARTS_AT_ONCE and known.namespace.state == "ready"
            if may_start and time.monotonic() > known.failed_at + _RETRY_SECONDS:
                self._begin_starting(known)
        if unfinished := [each.namespace for each in self._known.values() if each.namespace.state in ABANDONED_MS]:
            async with self._database.reading() as connection:
                now = await connection.now()
            self.lifecycle.finish_abandoned(unfinished, now)

    async def _started(self, known: _Known) -> Services:
        if time.monotonic() > known.failed_at + _RETRY_ON_REQUEST_SECONDS:
            self._begin_starting(known)
        if known.starting:
            await asyncio.wait([known.starting], timeout=_START_SECONDS)
        if not known.services:
            name = known.namespace.name
            cause = (
                "is being opened" if known.starting else f"cannot be opened. `podium namespaces show {name}` says why"
            )
            raise Unavailable(f"The namespace {name} {cause}.")
        return known.services

    def _begin_starting(self, known: _Known) -> None:
        if not (known.services or known.starting):
            known.starting = _spawn(self._starts, self._start(known))

    async def _start(self, known: _Known) -> None:
        namespace = known.namespace
        current_namespace.set(namespace.name)
        try:
            # Its earlier services may still hold its file.
            await self._finish_stops(namespace)
            database = self._database.for_namespace(namespace.location)
            services = build(database, options_of(namespace, self._options), self._shared, namespace, self.default)
            for observe in self.observers:
                observe(services)
            await services.start()
        except Exception as error:
            if (problem := str(error) or repr(error)) != known.problem:
                is_expected = isinstance(error, PodiumError)
                # An outage, such as of its database node, only delays the start.
                report = log.warning if isinstance(error, Unavailable) else log.error
                report("The namespace %s cannot be served: %s", namespace.name, problem, exc_info=not is_expected)
            known.problem, known.failed_at = problem, time.monotonic()
        else:
            known.services, known.problem = services, None
            self.serving[namespace.name] = services
            if self._has_released_waiters:
                services.release_waiters()
        finally:
            known.starting = None
            self._wakeup.set()

    def _retire(self, known: _Known) -> None:
        services, starting, known.services, known.starting = known.services, known.starting, None, None
        if services:
            del self.serving[known.namespace.name]
        if starting:
            starting.cancel()
        if services or starting:
            _spawn(self._stops, _stop(services, starting)).set_name(known.namespace.location)

    async def _finish_stops(self, of: Namespace | None = None) -> None:
        if stops := [each for each in self._stops.tasks if not of or each.get_name() == of.location]:
            await asyncio.wait(stops)


def _spawn(background: Background, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """The namespace's loops would otherwise inherit the name and the limits of the caller whose request started it."""
    return contextvars.Context().run(background.spawn, work)


async def _stop(services: Services | None, starting: asyncio.Task[None] | None) -> None:
    if starting:
        await asyncio.wait([starting])
    if services:
        services.release_waiters()
        await services.requests.wait_for_none(_DRAIN_SECONDS)
        await services.stop()
