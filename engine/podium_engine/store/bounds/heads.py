"""The indexes that have bounds (see `store.bounds`), and the queries that keep those up to date."""

from collections import defaultdict

from sqlalchemy import literal_column, select, text

from podium_engine.model.changes import Changes
from podium_engine.store.bounds import MARGIN, BoundedIndex, Key, Place
from podium_engine.store.database import Connection, Database
from podium_engine.store.schema import executions, jobs, mailbox, open_tasks, outbox
from podium_engine.store.statements import Lookup

# Skip the mailboxes of quarantined runs, which would otherwise fill every page. They are read at the run's next
# command.
_quarantine_reason = select(executions.c.reason).where(
    executions.c.id == mailbox.c.execution_id, executions.c.status == "PAUSED"
)
is_unread = _quarantine_reason.scalar_subquery().is_(None)

READY = BoundedIndex(open_tasks.c.ready_at, open_tasks.c.queue, open_tasks.c.rank)
TASK_TIMERS = BoundedIndex(open_tasks.c.wake_at)
RUN_TIMERS = BoundedIndex(executions.c.wake_at)
MAILBOX = BoundedIndex(mailbox.c.id, where=[is_unread])
JOBS = BoundedIndex(jobs.c.due_at, jobs.c.kind)
OUTBOX = BoundedIndex(outbox.c.due_at, outbox.c.sink)

# Any role may read these columns. They come from functions and not from the views, so that Citus reads them on the
# worker. A session with no database is a standby's. Postgres keeps no rows for the snapshot of a vacuum.
_SNAPSHOTS = """(
    SELECT backend_xmin AS horizon FROM pg_stat_get_activity(NULL)
    WHERE (datid IS NULL OR datid = (SELECT datid FROM pg_stat_get_activity(pg_backend_pid())))
        AND pid <> ALL (ARRAY(SELECT pid FROM pg_stat_get_progress_info('VACUUM')))
    UNION ALL SELECT xmin FROM pg_get_replication_slots()
) snapshots"""
_HORIZONS = Lookup(
    lambda: (
        select(literal_column("age(horizon)").label("age"), literal_column("horizon::text").label("horizon"))
        .select_from(text(_SNAPSHOTS))
        .where(text("horizon IS NOT NULL"))
    )
)


async def oldest_snapshot(connection: Connection) -> tuple[int, str]:
    """On Postgres, return how many transactions have begun since the oldest snapshot, and the first one's id."""
    return max(((age, horizon) for age, horizon in await connection.find(_HORIZONS)), default=(0, ""))


def note_saved(connection: Connection, changes: Changes) -> None:
    """Lower the bounds to the rows that a transaction is about to write."""
    bounds = connection.bounds
    for row in changes.open_tasks:
        bounds.note_written(connection, READY, (row.queue, row.rank), row.ready_at)
        bounds.note_written(connection, TASK_TIMERS, (), row.wake_at)
    for run in changes.executions:
        bounds.note_written(connection, RUN_TIMERS, (), run.wake_at)
    for job in changes.jobs:
        bounds.note_written(connection, JOBS, (job.kind,), job.due_at)
    for message in changes.outgoing:
        bounds.note_written(connection, OUTBOX, (message.sink,), message.due_at)
    bounds.highest[MAILBOX] = max([bounds.highest.get(MAILBOX, 0), *changes.read_mailbox_ids])


async def probe(database: Database, *, is_sweep: bool) -> None:
    """Move each bound to the first live row. This takes no lock, so a row that a claim has locked counts too."""
    bounds = database.bounds
    starts = bounds.begin_probe(is_sweep=is_sweep)
    wanted: defaultdict[BoundedIndex, list[Key]] = defaultdict(list)
    async with database.reading() as connection:
        now = await connection.now()
        for (index, key), low in starts.items():
            present = bounds.highest.get(index, 0) if index is MAILBOX else now
            wanted[index].append((low, present - MARGIN, *key))
        found = await connection.fetch({index.first: keys for index, keys in wanted.items()})
    firsts: dict[Place, int] = {}
    for index, keys in wanted.items():
        for (_, high, *parts), rows in zip(keys, found[index.first], strict=True):
            firsts[index, tuple(parts)] = rows[0][0] if rows else high
    bounds.end_probe(firsts)
