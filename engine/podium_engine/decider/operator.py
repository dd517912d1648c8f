"""The part of a task type that the decider uses, and the mapping of a step to its task attempts."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from podium_engine.decider.deadlines import later
from podium_engine.decider.inputs import BadInput, CannotMap, resolve_parameters, set_input
from podium_engine.decider.records import (
    TaskPosition,
    append,
    conclude,
    draft,
    finish,
    mark_executed,
    store_output,
    withdraw_work,
)
from podium_engine.decider.scripts import NeedsScript
from podium_engine.decider.state import RunState
from podium_engine.definitions.registry import spec_of, type_of_kind
from podium_engine.definitions.steps import Step
from podium_engine.model.commands import AnswerTask, JobDone
from podium_engine.model.jobs import ScriptCall
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.records import Task
from podium_engine.model.statuses import TaskStatus

MAX_INPUTS_PER_SLICE = 1_000_000


class Operator:
    knows_task_id = True
    # Whether the task is created together with the first tasks inside it.
    expands = False
    # Whether the task has steps of its own between its start and its end, which `proceed` takes.
    proceeds = False

    def map(self, run: RunState, step: Step, place: TaskPosition) -> list[Task]:
        """Draft the step's tasks. This does not change the run, so none of them can read another in its input."""
        task = self.draft(run, step, place)
        if spec_of(step.kind).is_throttled:
            task.delay_seconds = task.callback_seconds = max(step.task.start_delay, 0)
            task.due_at = later(run.now, task.delay_seconds)
        try:
            set_input(run, task, self.input_to_store(run, step, task))
        except BadInput as error:
            conclude(run, task, "FAILED_WITH_TERMINAL_ERROR", str(error))
        return [task]

    def draft(self, run: RunState, step: Step, place: TaskPosition) -> Task:
        return draft(run, step, place)

    def input(self, run: RunState, step: Step, task: Task) -> JsonObject:
        task_id = task.id if self.knows_task_id else None
        return resolve_parameters(run, step, task_id, with_template=spec_of(step.kind).uses_input_template)

    def input_to_store(self, run: RunState, step: Step, task: Task) -> JsonObject:
        """Like `input`, for a caller that only stores it. Its members may be `msgspec.Raw` text."""
        return self.input(run, step, task)

    def settings(self, run: RunState, step: Step, task: Task) -> Json:
        """Resolve the expressions that the task reads when it starts, and that are not part of its input."""
        return None

    def labels(self, run: RunState, task: Task) -> Iterable[str]:
        """Return the labels under which an open task with an `own_state` is indexed. It keeps them until it ends."""
        return ()

    def answer(self, run: RunState, task: Task, command: AnswerTask) -> None:
        """End a started task with a person's answer, or raise. Only a type that `takes_answers` gets one."""
        raise NotImplementedError

    def start(self, run: RunState, task: Task, step: Step) -> None:
        """Begin a system task that is in the run and due. By default it waits to be updated."""
        task.status = "IN_PROGRESS"

    def proceed(self, run: RunState, task: Task, step: Step) -> None:
        """Take an open task's next step, if one is due. This may be called when none is."""

    def wake(self, run: RunState, task: Task) -> None:
        """Handle the timer that a started task set in `due_at`."""
        finish(run, task, "COMPLETED")

    def message_pushed(self, run: RunState, task: Task) -> None:
        """React to a message in the run's inbox, for a task that has started."""

    def script_ahead(self, run: RunState, task: Task) -> ScriptCall | None:
        """Return the script that `start` will ask for, if the input alone determines it."""
        return None

    def least_retry_delay_seconds(self, run: RunState, failed: Task) -> int:
        """Return the delay that the remote service asked for. It applies even if the retry policy's is shorter."""
        return 0

    def absorbs_timeout(self, run: RunState, task: Task, reason: str) -> bool:
        """Handle the task's own timeout and return True, or return False to have it end as TIMED_OUT."""
        return False

    def job_done(self, run: RunState, task: Task, outcome: JobDone) -> None:
        if outcome.error is not None:
            status: TaskStatus = "FAILED_WITH_TERMINAL_ERROR" if outcome.is_terminal else "FAILED"
            finish(run, task, status, output=outcome.output, reason=outcome.error)
        elif not run.step(task).task.async_complete:
            finish(run, task, "COMPLETED", output=outcome.output)
        elif outcome.output is None or store_output(run, task, outcome.output):
            withdraw_work(run, task)
            task.status, task.updated_at = "IN_PROGRESS", run.now


class Container(Operator):
    """A SWITCH or a fork. It is finished as soon as the first tasks inside it are drafted."""

    knows_task_id = False
    expands = True

    def expand(self, run: RunState, step: Step, task: Task, values: JsonObject) -> list[Task] | None:
        """Conclude `task` and draft the tasks inside it. Return None if its successor runs next instead."""
        raise NotImplementedError

    def map(self, run: RunState, step: Step, place: TaskPosition) -> list[Task]:
        task = self.draft(run, step, place)
        inside = self._expand(run, step, task)
        task.executed = task.continued = inside is not None
        return [task, *(inside or ())]

    def start(self, run: RunState, task: Task, step: Step) -> None:
        """Only a retry or a rerun leaves a container waiting to start."""
        inside = self._expand(run, step, task)
        if inside is None:
            finish(run, task, task.status, reason=task.reason)
        else:
            append(run, inside)
            task.continued = True
            mark_executed(run, task)

    def _expand(self, run: RunState, step: Step, task: Task) -> list[Task] | None:
        try:
            return self.expand(run, step, task, run.json(task.input) or self.input(run, step, task))
        except BadInput as error:
            raise CannotMap(f"Task {task.name}: {error}") from None


@lru_cache(maxsize=1024)
def operator_for(kind: str) -> Operator:
    """Return the operator for a `Task.kind` or a `Step.kind`. A type that has none waits to be updated."""
    return type_of_kind(kind).part(Operator) or Operator()


def job_done(run: RunState, command: JobDone) -> None:
    """Apply the result of a job or a published message. A result for an earlier attempt or generation is ignored."""
    task = run.task(command.task_id)
    if task and task.job_id == command.job_id:
        with run.in_item(task.item_path):
            operator_for(task.kind).job_done(run, task, command)


def map_step(run: RunState, step: Step | None, place: TaskPosition) -> list[Task]:
    while step and not place.fragment and step.ref in run.progress.skipped:
        step = step.next
    try:
        with run.in_item(place.item_path):
            return operator_for(step.kind).map(run, step, place) if step else []
    except CannotMap as error:
        error.step = error.step or step
        raise


def map_branches(
    run: RunState, branches: Iterable[tuple[Step | None, TaskPosition]], count: int, is_out_of_time: Callable[[], bool]
) -> list[list[Task]]:
    """Map the `count` branches, or as many as fit the budgets of time and bytes, but at least one.

    If several need scripts, ask for all of those at once.
    """
    mapped = []
    calls: list[ScriptCall] = []
    most = run.drafted_input_length + MAX_INPUTS_PER_SLICE
    for number, (first, place) in enumerate(branches, 1):
        try:
            mapped.append(map_step(run, first, place))
        except NeedsScript as needed:
            calls += needed.calls
        if number < count and (run.drafted_input_length > most or is_out_of_time()):
            break
    if calls:
        raise NeedsScript(calls)
    return mapped
