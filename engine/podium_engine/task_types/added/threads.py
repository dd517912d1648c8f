"""Running another package's function on an event loop of its own, so that one that blocks holds up no other work."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeAlias, TypeVar

from podium_engine.task_types.added.resources import CLOSE_SECONDS, Resources

T = TypeVar("T")
Call: TypeAlias = Callable[[Resources], Coroutine[Any, Any, object]]

# A thread cannot be stopped, so a blocked one is left behind, and ends when its function returns.
_MAX_BLOCKED_THREADS = 8
_RESPONSE_SECONDS = 1


async def in_thread(function: Callable[[], T]) -> T:
    """Run a long blocking call. Unlike `asyncio.to_thread`, it takes no place in a pool, and does not delay an exit."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def perform() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=perform, daemon=True).start()
    return await asyncio.wrap_future(outcome)


class _LoopThread:
    def __init__(self, name: str) -> None:
        self.resources = Resources()
        self.calls: set[asyncio.Future[object]] = set()
        self.loop = asyncio.new_event_loop()
        self.ended: Future[None] = Future()
        self._is_retired = asyncio.Event()
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._serve())
            self.ended.set_result(None)

    async def _serve(self) -> None:
        await self._is_retired.wait()
        await self.resources.close()

    def submit(self, work: Coroutine[Any, Any, object]) -> "asyncio.Future[object]":
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.loop))

    def retire(self) -> None:
        with contextlib.suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self._is_retired.set)


class PluginThreads:
    """The thread of one type, which starts with its first call."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._current: _LoopThread | None = None
        self._blocked: list[_LoopThread] = []

    async def call(self, call: Call) -> object:
        thread = self._current = self._current or _LoopThread(self._name)
        thread.calls.add(result := thread.submit(call(thread.resources)))
        try:
            return await result
        finally:
            thread.calls.discard(result)
            if thread is not self._current and not thread.calls:
                thread.retire()

    async def replace_if_blocked(self) -> bool:
        """Return whether the thread is blocked, and if so give later calls a new one."""
        if not (thread := self._current):
            return False
        is_answered, _ = await asyncio.wait([thread.submit(asyncio.sleep(0))], timeout=_RESPONSE_SECONDS)
        self._blocked = [each for each in self._blocked if not each.ended.done()]
        if not is_answered and thread is self._current and len(self._blocked) < _MAX_BLOCKED_THREADS:
            self._current = None
            self._blocked.append(thread)
            if not thread.calls:
                thread.retire()
        return not is_answered

    async def close(self) -> None:
        if thread := self._current:
            self._current = None
            thread.retire()
            await asyncio.wait([asyncio.wrap_future(thread.ended)], timeout=CLOSE_SECONDS + 1)
