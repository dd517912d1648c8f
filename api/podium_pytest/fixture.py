"""The value of the `podium` fixture. docs/how-to/test-with-pytest.md describes it."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from podium_engine.model.messages import Origin
from podium_engine.model.payload import to_text
from podium_pytest.definitions import definitions_in
from podium_pytest.driver import Driver, Stuck
from podium_pytest.results import Mock, as_result
from podium_pytest.run import Run, fails_the_test
from podium_pytest.server import InProcessServer, Sent
from podium_pytest.workers import worker_of, workers_in


class Podium:
    def __init__(self, database: Path) -> None:
        self._database = database

    @cached_property
    def _driver(self) -> Driver:
        """The server starts on first use, so that a test can set a plugin's environment variables before that."""
        return Driver(InProcessServer(self._database))

    def close(self) -> None:
        if "_driver" in vars(self):
            self._driver.server.stop()

    @property
    def http(self) -> httpx.Client:
        """A client of the whole API, with paths relative to /api. It opens no socket."""
        return self._driver.http

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(self._driver.server.now / 1000, UTC)

    @property
    def sent(self) -> list[Sent]:
        """The messages that a server would have sent to brokers and webhooks."""
        return self._driver.server.sent

    @property
    def max_steps(self) -> int:
        return self._driver.max_steps

    @max_steps.setter
    def max_steps(self, count: int) -> None:
        self._driver.max_steps = count

    @fails_the_test
    def load(self, *sources: object) -> None:
        """Register definitions, given as dicts, files, folders or lists of those. Each replaces an earlier one."""
        self._driver.call(
            "POST", "/podium/definitions/apply", params={"force": True}, json=list(definitions_in(sources))
        )

    def workers(self, *sources: object, **by_name: object) -> None:
        """Serve tasks with these functions, SDK `Worker`s, or modules of `@worker_task` functions."""
        for source in sources:
            self._driver.workers.update(workers_in(source))
        self._driver.workers.update((name, worker_of(source)) for name, source in by_name.items())

    def mock(self, name: str, *results: Mock) -> None:
        """Give the tasks of this reference, name or type these results in turn. The last one serves all the rest."""
        self._driver.mocks[name] = [each if callable(each) else as_result(each) for each in results or [{}]]

    def allow(self, *names: str) -> None:
        """Let the HTTP tasks or plugins' tasks of these references, names or types make their calls for real."""
        self._driver.allowed.update(names)

    @fails_the_test
    def secrets(self, **values: str) -> None:
        for name, value in values.items():
            self._driver.call("PUT", f"/secrets/{quote(name, safe='')}", content=value)

    @fails_the_test
    def environment(self, **values: str) -> None:
        """Set the values that definitions read as `${workflow.env.NAME}`."""
        for name, value in values.items():
            self._driver.call("PUT", f"/environment/{quote(name, safe='')}", content=value)

    @fails_the_test
    def start(self, workflow: str | Mapping[str, Any], input: Mapping[str, Any] | None = None, **fields: Any) -> Run:
        """Start a workflow, given by its name or as a definition, and do all that needs no time to pass.

        Other keywords are fields of the request, such as `version` or `correlationId`.
        """
        if not isinstance(workflow, str):
            self.load(workflow)
            workflow, fields = workflow["name"], {"version": workflow.get("version")} | fields
        run_id = self._driver.call("POST", "/workflow", json={"name": workflow, "input": input or {}} | fields).text
        self._driver.settle()
        return Run(self._driver, run_id)

    def run(self, workflow: str | Mapping[str, Any], input: Mapping[str, Any] | None = None, **fields: Any) -> Run:
        """Start a workflow, and move the clock until it has ended."""
        __tracebackhide__ = True
        return self.start(workflow, input, **fields).wait()

    def runs(self, name: str) -> list[Run]:
        """Return the runs of a workflow, oldest first, including those that a handler or another run started."""
        return [Run(self._driver, run_id) for run_id, run in self._driver.server.runs.items() if run.name == name]

    @fails_the_test
    def deliver(self, event: str, body: Any) -> None:
        """Give a message to the handlers of an event such as "sqs:orders", as if its broker had delivered it."""
        server = self._driver.server
        dispatcher = server.services.messaging.dispatcher
        if not (handlers := server.call(dispatcher.handlers_of(event))):
            raise Stuck(f"No active event handler has the event {event!r}.")
        origin = Origin(event, server.services.commands.new_id(), body if isinstance(body, str) else to_text(body))
        server.call(dispatcher.handle(origin, handlers))
        self._driver.settle()

    def advance(self, seconds: float = 0, *, minutes: float = 0, hours: float = 0, days: float = 0) -> None:
        """Move the clock forward, and stop at each timer on the way. With no arguments, only do what is due."""
        __tracebackhide__ = True
        self.advance_to(self.now + timedelta(days, seconds, minutes=minutes, hours=hours))

    @fails_the_test
    def advance_to(self, moment: datetime) -> None:
        """Like `advance`. Before the first run starts, the moment may be in the past. One with no zone is in UTC."""
        driver, server = self._driver, self._driver.server
        end = round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
        if end < server.now and server.runs:
            raise Stuck(f"The clock is at {self.now}, and cannot go back once a run has started.")
        for _ in driver.steps():
            if server.now == end:
                return
            server.now = min(driver.next_moment() or end, end)
