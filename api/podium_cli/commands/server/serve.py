"""`podium serve`."""

import asyncio
import gc
import logging
import os
import signal

import uvloop

from podium_api.server import Server
from podium_api.settings import Settings
from podium_api.telemetry import logs

log = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    logs.configure(settings.log_format, settings.log_level)
    uvloop.run(_serve(settings) if settings.workers == 1 else _supervise(settings))


def server_for(settings: Settings) -> Server:
    # Which task types this process runs depends on its variables, and --db must have the same effect as PODIUM_DB.
    os.environ["PODIUM_DB"] = settings.db
    return Server(settings)


def stop_on_signals() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def _serve(settings: Settings) -> None:
    stop, server = stop_on_signals(), server_for(settings)
    await server.start()
    resume_garbage_collection()
    await stop.wait()
    await server.stop()
    log.info("Podium has stopped")


async def _supervise(settings: Settings) -> None:
    from podium_api.processes.parent import Parent

    resume_garbage_collection()
    await Parent(settings, "podium_cli.commands.server.child").run(stop_on_signals())
    log.info("Podium has stopped")


def resume_garbage_collection() -> None:
    # Collect garbage less often: imported objects live forever, and reference counting frees a batch's thousands of
    # objects.
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
