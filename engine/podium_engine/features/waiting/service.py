"""Synchronous requests: act on a run, and then wait until it ends or blocks on outside input."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Collection
from typing import Any, NamedTuple

from msgspec.structs import replace

from podium_engine.definitions.registry import spec_of
from podium_engine.model.commands import Signal
from podium_engine.model.errors import NotFound, Unavailable, no_such_workflow
from podium_engine.model.records import is_id
from podium_engine.model.statuses import OPEN_TASK, OPEN_WORKFLOW
from podium_engine.runtime.commands import Commands, request_limits
from podium_engine.runtime.dispatch.watches import Watch, Watches
from podium_engine.store import run_status
from podium_engine.store.access.queries import runs_within
from podium_engine.store.database import Database
from podium_engine.store.run_status import TaskState, Version

_ITERATION_SUFFIX = re.compile(r"(.+?)((?:__[0-9]+)+)")
# Differs from every stored version, so that the periodic check wakes a watch whose first read failed.
_UNREAD = Version("RUNNING", "")

# A tree of runs is read this many runs at a time.
RUNS_AT_ONCE = 200
_PAUSE_SECONDS = 0.001
_REST_SECONDS_PER_RUN = 0.0002
_MAX_REST_SECONDS = 2.0

Refs = Collection[tuple[str, str | None]]


class Outcome(NamedTuple):
    run_id: str
    # The task that ended the wait, in this run or in one of its sub-workflows.
    blocking: TaskState | None = None
    timed_out: bool = False


class _SearchResult(NamedTuple):
    versions: dict[str, Version]
    found: TaskState | None


class Waiting:
    def __init__(self, database: Database, commands: Commands, watches: Watches) -> None:
        self._database = database
        self._commands = commands
        self._watches = watches

    async def signal(self, run_id: str, signal: Signal) -> None:
        """Update the first open WAIT of a run or, failing that, of its sub-workflows."""
        if signal.key and is_id(run_id):
            async with self._database.reading() as connection:
                signal = replace(signal, key_scope=(run_id, await run_status.created_at(connection, run_id) or 0))
        while task := (await self._search(run_id, (), lambda task: spec_of(task.kind).takes_signals)).found:
            if await self._commands.submit(task.run_id, replace(signal, task_id=task.task_id)):
                return
        if not (signal.key and await self._commands.submit(run_id, signal)):
            raise NotFound(
                f"Workflow {run_id} has no open WAIT task, and nor have its sub-workflows. "
                "To reply to a task that has not opened yet, update it by its reference."
            )

    async def after(
        self, act: Callable[[], Awaitable[str]], names: Collection[str], seconds: float, gone: "asyncio.Future[Any]"
    ) -> Outcome:
        """Call `act`, which returns a run's id.

        Wait until that run ends, an untimed WAIT opens, or a named task ends.
        """
        refs: list[tuple[str, str | None]] = [(name, None) for name in names]
        refs += [(split[1], split[2]) for name in names if (split := _ITERATION_SUFFIX.fullmatch(name))]
        deadline = asyncio.get_running_loop().time() + seconds
        # Open the watch first, so that if it is refused the request has had no effect.
        with self._watches.open() as watch:
            run_id = await act()
            gone.add_done_callback(lambda _: watch.changed.set())
            watch.seen = {run_id: _UNREAD}
            self._watches.follow(watch, watch.seen)
            while not (outcome := await self._check(watch, run_id, refs)):
                if self._watches.is_closed or gone.done() or asyncio.get_running_loop().time() >= deadline:
                    return Outcome(run_id, timed_out=True)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        # A large tree changes all the time, and would otherwise be read again without a break.
                        if len(watch.seen) > RUNS_AT_ONCE:
                            await asyncio.sleep(min(len(watch.seen) * _REST_SECONDS_PER_RUN, _MAX_REST_SECONDS))
                        await watch.changed.wait()
            return outcome

    async def _check(self, watch: Watch, run_id: str, refs: Refs) -> Outcome | None:
        watch.changed.clear()
        # A retryable error here would make the caller repeat an action that has already committed.
        with contextlib.suppress(Unavailable):
            watch.seen, blocking = await self._search(run_id, refs, _is_blocking)
            if blocking or watch.seen[run_id].status not in OPEN_WORKFLOW:
                return Outcome(run_id, blocking)
            self._watches.follow(watch, watch.seen)
        return None

    async def _search(self, run_id: str, refs: Refs, wanted: Callable[[TaskState], bool]) -> _SearchResult:
        """Search a run and its open sub-workflows, breadth first, for the first task that `wanted` accepts."""
        versions: dict[str, Version] = {}
        level, found = [run_id] if is_id(run_id) else [], None
        async with self._database.reading() as connection:
            while level and not found:
                children: list[str] = []
                for start in range(0, len(level), RUNS_AT_ONCE):
                    if start:
                        await asyncio.sleep(_PAUSE_SECONDS)
                    run_ids = level[start : start + RUNS_AT_ONCE]
                    versions |= await run_status.versions(connection, run_ids)
                    tasks = await run_status.task_states(connection, run_ids, refs)
                    found = min(filter(None, (found, next(filter(wanted, tasks), None))), default=None)
                    children += [task.child_id for task in tasks if task.child_id and task.status in OPEN_TASK]
                if children and (limits := request_limits.get()).is_partial:
                    within = await runs_within(connection, children, limits)
                    children = [each for each in children if within.get(each)]
                level = children
        if run_id not in versions:
            raise no_such_workflow(run_id)
        return _SearchResult(versions, found)


def _is_blocking(task: TaskState) -> bool:
    is_waiting = task.status == "IN_PROGRESS" and not task.due_at
    return task.status not in OPEN_TASK or (is_waiting and spec_of(task.kind).takes_signals)
