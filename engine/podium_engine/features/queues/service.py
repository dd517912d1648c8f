"""Inspecting task queues and acting on their tasks. Each task is changed by a command to its run."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection

from podium_engine.features.queues import backlog_queries, task_queries
from podium_engine.features.queues.backlog_queries import QueueCounts
from podium_engine.features.queues.model import PauseView, PollData, QueueView
from podium_engine.features.workers.service import Workers
from podium_engine.model.access.limits import allows
from podium_engine.model.commands import Command, Purge, Requeue, Wake
from podium_engine.model.errors import Full, Unavailable, no_such_workflow
from podium_engine.model.records import is_id, queue_name
from podium_engine.runtime.commands import Commands, request_limits
from podium_engine.store import pauses, queues
from podium_engine.store.database import Database
from podium_engine.store.statements import Row


class TaskQueues:
    def __init__(self, database: Database, commands: Commands, workers: Workers) -> None:
        self._database = database
        self._commands = commands
        self._workers = workers

    async def counts(self, names: Collection[str]) -> dict[str, QueueCounts]:
        """Return the counts of the named queues. A queue with no open task is left out."""
        async with backlog_queries.counting(self._database) as connection:
            return await backlog_queries.task_queues(connection, names)

    async def all(self) -> dict[str, QueueView]:
        """Return every queue that has an open task, has been polled or is paused, by name."""
        await self._workers.save_poll_data()
        async with backlog_queries.counting(self._database) as connection:
            busy = await backlog_queries.task_queues(connection)
            polls = {queue_name(poll.task_type, poll.domain): poll for poll in await queues.last_polls(connection)}
            paused = await pauses.read(connection)
            held = await backlog_queries.held_system_tasks(connection, paused)
        for name in paused.in_force.keys() - busy.keys() - polls.keys():
            busy[name] = QueueCounts(paused.in_force[name].name, paused.in_force[name].domain or "")
        views = {}
        for name in sorted(busy.keys() | polls.keys()):
            queue = busy.get(name) or QueueCounts(polls[name].task_type, polls[name].domain)
            views[name] = view = QueueView(
                queue.task_type, queue.ready, queue.delayed, queue.running, queue.oldest_age_ms, queue.domain or None
            )
            if poll := polls.get(name):
                view.last_poll_time, view.last_worker_id = poll.polled_at, poll.worker_id
            if pause := paused.of_worker_queue(queue.task_type, queue.domain):
                view.paused, view.pause, view.held_system_tasks = True, PauseView.of(pause), held[name]
        return {name: view for name, view in views.items() if allows(request_limits.get().task_types, view.task_type)}

    async def poll_data(self, task_type: str | None) -> list[PollData]:
        # A client that has just polled this server expects to see its poll.
        await self._workers.save_poll_data()
        async with backlog_queries.counting(self._database) as connection:
            polls = await queues.last_polls(connection, task_type)
        polls = [poll for poll in polls if allows(request_limits.get().task_types, poll.task_type)]
        return [PollData(poll.task_type, poll.polled_at, poll.domain or None, poll.worker_id) for poll in polls]

    async def open_task_ids(self, name: str, start: int, count: int) -> list[str]:
        """Return a page of the open tasks with this type or name, oldest first."""
        async with backlog_queries.counting(self._database) as connection:
            return await task_queries.of_type(connection, name, start, count, request_limits.get())

    async def purge(self, queue: str, reason: str) -> int:
        """Fail the tasks that are in the queue now, and return their number."""
        return await self._for_each(
            task_queries.in_queue(self._database, queue), lambda task_id: Purge(task_id, reason)
        )

    async def requeue(self, task_type: str) -> int:
        """Make the delayed tasks of a type due now, and return their number."""
        return await self._for_each(task_queries.delayed(self._database, task_type), Requeue)

    async def review(self, run_id: str) -> bool:
        """Recompute a run's deadlines and queue rows, and advance it. Return whether a queue row was missing."""
        if not is_id(run_id):
            raise no_such_workflow(run_id)
        async with self._database.reading() as connection:
            has_row = await task_queries.of_run(connection, run_id)
        await self._commands.submit(run_id, Wake(tuple(has_row)))
        return not all(has_row.values())

    async def _for_each(self, pages: AsyncIterator[list[Row]], command: Callable[[str], Command]) -> int:
        """Send a command for each task, one page at a time, so that workers' commands can commit between pages."""
        done = 0
        try:
            async for page in pages:
                sent = (self._commands.submit(run_id, command(task_id)) for run_id, task_id in page)
                results = await asyncio.gather(*sent, return_exceptions=True)
                done += results.count(True)
                for result in results:
                    # Any other error concerns one run: it was removed, or has a fault that the commit loop has logged.
                    if isinstance(result, Unavailable | Full):
                        raise result
        except (Unavailable, Full) as error:
            raise Unavailable(f"Stopped after {done} tasks; ask again for the rest. {error}") from error
        return done
