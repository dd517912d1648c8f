"""Playing the world around a family of runs: its workers, its brokers, its sandbox and its clock.

The clock moves only when nothing is left to do at the present moment, and then jumps to the next deadline or the
next step of a mock. As in Conductor, a run takes no further mock once one of its tasks has none. Those that it has
taken are played out, and then the clock stops, so that a forgotten mock does not show as a timeout.
"""

import asyncio
import heapq
import itertools
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from podium_engine.decider.records import is_polled
from podium_engine.decider.world import World
from podium_engine.expressions import ExpressionTooLarge, java_text
from podium_engine.model.commands import JobDone, ScriptsDone, UpdateTask, Wake
from podium_engine.model.definitions import SchemaChecks
from podium_engine.model.jobs import ScriptCall
from podium_engine.model.messages import Listeners
from podium_engine.model.payload import decode, encode, storable
from podium_engine.model.records import Execution, Job, OpenTask, Task
from podium_engine.model.requests import TaskResult
from podium_engine.model.scripts import Script, ScriptResult
from podium_engine.model.simulations import TaskMock, WorkflowTestRequest
from podium_engine.plan.catalog import Catalog
from podium_engine.plan.steps import Plan
from podium_engine.runtime.ids import Ids
from podium_engine.runtime.simulation.family import Family, FillCatalog
from podium_engine.runtime.simulation.memory import MemoryRun
from podium_engine.runtime.simulation.mocks import Mocks

# Besides workers' tasks.
_MOCKED_TYPES = ("HTTP", "EVENT", "WAIT", "HUMAN", "PULL_WORKFLOW_MESSAGES")
# The end of the year 9999, after which a time has no date.
_LAST_MOMENT = 253_402_300_799_000
_SCRIPTS_AT_ONCE = 4


@dataclass(frozen=True)
class Surroundings:
    """All that a simulation can reach. There are no secrets among it."""

    fill_catalog: FillCatalog
    run_script: Callable[[Script], Awaitable[ScriptResult]]
    # Where virtual time begins.
    now: int
    env: Mapping[str, str] = field(default_factory=dict)
    schema_checks: SchemaChecks = "warn"


class Limits(NamedTuple):
    steps: int = 100_000
    seconds: float = 20
    bytes: int = 64_000_000


class Simulated(NamedTuple):
    """The tested run. If it is still open, its `reason` says why the test stopped."""

    execution: Execution
    plan: Plan
    tasks: list[Task]


class _Event(NamedTuple):
    at: int
    # At one moment a deadline comes before a mock, as it would with a punctual timer.
    is_mock: bool
    order: int
    kind: Literal["wake", "claim", "result"]
    run_id: str
    task_id: str | None


async def simulate(request: WorkflowTestRequest, around: Surroundings, limits: Limits | None = None) -> Simulated:
    return await _Driver(around, limits or Limits()).run(request)


class _Driver:
    def __init__(self, around: Surroundings, limits: Limits) -> None:
        self._run_script = around.run_script
        self._limits = limits
        ids = Ids()
        world = World(
            now=around.now,
            new_id=lambda: ids.new(self._family.world.now),
            jitter=lambda _: 0,
            catalog=Catalog(),
            env=around.env,
            keep_replies_ms=0,
            listeners=Listeners(),
            schema_checks=around.schema_checks,
        )
        self._family: Family = Family(world, around.fill_catalog)
        self._mocks: dict[str, Mocks] = {}
        self._events: list[_Event] = []
        self._order = itertools.count()
        # By task: the open ones that have changed since they were last looked at, and the mocks being played.
        self._unseen: dict[str, MemoryRun] = {}
        self._playing: dict[str, tuple[MemoryRun, TaskMock]] = {}
        # By run: a task that has no mock.
        self._stuck: dict[str, Task] = {}

    async def run(self, request: WorkflowTestRequest) -> Simulated:
        root = await self._family.start(request)
        self._mocks[root.execution.id] = Mocks(request)
        try:
            async with asyncio.timeout(self._limits.seconds):
                why = await self._play(root)
        except TimeoutError:
            why = f"it has taken {self._limits.seconds:g} seconds, which is the limit"
        execution = root.execution
        if execution.is_open:
            execution = replace(execution, reason=storable(f"The test stopped here: {why}."))
        return Simulated(execution, root.plan, sorted(root.tasks.values(), key=lambda task: task.seq))

    async def _play(self, root: MemoryRun) -> str:
        family = self._family
        for _ in range(self._limits.steps):
            self._note_changes()
            if not root.execution.is_open:
                return ""
            if family.bytes > self._limits.bytes:
                return f"its records hold more than {self._limits.bytes} bytes, which is the limit"
            if family.letters:
                await family.apply(*family.letters.popleft())
            elif family.script_jobs:
                await self._answer_scripts(family.script_jobs.popleft())
            elif self._events and self._events[0].at <= family.world.now:
                await self._fire(heapq.heappop(self._events))
            elif self._unseen:
                await self._give_out_mocks()
            elif why := self._move_clock():
                return why
        return f"it has taken {self._limits.steps} steps, which is the limit"

    def _note_changes(self) -> None:
        family = self._family
        for row in family.changed_rows:
            self._unseen[row.task_id] = family.runs[row.execution_id]
            if row.wake_at is not None:
                self._plan_event(row.wake_at, "wake", row.execution_id, row.task_id)
        family.changed_rows.clear()
        for run_id, wake_at in family.run_deadlines:
            self._plan_event(wake_at, "wake", run_id, None)
        family.run_deadlines.clear()

    def _plan_event(self, at: int, kind: Literal["wake", "claim", "result"], run_id: str, task_id: str | None) -> None:
        heapq.heappush(self._events, _Event(at, kind != "wake", next(self._order), kind, run_id, task_id))

    def _is_current(self, event: _Event) -> bool:
        run = self._family.runs[event.run_id]
        if event.task_id is None:
            return run.execution.wake_at == event.at
        row = run.open.get(event.task_id)
        return row is not None and (event.is_mock or row.wake_at == event.at)

    async def _fire(self, event: _Event) -> None:
        if not self._is_current(event):
            return
        if event.task_id is None or event.kind == "wake":
            await self._family.apply(event.run_id, Wake((event.task_id,) if event.task_id else ()))
        elif event.kind == "claim":
            self._family.claim(event.run_id, event.task_id)
        else:
            run, mock = self._playing.pop(event.task_id)
            result = TaskResult(status=mock.status, output_data=decode(run.tasks[event.task_id].output) | mock.output)
            await self._family.apply(event.run_id, UpdateTask(event.task_id, result))
            # A result of IN_PROGRESS may change nothing, and the task then takes its next mock.
            self._unseen[event.task_id] = run

    async def _give_out_mocks(self) -> None:
        waiting = [
            (run, run.tasks[task_id], run.open[task_id])
            for task_id, run in self._unseen.items()
            if task_id in run.open and task_id not in self._playing
        ]
        self._unseen = {}
        for run, task, _ in waiting:
            if _needs_mock(task) and not self._mocks_of(run).has(task):
                self._stuck.setdefault(task.execution_id, task)
        for run, task, row in waiting:
            await self._attend(run, task, row)

    async def _attend(self, run: MemoryRun, task: Task, row: OpenTask) -> None:
        if task.id not in run.open:
            return
        run_id, polled = task.execution_id, is_polled(task)
        if row.ready_at is not None and not polled:
            self._family.claim(run_id, task.id)
            return
        if not (row.ready_at is not None if polled else task.started_at and task.kind in _MOCKED_TYPES):
            return
        mocks = self._mocks_of(run)
        if run_id not in self._stuck and (mock := mocks.take(task)):
            self._playing[task.id] = run, mock
            claimed_at = self._family.world.now + max(mock.queue_wait_time, 0)
            if polled:
                self._plan_event(claimed_at, "claim", run_id, task.id)
            self._plan_event(claimed_at + max(mock.execution_time, 0), "result", run_id, task.id)
        elif task.kind == "EVENT" and task.job_id and not mocks.has(task):
            await self._family.apply(run_id, JobDone(task.id, task.job_id))

    def _mocks_of(self, run: MemoryRun) -> Mocks:
        execution = run.execution
        if execution.id not in self._mocks:
            assert execution.parent_id and execution.parent_task_id
            parent = self._family.runs[execution.parent_id]
            self._mocks[execution.id] = self._mocks_of(parent).under(parent.tasks[execution.parent_task_id])
        return self._mocks[execution.id]

    def _move_clock(self) -> str | None:
        """Or say why it cannot move."""
        family = self._family
        self._stuck = {run_id: task for run_id, task in self._stuck.items() if family.runs[run_id].execution.is_open}
        stuck = next(iter(self._stuck.values()), None)
        if stuck and not any(task_id in run.open for task_id, (run, _) in self._playing.items()):
            execution = family.runs[stuck.execution_id].execution
            where = f" of the sub-workflow {execution.name}" if execution.parent_id else ""
            return f"the task {stuck.name}{where} has no mock left"
        while self._events and not self._is_current(self._events[0]):
            heapq.heappop(self._events)
        if not self._events or self._events[0].at > _LAST_MOMENT:
            return "nothing more would happen"
        family.world = replace(family.world, now=self._events[0].at)
        return None

    async def _answer_scripts(self, job: Job) -> None:
        """A few at a time, since real runs may share the sandbox."""
        calls = msgspec.json.decode(job.payload, type=list[ScriptCall])
        answers: dict[str, ScriptResult] = {}
        size = 0
        for start in range(0, len(calls), _SCRIPTS_AT_ONCE):
            some = calls[start : start + _SCRIPTS_AT_ONCE]
            results = await asyncio.gather(*map(self._answer, some))
            answers.update(zip((call.key for call in some), results, strict=True))
            size += len(encode(results))
            if size > self._limits.bytes:
                self._family.bytes += size
                return
        await self._family.apply(job.execution_id, ScriptsDone(job.id, answers))

    async def _answer(self, call: ScriptCall) -> ScriptResult:
        """The script sees a secret reference as its text."""
        try:
            source = java_text(call.script.input[call.source_member]) if call.source_member else call.script.source
        except ExpressionTooLarge as error:
            return ScriptResult(error=f"The script's input is too large: {error}")
        if call.is_function_body:
            source = f"(function () {{{source}\n}})();"
        return await self._run_script(replace(call.script, source=source))


def _needs_mock(task: Task) -> bool:
    """A timed WAIT ends by itself, and a message that has no mock is taken by its destination."""
    if task.kind == "WAIT":
        return bool(task.started_at) and not task.due_at
    if task.kind == "EVENT":
        return bool(task.started_at) and not task.job_id
    return is_polled(task) or task.kind in _MOCKED_TYPES
