"""What a running task may read of its own run: its definition, and the tasks that finished before it was scheduled."""

import asyncio
from collections.abc import Collection

from podium_engine.definitions.steps import Plan, step_of
from podium_engine.expressions.secrets.references import as_shown
from podium_engine.features.earlier_tasks import queries
from podium_engine.model.errors import NotFound, TooLarge
from podium_engine.model.jobs import TaskRecord
from podium_engine.model.large.pointers import size_in_blobs
from podium_engine.model.large.reading import inlined
from podium_engine.model.loops import enclosing_paths
from podium_engine.model.payload import MAX_PAYLOAD_BYTES, JsonObject, Payload
from podium_engine.model.records import Task
from podium_engine.runtime.payloads.service import Payloads
from podium_engine.runtime.plans import Plans
from podium_engine.store import reading
from podium_engine.store.database import Connection, Database

MAX_TASKS = 1000


class EarlierTasks:
    def __init__(self, database: Database, plans: Plans, payloads: Payloads) -> None:
        self._database = database
        self._plans = plans
        self._payloads = payloads

    async def own(self, task_id: str) -> TaskRecord:
        async with self._database.reading() as connection:
            task, plan = await self._task_and_plan(connection, task_id)
        return await self._record(task, plan)

    async def before(self, task_id: str, references: Collection[str], types: Collection[str]) -> list[TaskRecord]:
        """Of a FOR_EACH's body, a task sees only its own item."""
        async with self._database.reading() as connection:
            task, plan = await self._task_and_plan(connection, task_id)
            refs = {*references, *(ref for ref, step in plan.steps.items() if step.task.type in types)}
            items = list(enclosing_paths(task.item_path))
            places = [(path, ref) for ref in refs for path in _paths(ref, plan, items)]
            found = await queries.finished_before(connection, task, places, MAX_TASKS + 1)
            _check_size(len(found), sum(size for _, size in found))
            tasks = await reading.tasks_by_id(connection, [each for each, _ in found])
        texts = [payload.text for each in tasks for payload in (each.input, each.output)]
        _check_size(len(tasks), sum(len(text) + size_in_blobs(text) for text in texts))
        return [await self._record(each, plan) for each in tasks]

    async def _task_and_plan(self, connection: Connection, task_id: str) -> tuple[Task, Plan]:
        task = await reading.task(connection, task_id)
        if not (task and (run := await reading.execution(connection, task.execution_id))):
            raise NotFound("The task no longer exists.")
        return task, await self._plans.one(connection, run.snapshot_hash)

    async def _record(self, task: Task, plan: Plan) -> TaskRecord:
        step = step_of(task, plan)
        given = {name: value for name, value in step.task.input_parameters.items() if value is not None}
        written = None if task.fragment else as_shown(step.definition.input_template | given)
        task_input, output = await self._value(task.input), await self._value(task.output)
        return TaskRecord(task.ref, task.def_name, step.task.type, task.seq, task_input, output, written)

    async def _value(self, payload: Payload) -> JsonObject:
        async def read() -> JsonObject:
            value: JsonObject = payload.value if payload.is_plain else as_shown(inlined(payload.value))
            return value

        # Decoding a whole conversation at once would hold the event loop.
        await asyncio.sleep(0)
        return await self._payloads.fetching(read)


def _paths(ref: str, plan: Plan, items: list[str]) -> list[str | None]:
    """Return the items in which to look for a reference. None stands for outside them all."""
    if ref in plan.item_refs:
        return [*items]
    return [*items[:1]] if items and ref not in plan.steps else [None]


def _check_size(count: int, size: int) -> None:
    if count > MAX_TASKS or size > MAX_PAYLOAD_BYTES:
        raise TooLarge(f"They are more than {MAX_TASKS} tasks, or {MAX_PAYLOAD_BYTES} bytes of inputs and outputs.")
