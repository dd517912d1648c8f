"""Workers of the official Python SDK, each type in its own process: python -m bench.sdk_workers URL TYPE..."""

import sys

from conductor.client.automator.task_handler import TaskHandler
from conductor.client.configuration.configuration import Configuration
from conductor.client.worker.worker import Worker

_THREADS = 8


def add_one(n: int, payload: str) -> dict[str, object]:
    return {"n": n + 1, "payload": payload}


if __name__ == "__main__":
    url, *task_types = sys.argv[1:]
    workers = [Worker(name, add_one, thread_count=_THREADS) for name in task_types]
    with TaskHandler(workers, Configuration(server_api_url=f"{url}/api"), scan_for_annotated_workers=False) as handler:
        handler.start_processes()
        handler.join_processes()
