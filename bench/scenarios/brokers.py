"""How fast replies from Kafka and Redis complete tasks, beside results that are posted to the same server."""

import asyncio
import signal
import time
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import Any

from bench.client import Client
from bench.lab import Lab
from bench.programs import cpu_seconds, until
from bench.scenarios.replies import reply_to, require_own_replies
from bench.workloads import definition, system

_CLIENT_COUNT = 64
_HTTP = "HTTP results"


async def measure(lab: Lab) -> None:
    brokers, variables = await _start_brokers(lab), dict[str, str]()
    queues = {name: await asyncio.to_thread(broker.new_queue, name) for name, broker in brokers.items()}
    for broker in brokers.values():
        variables |= {name: value for name, value in broker.variables.items() if name.endswith("_URL")}
    sources = ",".join(queue.source for queue in queues.values())
    database_url = await lab.new_database()
    server = await lab.podium(database_url, PODIUM_COMPLETED_SOURCES=sources, **variables)
    database = await lab.connect(database_url)

    async def all_ended() -> bool:
        return not await database.fetch("SELECT 1 FROM open_tasks LIMIT 1")

    async def one_round(channel: str) -> tuple[float, float]:
        """Return the tasks a second, and the server's CPU milliseconds for each."""
        clients = [await lab.client(server.url) for _ in range(_CLIENT_COUNT)]
        await clients[0].call("PUT", "/metadata/workflow", [definition("paying", system("WAIT", "pay"))])
        starts = [{"name": "paying"}] * lab.scaled(5000)
        await _share(clients, starts, lambda client, start: client.call("POST", "/workflow", start))
        tasks = await database.fetch(
            "SELECT id::text, execution_id::text FROM tasks WHERE status = 'IN_PROGRESS' ORDER BY id"
        )
        if channel != _HTTP:
            # The queue is filled first, so that the sender does not share the machine with what is measured.
            server.program.signal_all(signal.SIGSTOP)
            bodies = [reply_to(run_id).encode() for _, run_id in tasks]
            await asyncio.to_thread(brokers[channel].publish, queues[channel], bodies)
        began, cpu_before = time.perf_counter(), cpu_seconds(server.program.pid)
        if channel == _HTTP:
            await _share(clients, tasks, _post_result)
        server.program.signal_all(signal.SIGCONT)
        await until(all_ended, "every task to end", pause_seconds=0.05)
        seconds, cpu = time.perf_counter() - began, cpu_seconds(server.program.pid) - cpu_before
        for client in clients:
            client.close()
        return len(tasks) / seconds, 1000 * cpu / len(tasks)

    channels = [_HTTP, *brokers]
    _, *rounds = [{channel: await one_round(channel) for channel in channels} for _ in range(1 + lab.options.rounds)]
    await require_own_replies(database)
    for channel in channels:
        name = channel if channel == _HTTP else f"{channel.title()} replies"
        lab.report(f"{name}: tasks completed", [each[channel][0] for each in rounds], "/s")
        lab.report(f"{name}: server CPU for each", [each[channel][1] for each in rounds], "ms")
        if channel != _HTTP:
            lab.report(f"{name} / {_HTTP}", [each[channel][0] / each[_HTTP][0] for each in rounds], "x")


async def _start_brokers(lab: Lab) -> dict[str, Any]:
    """Start the servers that the tests use. They are imported by name, since the tests have no types."""
    brokers = {}
    for name in ("kafka", "redis"):
        kind = import_module(f"tests.integration.brokers.servers.{name}").SERVER
        if not kind.is_installed():
            lab.say(f"Left out: {name}. Install it with `python -m tests.integration.brokers.servers {name}`.")
            continue
        (folder := lab.folder / name).mkdir()
        brokers[name] = broker = kind(folder)
        lab.cleanup.callback(broker.kill)
        await asyncio.to_thread(broker.start)
    return brokers


async def _share(clients: list[Client], items: list[Any], call: Callable[[Client, Any], Awaitable[object]]) -> None:
    remaining = iter(items)

    async def work(client: Client) -> None:
        for item in remaining:
            await call(client, item)

    await asyncio.gather(*map(work, clients))


async def _post_result(client: Client, task: tuple[str, str]) -> None:
    task_id, run_id = task
    result = {"workflowInstanceId": run_id, "taskId": task_id, "status": "COMPLETED", "outputData": {"paid": run_id}}
    await client.call("POST", "/tasks", result)
