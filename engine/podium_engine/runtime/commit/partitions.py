"""Which partition of the commit loop gets a command, and when a partition may take a heavy batch.

While other roots have light work, heavy batches run one at a time with a rest after each, and light commands go to the
partition that has no heavy work. Otherwise each partition takes its batches as fast as it can.

A batch costs as much as ten commands, however few it has. So light commands fill one partition's next batch at a time,
and on a busy server that batch waits briefly for its share of them.
"""

import asyncio
import contextlib
import time
from collections import OrderedDict
from dataclasses import dataclass
from operator import attrgetter

from podium_engine.runtime import pacing
from podium_engine.runtime.commit.pending import PendingCommand
from podium_engine.runtime.commit.turns import Turns

# A heavy batch that takes longer is probably stuck on its connection, and must not hold up the other partition's.
_MAX_TURN_SECONDS = 10
# A batch holds about eight copies of its payloads, so those with a larger command run one at a time on any server.
MAX_PARALLEL_BYTES = 8_000_000
# A batch waits for more commands only if it can expect this many, and then for at most this long.
MIN_EXPECTED_COMMANDS = 8
MAX_FILL_SECONDS = 0.004
# It begins once it has this part of them.
_ENOUGH = 0.7
# Each batch lowers the expectation by this factor, so that it follows a falling load.
_DECAY = 0.9
# A light batch that has taken this long may be waiting for a lock, and is not expected to end first.
_STUCK_SECONDS = 0.1


@dataclass(slots=True)
class _Placement:
    partition: Turns
    commands: int = 0


class Partitions:
    def __init__(self, count: int) -> None:
        """`count` is 1 or 2."""
        self.all = [Turns() for _ in range(count)]
        # By run id, while the run has unfinished commands. Those share a partition, which keeps their order.
        self._placements: dict[str, _Placement] = {}
        # When each root last had a heavy batch, oldest first. Heavy work does not give way to its own workers' results.
        self._heavy_roots: OrderedDict[str, float] = OrderedDict()
        # The partitions that have asked for a turn, and whether each has been given it.
        self._turns: dict[Turns, bool] = {}
        self._asking: asyncio.Queue[Turns] = asyncio.Queue()
        self._turn_ended = asyncio.Event()
        # A partition's share of the commands that have lately been under way at once.
        self._expected = 0.0

    def of(self, run_id: str) -> Turns:
        if placement := self._placements.get(run_id):
            return placement.partition
        first, last = self.all[0], self.all[-1]
        if first is last:
            return first
        if first.has_heavy_work or last.has_heavy_work:
            usual = self.all[hash(run_id) % len(self.all)]
            is_avoided = usual.has_heavy_work and pacing.current_pacer().has_had_light_work(pacing.RECENT_SECONDS)
            return min(usual, *self.all, key=attrgetter("heaviness")) if is_avoided else usual
        if first.batch_began_at or last.batch_began_at:
            sooner, later = (first, last) if first.batch_began_at < last.batch_began_at else (last, first)
            return later if 0 < sooner.batch_began_at < time.monotonic() - _STUCK_SECONDS else sooner
        # One batch of all the commands would leave the server idle while Postgres works, and the reverse.
        fuller, other = (first, last) if first.count >= last.count else (last, first)
        return fuller if fuller.count < max(self._expected, MIN_EXPECTED_COMMANDS) else other

    async def fill(self, partition: Turns) -> None:
        """Wait for more commands, if many are likely to come: the callers of the last batch send their next ones."""
        if len(self.all) == 1 or any(each.has_heavy_work for each in self.all):
            self._expected = 0
            return
        self._expected = max(self._expected * _DECAY, len(self._placements) / len(self.all))
        if self._expected < MIN_EXPECTED_COMMANDS or partition.count >= self._expected * _ENOUGH:
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(MAX_FILL_SECONDS):
                while partition.count < self._expected * _ENOUGH:
                    partition.has_work.clear()
                    await partition.has_work.wait()

    def hold(self, run_id: str, partition: Turns) -> None:
        """Keep the run in this partition until `release` has been called as often."""
        if not (placement := self._placements.get(run_id)):
            placement = self._placements[run_id] = _Placement(partition)
        placement.commands += 1

    def release(self, run_id: str) -> None:
        placement = self._placements[run_id]
        placement.commands -= 1
        if not placement.commands:
            del self._placements[run_id]

    def may_take_heavy(self, partition: Turns) -> bool:
        """If it may not yet, its `has_work` is set when it may."""
        if partition not in self._turns:
            has_light_work = pacing.current_pacer().has_had_light_work(pacing.RECENT_SECONDS)
            if not has_light_work and partition.next_heavy_size <= MAX_PARALLEL_BYTES:
                return True
            self._turns[partition] = False
            self._asking.put_nowait(partition)
        return self._turns[partition]

    def has_light_root(self, entries: list[PendingCommand]) -> bool:
        """Whether one of these commands is for a root that has had no heavy batch lately."""
        heavy = self._heavy_roots
        while heavy and next(iter(heavy.values())) < time.monotonic() - pacing.RECENT_SECONDS:
            heavy.popitem(last=False)
        return any(entry.root_id not in heavy for entry in entries)

    def end_heavy_batch(self, partition: Turns, entries: list[PendingCommand], seconds: float) -> None:
        now = time.monotonic()
        pacing.current_pacer().note_heavy_work(seconds)
        for root_id in {entry.root_id for entry in entries}:
            self._heavy_roots[root_id] = now
            self._heavy_roots.move_to_end(root_id)
        if self._turns.pop(partition, False):
            self._turn_ended.set()

    async def give_turns(self) -> None:
        while True:
            partition = await self._asking.get()
            await pacing.current_pacer().rest()
            self._turn_ended.clear()
            self._turns[partition] = True
            partition.has_work.set()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_MAX_TURN_SECONDS):
                    await self._turn_ended.wait()
