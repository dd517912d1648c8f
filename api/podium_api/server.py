"""One server: its services and its HTTP listener, started and stopped together."""

import asyncio
import contextlib
import logging
import os
import socket
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, cast

import uvicorn

from podium_api.app import create_app
from podium_api.dependencies import AppContext
from podium_api.http.connections.limits import ConnectionLimit, raise_file_limit
from podium_api.http.protocol import BoundedHttp
from podium_api.settings import Settings
from podium_api.telemetry.monitoring import Monitoring
from podium_engine import bootstrap
from podium_engine.model.errors import CannotStart
from podium_engine.store.database import Clock, real_time
from podium_engine.store.drivers.urls import database_at

log = logging.getLogger(__name__)

# Longer than the 30 s for which the Python SDK keeps an idle connection, because it does not resend a POST that finds
# the connection closed.
_KEEP_ALIVE_SECONDS = 75
_STOP_GRACE_SECONDS = 10
_KERNEL_UNSENT_BYTES = 128 * 1024


class _Listener(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the `podium` command. Uvicorn would raise them again before the services had stopped."""
        yield


class Server:
    def __init__(self, settings: Settings, clock: Clock = real_time, variables: Mapping[str, str] = os.environ) -> None:
        database = database_at(settings.db, clock, settings.database_options())
        if settings.role != "all" and not database.is_shared:
            raise CannotStart(f"--role {settings.role} needs Postgres: a SQLite database serves one process only.")
        self._settings = settings
        self.shared = bootstrap.build_shared(settings.shared_options())
        self.namespaces = bootstrap.Namespaces(database, settings.service_options(variables), self.shared)
        # Those of the default namespace.
        self.services = self.namespaces.default
        self.connections = ConnectionLimit(raise_file_limit(settings.db_pool_size))
        self.monitoring = Monitoring(settings, self.services, self.connections, self.namespaces)

    async def start(self, *, listens: bool = True) -> None:
        """Without `listens`, the server has no port, and serves the connections that are given to `adopt`."""
        settings = self._settings
        with contextlib.ExitStack() as on_failure:
            sockets = [on_failure.enter_context(listen(settings.host, settings.port))] if listens else []
            await self.namespaces.start()
            on_failure.pop_all()
        app = create_app(AppContext(settings, self.services, self.monitoring, self.namespaces))
        protocol: Any = partial(BoundedHttp, limit=self.connections, memory=self.shared.memory)
        config = uvicorn.Config(
            self.monitoring.watch(app),
            http=protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_STOP_GRACE_SECONDS,
        )
        self._listener = _Listener(config)
        self._serving = asyncio.create_task(self._listener.serve(sockets))
        if listens:
            self.url = url_of(settings.host, sockets[0])
            log.info("Podium is serving on %s with the role %s", self.url, settings.role)

    async def adopt(self, connection: socket.socket) -> None:
        """Serve a connection that another process has accepted."""
        config, state = self._listener.config, self._listener.server_state
        protocol = partial(cast(Any, config.http), config=config, server_state=state, app_state={})
        # The client may have gone already.
        with contextlib.suppress(OSError):
            await asyncio.get_running_loop().connect_accepted_socket(protocol, connection)

    async def stop(self) -> None:
        """Release the requests that are waiting, finish those in flight, and then stop the services."""
        self.monitoring.probes.is_stopping = True
        self.namespaces.release_waiters()
        self._listener.should_exit = True
        await self._serving
        await self.monitoring.cancel_database_calls()
        await self.namespaces.stop()
        await self.shared.close()
        await self.monitoring.flush()


def url_of(host: str, listening: socket.socket) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listening.getsockname()[1]}"


def listen(host: str, port: int) -> socket.socket:
    try:
        listening = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise CannotStart(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port.") from None
    # Connections inherit this. Otherwise the kernel takes megabytes at a time, and a slow reader looks stalled.
    with contextlib.suppress(AttributeError, OSError):
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _KERNEL_UNSENT_BYTES)
    return listening
