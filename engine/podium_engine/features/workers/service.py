"""What workers do: poll for tasks and report results."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Collection
from typing import Any

from msgspec import Raw

from podium_engine.definitions.checks import check_name
from podium_engine.expressions import ExpressionTooLarge, MissingSetting, reveal
from podium_engine.expressions.secrets.references import filled
from podium_engine.features.runs.service import run_of_task
from podium_engine.features.secrets.service import Undecryptable, Vault
from podium_engine.model.access.limits import Limits, allows
from podium_engine.model.commands import Release, UpdateTask
from podium_engine.model.errors import Full, Invalid, NotFound, PodiumError, Unavailable, Violation, no_such_task
from podium_engine.model.large.reading import Unreadable
from podium_engine.model.payload import encode, storable
from podium_engine.model.records import ADMISSION_PREFIX, CHOSEN_PREFIX, Task, is_id, queue_name
from podium_engine.model.requests import TaskResult
from podium_engine.model.secret_text import read_literally
from podium_engine.runtime.background import ON_USE, Loop
from podium_engine.runtime.commands import Commands, request_limits
from podium_engine.runtime.commit.pending import NextPoll
from podium_engine.runtime.dispatch.polls import Claimed, Polls, Waiter
from podium_engine.runtime.options import ENV_PREFIX
from podium_engine.runtime.payloads.showing import Showing
from podium_engine.store import due, queues
from podium_engine.store.access.queries import first_ready
from podium_engine.store.database import Database
from podium_engine.views.responses import TaskView
from podium_engine.views.runs import task_view
from podium_engine.views.stored_inputs import secret_uses

MAX_TASKS_PER_POLL = 1000
_ADMISSIONS_PER_CLAIM = 100
# A task whose large values cannot be read is delayed, or every poll would claim it and none the tasks behind it.
_BLOB_STORE_DELAY_SECONDS = 5
# A namespace with nothing but polls saves them this seldom. An explanation counts a poll as recent for 60 seconds.
_IDLE_SAVE_SECONDS = 45
# A task goes to a domain that was polled in the last 10 seconds, and a long poll lasts 5. Other servers need such a
# poll sooner, and this one counts an unsaved poll as recent.
_DOMAIN_SAVE_SECONDS, _DOMAIN_UNSAVED_SECONDS = 3, 7
# For a poll that may take only some of a queue's tasks: how often it looks, and how many more tasks than it wants it
# offers to the claim, since other polls find the same ones.
_LOOK_SECONDS = 0.25
_SPARE_TASKS = 16

# Returns whether the client has disconnected.
ClientGone = Callable[[], bool]


class Workers:
    def __init__(
        self,
        database: Database,
        commands: Commands,
        polls: Polls,
        vault: Vault,
        recent_polls: dict[tuple[str, str], str | None],
        showing: Showing,
        is_alone: Callable[[], bool],
    ) -> None:
        self._is_alone = is_alone
        self._showing = showing
        self._database = database
        self._commands = commands
        self._polls = polls
        self._vault = vault
        # The worker that last polled each task type and domain. An entry is removed once it is saved.
        self._recent_polls = recent_polls
        # When each of them last polled.
        self._polled_at: dict[tuple[str, str], float] = {}
        self._last_saved: Collection[tuple[str, str]] = ()
        self._saved_at = -math.inf
        # Whether a polled queue had tasks at the last check. A limit may be holding them, and may expire.
        self._has_ready_tasks = False
        self._admissions_wakeup = asyncio.Event()

    def loops(self) -> list[Loop]:
        return [
            Loop("Checking queues", self.check_queues, kind="core", due=[ON_USE, self._has_queues_to_check]),
            Loop("Saving poll data", self.save_poll_data, kind="core", due=[ON_USE, self._has_polls_to_save]),
            Loop("Admitting system tasks", self.admit_system_tasks, self._admissions_wakeup, due=due.ADMISSIONS),
        ]

    async def poll(
        self, task_type: str, domain: str | None, worker_id: str | None, count: int, seconds: float, gone: ClientGone
    ) -> list[TaskView]:
        if violations := [*check_name("taskType", task_type), *check_name("domain", domain, required=False)]:
            raise Invalid(violations)
        worker_id = worker_id and storable(worker_id)
        if (limits := request_limits.get()).task_types is not None:
            limits.require_task_type(task_type)
        key = task_type, domain or ""
        self._recent_polls[key], self._polled_at[key] = worker_id, time.monotonic()
        if count < 1:
            return []
        waiter = Waiter(worker_id, min(count, MAX_TASKS_PER_POLL))
        queue = queue_name(task_type, domain)
        # The type `a:b` shares its queue with the type `b` in the domain `a`.
        if limits.workflows is not None or (limits.task_types is not None and ":" in task_type):
            return await self._hand_over(await self._claim_within(limits, queue, waiter, seconds, gone), gone)
        return await self._hand_over(await self._polls.wait(queue, waiter, seconds), gone)

    async def _claim_within(
        self, limits: Limits, queue: str, wanted: Waiter, seconds: float, gone: ClientGone
    ) -> list[Claimed]:
        """Find the tasks with a search and then claim them by id, so that no commit reads past the other tasks."""
        loop = asyncio.get_running_loop()
        name, deadline = f"{CHOSEN_PREFIX}{queue}{limits}", loop.time() + seconds
        while True:
            try:
                async with self._database.searching() as connection:
                    task_ids = await first_ready(connection, queue, limits, wanted.count + _SPARE_TASKS)
            except Invalid:
                raise Unavailable("The search of the queue for this caller's workflows took too long.") from None
            waiter = Waiter(wanted.worker_id, wanted.count, task_ids=task_ids)
            claimed = await self._polls.wait(name, waiter, 0) if task_ids else []
            if claimed or gone() or loop.time() >= deadline:
                return claimed
            await asyncio.sleep(min(_LOOK_SECONDS, deadline - loop.time()))

    async def report(self, result: TaskResult) -> None:
        await self._submit(result)

    async def report_and_poll(self, result: TaskResult, gone: ClientGone) -> list[TaskView]:
        if request_limits.get().workflows is not None:
            # The queue's next task may belong to any workflow. The worker polls for its own.
            await self.report(result)
            return []
        next_poll = NextPoll(result.worker_id and storable(result.worker_id))
        claimed = await self._submit(result, next_poll)
        for each in claimed:
            key = each.task.task_type, each.task.domain or ""
            self._recent_polls[key], self._polled_at[key] = next_poll.worker_id, time.monotonic()
        # The result has been stored, so the worker must not be told that its call failed.
        try:
            return await self._hand_over(claimed, gone)
        except (Undecryptable, Unavailable, Full):
            return []

    async def _submit(self, result: TaskResult, next_poll: NextPoll | None = None) -> Any:
        """Send a result to the run that owns its task. The run that the result names is tried first, to save a read."""
        command = _update(result)
        try:
            return await self._commands.submit(result.workflow_instance_id, command, next_poll=next_poll)
        except NotFound:
            run_id = await run_of_task(self._database, result.task_id)
            if run_id is None or run_id == result.workflow_instance_id:
                raise
        return await self._commands.submit(run_id, command, next_poll=next_poll)

    async def _hand_over(self, claimed: list[Claimed], gone: ClientGone) -> list[TaskView]:
        if claimed and gone():
            for each in claimed:
                self._release(each)
            return []
        ready, failures = [], []
        refusal: Exception | None = None
        outage: Unavailable | None = None
        task_types = request_limits.get().task_types
        for each in claimed:
            if task_types is not None and not allows(task_types, each.task.task_type):
                self._release(each)
                continue
            try:
                view = self._view(each)
                given, output = each.task.input, each.task.output
                if not (given.is_plain and output.is_plain) and (given.holds_large_values or output.holds_large_values):
                    await self._check_large_values(each.task, view, outage)
                ready.append((each, view))
            except (Undecryptable, Full) as error:
                self._release(each)
                refusal = error
            except Unavailable as error:
                self._release(each, _BLOB_STORE_DELAY_SECONDS)
                refusal = outage = error
            except (MissingSetting, ExpressionTooLarge, Unreadable) as error:
                failures.append(self._fail(each.task, str(error)))
        if failures:
            await asyncio.gather(*failures)
        # Waiting for the blob store may have taken longer than the worker waits.
        if ready and gone():
            for each, _ in ready:
                self._release(each)
            return []
        if refusal and not ready:
            raise refusal
        return [view for _, view in ready]

    async def _check_large_values(self, task: Task, view: TaskView, outage: Unavailable | None) -> None:
        """Find out now whether they can be sent, while the task can still be requeued or failed.

        After an `outage` the store is not asked again, so that one poll waits for at most one timeout.
        """
        with self._showing.payloads.noting_outage(task.execution_id):
            if outage:
                raise outage
            view.input_data = Raw(await self._showing.for_worker(bytes(view.input_data)))
            view.output_data = Raw(await self._showing.for_worker(bytes(view.output_data)))

    def _release(self, claimed: Claimed, delay_seconds: int = 0) -> None:
        """Requeue a task that no worker will receive, so that it need not wait for its response timeout."""
        task = claimed.task
        self._commands.post(task.execution_id, Release(task.id, task.generation, task.poll_count, delay_seconds))

    async def _fail(self, task: Task, reason: str) -> None:
        """Fail a task whose input cannot be resolved.

        If this command is refused, the response timeout fails the task.
        """
        result = TaskResult(status="FAILED", reason_for_incompletion=reason)
        with contextlib.suppress(PodiumError):
            await self._commands.send(task.execution_id, UpdateTask(task.id, result))

    def _view(self, claimed: Claimed) -> TaskView:
        """Build the task that the worker receives. No other copy has its secrets filled in."""
        task, step, run = claimed
        view, secrets, env = task_view(task, step, run), self._vault.secrets, self._vault.env
        if uses := secret_uses(task):
            view.input_data = Raw(encode(reveal(read_literally(task.input.text), uses, secrets)))
        # After a callback, a worker continues from its own earlier output, so that needs its secrets too.
        if task.output.may_hold_secrets:
            view.output_data = Raw(encode(filled(task.output.value, secrets)))
        if step.trusts_definition and (names := step.definition.runtime_metadata):
            found = {name: secrets.get(name, env.get(ENV_PREFIX + name)) for name in names}
            view.runtime_metadata = {name: value for name, value in found.items() if value is not None} or None
        return view

    def mark_ready(self, names: Collection[str]) -> None:
        self._polls.mark_ready(names)
        if any(name.startswith(ADMISSION_PREFIX) for name in names):
            self._admissions_wakeup.set()

    async def check_queues(self) -> None:
        """Find the tasks that a lost notification or an expired limit left waiting.

        One query serves every open poll.
        """
        ready: list[str] = []
        if empty := self._polls.empty_queues():
            async with self._database.reading() as connection:
                self._polls.mark_ready(ready := await queues.with_ready_tasks(connection, empty))
        self._has_ready_tasks = bool(ready)

    def _has_queues_to_check(self) -> bool:
        return self._has_ready_tasks or self._polls.has_unchecked_queues

    def _has_polls_to_save(self) -> bool:
        if not self._polled_at:
            return False
        now = time.monotonic()
        is_needed_elsewhere = now >= self._saved_at + _DOMAIN_SAVE_SECONDS and not self._is_alone()
        return now >= self._saved_at + _IDLE_SAVE_SECONDS or any(
            key not in self._last_saved or (key[1] and (is_needed_elsewhere or now > at + _DOMAIN_UNSAVED_SECONDS))
            for key, at in self._polled_at.items()
        )

    async def save_poll_data(self) -> None:
        if saving := dict(self._polled_at):
            now = time.monotonic()
            # A poll that is saved promptly gets the time of its saving.
            polls = {
                key: (self._recent_polls[key], round((now - at) * 1000) if now > at + _DOMAIN_SAVE_SECONDS else 0)
                for key, at in saving.items()
            }
            async with self._database.transaction() as connection:
                await queues.save_poll_data(connection, polls)
            self._last_saved, self._saved_at = saving.keys(), now
            for key, at in saving.items():
                # A worker may have polled again meanwhile.
                if self._polled_at.get(key) == at:
                    del self._polled_at[key], self._recent_polls[key]

    async def admit_system_tasks(self) -> float | None:
        """Claim, as a worker would, the system tasks that wait under a limit. Claiming such a task starts it."""
        async with self._database.reading() as connection:
            names = await queues.admission_queues(connection)
        waiters = {name: Waiter(None, _ADMISSIONS_PER_CLAIM) for name in names}
        await asyncio.gather(*(self._polls.wait(name, waiter, 0) for name, waiter in waiters.items()))
        return 0 if any(each.was_cut_short or len(each.claimed) == each.count for each in waiters.values()) else None


def _update(result: TaskResult) -> UpdateTask:
    given = result.workflow_instance_id, result.task_id, result.status or result.extend_lease
    if not all(given):
        named = zip(("workflowInstanceId", "taskId", "status"), given, strict=True)
        raise Invalid([Violation(path, "is required") for path, value in named if not value])
    if not is_id(result.task_id):
        raise no_such_task(result.task_id)
    return UpdateTask(result.task_id, result)
