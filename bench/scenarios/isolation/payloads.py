"""Heavy cases in which ten runs at once have payloads of 100 MiB."""

import asyncio
from collections.abc import AsyncIterator

import aiohttp

from bench.scenarios.isolation.heavy import Heavy, require
from bench.workloads import definition, worker

# The default, which a smaller run scales down with the payloads.
THRESHOLD_KIB = 10 * 1024

_RUNS = 10
_PAYLOAD_BYTES = 100 * 1024 * 1024 - 1024
_PIECE_BYTES = 64 * 1024
# A polled task has its ids before its input, and no more than this besides the input.
_TASK_BYTES = 8 * 1024


async def long_strings(heavy: Heavy) -> None:
    """Each run starts with one long string, which a worker gets and another result passes to the run's output."""
    await _pass_through(heavy, b'"', b"x" * _PIECE_BYTES, b'"')


async def many_objects(heavy: Heavy) -> None:
    """The same with a list of two million small objects."""
    rows = b"".join(b'{"id":%d,"name":"row %d","tags":["a","b"]},' % (each, each) for each in range(1400))
    await _pass_through(heavy, b"[", rows, b"{}]")


async def _pass_through(heavy: Heavy, opening: bytes, piece: bytes, closing: bytes) -> None:
    """Bodies are streamed, so that this process does not take the cores from the server and the small runs."""
    count = heavy.lab.scaled(_PAYLOAD_BYTES // len(piece))
    size = len(opening) + count * len(piece) + len(closing)
    outputs = {"data": "${take.output.data}", "order": "${take.output.order}"}
    task = worker("take", data="${workflow.input.data}")
    await heavy.register(definition("large", task) | {"outputParameters": outputs})

    async def body(head: bytes) -> AsyncIterator[bytes]:
        yield head + b'{"order":7,"data":' + opening
        for _ in range(count):
            yield piece
        yield closing + b"}}"

    async def post(path: str, head: bytes) -> str:
        async with session.post(f"{heavy.server.url}/api{path}", data=body(head)) as response:
            require(response.ok, f"POST {path} gave {response.status}: {await response.text()}")
            return await response.text()

    async def get(path: str) -> tuple[bytes, int]:
        """Return the beginning of a response and its size."""
        async with session.get(f"{heavy.server.url}/api{path}") as response:
            head, total = b"", 0
            async for chunk in response.content.iter_any():
                head, total = head + chunk[: _TASK_BYTES - len(head)], total + len(chunk)
            require(response.ok, f"GET {path} gave {response.status}: {head!r}")
            return head, total

    async def one_run() -> None:
        run_id = await post("/workflow", b'{"name":"large","input":')
        head, total = await get("/tasks/poll/batch/take?timeout=5000")
        require(size < total < size + _TASK_BYTES, f"a worker got {total} bytes for an input of {size}")
        task_id = head.partition(b'"taskId":"')[2].partition(b'"')[0]
        await post(
            "/tasks",
            b'{"workflowInstanceId":"%s","taskId":"%s","status":"COMPLETED","outputData":' % (run_id.encode(), task_id),
        )
        await heavy.wait_for_end(run_id)
        _, total = await get(f"/workflow/{run_id}/status?includeOutput=true")
        require(size < total < size + _TASK_BYTES, f"the run's output has {total} bytes for a result of {size}")

    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session:
        await asyncio.gather(*(one_run() for _ in range(_RUNS)))
    heavy.note(f"{_RUNS} runs each took in and gave out two payloads of {size:,} bytes")
