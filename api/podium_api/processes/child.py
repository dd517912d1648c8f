"""A child process: a whole server, which gets its connections from the parent and stops when the parent goes."""

import asyncio
import itertools
import logging
import signal
import socket

from podium_api.processes.channel import AskForReport, AskForTotals, Channel, Started, Totals
from podium_api.processes.connections import Receiver
from podium_api.server import Server
from podium_api.telemetry.samples import Samples
from podium_engine.model.errors import Unavailable
from podium_engine.runtime.background import Background

log = logging.getLogger(__name__)

# How long a child whose parent has gone may take to stop.
_ORPHAN_SECONDS = 30
_TOTALS_SECONDS = 10


class Child:
    def __init__(self, server: Server, channel: Channel, connections: socket.socket, stop: asyncio.Event) -> None:
        self._server, self._channel, self._connections, self._stop = server, channel, connections, stop
        self._numbers = itertools.count()
        self._awaited_totals: dict[int, asyncio.Future[Samples]] = {}
        self._tasks, self._adopting = Background(), Background()
        server.monitoring.read_totals = self._read_totals

    async def start(self) -> None:
        self._tasks.spawn(self._answer_parent())
        await self._server.start(listens=False)
        self._receiver = Receiver(self._connections, lambda each: self._adopting.spawn(self._server.adopt(each)))
        self._channel.send(Started())

    async def stop(self) -> None:
        self._receiver.close()
        await asyncio.gather(*self._adopting.tasks, return_exceptions=True)
        await self._server.stop()
        await self._tasks.stop()

    async def _answer_parent(self) -> None:
        monitoring = self._server.monitoring
        while message := await self._channel.receive():
            if isinstance(message, AskForReport):
                self._channel.send(monitoring.report())
                if (problem := monitoring.probes.why_not_live()) and not self._stop.is_set():
                    log.error("This process stops, so that another can take its place. %s", problem)
                    self._stop.set()
            elif isinstance(message, Totals):
                awaited = self._awaited_totals.get(message.number)
                if awaited and not awaited.done():
                    awaited.set_result(message.samples)
        log.warning("The parent process has gone, so this process stops")
        # SIGALRM ends the process even if it is stuck in starting or in stopping.
        signal.alarm(_ORPHAN_SECONDS)
        self._stop.set()

    async def _read_totals(self) -> Samples:
        number = next(self._numbers)
        totals = self._awaited_totals[number] = asyncio.Future[Samples]()
        self._channel.send(AskForTotals(number))
        try:
            return await asyncio.wait_for(totals, _TOTALS_SECONDS)
        except TimeoutError:
            # This process's own counters would look like a restart of the server.
            raise Unavailable("The parent process, which adds up the metrics, does not answer.") from None
        finally:
            del self._awaited_totals[number]
