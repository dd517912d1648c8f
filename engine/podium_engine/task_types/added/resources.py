"""Clients and pools that outlast a job. Each is opened when it is first used, and closed when the server stops."""

import asyncio
import logging
from collections.abc import Callable, Hashable
from contextlib import AbstractAsyncContextManager, ExitStack
from typing import Any, TypeAlias

Opener: TypeAlias = Callable[..., AbstractAsyncContextManager[Any]]

# An opener's arguments may come from a task's input. Past this many, the least recently used idle ones are closed.
MAX_OPEN = 64
CLOSE_SECONDS = 5

_log = logging.getLogger(__name__)


class _Resource:
    """A task of its own enters and leaves the context. Some libraries require that, and no job can then cancel it."""

    def __init__(self, opener: Opener, arguments: tuple[Hashable, ...]) -> None:
        self.users = 0
        self.value: Any = None
        self.error: BaseException | None = None
        self.is_settled = asyncio.Event()
        self.is_unwanted = asyncio.Event()
        self.holder = asyncio.create_task(self._hold(opener, arguments))

    async def _hold(self, opener: Opener, arguments: tuple[Hashable, ...]) -> None:
        try:
            async with opener(*arguments) as self.value:
                self.is_settled.set()
                await self.is_unwanted.wait()
        except (Exception, SystemExit) as error:
            if self.is_settled.is_set():
                # Only the type is logged, since the message may quote a secret.
                _log.warning("The resource %s ended with %s", getattr(opener, "__name__", ""), type(error).__name__)
            self.error = error
        finally:
            self.is_settled.set()

    def close(self) -> None:
        self.is_unwanted.set()
        if not self.is_settled.is_set():
            self.holder.cancel()


class Resources:
    """Belongs to one event loop."""

    def __init__(self) -> None:
        # The least recently used comes first.
        self._open: dict[Hashable, _Resource] = {}
        self._holders: set[asyncio.Task[None]] = set()

    async def use(self, opener: Opener, arguments: tuple[Hashable, ...], until_done: ExitStack) -> Any:
        """Return the resource, which stays open at least until `until_done` closes. A failure to open is not cached."""
        key = (opener, arguments)
        resource = self._open.pop(key, None)
        if resource is None or resource.holder.done():
            resource = _Resource(opener, arguments)
            self._holders.add(resource.holder)
            resource.holder.add_done_callback(self._holders.discard)
        self._open[key] = resource
        resource.users += 1
        until_done.callback(self._release, key, resource)
        await resource.is_settled.wait()
        if resource.error:
            raise resource.error
        return resource.value

    def _release(self, key: Hashable, resource: _Resource) -> None:
        resource.users -= 1
        # An opener that hangs would otherwise hold up every later job.
        if not resource.users and not resource.is_settled.is_set() and self._open.get(key) is resource:
            self._open.pop(key).close()
        if (excess := len(self._open) - MAX_OPEN) > 0:
            for idle in [key for key, each in self._open.items() if not each.users][:excess]:
                self._open.pop(idle).close()

    async def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()
        if self._holders:
            _, late = await asyncio.wait(self._holders, timeout=CLOSE_SECONDS)
            for holder in late:
                holder.cancel()
