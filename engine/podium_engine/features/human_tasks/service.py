"""Listing, reading and answering HUMAN tasks. Everything that is shown is masked like the task's run."""

import asyncio
from contextlib import suppress

from msgspec import Raw

from podium_engine.decider.attempts.answering import TooLate, answered_key
from podium_engine.definitions.human.state import ANSWER_MEMBER, state_of
from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.steps import step_of
from podium_engine.features.human_tasks import ancestry, queries, views
from podium_engine.features.human_tasks.ancestry import Earlier, Level
from podium_engine.features.human_tasks.consequences import Place, consequences_of
from podium_engine.features.human_tasks.model import (
    AlreadyDecided,
    Answered,
    AnswerRequest,
    Decision,
    Discarded,
    Filter,
    HumanTask,
    HumanTaskDetails,
    Outcome,
    TaskDiscarded,
)
from podium_engine.features.queues import backlog_queries
from podium_engine.features.runs.queries import Page
from podium_engine.features.runs.reader import Reader, Reads
from podium_engine.features.runs.service import find_task, run_of_task
from podium_engine.features.search.model import SearchResult
from podium_engine.model.commands import AnswerTask, Person
from podium_engine.model.errors import Forbidden, NotFound, no_such_task
from podium_engine.model.payload import JsonObject, decode, encode, iso_time, to_text
from podium_engine.model.records import Task
from podium_engine.model.secret_text import read_literally
from podium_engine.runtime.commands import Commands
from podium_engine.runtime.payloads.showing import without_large_values
from podium_engine.runtime.plans import UNREADABLE, Plans
from podium_engine.store import pauses, receipts
from podium_engine.store.database import Connection, Database
from podium_engine.views.masking import Mask

MAX_LISTED_INPUT_BYTES = 100_000
MAX_EARLIER = 10
_MAX_QUOTED_LENGTH = 500
_LISTED = Page(Task, MAX_LISTED_INPUT_BYTES)


class HumanTasks:
    def __init__(self, database: Database, commands: Commands, plans: Plans, reads: Reads) -> None:
        self._database = database
        self._commands = commands
        self._plans = plans
        self._reads = reads

    async def page(self, wanted: Filter, start: int, size: int, person: Person | None) -> SearchResult[HumanTask]:
        """`person` is the caller, or None while authentication is off."""
        listed = []
        async with backlog_queries.counting(self._database) as connection:
            find = queries.decided_ids if wanted.is_decided else queries.open_ids
            total, ids = await find(connection, wanted, start, size)
            levels = await ancestry.levels_of(connection, ids)
            queue_pauses, reader = await pauses.read(connection), Reader(connection)
            for task, _, _ in await _LISTED.load(connection, list(levels)):
                view = HumanTask(**views.summary(task, levels[task.id], person))
                # One run that cannot be read must not hide the tasks of all the others.
                with suppress(*UNREADABLE):
                    plan = await self._plans.one(connection, levels[task.id][0].run.snapshot_hash)
                    # A task made by a dynamic fork stores its own step, which `Page` does not load.
                    step = plan.steps.get(task.ref) or step_of(await find_task(connection, task.id), plan)
                    views.describe_step(view, task, step, queue_pauses)
                    if not task.is_open:
                        view.outcome = views.outcome(task, plan)
                    elif task.input.is_loaded:
                        mask = await reader.mask(plan, task.execution_id, [task])
                        view.input_data = Raw(mask.payload(task.input).encode())
                    view.earlier = await self._earlier(connection, levels[task.id], 1) if task.is_open else []
                listed.append(view)
                await reader.pause()
        return SearchResult(total, listed)

    async def one(self, task_id: str, person: Person | None) -> HumanTaskDetails:
        """Return a task, open or ended. `person` is the caller, or None while authentication is off."""

        async def read(reader: Reader) -> tuple[HumanTaskDetails, list[Place]]:
            connection = reader.connection
            task = await find_task(connection, task_id)
            if not spec_of(task.kind).takes_answers:
                raise NotFound(f"The task {task.id} is not a HUMAN task.")
            reader.count(len(task.input.column) + len(task.output.column))
            if not (levels := (await ancestry.levels_of(connection, [task.id])).get(task.id)):
                raise no_such_task(task_id)
            run, shown = levels[0].run, state_of(task).shown
            plan = await self._plans.one(connection, run.snapshot_hash)
            mask, step = await reader.mask(plan, task.execution_id, [task]), step_of(task, plan)
            summary = views.summary(task, levels, person)
            view = HumanTaskDetails(
                **summary,
                input_data=Raw(await reader.compute(mask.hiding_json(task.input.shown.encode()))),
                status=task.status,
                can_answer=task.status == "IN_PROGRESS" and not summary["refusal"],
                form=shown.form,
                output_schema=views.output_schema(step),
                escalate_to=views.assignees_view(shown.escalates_to),
                starters=decode(run.starters or "null"),
                earlier=await self._earlier(connection, levels, MAX_EARLIER),
            )
            views.describe_step(view, task, step, await pauses.read(connection))
            if task.is_open:
                return view, [Place(task, step, plan), *await self._parents_places(reader, levels[1:])]
            view.decision, view.outcome = await _decision(reader, mask, task), views.outcome(task, plan)
            return view, []

        try:
            view, places = await self._reads.run(read)
        except NotFound:
            if known := await self._discarded(task_id):
                raise TaskDiscarded(task_id, known) from None
            raise
        if places:
            view.consequences = await asyncio.to_thread(consequences_of, places, has_form=view.has_form)
        return view

    async def require_assignee(self, task_id: str, person: Person) -> None:
        """Refuse a task that is not assigned to this person or their groups, and that they have not answered."""
        async with self._database.reading() as connection:
            task = await find_task(connection, task_id)
        if spec_of(task.kind).takes_answers:
            state = state_of(task)
            assignees = state.assignees_of(state.settings)
            is_assigned = person.name in assignees.users or not set(person.groups).isdisjoint(assignees.groups)
            if is_assigned or (not task.is_open and task.worker_id == person.name):
                return
        raise Forbidden(f"The task {task_id} is not assigned to {person.name!r} or to one of their groups.")

    async def _parents_places(self, reader: Reader, parents: list[Level]) -> list[Place]:
        places = []
        with suppress(*UNREADABLE):
            for run, attempt in parents:
                task = await find_task(reader.connection, attempt.id)
                reader.count(len(task.input.column) + len(task.output.column))
                plan = await self._plans.one(reader.connection, run.snapshot_hash)
                places.append(Place(task, step_of(task, plan), plan))
        return places

    async def _earlier(self, connection: Connection, levels: list[Level], limit: int) -> list[Outcome]:
        found = await ancestry.earlier_attempts(connection, levels, limit)
        return [outcome for each in found if (outcome := await self._outcome(connection, each))]

    async def _outcome(self, connection: Connection, attempt: Earlier) -> Outcome | None:
        if not (run := (await queries.briefs(connection, [attempt.run_id])).get(attempt.run_id)):
            return None
        with suppress(*UNREADABLE):
            plan = await self._plans.one(connection, run.snapshot_hash)
            if event := attempt.discarding:
                output = await queries.discarded_output(connection, run.id, event, MAX_LISTED_INPUT_BYTES)
                return views.discarded_outcome(attempt, event, output, plan)
            for task, _, _ in await _LISTED.load(connection, [attempt.id]):
                if spec_of(task.kind).takes_answers:
                    return views.outcome(task, plan)
        return None

    async def _discarded(self, task_id: str) -> Discarded | None:
        if not (run_id := await self._run_of(task_id)):
            return None
        async with backlog_queries.counting(self._database) as connection:
            events = await queries.events_naming(connection, run_id, task_id)
            event = next((each for each in events if each.kind == "discarded" and each.task_type == "HUMAN"), None)
            if not (event and event.name):
                return None
            view = Discarded(workflow_id=run_id, replaced_by=await queries.newest_named(connection, run_id, event.name))
            if ancestry.was_decided(event):
                attempt = Earlier(task_id, run_id, event, queries.end_time(event, events))
                view.outcome = await self._outcome(connection, attempt)
            return view

    async def answer(self, task_id: str, given: AnswerRequest, person: Person | None, key: str | None) -> Answered:
        if not (run_id := await self._run_of(task_id)):
            raise no_such_task(task_id)
        command = AnswerTask(
            task_id, given.output, given.comment or None, person, fails=given.status != "COMPLETED", key=key
        )
        try:
            time = await self._commands.submit(run_id, command)
        except TooLate as late:
            task = await self.one(task_id, person)
            assert task.decision, "an ended HUMAN task never reopens under the same id"
            raise AlreadyDecided(f"{late} {_in_words(task, task.decision)}".strip(), task.decision) from None
        name = person.name if person else None
        return Answered(task_id=task_id, workflow_id=run_id, status=given.status, answer_time=time, answered_by=name)

    async def _run_of(self, task_id: str) -> str | None:
        if run_id := await run_of_task(self._database, task_id):
            return run_id
        async with self._database.reading() as connection:
            receipt = await receipts.find(connection, answered_key(task_id))
        return receipt.execution_id if receipt else None


async def _decision(reader: Reader, mask: Mask, task: Task) -> Decision:
    shown = await reader.compute(mask.hiding_json(task.output.shown.encode()))
    output: JsonObject = read_literally(shown.decode())
    record = output.pop(ANSWER_MEMBER, None)
    decision = Decision(status=task.status, output=output, reason=await reader.compute(mask.hiding_reason(task.reason)))
    if isinstance(record, dict):
        decision.answered_by, decision.comment = record.get("answeredBy"), record.get("comment")
        decision.answer_time = task.ended_at
    return decision


def _in_words(task: HumanTaskDetails, decision: Decision) -> str:
    subject = f"The task {task.task_reference_name}"
    output = _shortened(without_large_values(encode(decision.output)).decode())
    if decision.answer_time is None:
        return f"{subject} has already ended as {decision.status}, with the output {output}."
    who = f" by {decision.answered_by!r}" if decision.answered_by else ""
    comment = f" and the comment {_shortened(to_text(decision.comment))}" if decision.comment else ""
    return f"{subject} was already answered{who} at {iso_time(decision.answer_time)}, with {output}{comment}."


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_QUOTED_LENGTH else f"{text[:_MAX_QUOTED_LENGTH]}..."
