"""Long computations in Python, which run in a thread so that the event loop goes on serving requests."""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from podium_engine.model.namespaces.current import context_of, current_namespace

T = TypeVar("T")

# After each system call, the event loop waits this long for the interpreter lock. A request makes dozens of calls, so
# Python's default of 5 ms would delay it almost as much as computing on the event loop does.
_SWITCH_SECONDS = 0.0002
# More threads would not finish sooner, and each would take turns from the event loop.
_THREAD = ThreadPoolExecutor(1, "computing")


def in_thread(compute: Callable[[], T]) -> "asyncio.Future[T]":
    sys.setswitchinterval(_SWITCH_SECONDS)
    return asyncio.get_running_loop().run_in_executor(_THREAD, context_of(current_namespace.get()).run, compute)
