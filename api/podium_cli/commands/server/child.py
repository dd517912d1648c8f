"""The entry point of each process that `podium serve --workers` starts. Its arguments are two sockets' descriptors."""

import asyncio
import signal
import socket
import sys

import uvloop

from podium_api.processes.channel import Channel, FailedToStart, Start
from podium_api.processes.child import Child
from podium_api.telemetry import logs
from podium_cli.commands.server.serve import resume_garbage_collection, server_for
from podium_engine.model.errors import PodiumError


def run_child() -> None:
    messages, connections = (socket.socket(fileno=int(descriptor)) for descriptor in sys.argv[1:])
    for inherited in (messages, connections):
        inherited.set_inheritable(False)
    uvloop.run(_serve(messages, connections))


async def _serve(messages: socket.socket, connections: socket.socket) -> None:
    channel, stop = await Channel.over(messages), asyncio.Event()
    if not isinstance(start := await channel.receive(), Start):
        return
    logs.configure(start.settings.log_format, start.settings.log_level)
    try:
        child = Child(server_for(start.settings), channel, connections, stop)
        await child.start()
    except PodiumError as error:
        channel.send(FailedToStart(str(error)))
        sys.exit(1)
    # Until here SIGTERM ends the process at once: it has no request yet, and an unfinished migration rolls back.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    resume_garbage_collection()
    await stop.wait()
    await child.stop()
