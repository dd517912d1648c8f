"""Reading a run's events in order: first those that records from before the history show, then the recorded ones."""

import re
from collections.abc import AsyncGenerator
from typing import NamedTuple

from podium_engine.features.history import queries
from podium_engine.features.history.causes import NOT_RECORDED
from podium_engine.features.runs.reader import FEW_TASKS, SMALL_READ_BYTES, Reader, slices
from podium_engine.model.errors import Invalid
from podium_engine.model.events import RecordBeforeHistory
from podium_engine.model.records import Execution
from podium_engine.model.statuses import OPEN_WORKFLOW
from podium_engine.store.history import StoredEvent

MAX_SKIPPED_EVENTS = 10_000
# Each such statement sorts all of a run's older records.
_TRANSITIONS_AT_ONCE = 2000
_START = re.compile(r"(?:([0-9]{1,15})-)?([0-9]{1,9})")


class Position(NamedTuple):
    """An event's place. The events from before the history are in row 0, which is not stored."""

    row: int = 0
    offset: int = 0

    def __str__(self) -> str:
        return f"{self.row}-{self.offset}"


# After every event. The row is the highest that a `start` can name.
END = Position(10**15 - 1)


def parse_start(text: str, first: Position) -> tuple[Position, int]:
    """Return the position from which to read, and how many events to skip there. A number counts from `first`."""
    match = _START.fullmatch(text)
    if match and match[1]:
        return Position(int(match[1]), int(match[2])), 0
    if match and int(match[2]) <= MAX_SKIPPED_EVENTS:
        return first, int(match[2])
    raise Invalid.at("start", f"must be the nextStart of a page, or a number of events up to {MAX_SKIPPED_EVENTS}")


async def events_of(reader: Reader, run: Execution, start: Position) -> AsyncGenerator[tuple[Position, StoredEvent]]:
    if not start.row:
        offset = start.offset
        async for event in _before_history(reader, run, offset):
            yield Position(0, offset), event
            offset += 1
    first_id = start.row
    while sizes := await queries.row_sizes(reader.connection, run.id, first_id):
        for row_ids in slices(sizes):
            for row_id, events in await queries.events(reader.connection, run.id, row_ids):
                for offset in range(start.offset if row_id == start.row else 0, len(events)):
                    yield Position(row_id, offset), events[offset]
                await reader.pause()
        first_id = sizes[-1][0] + 1


async def events_back_from(
    reader: Reader, run: Execution, start: Position
) -> AsyncGenerator[tuple[Position, StoredEvent]]:
    """Yield the event at `start` and the earlier ones, newest first."""
    last_id = start.row
    while last_id and (sizes := await queries.earlier_row_sizes(reader.connection, run.id, last_id)):
        for row_ids in slices(sizes):
            for row_id, events in await queries.events(reader.connection, run.id, row_ids):
                for offset in reversed(range(len(events))):
                    if (position := Position(row_id, offset)) <= start:
                        yield position, events[offset]
                await reader.pause()
        last_id = sizes[-1][0] - 1
    # The events from before the history can only be read forwards. They have no payloads.
    older = [event async for event in _before_history(reader, run, 0)]
    for offset in reversed(range(len(older))):
        if (position := Position(0, offset)) <= start:
            yield position, older[offset]


async def _before_history(reader: Reader, run: Execution, offset: int) -> AsyncGenerator[StoredEvent]:
    connection = reader.connection
    record = (
        await queries.run_before_history(connection, run.id) if run.is_in_history else RecordBeforeHistory.of_run(run)
    )
    if not record:
        return
    if await queries.has_many_records(connection, run.id, FEW_TASKS):
        # Sorting them is a long statement, which needs the connection of a large read.
        reader.count(SMALL_READ_BYTES + 1)
    if not offset:
        yield StoredEvent("started", record.scheduled_at, NOT_RECORDED, None, None, "RUNNING")
    skipped = max(offset - 1, 0)
    while True:
        transitions = await queries.transitions_before_history(connection, run.id, skipped, _TRANSITIONS_AT_ONCE)
        for transition in transitions:
            yield _task_event(*transition)
        if len(transitions) < _TRANSITIONS_AT_ONCE:
            break
        skipped += len(transitions)
    if record.status != "RUNNING":
        kind, at = ("paused", record.updated_at) if record.status in OPEN_WORKFLOW else ("ended", record.ended_at)
        yield StoredEvent(kind, at, NOT_RECORDED, None, "RUNNING", record.status, record.reason)


def _task_event(at: int, stage: int, task: RecordBeforeHistory) -> StoredEvent:
    event = StoredEvent("scheduled", at, NOT_RECORDED, None, None, "SCHEDULED")
    event = event._replace(task_id=task.id, name=task.name, task_type=task.task_type)
    if stage == queries.SCHEDULED:
        return event
    event = event._replace(worker_id=task.worker_id, child_id=task.child_id)
    if stage == queries.STARTED:
        return event._replace(
            kind="claimed" if task.poll_count else "started", previous="SCHEDULED", status="IN_PROGRESS"
        )
    was_started = task.poll_count or 0 < task.started_at < task.ended_at
    return event._replace(
        kind="requeued" if task.status == "SCHEDULED" else "ended",
        previous="IN_PROGRESS" if was_started else None if task.status == "SKIPPED" else "SCHEDULED",
        status=task.status,
        reason=task.reason,
    )
