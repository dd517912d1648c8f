"""When a circuit opens, how long it pauses, and which job probes it. These rules do no I/O."""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from podium_engine.runtime.circuits.outcomes import PeerFailure
from podium_engine.store.circuits import Circuit, Key

FAILURES_TO_OPEN = 5
WINDOW_MS = 10_000
MAX_PAUSE_MS = 30_000
# An open circuit that has had nothing to probe with for this long is forgotten.
IDLE_MS = 300_000
RELEASE_PAUSE_MS = 250

_FIRST_PAUSE_MS = 1000
_MAX_RETRY_AFTER_MS = 3_600_000
_FIRST_RELEASE = 4
_MAX_RELEASE = 1000


class _Failed(NamedTuple):
    at: int
    request: Hashable
    turn: int


class Streak:
    """A peer's recent failures since its last answer.

    The repeats of one request count once, so that a bad request cannot open the circuit, and a lone task fails as its
    retry policy says. Equal requests that were in flight together are not repeats.
    """

    def __init__(self) -> None:
        self._failures: deque[_Failed] = deque(maxlen=FAILURES_TO_OPEN)

    def add(self, requests: Iterable[Hashable], now: int, *, began_turn: int, turn: int) -> bool:
        """Return whether the circuit must open. Turns order the starts and ends of this server's calls."""
        while self._failures and self._failures[0].at < now - WINDOW_MS:
            self._failures.popleft()
        for request in requests:
            if not any(each.request == request and each.turn < began_turn for each in self._failures):
                self._failures.append(_Failed(now, request, turn))
        return len(self._failures) == FAILURES_TO_OPEN


def opened(key: Key, failure: PeerFailure, now: int) -> Circuit:
    return after_other_failure(Circuit(*key, "open", now, now + _FIRST_PAUSE_MS, 0, failure.reason), failure, now)


def after_failed_probe(circuit: Circuit, failure: PeerFailure, now: int) -> Circuit:
    steps = circuit.steps + 1
    pause_ms = min(_FIRST_PAUSE_MS << min(steps, 16), MAX_PAUSE_MS)
    paused = circuit._replace(state="open", due_at=now + pause_ms, steps=steps, last_error=failure.reason)
    return after_other_failure(paused, failure, now)


def after_other_failure(circuit: Circuit, failure: PeerFailure, now: int) -> Circuit:
    """A call that is no probe does not lengthen the pause, unless the peer asks for that."""
    asked_ms = round(min(failure.retry_after_seconds * 1000, _MAX_RETRY_AFTER_MS))
    return circuit._replace(due_at=max(circuit.due_at, now + asked_ms)) if asked_ms else circuit


def release_size(step: int) -> int:
    return min(_FIRST_RELEASE << min(step, 16), _MAX_RELEASE)


class Request(NamedTuple):
    job_id: str
    # What it asks of its peer, from the general to the particular, as the segments of a URL's path do.
    path: Sequence[str]


def choose_probe(waiting: Sequence[Request], failed: Sequence[Request]) -> Request:
    """Return the request that is least like those that failed, so that a broken path cannot keep the circuit open.

    Both lists are oldest first.
    """
    last_failed = {each.job_id: place for place, each in enumerate(failed)}

    def likeness(request: Request) -> int:
        pairs = (zip(request.path, each.path, strict=False) for each in failed)
        return max((len(list(takewhile(lambda pair: pair[0] == pair[1], each))) for each in pairs), default=0)

    return min(waiting, key=lambda each: (last_failed.get(each.job_id, -1), likeness(each)))
