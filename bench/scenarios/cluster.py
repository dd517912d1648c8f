"""One server, beside one with a process for each core, and two API servers with two deciders on one Postgres."""

import asyncio
import os
import time

from bench import workloads
from bench.driver import Driver
from bench.lab import Lab, Server, percentile
from bench.programs import cpu_seconds


async def measure(lab: Lab) -> None:
    shared = await lab.new_database()
    four = [await lab.podium(shared, "--role", role) for role in ("api", "api", "decider", "decider")]
    one = [await lab.podium(await lab.new_database())]
    workers = min(max(os.cpu_count() or 1, 2), 8)
    several = [await lab.podium(await lab.new_database(), "--workers", str(workers))]
    setups = {"One server": one, f"One server, --workers {workers}": several, "Two and two": four}
    samples: dict[str, list[tuple[float, float, float]]] = {name: [] for name in setups}
    for _ in range(1 + lab.options.rounds):
        for name, servers in setups.items():
            samples[name].append(await _chains(lab, servers))
    for name, rounds in samples.items():
        rates, own, postgres = zip(*rounds[1:], strict=True)
        lab.report(f"{name}: chains", rates, "tasks/s")
        lab.report(f"{name}: own CPU a task", own, "ms")
        lab.report(f"{name}: Postgres CPU a task", postgres, "ms")
    for name, polled in (("the same server", four[0]), ("the other server", four[1])):
        times = await _wake_ups(lab, four[0].url, polled.url)
        for rank in (50, 99):
            lab.report(f"From a start to a poll on {name}: p{rank}", percentile(times, rank), "ms")


async def _chains(lab: Lab, servers: list[Server]) -> tuple[float, float, float]:
    def cpu() -> tuple[float, float]:
        return sum(cpu_seconds(server.program.pid) for server in servers), cpu_seconds(lab.postgres.pid)

    count = lab.scaled(1500, least=16)
    tasks = count * workloads.CHAIN_LENGTH
    async with Driver.running([server.url for server in servers[:2]], workloads.chain()) as driver:
        before = cpu()
        seconds = await driver.time_runs(count)
        own, postgres = ((used - earlier) * 1000 / tasks for used, earlier in zip(cpu(), before, strict=True))
        await driver.check()
    return tasks / seconds, own, postgres


async def _wake_ups(lab: Lab, starting_url: str, polled_url: str) -> list[float]:
    starter, poller, times = await lab.client(starting_url), await lab.client(polled_url), []
    await starter.call(
        "PUT", "/metadata/workflow", [workloads.definition("ping", workloads.step("ping", "workflow.input"))]
    )
    for _ in range(lab.scaled(200, least=2)):
        poll = asyncio.create_task(poller.get("/tasks/poll/batch/ping?timeout=5000"))
        await asyncio.sleep(0.02)
        began = time.perf_counter()
        start = asyncio.create_task(starter.call("POST", "/workflow", {"name": "ping"}))
        [_task] = await poll
        times.append((time.perf_counter() - began) * 1000)
        await start
    return times
