"""The in-memory runtime: it applies commands to a run and its sub-workflows, in place of the commit loop."""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from podium_engine.decider.attempts.claiming import claim
from podium_engine.decider.context import DecisionContext
from podium_engine.decider.decide import Decision
from podium_engine.decider.loading import Target, load_and_decide, resume
from podium_engine.definitions.steps import step_of
from podium_engine.model.changes import Changes
from podium_engine.model.commands import Command, PermitGranted
from podium_engine.model.needs import Need
from podium_engine.model.records import Execution, Job, KeyedRun, OpenTask, RunHeader
from podium_engine.simulation.memory import MemoryRun
from podium_engine.simulation.store import FillCatalog, MemoryRunStore

# Each round of loading repeats the decision. In memory it is cheaper to load the whole run than to repeat it often.
_ROUNDS_BEFORE_LOADING_ALL = 8


class _StoreWithoutKeys(MemoryRunStore):
    """In a simulation every idempotency key is unused, so each sub-workflow task gets its own child and mocks."""

    def keyed_run(self, name: str, key: str) -> list[KeyedRun]:
        return []


class MemoryRuntime:
    def __init__(
        self,
        context: DecisionContext,
        fill_catalog: FillCatalog,
        follows: Callable[[MemoryRun, Execution], bool],
        *,
        keeps_history: bool,
    ) -> None:
        """`follows` says whether to run a workflow that another has started. If not, that one is never stored."""
        self.context = context
        self.store = _StoreWithoutKeys(fill_catalog, keeps_history=keeps_history)
        self.runs = self.store.runs
        self._follows = follows
        # The work that decisions have left for the driver.
        self.mailbox_messages: deque[tuple[str, Command]] = deque()
        self.script_jobs: deque[Job] = deque()
        self.changed_rows: list[OpenTask] = []
        self.run_deadlines: set[tuple[str, int]] = set()

    async def apply(self, run_id: str, command: Command) -> None:
        """Mailbox messages are applied here too, as commands, so that an internal error is raised to the caller."""
        target = self.store.target(run_id)
        changes, answers, faults = await self._decide(target, command)
        for outcome in (*faults, *answers):
            if isinstance(outcome, Exception):
                raise outcome
        assert target.loaded and target.plan
        self.store.plans.setdefault(target.plan.hash, target.plan)
        await self._save(run_id, changes)
        deadline = self.runs[run_id].execution.wake_at
        if deadline and deadline != target.loaded.execution.wake_at:
            self.run_deadlines.add((run_id, deadline))

    async def claim(self, run_id: str, task_id: str) -> None:
        """Give a task to a worker, or admit a system task. Concurrency limits and rate limits do not apply."""
        run, changes = self.runs[run_id], Changes()
        execution, task = run.execution, replace(run.tasks[task_id])
        header = RunHeader(*(getattr(execution, name) for name in RunHeader._fields))
        claim(task, step_of(task, run.plan), header, None, self.context, changes)
        await self._save(run_id, changes)

    async def _decide(self, target: Target, command: Command) -> Decision:
        loading, rounds = load_and_decide(target, [command], self.context), itertools.count(1)
        # A wide fork is one long decision. It changes only its own copies, so a thread can run it.
        while not isinstance(outcome := await asyncio.to_thread(resume, loading), Decision):
            if next(rounds) == _ROUNDS_BEFORE_LOADING_ALL:
                outcome.add(Need("all"))
            await self.store.load([(target, need) for need in outcome], self.context)
        return outcome

    async def _save(self, run_id: str, changes: Changes) -> None:
        """HTTP jobs and outgoing messages are dropped, since mocks give their results."""
        # `follows` reads the run's new rows, including a task that this decision also deletes, so those go first.
        own = [each for each in changes.executions if each.id == run_id]
        tasks = [*changes.tasks, *changes.forgotten_tasks]
        deleted_ids = list(dict.fromkeys([*changes.deleted_task_ids, *(task.id for task in changes.forgotten_tasks)]))
        await self.store.save(
            Changes(snapshots=changes.snapshots, executions=own, tasks=tasks, open_tasks=changes.open_tasks)
        )
        started = [each for each in changes.executions if each.id != run_id and self._follows(self.runs[run_id], each)]
        await self.store.save(
            Changes(
                snapshots=changes.snapshots,
                executions=started,
                deleted_task_ids=deleted_ids,
                buffered=changes.buffered,
                dropped_buffered_ids=changes.dropped_buffered_ids,
            )
        )
        self.store.loops.save(changes)
        self.changed_rows += changes.open_tasks
        grants = [(permit.execution_id, PermitGranted(permit.generation)) for permit in changes.permits]
        self.mailbox_messages.extend(each for each in (*changes.mailbox_messages, *grants) if each[0] in self.runs)
        self.script_jobs.extend(job for job in changes.jobs if job.kind == "scripts")
