"""Finding the runs that need attention: the heads of two deadline indexes, and unread mailboxes."""

from typing import NamedTuple

from sqlalchemy import select

from podium_engine.store.columns import Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions, mailbox, open_tasks
from podium_engine.store.statements import Lookup, as_text

PAGE_SIZE = 500

TASK_TIMERS = Lookup(
    lambda until: (
        select(as_text(open_tasks.c.execution_id), as_text(open_tasks.c.task_id), open_tasks.c.wake_at)
        .where(open_tasks.c.wake_at <= until)
        .order_by(open_tasks.c.wake_at)
        .limit(PAGE_SIZE)
    ),
    Number,
)
RUN_TIMERS = Lookup(
    lambda until: (
        select(as_text(executions.c.id), executions.c.wake_at)
        .where(executions.c.wake_at <= until)
        .order_by(executions.c.wake_at)
        .limit(PAGE_SIZE)
    ),
    Number,
)
# The letters of a run that a fault has set aside wait for its next command, and not at the head of the line.
_fault = select(executions.c.reason).where(executions.c.id == mailbox.c.execution_id, executions.c.status == "PAUSED")
_UNREAD = Lookup(
    lambda: (
        select(as_text(mailbox.c.execution_id))
        .where(_fault.scalar_subquery().is_(None))
        .order_by(mailbox.c.id)
        .limit(PAGE_SIZE)
    )
)


class Due(NamedTuple):
    # For each run, its tasks whose time has come.
    runs: dict[str, list[str]]
    # How long until the next deadline, if that is within the time looked ahead.
    next_in_ms: int | None
    is_full_page: bool


async def due(connection: Connection, *, look_ahead_ms: int) -> Due:
    now = await connection.now()
    until = [(now + look_ahead_ms,)]
    found = await connection.fetch({TASK_TIMERS: until, RUN_TIMERS: until, _UNREAD: [()]})
    runs: dict[str, list[str]] = {run_id: [] for (run_id,) in found[_UNREAD][0]}
    runs |= {run_id: [] for run_id, wake_at in found[RUN_TIMERS][0] if wake_at <= now}
    for run_id, task_id, wake_at in found[TASK_TIMERS][0]:
        if wake_at <= now:
            runs.setdefault(run_id, []).append(task_id)
    coming = (row[-1] - now for row in found[TASK_TIMERS][0] + found[RUN_TIMERS][0] if row[-1] > now)
    is_full_page = bool(runs) and any(len(rows) == PAGE_SIZE for [rows] in found.values())
    return Due(runs, min(coming, default=None), is_full_page)
