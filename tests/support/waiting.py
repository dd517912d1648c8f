import os
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier


def eventually(condition, seconds=30, what=None):
    """Wait until `condition()` gives something true, and return that."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"Still not true after {seconds} s: {what() if what else condition}"
        # Looking takes the processor from what is waited for, so a long wait looks less often.
        time.sleep(min(0.02 + waited / 8, 0.2))
    return value


def at_once(*calls):
    """Make the calls at the same instant, each in its own thread, and return their results."""
    barrier = Barrier(len(calls))

    def make(call):
        barrier.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(make, calls))


def size(full, reduced):
    return full if os.environ.get("FULL_SIZE") else reduced
