"""What the clients were told, and what the database holds afterwards. Times are milliseconds since 1970."""

import time
from collections import Counter

import msgspec
from msgspec import Struct

from podium_engine.store.history import events_from

# Each holds only work that is still to be done.
WORK_TABLES = ("open_tasks", "mailbox", "jobs", "outbox", "kept")


def now_ms():
    return time.time_ns() // 1_000_000


class Started(Struct):
    flow: str
    # Every id that a start with its key was answered with.
    run_ids: list[str] = []


class HandOut(Struct, gc=False):
    run_id: str
    task_id: str
    worker_id: str


class Result(Struct, gc=False):
    run_id: str
    task_id: str
    status: str
    mark: int
    # How its attempt was known to have ended before this was sent, if it was.
    sent_after: str | None = None
    acknowledged_at: int | None = None


class Request(Struct, frozen=True):
    """A message that an EVENT task sent."""

    run_id: str
    ref: str


class Reply(Struct):
    run_id: str
    ref: str
    message_id: str
    mark: int


class Operation(Struct):
    """An operator's request to "terminate" or to "retry" a run."""

    run_id: str
    action: str
    # A try that got no response may still take effect, even after a later one.
    tries: int = 0
    acknowledged_at: int | None = None


class NodeOutage(Struct):
    """The death of a Citus worker, and how a namespace on the other worker fared."""

    node: str
    seconds: float
    completed_runs: int
    # Its requests that got a 503, from the death until after the restart.
    refusals: int


class Told(Struct):
    starts: dict[str, Started] = {}
    hand_outs: list[HandOut] = []
    results: list[Result] = []
    requests: list[Request] = []
    replies: list[Reply] = []
    operations: list[Operation] = []
    node_outages: list[NodeOutage] = []
    # What no fault excuses: a 500, a 4xx, a server that exits by itself or logs an error.
    surprises: list[str] = []


class Run(Struct, gc=False):
    id: str
    flow: str
    status: str
    key: str
    trail: str | None
    created_at: int
    parent_task_id: str | None
    reason: str | None


class Attempt(Struct, gc=False):
    id: str
    run_id: str
    ref: str
    kind: str
    status: str
    retry_count: int
    poll_count: int
    worker_id: str | None
    ended_at: int
    mark: int | None


class Fate(Struct):
    """An entry in the history of messages."""

    run_id: str | None
    message_id: str
    outcome: str
    detail: str


class Discard(Struct):
    """The receipt for a cancelled attempt that a retry has replaced, and so deleted."""

    # The `discard_key` of its id.
    key: str
    successor_id: str


class Transition(Struct, gc=False):
    """An event in a run's history."""

    run_id: str
    # The id of the attempt, or of the run.
    subject_id: str
    kind: str
    previous: str | None
    status: str


class Stored(Struct):
    runs: list[Run]
    attempts: list[Attempt]
    fates: list[Fate]
    discards: list[Discard]
    # A table, and the run that a row in it belongs to.
    leftovers: list[tuple[str, str | None]]
    transitions: list[Transition]


class Evidence(Struct):
    told: Told
    stored: Stored


class Figures(Struct):
    struck: Counter = msgspec.field(default_factory=Counter)
    # Faults that lose requests of a kind, during which none was made.
    missed: int = 0
    # The requests that were sent again, by what came instead of an answer.
    resent: Counter = msgspec.field(default_factory=Counter)
    load_seconds: float = 0
    settle_seconds: float = 0


_RUNS = """
    SELECT id::text, name, status, input::json->>'key', output::json->>'trail', created_at, parent_task_id::text, reason
    FROM executions
"""
_ATTEMPTS = """
    SELECT id::text, execution_id::text, ref || suffix, kind, status, retry_count, poll_count, worker_id, ended_at,
        CASE WHEN kind IN ('SIMPLE', 'WAIT') THEN (output::json->>'mark')::bigint END
    FROM tasks ORDER BY execution_id, seq
"""
_FATES = "SELECT execution_id::text, message_id, outcome, detail FROM message_history"
_DISCARDS = "SELECT key, answer FROM receipts WHERE key LIKE 'discarded:%'"
_HISTORY = "SELECT execution_id::text, events FROM history_events ORDER BY execution_id, id"
_LEFTOVERS = " UNION ALL ".join(f"SELECT '{table}', execution_id::text FROM {table}" for table in WORK_TABLES)


async def read_stored(connection):
    """Straight from the tables, so that no fault in Podium's reading can hide one in its writing."""
    async with connection.transaction(isolation="repeatable_read", readonly=True):
        return Stored(
            [Run(*row) for row in await connection.fetch(_RUNS)],
            [Attempt(*row) for row in await connection.fetch(_ATTEMPTS)],
            [Fate(*row) for row in await connection.fetch(_FATES)],
            [Discard(*row) for row in await connection.fetch(_DISCARDS)],
            [tuple(row) for row in await connection.fetch(_LEFTOVERS)],
            [
                Transition(run_id, event.task_id or run_id, event.kind, event.previous, event.status)
                for run_id, events in await connection.fetch(_HISTORY)
                for event in events_from(events)
            ],
        )


async def count_open_work(connection):
    return await connection.fetchval(f"SELECT count(*) FROM ({_LEFTOVERS}) work")
