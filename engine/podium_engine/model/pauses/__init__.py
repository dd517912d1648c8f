"""Pauses of task queues, and their effect on timeouts.

A pause writes no task. Claims read the pauses in force, and a timeout is moved by the pauses that overlap it whenever
it is computed. While a pause lasts, that time is unknown, so the timer is *suspended*: its `wake_at` is beyond every
real time, and encodes the pause and the time that is left. `store.pauses` restarts such timers after the resume.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

from podium_engine.model.records import queue_name

# Suspended timers lie above this time, in one range for each pause.
SUSPENDED: Final = 2**62
SUSPENDED_RANGE: Final = 2**32


class QueuePause(NamedTuple):
    id: int
    name: str
    # None for a pause of every domain.
    domain: str | None
    paused_at: int
    # 0 while the pause is in force.
    resumed_at: int
    actor: str | None
    reason: str | None

    @property
    def queue(self) -> str:
        return queue_name(self.name, self.domain)


class PausedTime(NamedTuple):
    """A period that does not count towards a timeout."""

    start: int
    # 0 if it has not ended. `pause_id` then names the pause that it ends with.
    end: int
    pause_id: int = 0


class OpenWork(NamedTuple):
    """Some open tasks that the same pauses hold, and when the first of them was scheduled."""

    kind: str
    task_type: str
    def_name: str
    domain: str | None
    since: int


class QueuePauses:
    """The pauses in force, and the recent ones that have ended."""

    def __init__(self, pauses: Iterable[QueuePause] = ()) -> None:
        self.by_id = {pause.id: pause for pause in pauses}
        self.in_force = {pause.queue: pause for pause in self.by_id.values() if not pause.resumed_at}
        # Whatever began at this time or later overlaps no pause.
        self.last_end = max((pause.resumed_at or SUSPENDED for pause in self.by_id.values()), default=0)
        self._by_queue: dict[str, list[QueuePause]] = defaultdict(list)
        for pause in self.by_id.values():
            self._by_queue[pause.queue].append(pause)

    def holding(self, queues: Iterable[str]) -> QueuePause | None:
        """Return the pause in force of the first of these queues that has one."""
        return next(filter(None, map(self.in_force.get, queues)), None)

    def of_worker_queue(self, task_type: str, domain: str | None) -> QueuePause | None:
        return self.holding((task_type, queue_name(task_type, domain)))

    def times_of_queues(self, queues: Iterable[str], since: int) -> list[PausedTime]:
        return _times((pause for queue in queues for pause in self._by_queue.get(queue, ())), since)


NO_PAUSES: Final = QueuePauses()


def _times(pauses: Iterable[QueuePause], since: int) -> list[PausedTime]:
    overlapping = (pause for pause in pauses if not 0 < pause.resumed_at <= since)
    return [PausedTime(max(pause.paused_at, since), pause.resumed_at, pause.id) for pause in overlapping]


def suspended(pause_id: int, left_ms: int = 0) -> int:
    """Return the `wake_at` of a timer that is due `left_ms` after the pause ends, or sooner if that is weeks."""
    return SUSPENDED + pause_id * SUSPENDED_RANGE + min(left_ms, SUSPENDED_RANGE - 1)


def postponed(deadline: int, since: int, paused: Sequence[PausedTime]) -> int:
    """Move a deadline whose timeout began at `since`, so that the paused times do not count. They may overlap."""
    for start, end, pause_id in sorted(paused):
        if 0 < end <= since:
            continue
        start = max(start, since)
        if start >= deadline:
            break
        if not end:
            return suspended(pause_id, deadline - start)
        deadline, since = min(deadline + end - start, SUSPENDED), end
    return deadline
