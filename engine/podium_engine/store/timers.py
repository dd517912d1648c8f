"""Finding the runs that need attention: the heads of two deadline indexes, and unread mailboxes."""

from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, select

from podium_engine.store.bounds import heads
from podium_engine.store.columns import LongText, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions, mailbox, open_tasks
from podium_engine.store.statements import Lookup, Query, as_text

PAGE_SIZE = 500
# A root that has this share of a full page may be hiding other roots' rows behind its own.
_CROWDING_SHARE = 0.02

# As `Execution.root`.
_ROOT = func.coalesce(*map(as_text, executions.c["root_id", "parent_id", "id"]))


def _root_of(run_id: ColumnElement[Any]) -> ColumnElement[Any]:
    return func.coalesce(select(_ROOT).where(executions.c.id == run_id).scalar_subquery(), as_text(run_id))


def _page(root: ColumnElement[Any], skipped_roots: ColumnElement[str], *columns: ColumnElement[Any]) -> Query:
    """Select a root and the columns. `skipped_roots` is one string of ids."""
    is_wanted = (skipped_roots == "") | ~skipped_roots.contains(root)
    return select(root, *map(as_text, columns)).where(is_wanted).limit(PAGE_SIZE)


TASK_TIMERS = Lookup(
    lambda since, until, skipped: (
        _page(_root_of(open_tasks.c.execution_id), skipped, *open_tasks.c["execution_id", "task_id", "wake_at"])
        .where(open_tasks.c.wake_at.between(since, until))
        .order_by(open_tasks.c.wake_at)
    ),
    Number,
    Number,
    LongText,
)
RUN_TIMERS = Lookup(
    lambda since, until, skipped: (
        _page(_ROOT, skipped, executions.c.id, executions.c.wake_at)
        .where(executions.c.wake_at.between(since, until))
        .order_by(executions.c.wake_at)
    ),
    Number,
    Number,
    LongText,
)
_UNREAD = Lookup(
    lambda since, skipped: (
        _page(_root_of(mailbox.c.execution_id), skipped, mailbox.c.execution_id)
        .where(mailbox.c.id >= since, heads.is_unread)
        .order_by(mailbox.c.id)
    ),
    Number,
    LongText,
)


class DueRun(NamedTuple):
    root_id: str
    # The tasks whose deadline has passed, earliest first.
    task_ids: list[str]


class Due(NamedTuple):
    # The runs that need a decision, by id.
    runs: dict[str, DueRun]
    # The time until the next deadline, if that is within `look_ahead_ms`.
    next_in_ms: int | None
    is_full_page: bool
    # The roots that take up much of a full page.
    crowding_roots: set[str]


async def due(connection: Connection, *, look_ahead_ms: int, skipped_roots: Collection[str] = ()) -> Due:
    now, skipped = await connection.now(), " ".join(skipped_roots)
    since, until = connection.bounds.of, now + look_ahead_ms
    found = await connection.fetch(
        {
            TASK_TIMERS: [(since(heads.TASK_TIMERS), until, skipped)],
            RUN_TIMERS: [(since(heads.RUN_TIMERS), until, skipped)],
            _UNREAD: [(since(heads.MAILBOX), skipped)],
        }
    )
    runs = {run_id: DueRun(root_id, []) for root_id, run_id in found[_UNREAD][0]}
    runs |= {run_id: DueRun(root_id, []) for root_id, run_id, wake_at in found[RUN_TIMERS][0] if wake_at <= now}
    for root_id, run_id, task_id, wake_at in found[TASK_TIMERS][0]:
        if wake_at <= now:
            runs.setdefault(run_id, DueRun(root_id, [])).task_ids.append(task_id)
    coming = (row[-1] - now for row in found[TASK_TIMERS][0] + found[RUN_TIMERS][0] if row[-1] > now)
    full_pages = [rows for [rows] in found.values() if runs and len(rows) == PAGE_SIZE]
    counts = Counter(row[0] for rows in full_pages for row in rows)
    crowding = {root_id for root_id, count in counts.items() if count >= PAGE_SIZE * _CROWDING_SHARE}
    return Due(runs, min(coming, default=None), bool(full_pages), crowding)
