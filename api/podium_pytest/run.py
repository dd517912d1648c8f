"""One run, as a test sees it."""

import functools
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec, Self, TypeVar
from urllib.parse import quote

import pytest

from podium_engine.model.commands import AnswerTask, Person
from podium_engine.model.errors import PodiumError
from podium_engine.model.payload import JsonObject
from podium_engine.model.records import Task
from podium_pytest.driver import Driver, Stuck

P = ParamSpec("P")
T = TypeVar("T")

_OPEN = ("RUNNING", "PAUSED")
# The fixture does the work of a decider, so these reasons never apply.
_ABOUT_DECIDERS = ("NO_DECIDER", "OVERDUE")


def fails_the_test(function: Callable[P, T]) -> Callable[P, T]:
    """Report a problem at the test's own line, without Podium's frames."""

    @functools.wraps(function)
    def wrapper(*arguments: P.args, **keywords: P.kwargs) -> T:
        __tracebackhide__ = True
        try:
            return function(*arguments, **keywords)
        except (Stuck, PodiumError) as problem:
            message = str(problem)
        pytest.fail(message)

    return wrapper


class Run:
    """Each property reads the run anew, as the API shows it."""

    def __init__(self, driver: Driver, run_id: str) -> None:
        self._driver = driver
        self.id = run_id

    def __repr__(self) -> str:
        return f"<Run {self.id}>"

    @property
    def json(self) -> JsonObject:
        """The whole run, with its tasks."""
        run: JsonObject = self._driver.call("GET", f"/workflow/{self.id}").json()
        return run

    @property
    def status(self) -> str:
        return str(self._driver.call("GET", f"/workflow/{self.id}/status").json()["status"])

    @property
    def output(self) -> JsonObject:
        return self.json.get("output") or {}

    @property
    def variables(self) -> JsonObject:
        return self.json.get("variables") or {}

    @property
    def reason(self) -> str | None:
        return self.json.get("reasonForIncompletion")

    @property
    def tasks(self) -> list[JsonObject]:
        """Every attempt, in order."""
        return list(self.json["tasks"])

    @property
    def explanation(self) -> str:
        """Why the run waits, or why it did not complete."""
        reasons = self._driver.call("GET", f"/podium/workflows/{self.id}/explain").json()["reasons"]
        return "\n".join(each["summary"] for each in reasons if each["kind"] not in _ABOUT_DECIDERS)

    @property
    def errors(self) -> list[Exception]:
        """What the workers of this run and of its sub-workflows have raised."""
        return [each.exception for each in self._driver.errors if self._driver.is_within(each.workflow_id, self.id)]

    def attempts(self, ref: str) -> list[JsonObject]:
        """A bare reference also gives the attempts of each iteration of a loop."""
        return [
            task for task in self.tasks if ref in (task["referenceTaskName"], task["workflowTask"]["taskReferenceName"])
        ]

    @fails_the_test
    def task(self, ref: str) -> JsonObject:
        """Return the last attempt."""
        if not (attempts := self.attempts(ref)):
            known = ", ".join(dict.fromkeys(task["referenceTaskName"] for task in self.tasks))
            raise Stuck(f"The run has not reached a task {ref!r}. It has: {known}.")
        return attempts[-1]

    @fails_the_test
    def child(self, ref: str) -> "Run":
        """Return the run that a SUB_WORKFLOW or a START_WORKFLOW task started."""
        task = self.task(ref)
        if not (child_id := task.get("subWorkflowId") or task["outputData"].get("workflowId")):
            raise Stuck(f"The task {ref!r} has started no run.")
        return Run(self._driver, child_id)

    @fails_the_test
    def wait(self, status: str | None = None) -> Self:
        """Move the clock until the run has ended. If a `status` is given, any other fails the test."""
        self._until(lambda: self.status not in _OPEN, "end")
        if status and self.status != status:
            raise Stuck(self._report(f"The run is {self.status}, and not {status}."))
        return self

    @fails_the_test
    def wait_for(self, ref: str) -> JsonObject:
        """Move the clock until this task is open, here or in a sub-workflow, and return it."""
        task: JsonObject = self._driver.call("GET", f"/tasks/{self._reach(ref).id}").json()
        return task

    @fails_the_test
    def answer(
        self,
        ref: str,
        output: Mapping[str, Any] | None = None,
        *,
        by: str | None = None,
        groups: Sequence[str] = (),
        comment: str | None = None,
        fails: bool = False,
    ) -> Self:
        """Answer a HUMAN task once it is open. Its form applies and, if `by` names a person, so do its assignees."""
        task, server = self._reach(ref), self._driver.server
        person = Person(by, list(groups), may_update_tasks=True) if by else None
        command = AnswerTask(task.id, dict(output or {}), comment, person, fails=fails)
        server.call(server.send(task.execution_id, command))
        self._driver.settle()
        return self

    @fails_the_test
    def reply(self, ref: str, output: Mapping[str, Any] | None = None, *, status: str = "COMPLETED") -> Self:
        """End a task that waits for another system, such as a WAIT, once it is open."""
        task = self._reach(ref)
        self._driver.call("POST", f"/tasks/{task.execution_id}/{quote(task.name, safe='')}/{status}", json=output or {})
        self._driver.settle()
        return self

    @fails_the_test
    def push(self, message: Mapping[str, Any]) -> Self:
        """Give the run a message, for a PULL_WORKFLOW_MESSAGES task."""
        self._driver.call("POST", f"/workflow/{self.id}/messages", json=message)
        self._driver.settle()
        return self

    def _reach(self, ref: str) -> Task:
        driver = self._driver

        def found() -> list[Task]:
            named = (task for task in driver.state.open_tasks if ref in (task.name, task.ref))
            return [task for task in named if driver.is_within(task.execution_id, self.id)]

        self._until(lambda: bool(found()), f"reach the task {ref!r}")
        return found()[0]

    def _until(self, is_met: Callable[[], bool], goal: str) -> None:
        driver = self._driver
        try:
            for _ in driver.steps():
                if is_met():
                    return
                if (status := self.status) not in _OPEN:
                    raise Stuck(f"It is {status}.")
                # Moving the clock would make a forgotten worker look like a timeout.
                if unserved := list(dict.fromkeys(driver.unserved(self.id))):
                    raise Stuck("\n".join(unserved[:10]))
                if (moment := driver.next_moment()) is None:
                    raise Stuck("Nothing more would happen, however long the test waited.")
                driver.server.now = moment
        except Stuck as cause:
            raise Stuck(self._report(f"The run does not {goal}. {cause}")) from None

    def _report(self, headline: str) -> str:
        """Add the run's explanation, and the traceback of the last exception that a worker raised."""
        last = ["".join(traceback.format_exception(each)) for each in self.errors[-1:]]
        return "\n\n".join(filter(None, [headline, self.explanation, *last]))
