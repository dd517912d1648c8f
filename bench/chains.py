"""Chains of five worker tasks over HTTP: throughput under load, and the time of one run on an idle server."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import pairwise

import msgspec

from bench.client import Client

LENGTH = 5
PAYLOAD = "x" * 200
_STARTERS = 16
_DEADLINE_SECONDS = 600


class _Polled(msgspec.Struct, rename="camel"):
    task_id: str
    workflow_instance_id: str
    input_data: dict[str, int | str]


_read_task = msgspec.json.Decoder(_Polled).decode
_read_tasks = msgspec.json.Decoder(list[_Polled]).decode


class Chains:
    """Each task adds one to the number that it gets, so a run that did every step once has the output 5."""

    def __init__(self, url: str, workers: int) -> None:
        self._url = url
        self._workers = workers
        self._name = f"bench_{secrets.token_hex(4)}"
        self._unfinished = 0
        self._all_finished = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._starters = [await Client.connect(self._url) for _ in range(_STARTERS)]
        await self._register(self._starters[0])
        clients = [await Client.connect(self._url) for _ in range(self._workers)]
        async with asyncio.timeout(_DEADLINE_SECONDS), asyncio.TaskGroup() as group:
            workers = [group.create_task(self._work(client, index)) for index, client in enumerate(clients)]
            yield
            for worker in workers:
                worker.cancel()
        for client in self._starters + clients:
            client.close()

    async def time_runs(self, count: int) -> float:
        """Seconds from the first start to the answer to the last result. The outputs are checked afterwards."""
        self._unfinished = count
        self._all_finished.clear()
        shares = [(client, len(range(index, count, _STARTERS))) for index, client in enumerate(self._starters)]
        began = time.perf_counter()
        started = await asyncio.gather(*(self._start(client, share) for client, share in shares if share))
        await self._all_finished.wait()
        seconds = time.perf_counter() - began
        await asyncio.gather(*map(self._check, self._starters, started))
        return seconds

    async def _register(self, client: Client) -> None:
        sources = ["workflow.input", *(f"step{index}.output" for index in range(LENGTH))]
        tasks = [
            {
                "name": f"{self._name}_{index}",
                "taskReferenceName": own.partition(".")[0],
                "inputParameters": {"n": f"${{{source}.n}}", "payload": f"${{{source}.payload}}"},
            }
            for index, (source, own) in enumerate(pairwise(sources))
        ]
        await client.call("POST", "/metadata/taskdefs", [{"name": task["name"]} for task in tasks])
        await client.call("POST", "/metadata/workflow", {"name": self._name, "tasks": tasks})

    async def _start(self, client: Client, count: int) -> list[str]:
        request = {"name": self._name, "input": {"n": 0, "payload": PAYLOAD}}
        return [(await client.call("POST", "/workflow", request)).decode() for _ in range(count)]

    async def _work(self, client: Client, index: int) -> None:
        """The loop of the official SDKs: poll, and then run whatever each update answers with."""
        position = index % LENGTH
        poll = f"/tasks/poll/batch/{self._name}_{position}?workerid=w{index}&count=1&timeout=1000"
        while True:
            tasks = _read_tasks(await client.call("GET", poll))
            while tasks:
                task = tasks.pop()
                result = {
                    "workflowInstanceId": task.workflow_instance_id,
                    "taskId": task.task_id,
                    "workerId": f"w{index}",
                    "status": "COMPLETED",
                    "outputData": task.input_data | {"n": int(task.input_data["n"]) + 1},
                }
                if answer := await client.call("POST", "/tasks/update-v2", result):
                    tasks.append(_read_task(answer))
                if position == LENGTH - 1:
                    self._unfinished -= 1
                    if not self._unfinished:
                        self._all_finished.set()

    async def _check(self, client: Client, run_ids: list[str]) -> None:
        for run_id in run_ids:
            run = msgspec.json.decode(await client.call("GET", f"/workflow/{run_id}/status?includeOutput=true"))
            if (run["status"], run.get("output")) != ("COMPLETED", {"n": LENGTH, "payload": PAYLOAD}):
                raise RuntimeError(f"The run {run_id} ended wrongly: {run}")
