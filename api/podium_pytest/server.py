"""A real server on SQLite, with no socket and with a clock that only the test moves.

It runs none of a decider's background loops. `settle` does the part of their work that stays inside the process, and
the driver decides what becomes of the rest, so nothing happens between two calls from the test.
"""

import asyncio
import base64
import dataclasses
import os
import threading
import time
from collections.abc import Coroutine
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import httpx

from podium_api.app import create_app
from podium_api.dependencies import AppContext
from podium_api.http.connections.limits import ConnectionLimit
from podium_api.http.protocol import CLIENT_GONE
from podium_api.settings import Settings
from podium_api.telemetry.monitoring import Monitoring
from podium_engine import bootstrap
from podium_engine.features.messaging import outbox_queries
from podium_engine.model.changes import Changes
from podium_engine.model.commands import Command, JobDone
from podium_engine.model.messages import FOR_HANDLERS
from podium_engine.model.records import Job, Outgoing, Task
from podium_engine.runtime.commit.pending import Committed
from podium_engine.runtime.jobs.handler import JobSecrets
from podium_engine.store import reading, saving, timers
from podium_engine.store.database import real_time
from podium_engine.store.drivers.urls import database_at

T = TypeVar("T")

_SETTLE_SECONDS = 60
# A timer that is further off stands for "never".
_HORIZON_MS = 100 * 365 * 24 * 3600 * 1000


class Sent(NamedTuple):
    """A message that a server would have sent to a broker or a webhook."""

    sink: str
    body: Any


class KnownRun(NamedTuple):
    name: str
    parent_id: str | None


class State(NamedTuple):
    """What is left once the server has done all that it can by itself."""

    open_tasks: list[Task]
    # Those that have ended since the last state.
    ended_tasks: list[Task]
    next_timer: int | None


def _settings(database: Path) -> Settings:
    """Ignore PODIUM_* variables, which may name a real database or broker."""
    key = base64.b64encode(os.urandom(32)).decode()
    defaults = {name: field.get_default(call_default_factory=True) for name, field in Settings.model_fields.items()}
    defaults.update(db=f"sqlite:///{database}", secret_keys=[key])
    return Settings(**defaults)


def migrate(path: Path) -> None:
    async def open_and_close() -> None:
        settings = _settings(path)
        database = database_at(settings.db, real_time, settings.database_options())
        await database.open()
        await database.close()

    asyncio.run(open_and_close())


class InProcessServer(httpx.BaseTransport):
    """Its event loop has a thread of its own, so that a test can be a plain or an async function."""

    def __init__(self, path: Path) -> None:
        self.now = int(time.time()) * 1000
        self.sent: list[Sent] = []
        self.runs: dict[str, KnownRun] = {}
        # The jobs that would call something, by id.
        self.jobs: dict[str, Job] = {}
        self._task_ids: set[str] = set()
        self._outgoing: list[Outgoing] = []
        self._commits = 0
        settings = _settings(path)
        database = database_at(settings.db, lambda _: self.now, settings.database_options())
        self._shared = bootstrap.build_shared(settings.shared_options())
        services = bootstrap.build(database, settings.service_options({}), self._shared)
        self.services = dataclasses.replace(services, decides=False)
        services.commit_loop.observers.append(self._observe)
        self._monitoring = Monitoring(settings, self.services, ConnectionLimit(1000))
        app = create_app(AppContext(settings, self.services, self._monitoring))
        self._transport = httpx.ASGITransport(lambda scope, *rest: app({**scope, CLIENT_GONE: lambda: False}, *rest))
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="podium", daemon=True)
        self._thread.start()
        self.call(self.services.start())

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        async def exchange() -> httpx.Response:
            answer = await self._transport.handle_async_request(request)
            body = b"".join([part async for part in answer.aiter_raw()])
            return httpx.Response(answer.status_code, headers=answer.headers, content=body)

        request.read()
        return self.call(exchange())

    def stop(self) -> None:
        self.call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _stop(self) -> None:
        await self._monitoring.cancel_database_calls()
        await self.services.stop()
        await self._shared.close()
        await self._loop.shutdown_asyncgens()

    def _observe(self, committed: Committed) -> None:
        changes = committed.changes
        self._commits += bool(changes.executions or changes.tasks)
        self._task_ids.update(task.id for task in changes.tasks)
        self.runs.update((run.id, KnownRun(run.name, run.parent_id)) for run in changes.executions)
        self.jobs.update((job.id, job) for job in changes.jobs if job.kind != "scripts")
        for job_id in changes.dropped_job_ids:
            self.jobs.pop(job_id, None)
        self._outgoing += changes.outgoing

    async def settle(self) -> State:
        """Fire the due timers, and run the scripts and the event handlers, until nothing changes."""
        services, scripts = self.services, self.services.runners["scripts"]
        async with asyncio.timeout(_SETTLE_SECONDS):
            while True:
                commits = self._commits
                await services.commit_loop.wait_until_idle(_SETTLE_SECONDS)
                await self._empty_outbox()
                await services.workers.admit_system_tasks()
                await scripts.take_due()
                if busy := scripts.leases.work.tasks | services.messaging.outbox.leases.work.tasks:
                    await asyncio.wait(busy)
                async with services.database.reading() as connection:
                    due = await timers.due(connection, look_ahead_ms=_HORIZON_MS)
                    if not (busy or due.runs or commits != self._commits or services.commit_loop.commands_in_flight):
                        return self._state(await reading.tasks_by_id(connection, self._task_ids), due.next_in_ms)
                if due.runs:
                    await services.timers.fire_due()

    def _state(self, tasks: list[Task], next_in_ms: int | None) -> State:
        still_open = [task for task in tasks if task.is_open]
        self._task_ids = {task.id for task in still_open}
        return State(still_open, [task for task in tasks if not task.is_open], next_in_ms and self.now + next_in_ms)

    async def _empty_outbox(self) -> None:
        """Record the messages for outside and remove them, so that only those for event handlers are sent."""
        while self._outgoing:
            outgoing, self._outgoing = self._outgoing, []
            outside = [each for each in outgoing if not each.sink.startswith(FOR_HANDLERS)]
            self.sent += [Sent(each.sink, outbox_queries.read_payload(each.payload).body) for each in outside]
            async with self.services.database.transaction() as connection:
                await saving.save(connection, Changes(dropped_outgoing_ids=[each.id for each in outside]))
        await self.services.messaging.outbox.send_due()

    async def send(self, run_id: str, command: Command) -> Any:
        return await self.services.commands.send(run_id, command)

    async def perform(self, job: Job) -> None:
        """Make a job's call for real, with no circuit breaker."""
        executor = {**self._shared.executors, **self.services.added_types.executors}[job.kind]
        with ExitStack() as until_committed:
            outcome = await executor.perform(job, until_committed, JobSecrets(self.services.vault))
            await self.send(job.execution_id, outcome if isinstance(outcome, JobDone) else outcome.done)
