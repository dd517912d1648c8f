"""Writing runs, tasks and logs as JSON, a piece at a time."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from msgspec import Raw

from podium_engine.definitions.steps import Plan, step_of
from podium_engine.features.runs import queries
from podium_engine.features.runs.reader import Reader, slices
from podium_engine.features.runs.spool import Spool
from podium_engine.model.payload import encode
from podium_engine.model.records import Execution, RunHeader, Task
from podium_engine.model.secret_text import read_literally
from podium_engine.store import task_logs
from podium_engine.views.loop_output import is_partial
from podium_engine.views.masking import Mask
from podium_engine.views.responses import LogView, TaskView, WorkflowView
from podium_engine.views.runs import task_view, workflow_view

# Stands for the part of a value that is written later. JSON cannot hold this byte unescaped.
_PLACEHOLDER = b"\0"
LATER: Any = Raw(_PLACEHOLDER)
_LOG_VIEW_BYTES = 200


class ShownTask(NamedTuple):
    view: TaskView
    # For a loop whose output is built as it is written, its record and the mask for that output.
    loop: tuple[Task, Mask] | None


def as_it_is(view: object) -> object:
    return view


@asynccontextmanager
async def around(out: Spool, value: object) -> AsyncIterator[None]:
    """Write `value`, with whatever the block writes in the place of `LATER`."""
    before, _, after = encode(value).partition(_PLACEHOLDER)
    await out.write(before)
    yield
    await out.write(after)


async def write_run(
    reader: Reader,
    out: Spool,
    execution: Execution,
    plan: Plan,
    mask: Mask,
    *,
    include_tasks: bool,
    wrap: Callable[[WorkflowView], object] = as_it_is,
) -> None:
    view = await reader.compute(mask.hiding_workflow(workflow_view(execution, plan, [])))
    view.tasks = [LATER]
    await reader.pause()
    async with around(out, wrap(view)):
        if include_tasks:
            separator = b""
            async for task in reader.tasks(queries.all_tasks(execution.id), out):
                await out.write(separator)
                await write_task(reader, out, await _show(reader, execution, plan, mask, task))
                separator = b","


async def show_tasks(reader: Reader, run: RunHeader, plan: Plan, tasks: Sequence[Task]) -> list[ShownTask]:
    """Return the masked views of some tasks of one run."""
    run_id = tasks[0].execution_id
    # A loop's output is that of its body, which may hold a reason.
    mask = await (reader.whole_mask(plan, run_id) if any(map(is_partial, tasks)) else reader.mask(plan, run_id, tasks))
    return [await _show(reader, run, plan, mask, task) for task in tasks]


async def _show(reader: Reader, run: Execution | RunHeader, plan: Plan, mask: Mask, task: Task) -> ShownTask:
    await reader.pause()
    view = await reader.compute(mask.hiding_task(task_view(task, step_of(task, plan), run)))
    if not is_partial(task):
        return ShownTask(view, None)
    view.output_data = LATER
    return ShownTask(view, (task, mask))


async def write_task(
    reader: Reader, out: Spool, shown: ShownTask, wrap: Callable[[TaskView], object] = as_it_is
) -> None:
    await reader.pause()
    if shown.loop:
        async with around(out, wrap(shown.view)):
            await _write_loop_output(reader, out, *shown.loop)
    else:
        await out.write(encode(wrap(shown.view)))


async def _write_loop_output(reader: Reader, out: Spool, loop: Task, mask: Mask) -> None:
    """Write what `views.loop_output.with_iterations` returns, holding one iteration at a time."""
    separator = b""

    async def write_members(members: dict[str, Any]) -> None:
        nonlocal separator
        if members:
            await out.write(separator + (await reader.compute(mask.hiding_json(encode(members))))[1:-1])
            separator = b","

    await out.write(b"{")
    await write_members({key: value for key, value in read_literally(loop.output.shown).items() if not key.isdigit()})
    iteration: dict[str, dict[str, Raw]] = {}
    async for task in reader.tasks(queries.body_of(loop), out):
        if (number := str(task.iteration)) not in iteration:
            await write_members(iteration)
            iteration = {number: {}}
        iteration[number][task.ref] = Raw(task.output.shown)
    await write_members(iteration)
    await out.write(b"}")


async def write_logs(reader: Reader, out: Spool, lines: Sequence[task_logs.LineSize], mask: Mask) -> None:
    """Write these lines as a JSON list."""
    reader.count(sum(line.size for line in lines))
    separator = b""
    await out.write(b"[")
    for line_ids in slices((line.id, line.size + _LOG_VIEW_BYTES) for line in lines):
        for line in await task_logs.by_id(reader.connection, line_ids):
            text = await reader.compute(mask.hiding_text(line.text))
            await out.write(separator + encode(LogView(text, line.task_id, line.created_at)))
            await reader.pause()
            separator = b","
    await out.write(b"]")
