"""Creating and removing namespaces.

    creating -> ready <-> closing -> removing -> (no row)

The row is written before anything is stored, and deleted after everything is gone. Each step may be repeated, by any
server and by several at once, so whoever finds a row that was left half-way finishes the work. A namespace is closing
while a removal that is not forced makes sure that no server has just started a run in it.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Protocol

from podium_engine.features.namespaces.registry import NamespaceRegistry
from podium_engine.model.errors import CannotStart, Conflict, NotFound, PodiumError, Unavailable
from podium_engine.model.namespaces import Namespace
from podium_engine.model.namespaces.settings import NamespaceSettings
from podium_engine.runtime.background import Background
from podium_engine.store import run_status
from podium_engine.store.database import Database, NotPermitted

log = logging.getLogger(__name__)

# After this long in a state, the server that set it is taken to have died.
ABANDONED_MS = {"creating": 5_000, "closing": 30_000, "removing": 5_000}
_RETRY_SECONDS = 10
# How long a request waits for the deletion of many blobs, which goes on without it.
_DELETION_SECONDS = 20
# Each uses a database connection of its own.
_AT_ONCE = 2


class Storage(Protocol):
    async def create(self, namespace: Namespace) -> None: ...

    async def delete(self, namespace: Namespace) -> None: ...


class Serving(Protocol):
    """See `bootstrap.namespaces`."""

    async def catch_up(self) -> None: ...

    async def database_of(self, namespace: Namespace) -> Database: ...

    async def wait_for_every_server(self) -> None: ...


class Lifecycle:
    def __init__(self, registry: NamespaceRegistry, storage: Storage, serving: Serving) -> None:
        self._registry, self._storage, self._serving = registry, storage, serving
        self._creations, self._deletions = asyncio.Semaphore(_AT_ONCE), asyncio.Semaphore(_AT_ONCE)
        self._background = Background()
        # By location and state, the work that this server is doing, and when work last failed.
        self._work: dict[tuple[str, str], asyncio.Task[PodiumError | None]] = {}
        self._failed_at = -math.inf

    async def stop(self) -> None:
        await self._background.stop()

    async def create(self, name: str, settings: NamespaceSettings) -> Namespace:
        async with self._creations:
            namespace = await self._registry.add(name, settings)
            refusal = await asyncio.shield(self._begin(namespace, self._finish_creating))
        if isinstance(refusal, CannotStart):
            await self._undo_creating(namespace)
            raise (Conflict if isinstance(refusal, NotPermitted) else Unavailable)(str(refusal))
        if refusal:
            raise refusal
        return await self._registry.read(name)

    async def remove(self, name: str, *, force: bool) -> bool:
        """Return False if the namespace is out of use, but its data is still being deleted."""
        namespace = await self._registry.read(name)
        if namespace.is_default:
            raise Conflict("The default namespace holds the keys and the registry, and cannot be removed.")
        if not force and namespace.state in ("ready", "closing"):
            namespace = await self._close(namespace)
        found = await self._registry.change_state(namespace, "removing")
        if not found:
            return True
        if found.state != "removing":
            raise Unavailable(f"Another request has just changed the namespace {name}.")
        done, _ = await asyncio.wait([self._begin(found, self._finish_removing)], timeout=_DELETION_SECONDS)
        if done and (error := done.pop().result()):
            raise Unavailable(f"The namespace {name} is out of use. Deleting it failed, and will be retried: {error}")
        return not self._work.get((found.location, found.state))

    def finish_abandoned(self, namespaces: Iterable[Namespace], now: int) -> None:
        finishers = {"creating": self._finish_creating, "closing": self._reopen, "removing": self._finish_removing}
        for each in namespaces:
            if now > each.updated_at + ABANDONED_MS[each.state] and time.monotonic() > self._failed_at + _RETRY_SECONDS:
                self._begin(each.copy(), finishers[each.state])

    def _begin(
        self, namespace: Namespace, finish: Callable[[Namespace], Coroutine[Any, Any, None]]
    ) -> asyncio.Task[PodiumError | None]:
        """Do the work in a task of its own, which a caller who leaves does not cancel. The task returns its error."""
        key = namespace.location, namespace.state

        async def work() -> PodiumError | None:
            try:
                await finish(namespace)
                await self._serving.catch_up()
            except (PodiumError, OSError) as error:
                log.warning("The namespace %s is still %s: %s", namespace.name, namespace.state, error)
                self._failed_at = time.monotonic()
                return error if isinstance(error, PodiumError) else Unavailable(str(error))
            finally:
                del self._work[key]
            return None

        if key not in self._work:
            self._work[key] = self._background.spawn(work())
        return self._work[key]

    async def _finish_creating(self, namespace: Namespace) -> None:
        await self._storage.create(namespace)
        found = await self._registry.change_state(namespace, "ready")
        if not found or found.state == "removing":
            # The removal may have run before there was anything to delete.
            await self._storage.delete(namespace)
            raise Conflict(f"The namespace {namespace.name} was removed while it was being created.")

    async def _undo_creating(self, namespace: Namespace) -> None:
        """Free the name. The keys that name it are left as they are, since it was never in use."""
        await self._registry.forget(namespace)
        try:
            if (await self._registry.read(namespace.name)).id == namespace.id:
                return
        except NotFound:
            pass
        try:
            await self._storage.delete(namespace)
        except PodiumError as error:
            log.warning("What was made of the namespace %s is left: %s", namespace.name, error)

    async def _close(self, namespace: Namespace) -> Namespace:
        # Asking first spares a namespace that is at work from being closed for a moment.
        await self._refuse_if_open_runs(namespace)
        if (closing := await self._registry.change_state(namespace, "closing")) and closing.state == "closing":
            try:
                await self._serving.wait_for_every_server()
                await self._refuse_if_open_runs(closing)
            except PodiumError:
                await self._reopen(closing)
                raise
            return closing
        namespace.state = "removing"
        return namespace

    async def _reopen(self, closing: Namespace) -> None:
        await self._registry.change_state(closing, "ready")

    async def _refuse_if_open_runs(self, namespace: Namespace) -> None:
        advice = "To remove it all the same, add force=true."
        try:
            async with (await self._serving.database_of(namespace)).reading() as connection:
                has_open_run = await run_status.has_open_run(connection)
        except Unavailable as error:
            raise Unavailable(f"{error} So it may have open runs. {advice}") from None
        if has_open_run:
            raise Conflict(f"The namespace {namespace.name} has open runs. End them first. {advice}")

    async def _finish_removing(self, namespace: Namespace) -> None:
        await self._serving.wait_for_every_server()
        async with self._deletions:
            await self._storage.delete(namespace)
        await self._registry.forget(namespace)
