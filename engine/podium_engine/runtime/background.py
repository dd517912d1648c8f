"""Background loops. Each repeats one step, which a test can also call directly."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Final, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

from podium_engine.model.errors import Unavailable
from podium_engine.model.namespaces.current import context_of, current_namespace

if TYPE_CHECKING:
    # The linter loads this module with the task types, and must not wait for SQLAlchemy.
    from podium_engine.store.statements import Lookup

log = logging.getLogger(__name__)

T = TypeVar("T")

# The default polling interval. Notifications can be lost, and polling finds the work that they miss.
TICK_SECONDS = 0.5


# One iteration of a loop. It returns the seconds to wait before the next, or None for `TICK_SECONDS`.
Step: TypeAlias = Callable[[], Awaitable[float | None]]
# Returns when the loop may have work, or its `wakeup` is set.
Wait: TypeAlias = Callable[[], Awaitable[None]]


class Expiry(NamedTuple):
    """Work that is due some days after the time that a look-up gives."""

    oldest: "Lookup"
    # None means never.
    days: Callable[[], float | None]


# The loop has work whenever any server has changed something in its namespace.
ON_USE: Final = "use"
# How a loop's work is found: by a look-up of `store.due`, by a condition on what is in memory, or by use.
Due: TypeAlias = "Lookup | Expiry | Callable[[], object] | Literal['use']"


class Loop(NamedTuple):
    """A background loop, as a service declares it. `bootstrap` starts and stops it."""

    # Begins the log lines about the loop's failures, as in "Firing timers failed".
    name: str
    step: Step
    # Setting this event ends the wait between two steps early.
    wakeup: asyncio.Event | None = None
    # "decider" runs unless the server has the role api. "server" runs under every role. "core" does too, and is
    # stopped last, because work in flight depends on it.
    kind: Literal["decider", "server", "core"] = "decider"
    # The wait before the first step.
    delay_seconds: float = 0
    # If false, a step that returns None or fails is followed by another only when `wakeup` is set.
    polls: bool = True
    # Outside the default namespace, a loop that gives this runs only when one of these says so or `wakeup` is set, or
    # after a step that fails or asks for less than a tick. One that does not give it polls in every namespace.
    due: Sequence[Due] = ()


class Waits(Protocol):
    """See `runtime.namespaces.standby`."""

    def wait_of(self, loop: Loop, wakeup: asyncio.Event) -> Wait | None:
        """Return None if the loop must poll."""

    def note_step(self, loop: Loop) -> None: ...


class Background:
    """Owns tasks, so that none is garbage-collected while it runs, and none outlives its owner."""

    def __init__(self) -> None:
        self.tasks: set[asyncio.Task[Any]] = set()
        self.has_crashed = False

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._done)
        return task

    def start(self, loops: Iterable[Loop], waits: Waits | None = None) -> None:
        for loop in loops:
            # A request can open a namespace, and its loops must not act as that request's caller.
            context_of(current_namespace.get()).run(self.spawn, _repeat(loop, waits))

    def repeat(self, name: str, step: Step, wakeup: asyncio.Event | None = None) -> None:
        self.start([Loop(name, step, wakeup)])

    async def stop(self) -> None:
        while self.tasks:
            for task in self.tasks:
                task.cancel()
            await asyncio.wait(self.tasks, timeout=TICK_SECONDS)

    def _done(self, task: asyncio.Task[Any]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.has_crashed = True
            log.error("A background task failed", exc_info=error)


async def until_available(attempt: Callable[[], Awaitable[T]]) -> T:
    """Retry `attempt` while it raises `Unavailable`. It must be idempotent, and the caller must hold a lease."""
    while True:
        try:
            return await attempt()
        except Unavailable:
            await asyncio.sleep(TICK_SECONDS)


async def _repeat(loop: Loop, waits: Waits | None) -> None:
    name, wakeup = loop.name, loop.wakeup or asyncio.Event()
    wait_for_work = waits.wait_of(loop, wakeup) if waits else None
    if loop.delay_seconds:
        await asyncio.sleep(loop.delay_seconds)
    if wait_for_work:
        await wait_for_work()
    # The kind of the last failure, so that a repeated failure is logged only once.
    failing: tuple[bool, object] | None = None
    while True:
        wakeup.clear()
        pause = None
        try:
            pause = await loop.step()
        except (Exception, asyncio.CancelledError) as error:
            # A library may let the cancellation of one of its own tasks escape. That is a failure of this step.
            if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
                raise
            kind = (isinstance(error, Unavailable), getattr(error, "code", None))
            if kind != failing:
                log.warning(
                    "%s failed, and will be tried again: %s", name, error, exc_info=not isinstance(error, Unavailable)
                )
            failing = kind
        else:
            if failing:
                log.info("%s works again.", name)
            failing = None
        if waits and wait_for_work and not failing and (pause is None or pause >= TICK_SECONDS):
            waits.note_step(loop)
            if pause and pause > TICK_SECONDS:
                await _pause(wakeup, pause)
            await wait_for_work()
        else:
            await _pause(wakeup, TICK_SECONDS if pause is None and loop.polls else pause)
        # On SQLite a step may never suspend. Yield, or the loop would starve the other tasks.
        await asyncio.sleep(0)


async def _pause(wakeup: asyncio.Event, seconds: float | None) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await wakeup.wait()
