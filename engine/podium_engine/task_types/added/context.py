"""What an added type's function gets besides its input."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Hashable, Mapping
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from podium_engine.model.costs import Tokens
from podium_engine.model.errors import PodiumError, Shortage, Unavailable
from podium_engine.model.jobs import TaskRecord
from podium_engine.model.payload import JsonObject
from podium_engine.net.address_guard import AddressGuard, AddressRefused, guarded_session
from podium_engine.task_types.added.errors import OwnOutage, TaskFailed
from podium_engine.task_types.added.paid_calls import PaidCalls
from podium_engine.task_types.added.resources import Resources

if TYPE_CHECKING:
    import aiohttp

    from podium_engine.features.checkpoints.service import Checkpoints
    from podium_engine.features.earlier_tasks.service import EarlierTasks
    from podium_engine.features.files.service import Files
    from podium_engine.features.messaging.grants import Grants

R = TypeVar("R")


@dataclass(frozen=True, kw_only=True)
class JobContext:
    workflow_id: str
    # The first run of the tree that this run belongs to.
    root_workflow_id: str
    # An idempotency key: it stays the same after `TryLater` and after a crash. A retry has a new one.
    task_id: str
    task_reference_name: str
    retry_count: int
    # The iteration of the loop around the task, from 1, or 0 outside loops.
    iteration: int
    namespace: str
    # The environment variables of the namespace, as they were when the server started.
    environment: Mapping[str, str] = field(repr=False)
    # The server's allow and deny lists, for a type that connects to an address from its input.
    guard: AddressGuard
    # What the attempt's last `TryLater` with a `progress` saved, or empty.
    progress: str = field(repr=False)
    # The namespace's SQLite file. On Postgres it is None, and a local file would not be shared with the other servers.
    database_file: Path | None
    _grants: "Grants"
    _resources: Resources
    _until_done: ExitStack
    _files: "Files"
    _paid_calls: PaidCalls
    _earlier: "EarlierTasks"
    _checkpoints: "Checkpoints"
    # A plugin runs on another loop than the server's services.
    _server_loop: asyncio.AbstractEventLoop

    async def resource(self, opener: Callable[..., AbstractAsyncContextManager[R]], *arguments: Hashable) -> R:
        """Return what `async with opener(*arguments)` gives. It is entered once, and left when the server stops."""
        value: R = await self._resources.use(opener, arguments, self._until_done)
        return value

    async def http(self) -> "aiohttp.ClientSession":
        """Return the server's session, which applies the guard to each connection. Do not close it."""
        return await self.resource(_session, self.guard)

    async def allowed_addresses(self, host: str) -> list[str]:
        """Resolve a host, and raise `AddressRefused` if the guard refuses any of its addresses.

        Connect to one of the results, since the name may resolve to something else the next time.
        """
        if reason := self.guard.name_refusal(host):
            raise AddressRefused(reason)
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        for address in addresses:
            if reason := self.guard.refusal(address, host):
                raise AddressRefused(reason)
        return addresses

    def require_sink(self, address: str) -> None:
        """Raise `TaskFailed` unless the namespace may write to a broker's address, such as `kafka:orders`."""
        if reason := self._grants.refusal("write", address):
            raise TaskFailed(reason, is_terminal=True)

    async def store_file(self, content: bytes, *, name: str, content_type: str) -> str:
        """Store a file of this run, and return its handle for the output. An outage raises `TryLater`."""
        storing = self._files.store(
            self.workflow_id, content, name=name, content_type=content_type, task_id=self.task_id
        )
        return (await self._on_server(storing, "The file cannot be stored.")).file_handle_id

    async def checkpoint(self) -> str | None:
        """Return what an earlier call for this `task_id` saved."""
        return await self._on_server(_waiting(self._checkpoints.read(self.task_id)), "The checkpoint cannot be read.")

    async def save_checkpoint(self, text: str | None, *, replacing: str | None) -> None:
        """Store a short text that outlasts a crash. If `replacing` is not the stored one, the call restarts."""
        saving = self._checkpoints.replace(self.workflow_id, self.task_id, replacing, text)
        await self._on_server(_waiting(saving), "The checkpoint cannot be saved.")

    async def spend_tokens(
        self,
        call: Callable[[], Awaitable[R]],
        count: Callable[[R], Tokens],
        *,
        provider: str,
        model: str,
        at_most: int | None = None,
    ) -> R:
        """Make a call that uses tokens, and count what `count` reads from its answer, even if the task ends first.

        Raise `TaskFailed`, with no call, if a budget of the run is used up. `at_most` is the most that the call can
        use. Without it, no other call starts under the same budget until this one ends.
        """
        return await self._paid_calls.make(call, count, _unchanged, provider, model, at_most)

    async def spend_tokens_once(
        self,
        request: str,
        call: Callable[[], Awaitable[R]],
        count: Callable[[R], Tokens],
        output_of: Callable[[R], JsonObject],
        *,
        provider: str,
        model: str,
        at_most: int | None = None,
    ) -> JsonObject:
        """As `spend_tokens`, but return what `output_of` makes of the answer, and keep that for a retry of the run.

        `request` is any text that holds all that decides the answer. If `output_of` raises, nothing is kept.
        """
        return await self._paid_calls.make_once(request, call, count, output_of, provider, model, at_most)

    async def this_task(self) -> TaskRecord:
        return await self._on_server(_waiting(self._earlier.own(self.task_id)), "The task cannot be read.")

    async def earlier_tasks(self, references: Collection[str] = (), types: Collection[str] = ()) -> list[TaskRecord]:
        """Return, in order, the tasks with these references or types that completed before this was scheduled."""
        reading = _waiting(self._earlier.before(self.task_id, references, types))
        return await self._on_server(reading, "The earlier tasks cannot be read.")

    async def _on_server(self, work: Coroutine[Any, Any, R], failure: str) -> R:
        try:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._server_loop))
        except Shortage:
            raise
        except Unavailable as error:
            raise OwnOutage(str(error)) from None
        except PodiumError as error:
            raise TaskFailed(f"{failure} {error}", is_terminal=True) from None


async def _unchanged(answer: R) -> R:
    return answer


async def _waiting(read: Coroutine[Any, Any, R]) -> R:
    """Have the server call the function again after its own outage. `TryLater` would blame the peer."""
    try:
        return await read
    except Unavailable as error:
        raise Shortage(str(error)) from None


@asynccontextmanager
async def _session(guard: AddressGuard) -> AsyncIterator["aiohttp.ClientSession"]:
    async with guarded_session(guard) as session:
        yield session
