"""A pool of daemon threads. The standard executor joins its threads at exit, so a blocked call would delay that."""

import threading
from collections.abc import Callable
from queue import SimpleQueue


class DaemonThreads:
    """It has as many threads as there have been calls at once, so no call waits for another."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, call: Callable[[], None]) -> None:
        """`call` must not raise."""
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()
        self._calls.put(call)

    def _work(self) -> None:
        while True:
            self._calls.get()()
            self._idle.release()
