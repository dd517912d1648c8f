"""Chains on DBOS: python on_dbos.py queued|steps DATABASE_URL PORT"""

import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS

LENGTH = 5
PAYLOAD = "x" * 200
mode, url, port = sys.argv[1:]
finished = threading.Semaphore(0)
last_ids: list[str] = []

DBOS(config={"name": "bench", "system_database_url": url, "sys_db_pool_size": 32, "log_level": "WARNING"})


def finish() -> None:
    last_ids.append(DBOS.workflow_id)
    finished.release()


@DBOS.workflow()
def queued(n: int, payload: str) -> list[object]:
    if n + 1 < LENGTH:
        queue.enqueue(queued, n + 1, payload)
    else:
        finish()
    return [n + 1, payload]


@DBOS.step()
def add_one(n: int, payload: str) -> list[object]:
    return [n + 1, payload]


@DBOS.workflow()
def steps(n: int, payload: str) -> list[object]:
    for _ in range(LENGTH):
        n, payload = add_one(n, payload)
    finish()
    return [n, payload]


def start(_: int) -> None:
    if mode == "queued":
        queue.enqueue(queued, 0, PAYLOAD)
    else:
        steps(0, PAYLOAD)


DBOS.launch()
if mode == "queued":
    queue = DBOS.register_queue("tasks", polling_interval_sec=0.01)
with socket.create_connection(("127.0.0.1", int(port))).makefile("rw") as line, ThreadPoolExecutor(16) as starters:
    while request := line.readline().strip():
        if request == "check":
            while last_ids:
                assert DBOS.retrieve_workflow(last_ids.pop()).get_result() == [LENGTH, PAYLOAD]
            print(0, file=line, flush=True)
            continue
        began = time.perf_counter()
        for _ in list(starters.map(start, range(int(request)))):
            finished.acquire()
        print(time.perf_counter() - began, file=line, flush=True)
