"""The types that pass through the commit loop: a queued command, and a committed batch."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from podium_engine.model.changes import Changes
from podium_engine.model.commands import ByMessage, Command, Terminate, TerminateWithRoot
from podium_engine.model.events import Event
from podium_engine.model.large.reading import Fetched


class FollowUpLatch:
    """Counts the follow-ups of one caller's command, so that its response can wait until they are applied."""

    __slots__ = ("_waiter", "abandoned", "open")

    def __init__(self) -> None:
        self.open = 0
        self.abandoned = False
        self._waiter: asyncio.Future[None] | None = None

    def release(self) -> None:
        self.open -= 1
        if not self.open and self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def wait(self, seconds: float) -> None:
        self._waiter = asyncio.get_running_loop().create_future()
        await asyncio.wait([self._waiter], timeout=seconds)
        self.abandoned = True


@dataclass(slots=True, eq=False)
class PendingCommand:
    execution_id: str
    command: Command
    # None for a follow-up. If that fails, its message stays in the mailbox, and the timer loop finds it there.
    answer: "asyncio.Future[Any] | None"
    latches: tuple[FollowUpLatch, ...] = ()
    size: int = 0
    # Set for a worker's result whose response carries that worker's next task.
    next_poll: "NextPoll | None" = None
    # Whether it comes from an API request, whose caller is told if it fails.
    is_request: bool = False
    # Whether it is a wakeup or a job's result. Those are the engine's own work, and the database has a record of each.
    is_follow_up: bool = False
    # Whether it continues a decision that used up its budget, and so may take a whole batch's time.
    is_continuation: bool = False
    # Whether it is the first start of a large definition, which is slow to commit however small the command is.
    stores_large_snapshot: bool = False
    # Whether it goes first in its queue. A child's wakeup of its parent does, or the results of a wide fork's children
    # would pile up in the mailbox and make one long decision. So does a cancellation, which makes other work needless.
    goes_first: bool = False
    # The root of its run. If it is empty, the commit loop fills it in.
    root_id: str = ""
    times_deferred: int = 0
    # A try that was repeated at once counts as a fraction.
    times_blocked: float = 0
    # What has been read from the blob store for it.
    fetched: Fetched | None = None
    # Whether it is applied without the steps that follow it, since those wait for the blob store.
    skips_steps: bool = False
    posted_at: float = field(default_factory=time.monotonic)

    @property
    def ends_run(self) -> bool:
        command = self.command.command if isinstance(self.command, ByMessage) else self.command
        return isinstance(command, Terminate | TerminateWithRoot)


class Committed(NamedTuple):
    """A batch that has just committed, as the commit loop's observers get it."""

    # The commands that it finished, each with its result or its exception.
    outcomes: list[tuple[PendingCommand, Any]]
    changes: Changes
    # The events of its decisions, followed by those of its claims.
    events: list[Event]
    # How long its transaction took.
    seconds: float


@dataclass(frozen=True, slots=True)
class NextPoll:
    worker_id: str | None
