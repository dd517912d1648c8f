"""The parent process. It serves no request itself: it passes on connections, replaces children and adds up metrics."""

import asyncio
import contextlib
import logging
import signal
import socket
import sys
import time
from collections import deque
from typing import Self

from podium_api.processes.channel import AskForReport, AskForTotals, Channel, FailedToStart, Start, Started, Totals
from podium_api.processes.connections import Distributor
from podium_api.processes.totals import ServerTotals
from podium_api.server import listen, url_of
from podium_api.settings import Settings
from podium_api.telemetry.samples import Report
from podium_engine.model.errors import CannotStart
from podium_engine.runtime.background import Background, Loop
from podium_engine.store.drivers.urls import database_at

log = logging.getLogger(__name__)

# How often the children report without a scrape. It bounds the counts that a killed child takes with it.
REPORT_SECONDS = 2.0
# How long a scrape waits for a child, before it uses that child's previous report.
REPORT_WAIT_SECONDS = 2.0
# A child that has missed this many reports in a row is killed. Reports are counted, not seconds, so that a pause of the
# whole machine kills none.
MAX_MISSED_REPORTS = 30
STOP_SECONDS = 60.0
FIRST_DELAY_SECONDS, MAX_DELAY_SECONDS = 0.25, 16.0
# A child that has served for this long was not part of a series of failures.
STABLE_SECONDS = 30.0

# Ctrl-C reaches the whole process group. The parent acts on it for all.
_BOOT = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "import gc; gc.disable(); from {module} import run_child; run_child()"
)


class _Child:
    def __init__(self, process: asyncio.subprocess.Process, channel: Channel, connections: socket.socket) -> None:
        self.process, self.channel, self.connections = process, channel, connections
        self.started_at: float | None = None
        self.awaited_reports: deque[asyncio.Future[None]] = deque()
        self.missed_reports = 0

    @classmethod
    async def spawn(cls, module: str) -> Self:
        (messages, their_messages), (connections, their_connections) = socket.socketpair(), socket.socketpair()
        with their_messages, their_connections:
            descriptors = [their_messages.fileno(), their_connections.fileno()]
            # -P keeps the working directory off the import path.
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-c", _BOOT.format(module=module), *map(str, descriptors)),
                stdin=asyncio.subprocess.DEVNULL,
                pass_fds=descriptors,
            )
        return cls(process, await Channel.over(messages), connections)

    async def start(self, settings: Settings) -> None:
        self.channel.send(Start(settings))
        answer = await self.channel.receive()
        if isinstance(answer, FailedToStart):
            raise CannotStart(answer.reason)
        if not isinstance(answer, Started):
            raise CannotStart(f"A server process {await self.ending()} while it was starting.")
        self.started_at = time.monotonic()

    def ask_for_report(self) -> asyncio.Future[None]:
        self.awaited_reports.append(report := asyncio.get_running_loop().create_future())
        self.channel.send(AskForReport())
        return report

    def signal(self, number: signal.Signals) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self.process.send_signal(number)

    async def ending(self) -> str:
        status = await self.process.wait()
        return f"was ended by the signal {-status}" if status < 0 else f"exited with {status}"


class Parent:
    def __init__(self, settings: Settings, child_module: str) -> None:
        """`child_module` has the function `run_child`."""
        if not database_at(settings.db).is_shared:
            raise CannotStart(
                f"--workers {settings.workers} needs Postgres: a SQLite database serves one process only."
            )
        self._settings, self._child_module = settings, child_module
        self._children: set[_Child] = set()
        self._serving: set[_Child] = set()
        self._totals = ServerTotals()
        self._tasks = Background()
        self._is_stopping = False

    async def run(self, stop: asyncio.Event) -> None:
        with listen(self._settings.host, self._settings.port) as listening:
            self._distributor = Distributor(listening)
            starting = asyncio.create_task(self._start(url_of(self._settings.host, listening)))
            stopping = asyncio.create_task(stop.wait())
            try:
                await asyncio.wait([starting, stopping], return_when=asyncio.FIRST_COMPLETED)
                # A signal to the whole process group also ends the children that are starting, which is no failure.
                if not stop.is_set():
                    starting.result()
                    await stopping
            finally:
                starting.cancel()
                stopping.cancel()
                await asyncio.gather(starting, stopping, return_exceptions=True)
                await self._stop()

    async def _start(self, url: str) -> None:
        settings = self._settings
        first, *others = children = [await self._spawn() for _ in range(settings.workers)]
        # The first migrates the database alone, and meets any mistake in the settings alone.
        await first.start(settings)
        for outcome in await asyncio.gather(*(child.start(settings) for child in others), return_exceptions=True):
            if outcome:
                raise outcome
        for child in children:
            self._admit(child)
            self._tasks.spawn(self._keep_one_running(child))
        self._tasks.start([Loop("Checking the server's processes", self._check)])
        self._distributor.open()
        log.info("Podium is serving on %s with the role %s, in %d processes", url, settings.role, settings.workers)

    async def _stop(self) -> None:
        self._is_stopping = True
        self._distributor.close()
        children = list(self._children)
        for child in children:
            child.signal(signal.SIGTERM)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(STOP_SECONDS):
                for child in children:
                    await child.process.wait()
        await self._tasks.stop()
        for child in list(self._children):
            if child.process.returncode is None and child in children:
                log.error(
                    "The process %d has not stopped in %g seconds, and is killed", child.process.pid, STOP_SECONDS
                )
            await self._discard(child)

    async def _spawn(self) -> _Child:
        try:
            child = await _Child.spawn(self._child_module)
        except OSError as error:
            raise CannotStart(f"Cannot start a server process: {error}") from None
        self._children.add(child)
        return child

    def _admit(self, child: _Child) -> None:
        self._serving.add(child)
        self._distributor.add(child.connections)

    async def _discard(self, child: _Child) -> None:
        child.signal(signal.SIGKILL)
        await child.process.wait()
        self._children.discard(child)
        self._distributor.remove(child.connections)
        child.connections.close()
        child.channel.close()

    async def _keep_one_running(self, child: _Child) -> None:
        delay = FIRST_DELAY_SECONDS
        while True:
            await self._answer(child)
            problem = f"The process {child.process.pid} {await child.ending()}."
            await self._discard(child)
            if child.started_at and time.monotonic() - child.started_at >= STABLE_SECONDS:
                delay = FIRST_DELAY_SECONDS
            while True:
                if self._is_stopping:
                    return
                log.error("%s Another process starts in %g s", problem, delay)
                await asyncio.sleep(delay)
                delay = min(delay * 2, MAX_DELAY_SECONDS)
                try:
                    child = await self._replacement()
                    break
                except CannotStart as error:
                    problem = f"A process could not start: {error}"
            self._totals.replacements += 1
            self._admit(child)
            log.info("The process %d is serving", child.process.pid)

    async def _replacement(self) -> _Child:
        if self._is_stopping:
            raise CannotStart("The server is stopping.")
        child = await self._spawn()
        try:
            await child.start(self._settings)
        except CannotStart:
            await self._discard(child)
            raise
        return child

    async def _answer(self, child: _Child) -> None:
        """Handle a child's messages until it exits."""
        while message := await child.channel.receive():
            if isinstance(message, Report):
                self._totals.update(child, message)
                child.awaited_reports.popleft().set_result(None)
                child.missed_reports = 0
            elif isinstance(message, AskForTotals):
                self._tasks.spawn(self._send_totals(child, message.number))
        self._serving.discard(child)
        self._totals.retire(child)
        while child.awaited_reports:
            child.awaited_reports.pop().set_result(None)

    async def _collect_reports(self) -> None:
        # A child that has stopped answering is neither asked again nor waited for.
        if reports := [child.ask_for_report() for child in self._serving if not child.missed_reports]:
            await asyncio.wait(reports, timeout=REPORT_WAIT_SECONDS)

    async def _send_totals(self, child: _Child, number: int) -> None:
        await self._collect_reports()
        child.channel.send(Totals(number, self._totals.samples(len(self._serving))))

    async def _check(self) -> float:
        """Kill a child that hangs. A liveness probe would not notice it, since the other children answer."""
        asked = {
            each: each.awaited_reports[0] if each.awaited_reports else each.ask_for_report() for each in self._serving
        }
        await asyncio.sleep(REPORT_SECONDS)
        for child, report in asked.items():
            if not report.done():
                child.missed_reports += 1
                if child.missed_reports == MAX_MISSED_REPORTS:
                    log.error("The process %d has stopped answering, and is killed", child.process.pid)
                    child.signal(signal.SIGKILL)
        return 0
