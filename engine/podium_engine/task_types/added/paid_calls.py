"""Calls that use tokens. Each is admitted under its run's budgets, and counted when it is answered."""

import asyncio
import contextlib
import hashlib
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from podium_engine.model.costs import MAX_CALL_TOKENS, MAX_TOKEN_BUDGET, Tokens
from podium_engine.model.errors import Conflict, Shortage, Unavailable
from podium_engine.model.payload import JsonObject, decode, storable, to_text
from podium_engine.model.records import Job
from podium_engine.task_types.added.errors import TaskFailed, TryLater
from podium_engine.task_types.added.redaction import ResultRedactor

if TYPE_CHECKING:
    from podium_engine.features.tokens.meter import Admission, TokenMeter

R = TypeVar("R")
T = TypeVar("T")

# For how long a call waits in its slot for room in a budget. It then frees the slot.
_PATIENCE_SECONDS = 20
# Past this many on one server, a call is cancelled with its task.
_MAX_ABANDONED = 256
_MAX_KEPT_LENGTH = 256 * 1024


class NoRoomInBudget(TryLater):
    """A postponement that says nothing about the peer."""


class AbandonedCalls:
    """The calls whose tasks have ended. They go on, since only the answer says what the provider will charge."""

    def __init__(self) -> None:
        self._calls: set[asyncio.Task[Any]] = set()

    def add(self, call: asyncio.Task[Any]) -> None:
        if len(self._calls) >= _MAX_ABANDONED:
            call.cancel()
        self._calls.add(call)
        call.add_done_callback(self._forget)

    def _forget(self, call: asyncio.Task[Any]) -> None:
        self._calls.discard(call)
        # Retrieving the error keeps it out of the log, where it would not be redacted.
        if not call.cancelled():
            call.exception()

    def cancel(self) -> None:
        for call in self._calls.copy():
            # A plugin's loop may have closed.
            with contextlib.suppress(RuntimeError):
                call.get_loop().call_soon_threadsafe(call.cancel)


@dataclass(frozen=True)
class PaidCalls:
    """Those of one job. Its methods run on the function's loop, and the meter's on the server's."""

    meter: "TokenMeter"
    abandoned: AbandonedCalls
    server_loop: asyncio.AbstractEventLoop
    job: Job
    timeout_seconds: float
    redactor: ResultRedactor

    async def make_once(
        self,
        request: str,
        call: Callable[[], Awaitable[R]],
        count: Callable[[R], Tokens],
        output_of: Callable[[R], JsonObject],
        provider: str,
        model: str,
        at_most: int | None,
    ) -> JsonObject:
        assert self.job.task_id
        answers, run_id, task_id = self.meter.answers, self.job.execution_id, self.job.task_id
        try:
            key, kept = await self._on_server(answers.find(task_id, hashlib.sha256(request.encode()).hexdigest()))
        except Unavailable as error:
            raise Shortage(str(error)) from None

        async def keep(answer: R) -> JsonObject:
            output = output_of(answer)
            if len(text := to_text(self.redactor.data(output))) <= _MAX_KEPT_LENGTH:
                await self._on_server(answers.keep(key, run_id, task_id, text))
            return output

        if kept is None:
            return await self.make(call, count, keep, provider, model, at_most)
        await self._on_server(answers.keep(key, run_id, task_id, kept))
        output: JsonObject = decode(kept)
        return output

    async def make(
        self,
        call: Callable[[], Awaitable[R]],
        count: Callable[[R], Tokens],
        then: Callable[[R], Awaitable[T]],
        provider: str,
        model: str,
        at_most: int | None,
    ) -> T:
        """Return what `then` makes of the answer. It runs once the call is counted, even if the task has ended."""
        labels = storable(self.redactor.message(str(provider))), storable(self.redactor.message(str(model)))
        admission = await self._admit(MAX_TOKEN_BUDGET if at_most is None else _believable(at_most))

        async def counted() -> T:
            used = None
            try:
                async with asyncio.timeout(self.timeout_seconds):
                    answer = await call()
                used = Tokens(*map(_believable, count(answer)))
            finally:
                await self._on_server(self.meter.settle(admission, *labels, used))
            return await then(answer)

        in_flight = asyncio.create_task(counted())
        try:
            await asyncio.wait([in_flight])
        except asyncio.CancelledError:
            self.abandoned.add(in_flight)
            raise
        return in_flight.result()

    async def _admit(self, at_most: int) -> "Admission":
        assert self.job.task_id
        patience = min(_PATIENCE_SECONDS, self.timeout_seconds / 10)
        try:
            admitting = self.meter.admit(self.job.execution_id, self.job.task_id, at_most, patience)
            admission = await self._on_server(admitting)
        except Conflict as error:
            raise TaskFailed(str(error), is_terminal=True) from None
        except Unavailable as error:
            raise Shortage(str(error)) from None
        if not admission:
            raise NoRoomInBudget("Calls that are in flight may use the rest of the token budget.", retry_after=2)
        return admission

    async def _on_server(self, work: Coroutine[Any, Any, R]) -> R:
        # Awaiting it directly leaves no moment at which a cancellation could lose an admission.
        if asyncio.get_running_loop() is self.server_loop:
            return await work
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.server_loop))


def _believable(tokens: int) -> int:
    return int(min(max(tokens or 0, 0), MAX_CALL_TOKENS))
