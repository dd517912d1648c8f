"""Everything around the server: workers, mocks and the clock.

The clock moves only when nothing is left to do at the current time, and then to the next timer or delayed result.
"""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx
import msgspec

from podium_engine.decider.records import is_polled
from podium_engine.definitions.registry import spec_of
from podium_engine.model.commands import JobDone
from podium_engine.model.errors import PodiumError
from podium_engine.model.payload import JsonObject, decode
from podium_engine.model.records import Task
from podium_engine.simulation.answers import Answer, command_for
from podium_pytest.results import Mock, Result, as_result
from podium_pytest.server import InProcessServer, State
from podium_pytest.workers import Worker, awaited

_WORKER_ID = "pytest"


class Stuck(Exception):
    """The test cannot go on. The fixture adds the run's explanation, and fails the test."""


class WorkerError(NamedTuple):
    workflow_id: str
    task_reference_name: str
    exception: Exception


class _Delayed(NamedTuple):
    at: int
    task: Task
    result: Result


class Driver:
    def __init__(self, server: InProcessServer) -> None:
        self.server = server
        self.http = httpx.Client(transport=server, base_url="http://localhost/api", trust_env=False)
        self.workers: dict[str, Worker] = {}
        # The results that each mock has left. The last one stays.
        self.mocks: dict[str, list[Mock]] = {}
        self.allowed: set[str] = set()
        self.errors: list[WorkerError] = []
        self.max_steps = 10_000
        self.state = State([], [], None)
        self._delayed: list[_Delayed] = []
        # The task id and job id of each call that has taken a mock.
        self._mocked: set[tuple[str, str | None]] = set()
        # By task id: polled only because it shares its queue with a mocked task.
        self._held: dict[str, JsonObject] = {}

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        answer = self.http.request(method, path, **options)
        if answer.is_error:
            raise Stuck(f"Podium refused {method} /api{path} with {answer.status_code}: {answer.json()['message']}")
        return answer

    def steps(self) -> Iterator[None]:
        """Work, and yield whenever nothing is left to do at the current time. The caller then moves the clock."""
        for _ in range(self.max_steps):
            try:
                self.state = self.server.call(self.server.settle())
            except TimeoutError:
                raise Stuck("The server's own steps did not end. A loop may have no way out.") from None
            self._refuse_idle_mocks()
            if not (self._give_due_results() or self._serve_system_tasks() or self._serve_queues()):
                yield
        raise Stuck(f"It took more than {self.max_steps:,} steps. If that is no endless loop, raise podium.max_steps.")

    def settle(self) -> None:
        next(self.steps())

    def next_moment(self) -> int | None:
        open_ids = {task.id for task in self.state.open_tasks}
        self._delayed = [each for each in self._delayed if each.task.id in open_ids]
        times = [self.state.next_timer, *(each.at for each in self._delayed), *self._ends_of_rate_limits()]
        return min((each for each in times if each and each > self.server.now), default=None)

    def _ends_of_rate_limits(self) -> Iterator[int]:
        """A rate limit sets no timer, since polls and deciders keep asking."""
        waiting = (task for task in self.state.open_tasks if self._is_due(task) and not task.job_id)
        for run_id in {task.def_name: task.execution_id for task in waiting}.values():
            reasons = self.call("GET", f"/podium/workflows/{run_id}/explain").json()["reasons"]
            yield from (each["dueTime"] for each in reasons if each["kind"] == "RATE_LIMIT")

    def unserved(self, run_id: str) -> Iterator[str]:
        """Describe the tasks of a run and its sub-workflows that wait for something that the test has not supplied."""
        for task in self.state.open_tasks:
            if not self.is_within(task.execution_id, run_id) or self._mock_for(task):
                continue
            mock = f"podium.mock({task.ref!r}, ...)"
            if is_polled(task) and self._is_waiting(task) and task.task_type not in self.workers:
                yield f"The task {task.name!r} has no worker for {task.task_type!r}. Use podium.workers() or {mock}."
            elif task.job_id in self.server.jobs and not self._is_allowed(task):
                allow = f"podium.allow({task.ref!r})"
                yield f"The {task.task_type} task {task.name!r} would make a real call. Use {mock} or {allow}."

    def is_within(self, inner_id: str | None, run_id: str) -> bool:
        while inner_id and inner_id != run_id:
            inner_id = self.server.runs[inner_id].parent_id
        return inner_id == run_id

    def _is_due(self, task: Task) -> bool:
        return task.status == "SCHEDULED" and task.due_at <= self.server.now

    def _is_waiting(self, task: Task) -> bool:
        return self._is_due(task) or task.id in self._held

    def _mock_for(self, task: Task) -> list[Mock] | None:
        return next((self.mocks[name] for name in _names_of(task) if name in self.mocks), None)

    def _is_allowed(self, task: Task) -> bool:
        return not self.allowed.isdisjoint(_names_of(task))

    def _refuse_idle_mocks(self) -> None:
        for task in (*self.state.open_tasks, *self.state.ended_tasks):
            if spec_of(task.kind).mocking == "never" and self._mock_for(task):
                advice = "Load a definition to stand in for its child." if task.child_id else "It always runs."
                raise Stuck(f"The {task.task_type} task {task.name!r} cannot be mocked. {advice}")

    def _give_due_results(self) -> bool:
        due = [each for each in self._delayed if each.at <= self.server.now]
        self._delayed = [each for each in self._delayed if each.at > self.server.now]
        open_ids = {task.id for task in self.state.open_tasks}
        for each in due:
            if each.task.id in open_ids:
                self._give(each.task, each.result)
        return bool(due)

    def _serve_system_tasks(self) -> bool:
        has_served = False
        for task in self.state.open_tasks:
            spec, mock = spec_of(task.kind), self._mock_for(task)
            call = task.id, task.job_id if spec.mocking == "each_call" else None
            has_begun = task.job_id if spec.mocking == "each_call" else task.started_at
            if is_polled(task) or not has_begun or call in self._mocked:
                continue
            if mock:
                self._mocked.add(call)
                self._take(mock, task, decode(task.input.text))
            elif task.job_id and spec.uses_outbox:
                self.server.call(self.server.send(task.execution_id, JobDone(task.id, task.job_id)))
            elif (job := self.server.jobs.get(task.job_id or "")) and self._is_allowed(task):
                self.server.call(self.server.perform(job))
            else:
                continue
            has_served = True
        return has_served

    def _serve_queues(self) -> bool:
        waiting = {task.id: task for task in self.state.open_tasks if is_polled(task) and self._is_waiting(task)}
        served = [task for task in waiting.values() if self._mock_for(task) or task.task_type in self.workers]
        has_served = False
        for task in served:
            if not (polled := self._held.pop(task.id, None) or self._poll(task)):
                continue
            has_served = True
            # An earlier result may have put a new task at the head of the queue.
            if polled["taskId"] in waiting:
                self._serve(waiting[polled["taskId"]], polled)
            else:
                self._held[polled["taskId"]] = polled
        return has_served

    def _poll(self, task: Task) -> JsonObject | None:
        query = {"workerid": _WORKER_ID, "timeout": 0} | ({"domain": task.domain} if task.domain else {})
        found = self.call("GET", f"/tasks/poll/batch/{quote(task.task_type, safe='')}", params=query).json()
        return found[0] if found else None

    def _serve(self, task: Task, polled: JsonObject) -> None:
        def invoke(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
            try:
                return self._outcome(function(*arguments, **keywords))
            except Exception as error:
                self.errors.append(WorkerError(task.execution_id, task.name, error))
                print(f"The worker of the task {task.name!r} raised an exception:", file=sys.stderr)
                traceback.print_exception(error)
                raise

        if mock := self._mock_for(task):
            self._take(mock, task, polled.get("inputData") or {})
        elif worker := self.workers.get(task.task_type):
            ids = {"workflowInstanceId": task.execution_id, "taskId": task.id, "workerId": _WORKER_ID}
            self.call("POST", "/tasks", json=worker(polled, invoke) | ids)
        else:
            self._held[task.id] = polled

    def _outcome(self, returned: Any) -> Any:
        if not inspect.isawaitable(returned):
            return returned
        value, error = self.server.call(awaited(returned))
        if error:
            raise error
        return value

    def _take(self, mock: list[Mock], task: Task, task_input: JsonObject) -> None:
        """An exception from a mock's function, such as a failed assertion, goes to the test."""
        given = mock.pop(0) if len(mock) > 1 else mock[0]
        result = as_result(self._outcome(given(task_input)) if callable(given) else given)
        if result.seconds:
            self._delayed.append(_Delayed(self.server.now + round(result.seconds * 1000), task, result))
        elif result.seconds is not None:
            self._give(task, result)

    def _give(self, task: Task, result: Result) -> None:
        output = decode(msgspec.json.encode(dict(result.output)))
        command = command_for(task, Answer(result.status, output, result.reason, is_response=result.is_response))
        try:
            self.server.call(self.server.send(task.execution_id, command))
        except PodiumError as error:
            raise Stuck(f"Podium refused the mock of the task {task.name!r}: {error}") from None


def _names_of(task: Task) -> tuple[str, ...]:
    """The names under which a task can be mocked or allowed, the most specific first."""
    return task.name, task.ref, task.def_name, task.task_type
