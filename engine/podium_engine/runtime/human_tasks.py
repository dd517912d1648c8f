"""The open HUMAN tasks of every run."""

from msgspec import UNSET, Raw

from podium_engine.model.overview import HumanTask
from podium_engine.model.records import UNREAD, Task
from podium_engine.model.search import SearchResult
from podium_engine.runtime.engine import Engine
from podium_engine.runtime.queries import mask_for
from podium_engine.store import backlog, overview
from podium_engine.store.pages import Page

MAX_PAGE_SIZE = 100
MAX_INPUT_BYTES = 100_000


async def page(engine: Engine, name: str | None, start: int, size: int) -> SearchResult[HumanTask]:
    views = []
    async with backlog.counting(engine.database) as connection:
        total, rows = await overview.human_tasks(connection, name, start, size)
        found = await Page(Task, MAX_INPUT_BYTES).load(connection, [row.task_id for row in rows])
        runs = await overview.briefs(connection, {each.record.execution_id for each in found})
        for row, (task, _, _) in zip(rows, found, strict=True):
            run = runs[task.execution_id]
            plan = (await engine.plans.get(connection, [run.snapshot_hash]))[run.snapshot_hash]
            mask, step = await mask_for(connection, plan, task.execution_id, [task]), plan.steps.get(task.ref)
            view = HumanTask(
                task_id=task.id,
                task_reference_name=task.name,
                task_def_name=task.def_name,
                workflow_id=task.execution_id,
                workflow_type=run.name,
                workflow_version=run.version,
                workflow_status=run.status,
                scheduled_time=task.scheduled_at,
                description=step.task.description if step else None,
                correlation_id=run.correlation_id,
                timeout_time=row.wake_at,
                input_data=UNSET if task.input == UNREAD else Raw(mask.payload(task.input).encode()),
            )
            views.append(view)
    return SearchResult(total, views)
