"""The systems that are compared, each with the settings that its own documentation advises."""

import asyncio
import contextlib
import signal
import sys
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from bench import commits
from bench.driver import Driver
from bench.lab import ROOT, Lab, Server
from bench.programs import Program, free_port, until
from bench.workloads import Workload

PODIUM, SQLITE, CONDUCTOR = "Podium, Postgres", "Podium, SQLite", "Conductor, Postgres"
DBOS_QUEUED, DBOS_STEPS, TEMPORAL = "DBOS, queued", "DBOS, steps in process", "Temporal, development server"
CEILING = "Ceiling"
# The names that --systems takes. A peer comes with the options that say where it is.
SYSTEMS = {
    "postgres": (),
    "sqlite": (),
    "commit": ("commit",),
    "conductor": ("conductor",),
    "dbos-queued": ("peer-python",),
    "dbos-steps": ("peer-python",),
    "temporal": ("peer-python", "temporal"),
    "ceiling": (),
}

CONDUCTOR_SETTINGS = {
    "server.address": "127.0.0.1",
    "conductor.integrations.ai.enabled": "false",
    "conductor.db.type": "postgres",
    "conductor.queue.type": "postgres",
    "conductor.indexing.enabled": "true",
    "conductor.indexing.type": "postgres",
    "conductor.elasticsearch.version": "0",
    "conductor.app.workflowExecutionLockEnabled": "true",
    "conductor.workflow-execution-lock.type": "local_only",
    "conductor.postgres.pollDataFlushInterval": "5000",
    "conductor.postgres.pollDataCacheValidityPeriod": "5000",
    "conductor.postgres.onlyIndexOnStatusChange": "true",
    "conductor.app.taskIndexingEnabled": "false",
    "conductor.app.sweeperThreadCount": "8",
    "conductor.app.systemTaskWorkerThreadCount": "20",
    "conductor.app.systemTaskMaxPollCount": "20",
    "spring.datasource.username": "podium",
    "spring.datasource.hikari.maximum-pool-size": "32",
    "server.tomcat.max-keep-alive-requests": "-1",
    "server.tomcat.keep-alive-timeout": "-1",
    "logging.level.root": "WARN",
}
# Its default limits on requests a second are far below what the machine can do.
TEMPORAL_SETTINGS = (
    *(f"{name}=100000" for name in ("frontend.rps", "frontend.namespaceRPS", "history.rps", "matching.rps")),
    *(f"{service}.persistenceMaxQPS=100000" for service in ("frontend", "history", "matching")),
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
    "system.enableEagerWorkflowStart=true",
    "system.enableActivityEagerExecution=true",
)


class Runner(Protocol):
    async def time_runs(self, count: int) -> float: ...

    async def check(self) -> object: ...


class System(ABC):
    def __init__(self, name: str, programs: Sequence[Program]) -> None:
        self.name = name
        self.programs = programs

    @abstractmethod
    def running(self, workload: Workload) -> AbstractAsyncContextManager[Runner]: ...

    def signal_all(self, number: signal.Signals) -> None:
        for program in self.programs:
            program.signal_all(number)


class OverHttp(System):
    def __init__(self, lab: Lab, name: str, server: Server) -> None:
        super().__init__(name, [server.program])
        self._lab, self._url = lab, server.url

    @contextlib.asynccontextmanager
    async def running(self, workload: Workload) -> AsyncIterator[Runner]:
        async with Driver.running([self._url], workload) as driver, contextlib.AsyncExitStack() as turn:
            if workload.sdk_types:
                command = [sys.executable, "-m", "bench.sdk_workers", self._url, *workload.sdk_types]
                workers = self._lab.start("sdk", command, {"PYTHONPATH": str(ROOT)})
                turn.callback(workers.signal_all, signal.SIGKILL)
            yield driver


class InOwnProcess(System):
    """A peer that is a library. It runs in a program that supports only chains, and that connects back for commands."""

    @classmethod
    async def start(
        cls, lab: Lab, name: str, script: str, *arguments: object, beside: Sequence[Program] = ()
    ) -> System:
        connected: asyncio.Queue[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = asyncio.Queue()
        listener = await asyncio.start_server(
            lambda *ends: connected.put_nowait(ends), "127.0.0.1", port := free_port()
        )
        program = lab.start(script, [lab.options.peer_python, ROOT / f"bench/peers/{script}.py", *arguments, port])

        async def has_connected() -> bool:
            program.require_alive()
            return not connected.empty()

        await until(has_connected, f"{name} to start")
        listener.close()
        return cls(name, [program, *beside], *connected.get_nowait())

    def __init__(
        self, name: str, programs: Sequence[Program], answers: asyncio.StreamReader, orders: asyncio.StreamWriter
    ) -> None:
        super().__init__(name, programs)
        self._answers, self._orders = answers, orders

    @contextlib.asynccontextmanager
    async def running(self, workload: Workload) -> AsyncIterator[Runner]:
        yield self

    async def time_runs(self, count: int) -> float:
        return await self._ask(count)

    async def check(self) -> object:
        return await self._ask("check")

    async def _ask(self, order: object) -> float:
        self._orders.write(f"{order}\n".encode())
        if not (answer := await asyncio.wait_for(self._answers.readline(), 600)):
            raise RuntimeError(f"{self.name} has failed:\n{self.programs[0].log.read_text()[-2000:]}")
        return float(answer)


def commit_name(commit: str) -> str:
    return f"Commit {commit}, Postgres"


async def start_systems(lab: Lab) -> AsyncIterator[System]:
    """Start the chosen systems. A peer is started only if its commit or program was given."""
    options, chosen = lab.options, lab.options.systems
    if "postgres" in chosen:
        yield OverHttp(lab, PODIUM, await lab.podium(await lab.new_database()))
    if "sqlite" in chosen:
        yield OverHttp(lab, SQLITE, await lab.podium(f"sqlite:///{lab.folder}/podium.db"))
    if "commit" in chosen and options.commit:
        podium = commits.install(options.commit)
        command = [podium, "serve", "--port", port := free_port(), "--db", await lab.new_database()]
        yield OverHttp(lab, commit_name(options.commit), await lab.serve("commit", command, port))
    if "conductor" in chosen and options.conductor:
        yield await _conductor(lab)
    for name, mode in ((DBOS_QUEUED, "queued"), (DBOS_STEPS, "steps")):
        if f"dbos-{mode}" in chosen and options.peer_python:
            yield await InOwnProcess.start(lab, name, "on_dbos", mode, await lab.new_database())
    if "temporal" in chosen and options.peer_python and options.temporal:
        yield await _temporal(lab)
    if "ceiling" in chosen:
        yield OverHttp(lab, CEILING, await start_ceiling(lab))


async def start_ceiling(lab: Lab) -> Server:
    port = free_port()
    return await lab.serve("ceiling", [sys.executable, "-m", "bench.ceiling", port], port, PYTHONPATH=str(ROOT))


async def _conductor(lab: Lab) -> System:
    database = (await lab.new_database()).replace("podium@", "")
    settings = CONDUCTOR_SETTINGS | {"server.port": (port := free_port()), "spring.datasource.url": f"jdbc:{database}"}
    flags = (f"--{name}={value}" for name, value in settings.items())
    command = [lab.options.java, "-Xmx4g", "-jar", lab.options.conductor, *flags]
    server = await lab.serve("conductor", command, port, CONDUCTOR_SCRIPT_CONTEXT_POOL_ENABLED="true")
    return OverHttp(lab, CONDUCTOR, server)


async def _temporal(lab: Lab) -> System:
    place = ["--ip", "127.0.0.1", "--port", port := free_port(), "--db-filename", "temporal.db", "--headless"]
    pragmas = ["--sqlite-pragma", "journal_mode=wal", "--sqlite-pragma", "synchronous=full"]
    settings = (part for setting in TEMPORAL_SETTINGS for part in ("--dynamic-config-value", setting))
    server = lab.start("temporal", [lab.options.temporal, "server", "start-dev", *place, *pragmas, *settings])

    async def is_ready() -> bool:
        server.require_alive()
        return "Metrics" in server.log.read_text()

    await until(is_ready, "Temporal to start")
    return await InOwnProcess.start(lab, TEMPORAL, "on_temporal", f"127.0.0.1:{port}", beside=[server])
