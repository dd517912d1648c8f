"""Chains of activities on Temporal: python on_temporal.py SERVER_ADDRESS PORT"""

import asyncio
import sys
import time
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

LENGTH = 5
PAYLOAD = "x" * 200


@activity.defn
async def add_one(n: int, payload: str) -> tuple[int, str]:
    return n + 1, payload


@workflow.defn
class Chain:
    @workflow.run
    async def run(self, n: int, payload: str) -> tuple[int, str]:
        for _ in range(LENGTH):
            timeout = timedelta(minutes=5)
            n, payload = await workflow.execute_activity(add_one, args=[n, payload], start_to_close_timeout=timeout)
        return n, payload


async def main(address: str, port: str) -> None:
    client, room = await Client.connect(address), asyncio.Semaphore(64)

    async def run() -> None:
        async with room:
            output = await client.execute_workflow(
                Chain.run, args=[0, PAYLOAD], id=str(uuid.uuid4()), task_queue="bench", request_eager_start=True
            )
        assert output == (LENGTH, PAYLOAD)

    async with Worker(
        client,
        task_queue="bench",
        workflows=[Chain],
        activities=[add_one],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=64,
        max_concurrent_workflow_task_polls=16,
        max_concurrent_activity_task_polls=16,
    ):
        requests, answers = await asyncio.open_connection("127.0.0.1", int(port))
        while request := (await requests.readline()).strip():
            began = time.perf_counter()
            # Each output is checked as it comes.
            await asyncio.gather(*(run() for _ in range(0 if request == b"check" else int(request))))
            answers.write(f"{time.perf_counter() - began}\n".encode())


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
