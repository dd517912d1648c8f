"""Counts over many runs, as Podium's own routes give them. Times are epoch milliseconds."""

from typing import Literal, TypeAlias

from podium_engine.features.explain.model import Severity
from podium_engine.model.statuses import WorkflowStatus
from podium_engine.model.wire.view import View

Window: TypeAlias = Literal["hour", "day", "week"]

ConcernKind: TypeAlias = Literal[
    "NO_DECIDER",
    "OVERDUE",
    "NO_WORKER",
    "FAULT",
    "BLOB_STORE",
    "CIRCUIT_OPEN",
    "UNDELIVERED",
    "DEAD_LETTERS",
    "FAILURES",
    "HUMAN_TASKS",
    "QUEUE_PAUSED",
    "HANDLER_PAUSED",
    "HANDLER_FAILING",
    "HANDLER_INACTIVE",
    "RUNS_PAUSED",
    "HUMAN_TASKS_OVERDUE",
    "SCHEDULER_PAUSED",
    "SCHEDULES_OVERDUE",
    "SCHEDULES_PAUSED",
    "SCHEDULE_FAILING",
    "SCHEDULE_WAITING",
    "BULK_JOB_RUNNING",
    "BULK_JOB_FAILED",
]


class RunCounts(View):
    total: int
    # Has an entry for every status.
    by_status: dict[WorkflowStatus, int]


class OpenRuns(View):
    name: str
    version: int
    running: int
    paused: int


class Bucket(View):
    start_time: int
    started: int
    completed: int
    # Includes the runs that timed out.
    failed: int
    terminated: int
    # The peak number of ready tasks in the worker queues. Null if no decider took a sample.
    backlog: int | None


class Totals(View):
    # Counted over the window.
    started: int
    completed: int
    failed: int
    terminated: int
    # Current values.
    running: int
    paused: int
    ready_tasks: int
    running_tasks: int
    human_tasks: int
    dead_letters: int
    # The runs that ended in the window and have that status now, as a search finds them. Absent if there are too many
    # runs to read.
    still_completed: int | None = None
    still_failed: int | None = None


class Concern(View, kw_only=True):
    kind: ConcernKind
    severity: Severity
    message: str
    count: int
    task_type: str | None = None
    domain: str | None = None
    workflow_type: str | None = None
    # The newest affected run.
    workflow_id: str | None = None
    sink: str | None = None
    peer: str | None = None
    handler: str | None = None
    schedule: str | None = None
    bulk_job_id: str | None = None


class Overview(View):
    now: int
    window: Window
    bucket_seconds: int
    # Oldest first. The last bucket is incomplete.
    buckets: list[Bucket]
    totals: Totals
    attention: list[Concern]
    has_definitions: bool
    has_runs: bool
    # How many more items there are of each kind that has reached its limit.
    omitted: dict[ConcernKind, int] = {}
