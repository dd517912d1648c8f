import threading
from queue import SimpleQueue

from podium_engine.net.daemon_threads import DaemonThreads
from tests.support.waiting import eventually


def test_a_blocked_call_delays_no_other_and_an_idle_thread_is_used_again():
    threads, may_end, used = DaemonThreads(), threading.Event(), SimpleQueue()
    threads.submit(may_end.wait)
    seen = set()
    for _ in range(3):
        threads.submit(lambda: used.put(threading.current_thread()))
        seen.add(used.get(timeout=30))
        eventually(lambda: threads._idle._value == 1)
    may_end.set()
    assert [thread.daemon for thread in seen] == [True]
