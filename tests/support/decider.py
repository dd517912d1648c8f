"""Tests of the decider's rules, with values in and values out: no database, server, event loop or sandbox.

Each action becomes a command. The server's own loop decides it, and the changes go to the in-memory store. Mailbox
messages are then delivered until none is left, so no work is pending when an action returns. A refusal is raised.

This is the only file through which those tests touch the engine. Locks, concurrency limits and rate limits belong to
the database, and are not imitated here.
"""

import contextlib
import itertools
import random
import uuid
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from podium_engine.decider.attempts.claiming import claim
from podium_engine.decider.context import DecisionContext
from podium_engine.decider.loading import Target, load_and_decide, resume
from podium_engine.decider.recovery.planning import StoredRun, plan_recovery
from podium_engine.definitions.catalog import Catalog
from podium_engine.definitions.steps import step_of
from podium_engine.model import commands, recovery, requests
from podium_engine.model.changes import Changes
from podium_engine.model.definitions import TaskDef, WorkflowDef
from podium_engine.model.errors import Conflict, Invalid, NotFound
from podium_engine.model.jobs import ScriptCall
from podium_engine.model.messages import Listeners
from podium_engine.model.needs import Loaded
from podium_engine.model.pauses import SUSPENDED, SUSPENDED_RANGE, QueuePause, QueuePauses
from podium_engine.model.payload import decode, encode
from podium_engine.model.records import ADMISSION_PREFIX, RunHeader, queue_name
from podium_engine.model.scripts import ScriptResult
from podium_engine.simulation.store import MemoryRunStore
from podium_engine.views.runs import task_view, workflow_view
from tests.support.definitions import workflow

__all__ = ["Conflict", "Decider", "Decision", "Invalid", "NotFound"]

START_MS = 1_900_000_000_000


class Decision(NamedTuple):
    """The changes that one call of `decide` returned. Times are in seconds from the decision."""

    # The run's status, and its tasks that changed, as in "a COMPLETED".
    status: str
    tasks: list[str]
    # By reference: when a worker can claim the task, and when its timer fires.
    ready: dict[str, float] = {}
    timers: dict[str, float] = {}
    # The kinds of the new jobs, and the names of the runs that were started.
    jobs: list[str] = []
    started: list[str] = []


class Decider:
    """Runs, their definitions and a clock. Tasks and runs are shown as the API shows them, but without masking."""

    def __init__(self):
        self.decisions = []
        # Every event and every outgoing message so far.
        self.events, self.outbox = [], []
        self.listeners = Listeners()
        self.env = {}
        self._pauses = []
        # Who makes the following actions.
        self.actor = None
        # The checks of a decision's time budget.
        self.is_out_of_time = self.is_far_out_of_time = lambda: False
        # False leaves mailbox messages and timers to `step`, so that a test can act between two transactions.
        self.follows_up = True
        self._store = MemoryRunStore(self._fill_catalog)
        self._workflow_defs, self._task_defs, self._jobs, self._dead_letters = {}, {}, {}, []
        # By the id of a run or a task, the status in its latest event.
        self._statuses = {}
        self._now = START_MS
        self._ids = (str(uuid.UUID(int=number)) for number in itertools.count(1))
        self._random = random.Random(0)

    def register(self, *definitions):
        for each in definitions:
            definition = _convert(each, WorkflowDef)
            self._workflow_defs[definition.name, definition.version] = definition

    def register_tasks(self, *definitions):
        self._task_defs.update((each["name"], _convert(each, TaskDef)) for each in definitions)

    def start(self, *tasks, input=None, **fields):
        """Start a workflow of these tasks. Other keywords are fields of its definition."""
        return self._start({"workflowDef": workflow(*tasks, **fields), "input": input or {}})

    def start_registered(self, name, input=None):
        return self._start({"name": name, "input": input or {}})

    def _start(self, request):
        run_id = next(self._ids)
        self._decide(run_id, commands.Start(_convert(request, requests.StartWorkflowRequest)))
        self._follow_up()
        return self.run(run_id)

    def run(self, run_id):
        return Run(self, run_id)

    def stored_items(self):
        return [item for _, item in sorted(self._store.loops.items.items())]

    def stored_lists(self):
        return [list_id for list_id, chunks in self._store.loops.chunks.items() if chunks]

    def poll_many(self, queue, count, worker_id=None):
        rows = [row for run in self._store.runs.values() for row in run.open.values() if row.queue == queue]
        ready = [row for row in rows if row.ready_at is not None and row.ready_at <= self._now]
        ready.sort(key=lambda row: (row.rank, row.ready_at, row.task_id))
        return [self._claim(row, worker_id) for row in ready[:count]]

    def poll(self, queue, worker_id=None):
        return next(iter(self.poll_many(queue, 1, worker_id)), None)

    def take(self, queue, worker_id=None):
        task = self.poll(queue, worker_id)
        assert task, f"No task is ready in the queue {queue}."
        return task

    def report(self, task, status, output=None, **fields):
        """Send a result for a task, or for the next one in a queue."""
        task = self.take(task) if isinstance(task, str) else task
        ids = {"workflowInstanceId": task["workflowInstanceId"], "taskId": task["taskId"]}
        result = _convert({**ids, "status": status, "outputData": output or {}, **fields}, requests.TaskResult)
        self._apply(result.workflow_instance_id, commands.UpdateTask(result.task_id, result))

    def complete(self, *tasks, output=None):
        for task in tasks:
            self.report(task, "COMPLETED", output)

    def fail(self, *tasks, reason="it broke", output=None):
        for task in tasks:
            self.report(task, "FAILED", output, reasonForIncompletion=reason)

    def release(self, task):
        """Undo a claim, as the server does when the poll has disconnected."""
        stored = self._store.runs[task["workflowInstanceId"]].tasks[task["taskId"]]
        self._apply(stored.execution_id, commands.Release(stored.id, stored.generation, stored.poll_count))

    def finish_scripts(self, value=None, *, error=None):
        """Supply this result for each script of the oldest job."""
        job = next(job for job in self._jobs.values() if job.kind == "scripts")
        results = {call.key: ScriptResult(value, error) for call in _script_calls(job)}
        self._apply(job.execution_id, commands.ScriptsDone(job.id, results))

    def finish_call(self, output=None, *, error=None):
        """Supply this outcome for the oldest HTTP call."""
        job = next(job for job in self._jobs.values() if job.kind == "http")
        self._apply(job.execution_id, commands.JobDone(job.task_id, job.id, output, error))

    def advance(self, seconds):
        """Move the clock in one step, and fire the timers that are then due."""
        self._now += round(seconds * 1000)
        self._follow_up()

    def pause_queue(self, name, domain=None):
        self._pauses.append(QueuePause(len(self._pauses) + 1, name, domain, self._now, 0, None, None))

    def resume_queue(self, name, domain=None):
        """End the pause, and admit the system tasks that it held."""
        pause = QueuePauses(self._pauses).in_force[queue_name(name, domain)]
        self._pauses[pause.id - 1] = pause._replace(resumed_at=self._now)
        self.poll_many(ADMISSION_PREFIX + name, 1000)
        self._follow_up()

    def _context(self):
        return DecisionContext(
            now=self._now,
            new_id=self._ids.__next__,
            jitter=lambda most: self._random.randint(0, most),
            catalog=Catalog(),
            env=self.env,
            pauses=QueuePauses(self._pauses),
            buffer_replies_ms=3_600_000,
            listeners=self.listeners,
            schema_checks="enforce",
            is_out_of_time=self.is_out_of_time,
            is_far_out_of_time=self.is_far_out_of_time,
        )

    def _apply(self, run_id, command):
        answer = self._decide(run_id, command)
        self._follow_up()
        return answer

    def _decide(self, run_id, command, *, is_follow_up=False):
        target, context = self._store.target(run_id), self._context()
        loading = load_and_decide(target, [command if is_follow_up else replace(command, actor=self.actor)], context)
        while isinstance(outcome := resume(loading), set):
            _wait_for(self._store.load([(target, need) for need in outcome], context))
        changes, [answer], faults = outcome
        self._save(run_id, changes)
        self.decisions.append(_summary(self._store.runs[run_id], changes, self._now))
        for each in (*faults, answer):
            if isinstance(each, Exception):
                raise each
        return answer

    def _save(self, run_id, changes):
        _wait_for(self._store.save(changes))
        self._jobs.update((job.id, job) for job in changes.jobs)
        for job_id in changes.dropped_job_ids:
            self._jobs.pop(job_id, None)
        self._dead_letters += changes.dead_letters
        self.events += changes.events
        self.outbox += changes.outgoing
        self._check_events(self._store.runs[run_id], changes.events)

    def _check_events(self, run, events):
        """In every test, the events must form an unbroken chain of statuses that ends in the stored ones."""
        for event in events:
            subject = getattr(event, "task_id", event.run_id)
            assert event.previous == self._statuses.get(subject), f"An event is missing before {event}."
            self._statuses[subject] = event.status
        stored = {each.id: each.status for each in (run.execution, *run.tasks.values())}
        assert stored == {each: self._statuses.get(each) for each in stored}, "A status changed without an event."

    async def _fill_catalog(self, catalog, needs):
        for need in needs:
            match need.kind, *need.key:
                case "workflow_def", name, version:
                    catalog.workflow_defs[need.key] = _versioned(self._workflow_defs, name, version)
                case "schema", *_:
                    catalog.schemas[need.key] = None
                case "task_def", name:
                    catalog.task_defs[name] = self._task_defs.get(name)

    def step(self):
        """Make the next pending decision. Return whether there was one."""
        if work := next(self._pending_work(), None):
            self._decide(*work, is_follow_up=True)
        return work is not None

    def _follow_up(self):
        for _ in range(10_000):
            if not (self.follows_up and self.step()):
                return
        raise AssertionError("The runs still have pending work after 10,000 decisions.")

    def _pending_work(self):
        for run_id, _ in self._store.mailbox.values():
            yield run_id, commands.Wake()
        for run_id, run in self._store.runs.items():
            due = tuple(row.task_id for row in run.open.values() if self._is_due(row.wake_at))
            if due or self._is_due(run.execution.wake_at):
                yield run_id, commands.Wake(due)

    def _is_due(self, time_ms):
        if time_ms is not None and time_ms > SUSPENDED:
            pause_id, left_ms = divmod(time_ms - SUSPENDED, SUSPENDED_RANGE)
            return 0 < self._pauses[pause_id - 1].resumed_at <= self._now - left_ms
        return time_ms is not None and time_ms <= self._now

    def _claim(self, row, worker_id):
        run, changes = self._store.runs[row.execution_id], Changes()
        task = replace(run.tasks[row.task_id])
        header = RunHeader(*(getattr(run.execution, name) for name in RunHeader._fields))
        claim(task, step_of(task, run.plan), header, worker_id, self._context(), changes)
        self._save(row.execution_id, changes)
        return decode(encode(task_view(task, step_of(task, run.plan), header)))

    def _recover(self, run_id, operation, owner_id, *, dry_run=False):
        tree, context, runs = {}, self._context(), self._store.runs
        planning = plan_recovery(tree, context, run_id, operation, owner_id)
        try:
            while wanted := next(planning):
                for each in wanted.run_ids:
                    if each not in tree:
                        tree[each] = StoredRun(Loaded(runs[each].execution), runs[each].plan)
                    _wait_for(self._store.load([(Target(each, *tree[each]), need) for need in wanted.needs], context))
        except StopIteration as done:
            command, preview = done.value
        if not dry_run:
            self._apply(command.path[0].run_id, command)
        return decode(encode(preview))


class Run:
    """One run: its state as the API shows it, and the commands that can be sent to it."""

    def __init__(self, decider, run_id):
        self._decider, self.id = decider, run_id

    def view(self):
        return _view(self._decider._store.runs[self.id])

    def status(self):
        return self.view()["status"]

    def records(self):
        return [f"{task['referenceTaskName']} {task['status']}" for task in self.view()["tasks"]]

    def open(self):
        return [each.split()[0] for each in self.records() if each.endswith((" SCHEDULED", " IN_PROGRESS"))]

    def task(self, ref):
        """Return the newest attempt with this reference."""
        return [task for task in self.view()["tasks"] if task["referenceTaskName"] == ref][-1]

    def output(self, ref):
        return self.task(ref)["outputData"]

    def child(self, ref):
        return self._decider.run(self.task(ref)["subWorkflowId"])

    def dead_letters(self):
        """Return the body and the reason of each of this run's dead letters."""
        own = (each for each in self._decider._dead_letters if each.execution_id == self.id)
        return [(decode(each.origin)["body"], each.reason) for each in own]

    def answer(self, ref, output=None, *, status="COMPLETED", key=None):
        """Update a task by reference. Return its id, or None if the result was buffered for a later task."""
        return self._apply(commands.UpdateByRef(ref, status, output or {}, None, key=key))

    def push_message(self, payload, *, key=None):
        return self._apply(commands.PushMessage(payload, key=key))

    def pause(self):
        self._apply(commands.Pause())

    def resume(self):
        self._apply(commands.Resume())

    def terminate(self, reason=None):
        self._apply(commands.Terminate(reason))

    def skip(self, ref):
        self._apply(commands.Skip(ref, requests.SkipTaskRequest()))

    def upgrade(self, **request):
        self._apply(commands.Upgrade(_convert(request, requests.UpgradeWorkflowRequest)))

    def retry(self, *, resume_children=False, dry_run=False):
        """Like `rerun` and `restart`, this returns the recovery's plan."""
        return self._decider._recover(self.id, recovery.Retry(resume_children), self.id, dry_run=dry_run)

    def rerun(self, task=None, *, reset_variables=False, dry_run=False, **request):
        """Rerun from a reference, from a task of this run or of a sub-workflow, or by default from the start."""
        task = self.task(task) if isinstance(task, str) else task
        request = _convert({"reRunFromTaskId": task and task["taskId"], **request}, requests.RerunWorkflowRequest)
        owner_id = task["workflowInstanceId"] if task else self.id
        return self._decider._recover(self.id, recovery.Rerun(request, reset_variables), owner_id, dry_run=dry_run)

    def restart(self, *, use_latest=False, reset_variables=False, dry_run=False):
        return self._decider._recover(self.id, recovery.Restart(use_latest, reset_variables), self.id, dry_run=dry_run)

    def _apply(self, command):
        return self._decider._apply(self.id, command)


def _wait_for(coroutine):
    """The in-memory store never suspends, so its coroutines need no event loop."""
    with contextlib.suppress(StopIteration):
        coroutine.send(None)
        raise AssertionError("The store has suspended.")


def _versioned(definitions, name, version):
    latest = max((each for known, each in definitions if known == name), default=None)
    return definitions.get((name, latest if version is None else version))


def _convert(value, shape):
    return msgspec.json.decode(encode(value), type=shape)


def _view(run):
    return decode(encode(workflow_view(run.execution, run.plan, run.history())))


def _script_calls(job):
    return msgspec.json.decode(job.payload, type=list[ScriptCall])


def _summary(run, changes, now):
    def seconds_until(field):
        times = ((run.tasks[row.task_id].name, getattr(row, field)) for row in changes.open_tasks)
        return {name: (time_ms - now) / 1000 for name, time_ms in times if time_ms is not None}

    return Decision(
        status=run.execution.status,
        tasks=[f"{task.name} {task.status}" for task in sorted(changes.tasks, key=lambda task: task.seq)],
        ready=seconds_until("ready_at"),
        timers=seconds_until("wake_at"),
        jobs=[job.kind for job in changes.jobs],
        started=[each.name for each in changes.executions if each.id != run.execution.id],
    )
