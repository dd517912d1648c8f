"""What idle namespaces cost the default one, and whether a flood in one namespace delays the small runs of another."""

import asyncio
import contextlib
import dataclasses
import signal
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import psutil

from bench.client import Client, Refused
from bench.driver import Driver
from bench.lab import ROOT, Lab, Server, percentile
from bench.programs import cpu_seconds, until
from bench.scenarios.isolation.heavy import Heavy
from bench.small_runs import read_log
from bench.workloads import Object, chain, definition, dynamic_fork, rows, system

_NAMESPACES = 200
_RUNS_PER_ROUND = 1000
_SETTLE_SECONDS, _IDLE_SECONDS, _FLOOD_SECONDS = 6, 10, 6
_WARM_UP_RUNS, _IDLE_RUNS = 20, 50
_QUICK = definition("quick", system("NOOP", "nothing"))
_DISTANT = definition("distant", system("WAIT", "rest", {"duration": "30 days"}))
_YEARLY = {"name": "yearly", "cronExpression": "0 0 0 1 1 *", "startWorkflowRequest": {"name": "quick"}}


class _Flood(NamedTuple):
    connections: int
    # From a peer's URL, the tasks of the workflow `flood`.
    tasks: Callable[[str], list[Object]]
    request: tuple[str, str, Any]


def _start(**given: object) -> tuple[str, str, Any]:
    return "POST", "/workflow", {"name": "flood", "input": given}


def _noop(_: str) -> list[Object]:
    return [system("NOOP", "nothing")]


_SCRIPT = {"evaluatorType": "javascript", "expression": "var n = 0; for (var i = 0; i < 200000; i++) n += i; n"}
_EXECUTE = "POST", "/workflow/execute/flood/1?waitForSeconds=30", {"name": "flood"}
_FLOODS = {
    "flood-of-starts": _Flood(200, _noop, _start()),
    "flood-of-forks": _Flood(16, lambda _: [*dynamic_fork(forkTaskName="branch")], _start(items=rows(500))),
    "flood-of-scripts": _Flood(64, lambda _: [system("INLINE", "script", _SCRIPT)], _EXECUTE),
    "flood-of-calls": _Flood(100, lambda url: [system("HTTP", "call", {"uri": url, "method": "GET"})], _EXECUTE),
    "flood-of-searches": _Flood(100, _noop, ("GET", "/workflow/search?size=100", None)),
    "flood-of-payloads": _Flood(16, _noop, _start(items=rows(15_000))),
}
CASES: dict[str, _Flood | None] = {"idle-namespaces": None, **_FLOODS}


async def measure(lab: Lab) -> None:
    for name in filter(lab.selects, CASES):
        async with contextlib.AsyncExitStack() as cleanup:
            own = dataclasses.replace(lab, cleanup=cleanup)
            await (_measure_flood(own, name) if CASES[name] else _measure_idleness(own))


async def _measure_idleness(lab: Lab) -> None:
    """Two servers, one of them with idle namespaces, take turns. The other is stopped meanwhile."""
    count, databases = lab.scaled(_NAMESPACES, least=2), [await lab.new_database() for _ in range(2)]
    plain, crowded = servers = [await lab.podium(each) for each in databases]
    lab.say(f"With {count} idle namespaces. Targets: 0.9 of the throughput, under 200 MB, under twice the idle load")
    await asyncio.gather(*(_fill(lab, crowded, range(first, count, 2)) for first in range(2)))
    await asyncio.sleep(_SETTLE_SECONDS * min(lab.options.scale, 1))
    lab.report("Memory added", crowded.program.megabytes - plain.program.megabytes, "MB")
    await _compare_idle_load(lab, servers, databases)

    ratios, cpu_ratios = [], []
    for number in range(lab.options.rounds + 1):
        seconds, cpu = {}, {}
        for server, other in [(plain, crowded), (crowded, plain)][:: 1 if number % 2 else -1]:
            other.program.signal_all(signal.SIGSTOP)
            async with Driver.running([server.url], chain()) as driver:
                cpu_before = cpu_seconds(server.program.pid)
                seconds[server] = await driver.time_runs(lab.scaled(_RUNS_PER_ROUND))
                cpu[server] = cpu_seconds(server.program.pid) - cpu_before
                await driver.check()
            other.program.signal_all(signal.SIGCONT)
        ratios.append(seconds[plain] / seconds[crowded])
        cpu_ratios.append(cpu[crowded] / max(cpu[plain], 0.01))
    lab.report("Throughput of the default namespace: with / without", ratios[1:])
    lab.report("Its server's CPU for each run: with / without", cpu_ratios[1:])


async def _fill(lab: Lab, server: Server, numbers: range) -> None:
    """Each namespace has definitions, an ended run, a distant WAIT and a distant schedule."""
    for number in numbers:
        with contextlib.closing(await Client.connect(server.url)) as admin:
            await admin.call("POST", "/podium/namespaces", {"name": f"idle-{number}"})
        with contextlib.closing(await Client.connect(f"{server.url}/ns/idle-{number}")) as team:
            await team.call("PUT", "/metadata/workflow", [_QUICK, _DISTANT])
            await team.call("POST", "/scheduler/schedules", _YEARLY)
            for name in ("quick", "distant"):
                await team.call("POST", "/workflow", {"name": name})


async def _compare_idle_load(lab: Lab, servers: list[Server], databases: list[str]) -> None:
    admin, seconds = await lab.connect(lab.postgres.url()), _IDLE_SECONDS * min(lab.options.scale, 1)
    query = "SELECT xact_commit + xact_rollback, numbackends FROM pg_stat_database WHERE datname = $1"

    async def read() -> list[tuple[float, ...]]:
        found = [await admin.fetch(query, each.rpartition("/")[2]) for each in databases]
        return [(*row, cpu_seconds(server.program.pid)) for [row], server in zip(found, servers, strict=True)]

    before = await read()
    await asyncio.sleep(seconds)
    for label, server, first, last in zip(("without", "with"), servers, before, await read(), strict=True):
        lab.report(f"Idle transactions {label}", (last[0] - first[0]) / seconds, "/s")
        lab.report(f"Connections {label}", last[1])
        lab.report(f"Idle CPU {label}", 100 * (last[2] - first[2]) / seconds, "% of a core")
        lab.report(f"Threads {label}", psutil.Process(server.program.pid).num_threads())


async def _measure_flood(lab: Lab, name: str) -> None:
    flood, database_url = _FLOODS[name], await lab.new_database()
    server = await lab.podium(database_url)
    admin = await lab.client(server.url)
    for namespace in ("flooded", "quiet"):
        await admin.call("POST", "/podium/namespaces", {"name": namespace})
    clients = [await lab.client(f"{server.url}/ns/flooded") for _ in range(lab.scaled(flood.connections, least=4))]
    peer = await Heavy(lab, server, database_url, await lab.connect(database_url)).peer()
    await clients[0].call("PUT", "/metadata/workflow", [definition("flood", *flood.tasks(peer))])
    for _ in range(100 if flood.request[0] == "GET" else 0):
        await clients[0].call(*_start())
    command = [sys.executable, "-m", "bench.small_runs", f"{server.url}/ns/quiet"]
    small = lab.start("small-runs", command, {"PYTHONPATH": str(ROOT)})

    async def has_idle_runs() -> bool:
        small.require_alive()
        return len(read_log(small.log.read_text(), 0)) > _WARM_UP_RUNS + lab.scaled(_IDLE_RUNS, least=5)

    await until(has_idle_runs, "the small runs", pause_seconds=0.1)
    began, served = time.time(), 0
    end = began + max(_FLOOD_SECONDS * lab.options.scale, 0.5)

    async def keep_asking(client: Client) -> None:
        nonlocal served
        while time.time() < end:
            try:
                await client.call(*flood.request)
                served += 1
            except Refused as refusal:
                if refusal.status != 429:
                    raise

    await asyncio.gather(*map(keep_asking, clients))
    runs = read_log(small.log.read_text(), ended := time.time())
    idle = statistics.median(run.ended - run.began for run in runs[_WARM_UP_RUNS:] if run.ended < began)
    beside = [run for run in runs if run.ended >= began]
    multiples = [(run.ended - run.began) / idle for run in beside]
    p99 = percentile(multiples, 99) if len(multiples) > 1 else multiples[0]
    faults = sum(run.rejections + len(run.errors) for run in beside)
    lab.say(
        f"{name:<20}{served / (ended - began):>7,.0f} requests/s. "
        f"Beside it, {len(beside)} small runs of {idle * 1000:.1f} ms: "
        f"median {statistics.median(multiples):.1f}x, p99 {p99:.1f}x, {faults} refusals  "
        f"{'ok' if p99 < 10 and not faults else 'MISSED'}"
    )
