"""Long polls. An idle poll costs no query, because a queue is read only while it is marked as ready.

A queue is marked by a commit on this server, by another server's notification, or by the check at every tick. The mark
is cleared just before a claim, never after it, so that a notification which arrives during the claim is not lost.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from podium_engine.definitions.steps import Step
from podium_engine.model.errors import Full
from podium_engine.model.records import RunHeader, Task

MAX_WAITING_POLLS = 20_000
MAX_POLLED_QUEUES = 20_000
_MAX_POLLS_PER_CLAIM = 128
_FORGET_QUEUE_SECONDS = 10


class Claimed(NamedTuple):
    task: Task
    step: Step
    run: RunHeader


@dataclass(slots=True, eq=False)
class Waiter:
    worker_id: str | None
    count: int
    answer: "asyncio.Future[list[Claimed]] | None" = None
    # The tasks that the current transaction has claimed for it. They are delivered only after the commit.
    claimed: list[Claimed] = field(default_factory=list)
    is_reserved: bool = False
    is_overdue: bool = False
    # The queue's `count_limit` when this poll was reserved.
    count_limit: int | None = None
    # Whether the latest claim left tasks in the queue because of their size.
    was_cut_short: bool = False
    # For a poll whose queue's name has `CHOSEN_PREFIX`, the tasks that it may take.
    task_ids: Sequence[str] = ()


@dataclass(slots=True)
class _Queue:
    polled_at: float
    # Used as an ordered set.
    waiters: dict[Waiter, None] = field(default_factory=dict)
    # Waiters that have timed out, but get an empty response only once a claim has found the queue empty.
    overdue: set[Waiter] = field(default_factory=set)
    is_ready: bool = True
    claims_under_way: int = 0
    # While its tasks are large, how many a claim looks at. Otherwise it would lock and measure many to take a few.
    count_limit: int | None = None


class Polls:
    def __init__(self, on_work: Callable[[], None]) -> None:
        self._on_work = on_work
        self._queues: dict[str, _Queue] = {}
        # The queues that are marked as ready and have waiters.
        self._wanting: set[str] = set()
        self._paused: Collection[str] = ()
        self._waiting = 0
        self._closed = False
        # Whether a claim has ended since `empty_queues`. It may have left tasks that a limit holds.
        self.has_unchecked_queues = False

    @property
    def has_work(self) -> bool:
        return bool(self._wanting)

    async def wait(self, name: str, waiter: Waiter, seconds: float) -> list[Claimed]:
        if self._closed:
            return []
        if self._waiting >= MAX_WAITING_POLLS or (name not in self._queues and len(self._queues) >= MAX_POLLED_QUEUES):
            raise Full("The server has too many waiting polls. Try again shortly.")
        loop, queue = asyncio.get_running_loop(), self._touch(name)
        waiter.answer = loop.create_future()
        queue.waiters[waiter] = None
        # A poll that does not wait cannot rely on notifications, which may not have arrived yet.
        if queue.is_ready or not seconds:
            self.mark_ready([name])
        timer = loop.call_later(seconds, self._time_up, queue, waiter)
        self._waiting += 1
        try:
            return await waiter.answer
        finally:
            self._waiting -= 1
            timer.cancel()

    def mark_ready(self, names: Iterable[str]) -> None:
        for name in names:
            if queue := self._queues.get(name):
                queue.is_ready = True
                if queue.waiters:
                    self._wanting.add(name)
        if self._wanting:
            self._on_work()

    def note_paused(self, paused: Collection[str]) -> None:
        """Take note of the queues that are paused. A paused queue only seems empty, so a resume marks every queue."""
        if paused is not self._paused:
            was_resumed, self._paused = any(name not in paused for name in self._paused), paused
            if was_resumed:
                self.mark_ready(self._queues)

    def is_empty(self, name: str, has_reporters: bool) -> bool:
        """Whether the queue is believed to be empty, and a worker wants a task from it."""
        queue = self._queues.get(name)
        return bool(queue and not queue.is_ready and not queue.claims_under_way and (queue.waiters or has_reporters))

    def take_waiters(self, name: str, reporters: list[Waiter], task_count: int) -> list[Waiter]:
        """Reserve just enough polls for a hand-off. `reporters` go first, and are removed from that list."""
        taken = reporters[:task_count]
        del reporters[:task_count]
        task_count -= len(taken)
        for waiter in self._touch(name).waiters:
            if task_count <= 0:
                break
            if not waiter.is_reserved:
                taken.append(waiter)
                task_count -= waiter.count
        for waiter in taken:
            waiter.is_reserved = True
        return taken

    def end_hand_offs(self, served: dict[str, list[Waiter]], *, committed: bool) -> None:
        for name, waiters in served.items():
            queue = self._touch(name)
            for waiter in waiters:
                waiter.is_reserved = False
                if committed:
                    _answer(queue, waiter, waiter.claimed)
                else:
                    waiter.claimed = []
        if not committed:
            self.mark_ready(served)

    def reserve(self, written: Collection[str], extra: dict[str, list[Waiter]]) -> dict[str, list[Waiter]]:
        """Choose the polls that a transaction claims tasks for.

        `written` are the queues that it has added to. `extra` are workers that have just sent a result, who go first.
        """
        reserved = {}
        for name in self._wanting.union(extra, self._queues.keys() & written):
            queue = self._touch(name) if name in extra else self._queues[name]
            free = (waiter for waiter in queue.waiters if not waiter.is_reserved)
            waiters = [*extra.get(name, ()), *islice(free, _MAX_POLLS_PER_CLAIM)]
            if waiters and (queue.is_ready or name in written):
                queue.is_ready = False
                queue.claims_under_way += 1
                reserved[name] = waiters
                for waiter in waiters:
                    waiter.is_reserved, waiter.was_cut_short, waiter.count_limit = True, False, queue.count_limit
        self._wanting.clear()
        return reserved

    def deliver(self, written: Collection[str], reserved: dict[str, list[Waiter]]) -> None:
        for name, waiters in reserved.items():
            queue = self._end_claim(name, waiters)
            has_more = waiters[0].was_cut_short
            queue.count_limit = 2 * sum(len(waiter.claimed) for waiter in waiters) if has_more else None
            for waiter in waiters:
                if waiter.claimed or (waiter.is_overdue and not has_more):
                    _answer(queue, waiter, waiter.claimed)
            if queue.is_ready or has_more or len(waiters[-1].claimed) == waiters[-1].count:
                self.mark_ready([name])
            elif not queue.claims_under_way:
                for waiter in [each for each in queue.overdue if not each.is_reserved]:
                    _answer(queue, waiter, [])
        self.mark_ready(name for name in written if name not in reserved)

    def roll_back(self, reserved: dict[str, list[Waiter]]) -> None:
        for name, waiters in reserved.items():
            self._end_claim(name, waiters)
            for waiter in waiters:
                waiter.claimed = []
        self.mark_ready(reserved)

    def fail(self, error: Exception) -> None:
        """Fail the polls for which no claim could be made."""
        for name in self._wanting:
            queue = self._queues[name]
            for waiter in [waiter for waiter in queue.waiters if not waiter.is_reserved]:
                _answer(queue, waiter, error)
        self._wanting.clear()

    def close(self) -> None:
        self._closed = True
        for queue in self._queues.values():
            for waiter in list(queue.waiters):
                waiter.is_overdue = True
                if not waiter.is_reserved:
                    _answer(queue, waiter, [])

    def empty_queues(self) -> list[str]:
        """Return the queues that have been polled recently and are believed to be empty. Forget the idle ones."""
        self.has_unchecked_queues = False
        stale = asyncio.get_running_loop().time() - _FORGET_QUEUE_SECONDS
        self._queues = {
            name: queue
            for name, queue in self._queues.items()
            if queue.waiters or queue.claims_under_way or queue.polled_at > stale or name in self._wanting
        }
        return [name for name, queue in self._queues.items() if not queue.is_ready]

    def _touch(self, name: str) -> _Queue:
        now = asyncio.get_running_loop().time()
        queue = self._queues.get(name) or self._queues.setdefault(name, _Queue(now))
        queue.polled_at = now
        return queue

    def _end_claim(self, name: str, waiters: list[Waiter]) -> _Queue:
        queue = self._queues[name]
        queue.claims_under_way -= 1
        self.has_unchecked_queues = True
        for waiter in waiters:
            waiter.is_reserved = False
        return queue

    @staticmethod
    def _time_up(queue: _Queue, waiter: Waiter) -> None:
        if waiter in queue.waiters and (queue.is_ready or queue.claims_under_way or waiter.is_reserved):
            waiter.is_overdue = True
            queue.overdue.add(waiter)
        else:
            _answer(queue, waiter, [])


def _answer(queue: _Queue, waiter: Waiter, outcome: list[Claimed] | Exception) -> None:
    queue.waiters.pop(waiter, None)
    queue.overdue.discard(waiter)
    if waiter.answer and not waiter.answer.done():
        if isinstance(outcome, Exception):
            waiter.answer.set_exception(outcome)
        else:
            waiter.answer.set_result(outcome)
