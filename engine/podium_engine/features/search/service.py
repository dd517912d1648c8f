"""Searching for runs and tasks, and looking them up by correlation id, name or run.

Hits are found and loaded in one transaction, so each is shown as it was when it matched.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from podium_engine.features.runs import queries as page_queries
from podium_engine.features.runs.queries import Page, Sized
from podium_engine.features.runs.reader import Reader, Reads
from podium_engine.features.runs.spool import Spool
from podium_engine.features.runs.writing import LATER, ShownTask, around, show_tasks, write_run, write_task
from podium_engine.features.search import index_queries, queries
from podium_engine.features.search.backfill import Backfills
from podium_engine.features.search.model import IndexedFieldView, Search, SearchResult, Term
from podium_engine.model.access.limits import Limits, Patterns
from podium_engine.model.errors import Invalid, no_such_workflow
from podium_engine.model.payload import encode
from podium_engine.model.records import Execution, Task, is_id
from podium_engine.model.wire import name_problem
from podium_engine.runtime.plans import Plans
from podium_engine.store.database import Connection, Database
from podium_engine.views.masking import Mask
from podium_engine.views.responses import Summary, TaskSummary, TaskView, WorkflowSummary
from podium_engine.views.summaries import MAX_SUMMARY_PAYLOAD, task_summary, workflow_summary

MAX_RESPONSE_BYTES = 64 * 1024 * 1024
MAX_RUNNING_IDS = 500_000
# The total size allowed for the payloads in one page of summaries.
_SUMMARY_PAYLOAD_BYTES = 16_000_000

_SMALLER_PAGE = "Ask for a smaller page."
_FEWER_RUNS = "Leave out the tasks or the closed runs, or page through /api/workflow/search."


class _SizeBudget:
    """Refuses a response that would be too large, before it is loaded. A single run or task is always allowed."""

    def __init__(self, count: int, advice: str) -> None:
        self._count = count
        self._advice = advice
        self._spent = 0

    def spend(self, sizes: Iterable[int]) -> None:
        self._spent += sum(sizes)
        self.check(self._spent)

    def check(self, size: int) -> None:
        if size > MAX_RESPONSE_BYTES and self._count > 1:
            raise Invalid.at("", f"The response would be larger than {MAX_RESPONSE_BYTES} bytes. {self._advice}")


class Searches:
    def __init__(self, database: Database, plans: Plans, reads: Reads, backfills: Backfills) -> None:
        self._backfills = backfills
        self._database = database
        self._plans = plans
        self._reads = reads

    async def wait_for_index(self, terms: Sequence[Term]) -> None:
        """Finish a small backfill that would make a search with these terms fail. Call it outside any transaction."""
        if index_queries.uses_index(terms):
            async with self._database.searching() as connection:
                unfinished = await index_queries.unfinished(connection, terms)
            await self._backfills.catch_up({each.name for each in unfinished})

    async def indexed_fields(
        self, name: str | None, start: int, size: int, workflows: Patterns
    ) -> SearchResult[IndexedFieldView]:
        async with self._database.searching() as connection:
            return await index_queries.page_of_fields(connection, name, start, size, workflows)

    async def workflow_summaries(self, search: Search, *, by_tasks: bool = False) -> SearchResult[WorkflowSummary]:
        await self.wait_for_index(search.terms)
        async with self._database.searching() as connection:
            total, ids = await _find_workflows(connection, search, by_tasks)
            page, summaries, reader = Page(Execution, _longest_payload(ids)), [], Reader(connection)
            _SizeBudget(len(ids), _SMALLER_PAGE).spend((await page.weights(connection, ids)).values())
            for found in await page.load(connection, ids):
                run = found.record
                # One at a time, since every hit may have a large definition of its own.
                plan = await self._plans.one(connection, run.snapshot_hash)
                mask = await reader.mask(plan, run.id, [run])
                summaries.append(workflow_summary(run, plan.definition, mask))
                _add_sizes(summaries[-1], found, mask)
                await reader.pause()
        return SearchResult(total, summaries)

    async def workflows(self, search: Search, *, by_tasks: bool = False) -> Spool:
        """Search for whole runs. As in Conductor, they come without their tasks."""
        await self.wait_for_index(search.terms)

        async def write(reader: Reader, out: Spool) -> None:
            total, ids = await _find_workflows(reader.connection, search, by_tasks)
            budget = _SizeBudget(len(ids), _SMALLER_PAGE)
            runs = await _load_runs(reader.connection, ids, budget, include_tasks=False)
            async with around(out, SearchResult(total, [LATER])):
                await self._write_runs(reader, out, runs, budget, include_tasks=False)

        return await self._reads.spooled(write, _SMALLER_PAGE, is_search=True)

    async def task_summaries(self, search: Search) -> SearchResult[TaskSummary]:
        await self.wait_for_index(search.terms)
        async with self._database.searching() as connection:
            total, ids = await queries.find_tasks(connection, search)
            page, summaries, reader = Page(Task, _longest_payload(ids)), {}, Reader(connection)
            _SizeBudget(len(ids), _SMALLER_PAGE).spend((await page.weights(connection, ids)).values())
            by_run = _by_run(await page.load(connection, ids))
            for run_id, run in (await page_queries.headers(connection, by_run)).items():
                plan = await self._plans.one(connection, run.snapshot_hash)
                mask = await reader.mask(plan, run_id, [found.record for found in by_run[run_id]])
                for found in by_run[run_id]:
                    summaries[found.record.id] = summary = task_summary(found.record, run, mask)
                    _add_sizes(summary, found, mask)
                    await reader.pause()
        return SearchResult(total, [summaries[each] for each in ids])

    async def tasks(self, search: Search) -> Spool:
        await self.wait_for_index(search.terms)

        async def write(reader: Reader, out: Spool) -> None:
            await self._write_tasks(reader, out, *await queries.find_tasks(reader.connection, search))

        return await self._reads.spooled(write, _SMALLER_PAGE, is_search=True)

    async def tasks_of(self, run_id: str, statuses: Collection[str], start: int, size: int) -> Spool:
        async def write(reader: Reader, out: Spool) -> None:
            if not (is_id(run_id) and await page_queries.header(reader.connection, run_id)):
                raise no_such_workflow(run_id)
            total, ids = await page_queries.page_of_tasks(reader.connection, run_id, statuses, start, size)
            await self._write_tasks(reader, out, total, ids)

        return await self._reads.spooled(write, _SMALLER_PAGE, is_search=True)

    async def correlated(
        self,
        names: Iterable[str],
        correlation_ids: str | Iterable[str],
        limits: Limits,
        *,
        include_closed: bool,
        include_tasks: bool,
    ) -> Spool:
        """Return the runs of these workflows, oldest first: a list for one correlation id, or an object of lists."""
        is_one = isinstance(correlation_ids, str)
        wanted = [correlation_ids] if isinstance(correlation_ids, str) else correlation_ids
        # One more than could ever fit, so that an oversized response is refused and not truncated.
        limit = MAX_RESPONSE_BYTES // page_queries.ROW_BYTES + 1

        async def write(reader: Reader, out: Spool) -> None:
            by_id: dict[str, list[Execution]] = {each: [] for each in wanted}
            ids = await queries.find_correlated(
                reader.connection,
                _storable(names),
                _storable(by_id),
                closed_too=include_closed,
                limit=limit,
                limits=limits,
            )
            budget = _SizeBudget(len(ids), _FEWER_RUNS)
            for run in await _load_runs(reader.connection, ids, budget, include_tasks=include_tasks):
                by_id[run.correlation_id or ""].append(run)
            await out.write(b"" if is_one else b"{")
            for index, (correlation_id, runs) in enumerate(by_id.items()):
                await out.write(b"[" if is_one else b"%s%s:[" % (b"," if index else b"", encode(correlation_id)))
                await self._write_runs(reader, out, runs, budget, include_tasks=include_tasks)
                await out.write(b"]")
            await out.write(b"" if is_one else b"}")

        return await self._reads.spooled(write, _FEWER_RUNS, is_search=True)

    async def running(self, name: str, version: int, start: int, end: int, limits: Limits) -> list[str]:
        if name_problem(name):
            return []
        async with self._database.searching() as connection:
            ids = await queries.find_running(connection, name, version, start, end, MAX_RUNNING_IDS + 1, limits)
        if len(ids) > MAX_RUNNING_IDS:
            raise Invalid.at("", f"More than {MAX_RUNNING_IDS} runs are open. Give a startTime and an endTime.")
        return ids

    async def _write_runs(
        self, reader: Reader, out: Spool, runs: Sequence[Execution], budget: _SizeBudget, *, include_tasks: bool
    ) -> None:
        for index, run in enumerate(runs):
            plan = await self._plans.one(reader.connection, run.snapshot_hash)
            mask = await (reader.whole_mask(plan, run, out) if include_tasks else reader.mask(plan, run.id, [run]))
            await out.write(b"," if index else b"")
            await write_run(reader, out, run, plan, mask, include_tasks=include_tasks)
            budget.check(out.size)

    async def _write_tasks(self, reader: Reader, out: Spool, total: int, ids: Sequence[str]) -> None:
        connection, page, budget = reader.connection, Page(Task), _SizeBudget(len(ids), _SMALLER_PAGE)
        budget.spend((await page.weights(connection, ids)).values())
        by_run, shown = _by_run(await page.load(connection, ids)), dict[str, ShownTask]()
        for run_id, run in (await page_queries.headers(connection, by_run)).items():
            plan = await self._plans.one(connection, run.snapshot_hash)
            for each in await show_tasks(reader, run, plan, [found.record for found in by_run.pop(run_id)]):
                shown[each.view.task_id] = each
                budget.spend([_definition_bytes(each.view)])
        async with around(out, SearchResult(total, [LATER])):
            for index, task_id in enumerate(ids):
                await out.write(b"," if index else b"")
                await write_task(reader, out, shown.pop(task_id))
                budget.check(out.size)


async def _load_runs(
    connection: Connection, ids: Sequence[str], budget: _SizeBudget, *, include_tasks: bool
) -> list[Execution]:
    page = Page(Execution)
    budget.spend((await page.weights(connection, ids)).values())
    if include_tasks and len(ids) > 1:
        budget.spend((await Page(Task).weights(connection, ids, per_run=True)).values())
    return [found.record for found in await page.load(connection, ids)]


async def _find_workflows(connection: Connection, search: Search, by_tasks: bool) -> tuple[int, list[str]]:
    return await (queries.find_workflows_by_tasks if by_tasks else queries.find_workflows)(connection, search)


def _longest_payload(ids: Sequence[str]) -> int:
    return min(MAX_SUMMARY_PAYLOAD, _SUMMARY_PAYLOAD_BYTES // (2 * len(ids) or 1))


def _add_sizes(summary: Summary, found: Sized[Execution] | Sized[Task], mask: Mask) -> None:
    """Add the sizes of payloads that were too large to load, unless that would reveal the length of a masked value."""
    if not mask:
        summary.input_size = summary.input_size or found.input_size
        summary.output_size = summary.output_size or found.output_size


def _by_run(tasks: Iterable[Sized[Task]]) -> dict[str, list[Sized[Task]]]:
    by_run = defaultdict(list)
    for found in tasks:
        by_run[found.record.execution_id].append(found)
    return by_run


def _definition_bytes(view: TaskView) -> int:
    return len(view.workflow_task) + len(view.task_definition)


def _storable(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name_problem(name)]
