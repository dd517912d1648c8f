"""The order in which one partition of the commit loop takes its commands.

Each root run has a queue for its callers and another for its follow-ups, and the queues take turns. A queue is *heavy*
if it is long or holds slow work. Batches from heavy queues are kept short and alternate with batches from light ones,
so a light command waits for one short batch at most, however much the heavy queues hold.
"""

import asyncio
import time
from collections import OrderedDict, deque
from typing import TypeAlias

from podium_engine.model.commands import Terminate, Wake
from podium_engine.runtime.commit.pending import PendingCommand

MAX_BATCH_COMMANDS = 256
MAX_BATCH_BYTES = 8_000_000
# A queue becomes heavy with more commands than this, or with a larger command. It stays heavy until it is empty.
MAX_LIGHT_COMMANDS = 8
MAX_LIGHT_BYTES = 100_000
# The processor time that a heavy batch should take. The number of its commands is adjusted after each one.
HEAVY_BATCH_SECONDS = 0.02
MAX_HEAVY_BATCH_BYTES = 1_000_000
# The measured time includes whatever else the event loop ran, which must not reduce batches to a single command.
MIN_HEAVY_COMMANDS = 8

# By root, and whether the queue is for follow-ups. None there stands for the terminations of one run.
_Queues: TypeAlias = OrderedDict[tuple[str, bool | None], deque[PendingCommand]]


class Turns:
    def __init__(self) -> None:
        self.has_work = asyncio.Event()
        self._light: _Queues = OrderedDict()
        self._heavy: _Queues = OrderedDict()
        # By run id, a queued wakeup that later ones can join.
        self._wakeups: dict[str, PendingCommand] = {}
        self._was_heavy = False
        self.is_in_heavy_batch = False
        # How many commands are queued.
        self.count = 0
        # 0 between batches.
        self.batch_began_at = 0.0
        self._taken_count = 0
        self._heavy_count = MIN_HEAVY_COMMANDS
        self._light_seconds = 0.0

    def __bool__(self) -> bool:
        return bool(self._light or self._heavy)

    @property
    def has_heavy(self) -> bool:
        return bool(self._heavy)

    @property
    def has_heavy_work(self) -> bool:
        return self.is_in_heavy_batch or bool(self._heavy)

    @property
    def heaviness(self) -> tuple[bool, bool]:
        """Light work waits least in the partition for which this is lowest."""
        return self.is_in_heavy_batch, self.has_heavy

    @property
    def next_heavy_size(self) -> int:
        return next(iter(self._heavy.values()))[0].size

    @property
    def next_light(self) -> PendingCommand | None:
        return next(iter(self._light.values()))[0] if self._light else None

    def add(self, entry: PendingCommand) -> None:
        # A termination has a queue of its own, so that it does not wait behind the commands that it makes pointless.
        is_terminate = type(entry.command) is Terminate
        key = (entry.execution_id, None) if is_terminate else (entry.root_id, entry.is_follow_up)
        queue = self._heavy.get(key) or self._light.setdefault(key, deque())
        queue.insert(0 if entry.goes_first else len(queue), entry)
        self.count += 1
        is_slow = entry.size > MAX_LIGHT_BYTES or entry.is_continuation or entry.stores_large_snapshot
        if (is_slow or len(queue) > MAX_LIGHT_COMMANDS) and key in self._light:
            self._heavy[key] = self._light.pop(key)
        if entry.is_follow_up and type(entry.command) is Wake:
            self._wakeups[entry.execution_id] = entry
        self.has_work.set()

    def merge(self, entry: PendingCommand) -> bool:
        """Let the run's queued wakeup stand for this one too, if it can. Many children can wake one parent."""
        queued = self._wakeups.get(entry.execution_id)
        if not (queued and isinstance(entry.command, Wake) and isinstance(queued.command, Wake)):
            return False
        is_too_late = entry.goes_first and not (queued.goes_first or queued.is_continuation)
        if is_too_late or (queued.answer and entry.answer):
            return False
        queued.command = Wake((*queued.command.due, *entry.command.due))
        queued.answer = queued.answer or entry.answer
        for latch in entry.latches:
            if latch not in queued.latches:
                latch.open += 1
                queued.latches += (latch,)
        return True

    def take(
        self, *, has_polls: bool, allows_heavy: bool = True, most: int = MAX_BATCH_COMMANDS
    ) -> list[PendingCommand]:
        """Return the next batch. Waiting polls count as light work, so it may be empty."""
        self.batch_began_at = time.monotonic()
        is_lights_turn = not allows_heavy or (self._was_heavy and (self._light or has_polls))
        self.is_in_heavy_batch = self._was_heavy = bool(self._heavy) and not is_lights_turn
        if self._was_heavy:
            return self._take(self._heavy, min(self._heavy_count, most), MAX_HEAVY_BATCH_BYTES)
        return self._take(self._light, most, MAX_BATCH_BYTES)

    def _take(self, queues: _Queues, count: int, size: int) -> list[PendingCommand]:
        taken: list[PendingCommand] = []
        while queues and len(taken) < count and size > 0:
            key, queue = queues.popitem(last=False)
            taken.append(entry := queue.popleft())
            size -= entry.size
            if queue:
                queues[key] = queue
            if self._wakeups.get(entry.execution_id) is entry:
                del self._wakeups[entry.execution_id]
            if entry.is_continuation:
                break
        self._taken_count = len(taken)
        self.count -= len(taken)
        return taken

    def note_time(self, seconds: float) -> None:
        """Record the end of the batch that was taken last, and its processor time."""
        self.is_in_heavy_batch, self.batch_began_at = False, 0.0
        if not self._was_heavy:
            self._light_seconds = seconds
            return
        # While light batches are long, heavy ones may be as long. Otherwise a busy server would starve them.
        allowed, self._light_seconds = max(HEAVY_BATCH_SECONDS, self._light_seconds), 0.0
        if seconds > allowed or self._taken_count == self._heavy_count:
            fitting = int(self._taken_count * allowed / max(seconds, allowed / 2))
            self._heavy_count = min(max(fitting, MIN_HEAVY_COMMANDS), MAX_BATCH_COMMANDS)
