"""The state that an explanation reads about one run, and the building of a reason from a finding."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from podium_engine.decider.deadlines import deadlines
from podium_engine.decider.limits.pauses import paused_times
from podium_engine.definitions.catalog import Catalog
from podium_engine.definitions.steps import Plan, Step, step_of
from podium_engine.features.explain import queries
from podium_engine.features.explain.model import NextCall, Reason, Via
from podium_engine.features.explain.task_explainer import Finding
from podium_engine.features.explain.wording import about_circuit, in_one_line, moment, sentences
from podium_engine.features.runs.reader import Reader
from podium_engine.model.access.limits import NO_LIMITS, Limits, allows
from podium_engine.model.messages import ReplyStatus
from podium_engine.model.pauses import QueuePauses
from podium_engine.model.progress import Progress
from podium_engine.model.records import Execution, Task
from podium_engine.runtime.plans import UNREADABLE, Plans
from podium_engine.store import circuits, queues, reading
from podium_engine.store.access.queries import runs_within
from podium_engine.store.circuits import Circuit, Key
from podium_engine.store.database import Connection
from podium_engine.store.loops.sample import Sample, take_sample
from podium_engine.store.queues import LastPoll
from podium_engine.views.masking import Mask

# These hold other tasks, and wait only for those.
CONTAINERS = ("JOIN", "EXCLUSIVE_JOIN", "DO_WHILE", "FOR_EACH", "TRY_CATCH")
# More tasks than this in the same state are reported as one reason.
FEW = 3
# The most runs and tasks that one explanation reads.
MAX_RUNS = 40
MAX_TASKS = 100
# A WAIT with no end is stored as one of 68 years.
_NEVER_MS = 50 * 365 * 86_400_000


class ServerInfo(NamedTuple):
    """What an explanation needs to know of the server."""

    url: str
    needs_token: bool
    decides: bool
    # The reply queue for each status. It may have none.
    reply_queues: dict[ReplyStatus, str]
    # For each broker that this server cannot use, the cause and the fix.
    brokers_off: Mapping[str, str]
    replies_end_only_waits: bool
    keep_unsent_seconds: int
    # For each address whose broker does not deliver its messages, the cause and the fix.
    source_problems: Mapping[str, str] = {}


@dataclass
class ExplainContext:
    """The state of one explanation, which may read several runs."""

    connection: Connection
    plans: Plans
    environment: ServerInfo
    now: int
    pauses: QueuePauses
    limits: Limits = NO_LIMITS
    runs_left: int = MAX_RUNS
    tasks_left: int = MAX_TASKS
    # Paused handlers are reported once, however many of the runs wait for a message.
    has_named_handlers: bool = False
    # The times at which a decider must act, one for each finding that depends on a decider.
    decider_times: list[int] = field(default_factory=list)
    catalog: Catalog = field(default_factory=Catalog)
    _polls: dict[str | None, list[LastPoll]] = field(default_factory=dict)

    async def context(self, run: Execution, via: list[Via]) -> "RunContext":
        self.runs_left -= 1
        try:
            plan = await self.plans.one(self.connection, run.snapshot_hash)
        except UNREADABLE:
            if run.status != "PAUSED":
                raise
            plan = None
        return RunContext(self, run, plan, via)

    async def polls(self, task_type: str | None, limit: int) -> list[LastPoll]:
        if task_type not in self._polls:
            found = await queues.last_polls(self.connection, task_type, limit)
            self._polls[task_type] = [each for each in found if allows(self.limits.task_types, each.task_type)]
        return self._polls[task_type]

    async def may_show(self, run_id: str | None) -> bool:
        """Whether the caller may read this other run."""
        if not (run_id and self.limits.is_partial):
            return True
        return (await runs_within(self.connection, [run_id], self.limits)).get(run_id, True)


class RunContext:
    def __init__(self, explain_context: ExplainContext, run: Execution, plan: Plan | None, via: list[Via]) -> None:
        """`plan` is None for a run that was quarantined because its snapshot cannot be read."""
        self.explain_context, self.connection, self.now = (
            explain_context,
            explain_context.connection,
            explain_context.now,
        )
        self.run, self._plan, self.via = run, plan, via
        self._mask: Mask | None = None
        self._sample: Sample | None = None

    @property
    def has_plan(self) -> bool:
        return self._plan is not None

    @property
    def plan(self) -> Plan:
        assert self._plan
        return self._plan

    @cached_property
    def progress(self) -> Progress:
        return msgspec.json.decode(self.run.progress, type=Progress)

    def step(self, task: Task) -> Step:
        return step_of(task, self.plan)

    async def task(self, task_id: str | None) -> Task | None:
        task = await reading.task(self.connection, task_id) if task_id else None
        return task if task and task.execution_id == self.run.id else None

    async def final_failures(self, item_path: str | None = None) -> list[queries.Unsuccessful]:
        """Return those of one FOR_EACH item, or else those of the run with a sample of its items."""
        if item_path:
            return await queries.final_failures_in(self.connection, Sample(self.run.id, item_paths=[item_path]))
        if not (self._plan and self._plan.item_refs):
            return await queries.final_failures(self.connection, self.run.id)
        self._sample = self._sample or (await take_sample(self.connection, self.plan, self.run.id))[0]
        return await queries.final_failures_in(self.connection, self._sample)

    async def child(self, task: Task) -> "RunContext | None":
        if not await self.explain_context.may_show(task.child_id):
            return None
        run = await reading.execution(self.connection, task.child_id) if task.child_id else None
        return (
            await self.explain_context.context(run, [*self.via, Via(self.run.id, task.id, task.name)]) if run else None
        )

    async def quote(self, text: str | None) -> str:
        """Mask text for an explanation. All text that comes from the run's data must go through here."""
        if not (text and self._plan):
            return ""
        if self._mask is None:
            self._mask = await Reader(self.connection).whole_mask(self.plan, self.run)
        return in_one_line(self._mask.reason(text))

    async def job_state(self, job_id: str) -> str:
        """Return the end of a sentence whose subject is the job."""
        job = await queries.job(self.connection, job_id)
        if job and job.due_at > self.now:
            return "is under way."
        self.needs_decider(job and job.due_at)
        return "was interrupted, and is about to run again." if job and job.attempts else "is about to begin."

    async def circuit(self, kind: str, peer: str) -> Circuit | None:
        return await circuits.read(self.connection, Key(kind, peer))

    async def circuit_of_sink(self, sink: str) -> Circuit | None:
        return await self.circuit(circuits.DESTINATION, sink)

    async def job(self, job_id: str) -> queries.Lease | None:
        return await queries.job(self.connection, job_id)

    async def open_circuit(self, circuit: Circuit, ready_at: int, ending: str) -> Finding:
        """Explain a task whose job or message could be a probe from `ready_at`."""
        self.needs_decider(max(circuit.due_at, ready_at))
        peer, error = await self.quote(circuit.peer), await self.quote(circuit.last_error)
        state = about_circuit(circuit.opened_at, error, circuit.probe_at, self.now)
        text = sentences(f"waits for {peer!r}, which is failing.", state, "The wait uses no retry.", ending)
        path = f"/podium/circuits/{quote(circuit.peer, safe='')}/probe"
        # The path would show a masked name.
        call = self.call("To try it now", "POST", path) if peer == circuit.peer else None
        return Finding("CIRCUIT_OPEN", "problem", text, "wait for an open circuit", circuit.probe_at or None, call)

    async def outgoing(self, message_id: str) -> queries.Delivery | None:
        return await queries.outgoing(self.connection, message_id)

    def needs_decider(self, at: int | None = None) -> None:
        self.explain_context.decider_times.append(self.now if at is None else at)

    def timeout(self, task: Task) -> tuple[str, int | None]:
        """Return a sentence about the task's next timeout, and the time of that timeout."""
        paused = paused_times(self.explain_context.pauses, self.progress, task)
        first = min(deadlines(task, self.step(task), paused), key=lambda each: each.at, default=None)
        if first is None or first.at - self.now > _NEVER_MS:
            return "", None
        if first.at <= self.now:
            self.needs_decider(first.at)
        return f"It times out {moment(first.at, self.now)}, by its {first.setting}.", first.at

    def call(self, purpose: str, method: str, path: str, body: str | None = None) -> NextCall:
        environment = self.explain_context.environment
        words = ["curl -X", method, shlex.quote(f"{environment.url}/api{path}")]
        if environment.needs_token:
            words.append('-H "X-Authorization: $TOKEN"')
        if body is not None:
            words.append(f"-H 'Content-Type: application/json' -d {shlex.quote(body)}")
        return NextCall(purpose, method, f"/api{path}", " ".join(words), body)

    def reason(self, finding: Finding, task: Task | None = None, count: int = 1) -> Reason:
        subject, text = f"The task {task.name!r}" if task else "", finding.text
        if task and count > 1:
            subject = f"{count:,} tasks {finding.of_many}. The first, {task.name!r},"
            text = finding.of_first or text
        where = f"In the sub-workflow {self.run.name!r} ({self.run.id}):" if self.via else ""
        summary = sentences(where, subject, text)
        lines = [summary]
        if call := finding.http:
            lines += [f"{call.purpose}:", f"  {call.curl}"]
        if sqs := finding.sqs:
            queue = sqs.queue if ":" in sqs.queue else f"the SQS queue {sqs.queue}"
            to_fail = f" (or to {sqs.failed_queue} to fail it)" if sqs.failed_queue else ""
            lines += [f"Or send this to {queue}{to_fail}:", f"  {sqs.body}"]
        task_type, domain = finding.queue or (None, None)
        return Reason(
            task_reference_name=task.name if task else None,
            kind=finding.kind,
            severity=finding.severity,
            message="\n".join(lines),
            summary=summary,
            workflow_id=self.run.id,
            count=count,
            task_id=task.id if task else None,
            via=self.via,
            task_type=task_type,
            domain=domain,
            due_time=finding.due_time,
            http=finding.http,
            sqs=finding.sqs,
        )
