"""Starting runs and acting as their workers, over HTTP. The same driver is used for Podium and Conductor."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any, Self

import msgspec

from bench.client import Client
from bench.programs import until
from bench.workloads import Workload

WORKERS = 64
_STARTERS = 16
_DEADLINE_SECONDS = 180


class Polled(msgspec.Struct, rename="camel"):
    task_id: str
    workflow_instance_id: str
    retry_count: int
    input_data: dict[str, Any]


_read_task = msgspec.json.Decoder(Polled).decode
read_tasks = msgspec.json.Decoder(list[Polled]).decode


def result_of(task: Polled, worker: str, status: str = "COMPLETED") -> dict[str, Any]:
    return {
        "workflowInstanceId": task.workflow_instance_id,
        "taskId": task.task_id,
        "workerId": worker,
        "status": status,
        "outputData": task.input_data | {"n": task.input_data["n"] + 1},
    }


async def register(client: Client, workload: Workload) -> None:
    names = {*workload.task_types, *workload.sdk_types}
    task_defs = [{"name": name, "retryCount": 1, "retryDelaySeconds": 0} for name in names]
    await client.call("POST", "/metadata/taskdefs", task_defs)
    await client.call("PUT", "/metadata/workflow", workload.definitions)


async def check(client: Client, workload: Workload, run_ids: Sequence[str]) -> None:
    for run_id in run_ids:
        run = await client.get(f"/workflow/{run_id}/status?includeOutput=true")
        if (run["status"], run.get("output")) != ("COMPLETED", workload.output):
            raise RuntimeError(f"The run {run_id} ended wrongly: {str(run)[:500]}")


class Driver:
    def __init__(self, workload: Workload, starters: list[Client]) -> None:
        self._workload = workload
        self._starters = starters
        self._finished = asyncio.Semaphore(0)
        self._unchecked: list[str] = []
        self._stopping = False
        # The time of the response to each result.
        self.result_times: list[float] = []
        # By run: when its start was due, and the time of the response to its last result.
        self._due: dict[str, float] = {}
        self._ended: dict[str, float] = {}

    @classmethod
    @contextlib.asynccontextmanager
    async def running(cls, urls: Sequence[str], workload: Workload, workers: int = WORKERS) -> AsyncIterator[Self]:
        """Start the workers. Connections are spread round-robin over the servers."""
        clients = [await Client.connect(url) for url in itertools.islice(itertools.cycle(urls), _STARTERS + workers)]
        driver = cls(workload, clients[:_STARTERS])
        try:
            await register(clients[0], workload)
            async with asyncio.TaskGroup() as group:
                for index, client in enumerate(clients[_STARTERS:]):
                    group.create_task(driver._work(client, index))
                yield driver
                # A poll that was cut off could still take a task of the next driver.
                driver._stopping = True
        finally:
            for client in clients:
                client.close()

    async def time_runs(self, count: int) -> float:
        """Return the seconds from the first start to the response to the last result."""
        began = time.perf_counter()
        async with asyncio.timeout(_DEADLINE_SECONDS):
            shares = ((client, len(range(index, count, _STARTERS))) for index, client in enumerate(self._starters))
            await asyncio.gather(*(self._start(client, share) for client, share in shares if share))
            for _ in range(count):
                await self._finished.acquire()
        return time.perf_counter() - began

    async def start_at_rate(self, count: int, runs_a_second: float) -> None:
        """Start runs on a fixed schedule, whether or not the earlier ones have ended, and wait for them all."""
        began = time.perf_counter()

        async def keep_schedule(first: int, client: Client) -> None:
            for index in range(first, count, _STARTERS):
                due = began + index / runs_a_second
                await asyncio.sleep(due - time.perf_counter())
                await self._start(client, 1, due)

        async with asyncio.timeout(count / runs_a_second + _DEADLINE_SECONDS):
            await asyncio.gather(*itertools.starmap(keep_schedule, enumerate(self._starters)))
            for _ in range(count):
                await self._finished.acquire()

    def take_run_seconds(self) -> list[float]:
        """Return the time of each run since the last call. A start that was sent late counts from when it was due."""
        due, self._due = self._due, {}
        return [self._ended.pop(run_id) - moment for run_id, moment in due.items()]

    async def sustain(self, seconds: float, open_runs: int = 512) -> None:
        """Start a run whenever one ends, for `seconds`, and then let the open ones finish."""
        end = time.perf_counter() + seconds

        async def keep_going(client: Client) -> None:
            await self._start(client, open_runs // _STARTERS)
            while time.perf_counter() < end:
                await self._finished.acquire()
                await self._start(client, 1)
            for _ in range(open_runs // _STARTERS):
                await self._finished.acquire()

        async with asyncio.timeout(seconds + _DEADLINE_SECONDS):
            await asyncio.gather(*map(keep_going, self._starters))

    def tasks_a_second(self, since: float, seconds: float) -> float:
        return sum(since <= moment < since + seconds for moment in self.result_times) / seconds

    async def check(self) -> list[str]:
        """Check the status and output of every run since the last check, and return their ids."""
        run_ids, self._unchecked = self._unchecked, []

        async def has_ended() -> bool:
            return bool((await self._starters[0].get(f"/workflow/{run_ids[-1]}/status"))["status"] != "RUNNING")

        await until(has_ended, "the last run to end", 30)
        shares = ((client, run_ids[index::_STARTERS]) for index, client in enumerate(self._starters))
        await asyncio.gather(*(check(client, self._workload, share) for client, share in shares))
        return run_ids

    async def _start(self, client: Client, count: int, due: float | None = None) -> None:
        request = {"name": self._workload.name, "input": self._workload.input}
        for _ in range(count):
            sent = time.perf_counter()
            run_id = (await client.call("POST", "/workflow", request)).decode()
            self._unchecked.append(run_id)
            self._due[run_id] = min(due or sent, sent)

    async def _work(self, client: Client, index: int) -> None:
        """Work as the official SDKs do: poll, and then run the next task that each update returns."""
        types, worker = self._workload.task_types, f"w{index}"
        task_type = types[index % len(types)]
        poll = f"/tasks/poll/batch/{task_type}?workerid={worker}&count=1&timeout=1000"
        while not self._stopping:
            tasks = read_tasks(await client.call("GET", poll))
            while tasks:
                task = tasks.pop()
                status = "FAILED" if self._workload.fails(task_type, task.retry_count) else "COMPLETED"
                if answer := await client.call("POST", "/tasks/update-v2", result_of(task, worker, status)):
                    tasks.append(_read_task(answer))
                self.result_times.append(time.perf_counter())
                if task_type == types[-1]:
                    self._ended[task.workflow_instance_id] = self.result_times[-1]
                    self._finished.release()
